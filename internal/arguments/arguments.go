// Package arguments reads the strings in a call's JSON arguments, whatever their shape.
package arguments

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net"
	"strings"
)

// A Leaf is a string value, with the name of the innermost member that holds it.
type Leaf struct{ Key, Text string }

// Leaves returns the strings of a JSON text in their order. An empty text has none.
func Leaves(text json.RawMessage) (leaves []Leaf, _ error) {
	type level struct {
		key              string
		object, wantsKey bool
	}
	if len(text) > 0 && !json.Valid(text) {
		return nil, errors.New("the arguments are not JSON")
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	for open := []level{{}}; ; {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return leaves, nil
		} else if err != nil {
			return nil, err
		}
		at := &open[len(open)-1]
		value, isString := token.(string)
		switch {
		case token == json.Delim('}'), token == json.Delim(']'):
			open = open[:len(open)-1]
		case at.wantsKey:
			at.key, at.wantsKey = value, false
		case token == json.Delim('{'), token == json.Delim('['):
			at.wantsKey = at.object
			open = append(open, level{at.key, token == json.Delim('{'), token == json.Delim('{')})
		default:
			if at.wantsKey = at.object; isString {
				leaves = append(leaves, Leaf{at.key, value})
			}
		}
	}
}

// Host returns what a URL or a destination has once its scheme, user, port and
// path are gone, in lower case and with no final dot.
func Host(text string) string {
	text = strings.TrimSpace(text)
	if scheme, rest, found := strings.Cut(text, "://"); found && !strings.ContainsAny(scheme, `/?#\`) {
		text = rest
	}
	// Browsers end the authority at a backslash too.
	if end := strings.IndexAny(text, `/?#\`); end >= 0 {
		text = text[:end]
	}
	text = text[strings.LastIndexByte(text, '@')+1:]
	if host, _, err := net.SplitHostPort(text); err == nil {
		text = host
	}
	return strings.ToLower(strings.TrimSuffix(strings.Trim(text, "[]"), "."))
}
