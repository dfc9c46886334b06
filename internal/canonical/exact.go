package canonical

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// Exact returns an error unless a value holds all of the canonical text from
// which it was decoded, and no more. encoding/json drops unknown members and
// ignores the case of known ones, so another reader could otherwise see members
// that a signature over the value does not cover.
func Exact[T any](text []byte, value T) error {
	understood, err := Marshal(value)
	if err != nil {
		return err
	}
	if path := difference(text, understood); path != nil {
		return fmt.Errorf("member %.200q is missing, or is not one that the signature covers", strings.Join(path, "."))
	}
	return nil
}

// difference returns the path of a member in which two canonical texts differ,
// or nil. A null counts as absent, as does an empty list in given.
func difference(given, understood json.RawMessage) []string {
	if bytes.Equal(given, understood) || understood == nil && (string(given) == "null" || string(given) == "[]") ||
		given == nil && string(understood) == "null" {
		return nil
	}
	a, b := children(given), children(understood)
	if a == nil || b == nil {
		return []string{}
	}
	var names []string
	for _, members := range []map[string]json.RawMessage{a, b} {
		for name := range members {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if path := difference(a[name], b[name]); path != nil {
			return append([]string{name}, path...)
		}
	}
	return nil
}

// children returns an object's members or a list's elements, and otherwise nil.
func children(text json.RawMessage) (members map[string]json.RawMessage) {
	var elements []json.RawMessage
	if json.Unmarshal(text, &members) == nil || json.Unmarshal(text, &elements) != nil {
		return members
	}
	members = make(map[string]json.RawMessage, len(elements))
	for i, element := range elements {
		members[fmt.Sprint(i)] = element
	}
	return members
}
