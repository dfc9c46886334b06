package receipt

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/chio-node/chio-node/internal/canonical"
)

// MaxSize is the largest receipt, in bytes of JSON, that is signed or parsed.
const MaxSize = 16 << 20

// envelopeSize is room for what a receipt has beyond its body.
const envelopeSize = 256

var errTooLarge = errors.New("the receipt is larger than 16 MiB")

// Parse reads one receipt from JSON. It does not verify it.
func Parse(text []byte) (Receipt, error) {
	if len(text) > MaxSize {
		return Receipt{}, errTooLarge
	}
	text, err := canonical.Transform(text)
	if err != nil {
		return Receipt{}, err
	}
	var r Receipt
	if err := json.Unmarshal(text, &r); err != nil {
		return Receipt{}, err
	}
	if r.ID == "" || r.Signature == "" {
		return Receipt{}, errors.New("not a receipt: it lacks an id or a signature")
	}
	// encoding/json drops unknown members and ignores the case of known ones, so
	// another reader could see members that the signature does not cover.
	understood, err := r.Marshal()
	if err != nil {
		return Receipt{}, err
	}
	if path := difference(text, understood); path != nil {
		return Receipt{}, fmt.Errorf("member %q is missing, or is not one that the signature covers", strings.Join(path, "."))
	}
	return r, nil
}

// difference returns the path of a member in which two canonical texts differ,
// or nil. A null or an empty list in given counts as absent.
func difference(given, understood json.RawMessage) []string {
	if bytes.Equal(given, understood) || understood == nil && (isNull(given) || string(given) == "[]") {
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
