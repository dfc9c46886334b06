package yamlfile

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Unread is the type of a field that [Decode] passes over, for [Tree.At] to fetch.
type Unread struct{}

// Decode reads a tree into a type whose fields have json tags. It keeps to the
// types of YAML 1.2: yes is no boolean, 1 is no string, and nothing may be null.
// A json.RawMessage takes any value.
func Decode[T any](t Tree) (value T, err error) {
	text, err := appendJSON(nil, t.node, reflect.TypeFor[T](), "the top")
	if err != nil {
		return value, named(t.name, err)
	} else if err := json.Unmarshal(text, &value); err != nil {
		return value, t.Fault(err)
	}
	return value, nil
}

// ReadStrict is like [Decode] for the whole of the file at a path.
func ReadStrict[T any](path string) (value T, err error) {
	text, err := Text(path)
	if err != nil {
		return value, err
	}
	tree, err := Load(path, text)
	if err != nil {
		return value, err
	}
	return Decode[T](tree)
}

// appendJSON takes any value if shape is nil.
func appendJSON(out []byte, node *yaml.Node, shape reflect.Type, what string) (_ []byte, err error) {
	switch {
	case shape == reflect.TypeFor[Unread]():
		return append(out, "{}"...), nil
	case shape != nil && shape.Kind() == reflect.Pointer:
		return appendJSON(out, node, shape.Elem(), what)
	case shape != nil && reflect.PointerTo(shape).Implements(reflect.TypeFor[json.Unmarshaler]()):
		shape = nil
	}
	if wanted := mismatch(node, shape); wanted != "" {
		return nil, fmt.Errorf("line %d: %.80s %s", node.Line, what, wanted)
	} else if node.Kind == yaml.ScalarNode {
		return append(out, literal(node)...), nil
	}
	brackets, step := "[]", 1
	if node.Kind == yaml.MappingNode {
		brackets, step = "{}", 2
	}
	out = append(out, brackets[0])
	for i := 0; i < len(node.Content); i += step {
		inner, name := shape, "each item of "+what
		if i > 0 {
			out = append(out, ',')
		}
		if step == 2 {
			name = node.Content[i].Value
			out = append(append(out, quoted(name)...), ':')
		}
		if shape != nil && shape.Kind() != reflect.Struct {
			inner = shape.Elem()
		} else if shape != nil {
			if inner, err = fieldFor(node.Content[i], shape, "json"); err != nil {
				return nil, err
			}
		}
		if out, err = appendJSON(out, node.Content[i+step-1], inner, name); err != nil {
			return nil, err
		}
	}
	return append(out, brackets[1]), nil
}

// mismatch says how a node falls short of a type, if it does.
func mismatch(node *yaml.Node, shape reflect.Type) string {
	if node.Style&yaml.TaggedStyle != 0 {
		return "begins with the YAML tag " + node.Tag + "; put it in quotes"
	} else if shape == nil {
		return ""
	}
	text, fits, wanted := literal(node), false, "a number"
	switch shape.Kind() {
	case reflect.Struct, reflect.Map:
		fits, wanted = node.Kind == yaml.MappingNode, "a mapping of keys to values, or {}"
	case reflect.Slice:
		fits, wanted = node.Kind == yaml.SequenceNode, "a list, as in [a, b]"
	case reflect.String:
		fits, wanted = node.Kind == yaml.ScalarNode && text[0] == '"', "text; put it in quotes"
	case reflect.Bool:
		fits, wanted = node.Tag == "!!bool", "true or false"
	default:
		if shape.Kind() != reflect.Float64 {
			wanted = "a whole number that is not negative"
		}
		fits = node.Kind == yaml.ScalarNode && json.Unmarshal([]byte(text), reflect.New(shape).Interface()) == nil
	}
	if node.Tag == "!!null" {
		return "has no value; remove it, or make it " + wanted
	} else if !fits {
		return "must be " + wanted
	}
	return ""
}

// literal returns the JSON of a scalar. The library also takes 1_000 for a number,
// and 010 for eight, as YAML 1.1 did.
func literal(node *yaml.Node) string {
	switch text := strings.TrimPrefix(node.Value, "+"); {
	case node.Tag == "!!null":
		return "null"
	case node.Tag == "!!bool":
		return strings.ToLower(text)
	case node.Tag != "!!int" && node.Tag != "!!float" || strings.Contains(text, "_"):
	case json.Valid([]byte(text)):
		return text
	default:
		if number, err := strconv.ParseFloat(text, 64); err == nil {
			return strconv.FormatFloat(number, 'f', -1, 64)
		} else if number, err := strconv.ParseUint(text, 0, 64); err == nil {
			return strconv.FormatUint(number, 10)
		}
	}
	return quoted(node.Value)
}

func quoted(text string) string {
	literal, _ := json.Marshal(text)
	return string(literal)
}

// Encode returns the YAML of what encoding/json makes of a value.
func Encode[T any](value T) ([]byte, error) {
	text, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	var document yaml.Node
	if err := yaml.Unmarshal(text, &document); err != nil {
		return nil, err
	}
	for pending := []*yaml.Node{&document}; len(pending) > 0; pending = append(pending[1:], pending[0].Content...) {
		pending[0].Style = 0
	}
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	err = encoder.Encode(&document)
	return out.Bytes(), err
}
