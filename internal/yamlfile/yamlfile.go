// Package yamlfile reads the YAML files that people write, strictly: a key that
// means nothing is an error, since a misspelt restriction would restrict nothing.
package yamlfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// MaxSize bounds a file.
const MaxSize = 1 << 20

// An Error is a fault in a file's content.
type Error struct {
	Name string
	Err  error
}

func (e *Error) Error() string { return e.Name + ": " + e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// Read decodes the file at path into a struct whose fields have yaml tags.
func Read[T any](path string) (value T, err error) {
	file, err := os.Open(path)
	if err != nil {
		return value, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, MaxSize+1))
	if err != nil {
		return value, err
	}
	return Parse[T](path, text)
}

// Parse is like [Read] for a file that is in memory. An empty one is the zero value.
func Parse[T any](name string, text []byte) (value T, err error) {
	if err := parse(text, &value); err != nil {
		message := strings.NewReplacer("yaml: unmarshal errors:\n  ", "", "yaml: ", "", "\n  ", "; ").Replace(err.Error())
		return value, &Error{name, errors.New(message)}
	}
	return value, nil
}

func parse[T any](text []byte, value *T) error {
	if len(text) > MaxSize {
		return errors.New("it is larger than 1 MiB")
	}
	var document, another yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
		return nil
	} else if err != nil {
		return err
	}
	for {
		if err := decoder.Decode(&another); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		} else if another.Content[0].Tag != "!!null" {
			return fmt.Errorf("line %d: a second document begins, and only one is read", another.Line)
		}
	}
	if err := check(document.Content[0], reflect.TypeFor[T](), "the file"); err != nil {
		return err
	}
	return document.Decode(value)
}

// check compares a node's shape with a type's, for messages in the user's terms.
func check(node *yaml.Node, shape reflect.Type, what string) error {
	if node.Kind == yaml.AliasNode {
		return fmt.Errorf("line %d: %s is a YAML alias; put a glob that begins with * in quotes", node.Line, what)
	}
	if node.Tag == "!!null" || reflect.PointerTo(shape).Implements(reflect.TypeFor[yaml.Unmarshaler]()) {
		return nil
	}
	switch kind := shape.Kind(); {
	case kind == reflect.Pointer:
		return check(node, shape.Elem(), what)
	case kind == reflect.Struct && node.Kind == yaml.MappingNode:
		return checkKeys(node, shape)
	case kind == reflect.Map && node.Kind == yaml.MappingNode:
		return nil
	case kind == reflect.Struct, kind == reflect.Map:
		return fmt.Errorf("line %d: %s must be a mapping of keys to values", node.Line, what)
	case kind == reflect.Slice && node.Kind != yaml.SequenceNode:
		return fmt.Errorf("line %d: %s must be a list, as in [a, b]", node.Line, what)
	case kind == reflect.Slice:
		for _, item := range node.Content {
			if item.Tag == "!!null" {
				return fmt.Errorf("line %d: %s has an empty item; put ~ or null in quotes if that is meant", item.Line, what)
			}
			if err := check(item, shape.Elem(), "each item of "+what); err != nil {
				return err
			}
		}
	case node.Kind != yaml.ScalarNode:
		return fmt.Errorf("line %d: %s must be a single value", node.Line, what)
	case node.Style&yaml.TaggedStyle != 0:
		return fmt.Errorf("line %d: %s begins with the YAML tag %s; put it in quotes", node.Line, what, node.Tag)
	}
	return nil
}

func checkKeys(mapping *yaml.Node, shape reflect.Type) error {
	fields := map[string]reflect.Type{}
	var keys []string
	for field := range shape.Fields() {
		if key, _, _ := strings.Cut(field.Tag.Get("yaml"), ","); key != "" && key != "-" {
			fields[key], keys = field.Type, append(keys, key)
		}
	}
	for pair := range slices.Chunk(mapping.Content, 2) {
		key := pair[0].Value
		field, known := fields[key]
		if !known {
			return fmt.Errorf("line %d: unknown key %.60q; the nearest known key is %q", pair[0].Line, key, Nearest(key, keys))
		}
		if err := check(pair[1], field, key); err != nil {
			return err
		}
	}
	return nil
}

// Nearest returns the known word that the fewest edits turn word into.
func Nearest(word string, known []string) string {
	word = strings.ToLower(word[:min(len(word), 60)])
	return slices.MinFunc(known, func(a, b string) int { return distance(word, a) - distance(word, b) })
}

func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
