// Package canonical writes JSON in the one form that Chio hashes and signs.
//
// The form is RFC 8785 with one deviation: an integer literal that fits int64
// or uint64 keeps its digits, where the RFC would round it to a double.
package canonical

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
)

// maxDepth is the deepest nesting of arrays and objects that is accepted.
const maxDepth = 128

// Hash returns the SHA-256 of data as 64 lowercase hex digits.
func Hash(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// Marshal returns the canonical form of what encoding/json makes of value.
func Marshal[T any](value T) ([]byte, error) {
	text, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	return transform(text)
}

// Transform returns the canonical form of a JSON text. It refuses what two
// readers could take differently: a repeated key, invalid UTF-8, half a
// surrogate pair, and a number beyond the range of a double.
func Transform(text []byte) ([]byte, error) {
	if !json.Valid(text) {
		return nil, json.Unmarshal(text, new(json.RawMessage))
	}
	return transform(text)
}

func transform(text []byte) ([]byte, error) {
	if !utf8.Valid(text) {
		return nil, errors.New("JSON text is not valid UTF-8")
	}
	r := reader{rest: text, members: make([]member, 0, 32)}
	return r.value(make([]byte, 0, len(text)), 0)
}

// A reader consumes JSON that is known to be well formed, so it treats commas
// and colons as white space.
type reader struct {
	rest []byte
	// members is a stack of those of the open objects, and unsorted is scratch space.
	members  []member
	unsorted []byte
}

func (r *reader) peek() byte {
	for r.rest[0] <= ' ' || r.rest[0] == ',' || r.rest[0] == ':' {
		r.take(1)
	}
	return r.rest[0]
}

func (r *reader) take(n int) []byte {
	head := r.rest[:n]
	r.rest = r.rest[n:]
	return head
}

func (r *reader) value(out []byte, depth int) ([]byte, error) {
	first := r.peek()
	if (first == '{' || first == '[') && depth == maxDepth {
		return nil, fmt.Errorf("JSON is nested more than %d deep", maxDepth)
	}
	switch first {
	case '{':
		return r.object(out, depth+1)
	case '[':
		return r.array(out, depth+1)
	case '"':
		text, err := r.text()
		return appendText(out, text), err
	case 't', 'n':
		return append(out, r.take(4)...), nil
	case 'f':
		return append(out, r.take(5)...), nil
	default:
		length := len(r.rest) - len(bytes.TrimLeft(r.rest, "+-.0123456789eE"))
		return appendNumber(out, string(r.take(length)))
	}
}

func (r *reader) array(out []byte, depth int) (_ []byte, err error) {
	out = append(out, r.take(1)...)
	for i := 0; r.peek() != ']'; i++ {
		if i > 0 {
			out = append(out, ',')
		}
		if out, err = r.value(out, depth); err != nil {
			return nil, err
		}
	}
	return append(out, r.take(1)...), nil
}

// A member is one of an object's, as it stands in the output.
type member struct {
	key        []byte
	start, end int
}

// object writes the members as they come, and moves them only if they are out of order.
func (r *reader) object(out []byte, depth int) ([]byte, error) {
	outer := len(r.members)
	out = append(out, r.take(1)...)
	first := len(out)
	for r.peek() != '}' {
		key, err := r.text()
		if err != nil {
			return nil, err
		}
		if len(out) > first {
			out = append(out, ',')
		}
		start := len(out)
		if out, err = r.value(append(appendText(out, key), ':'), depth); err != nil {
			return nil, err
		}
		r.members = append(r.members, member{key, start, len(out)})
	}
	members, byKey := r.members[outer:], func(a, b member) int { return compareUTF16(a.key, b.key) }
	if r.members = r.members[:outer]; !slices.IsSortedFunc(members, byKey) {
		slices.SortFunc(members, byKey)
		r.unsorted, out = append(r.unsorted[:0], out[first:]...), out[:first]
		for _, m := range members {
			out = append(append(out, r.unsorted[m.start-first:m.end-first]...), ',')
		}
		out = out[:len(out)-1]
	}
	for i := 1; i < len(members); i++ {
		if bytes.Equal(members[i].key, members[i-1].key) {
			return nil, fmt.Errorf("JSON object repeats the key %q", members[i].key)
		}
	}
	return append(out, r.take(1)...), nil
}

// text consumes a string literal and returns its content.
func (r *reader) text() ([]byte, error) {
	r.take(1)
	var text []byte
	for {
		run := r.take(plainRun(r.rest))
		if r.take(1)[0] == '"' {
			if text == nil {
				return run, nil
			}
			return append(text, run...), nil
		}
		char, err := r.escape()
		if err != nil {
			return nil, err
		}
		text = utf8.AppendRune(append(text, run...), char)
	}
}

const (
	escapeLetters = `"\bfnrt`
	escapedBytes  = "\"\\\b\f\n\r\t"
)

// escape consumes what follows a backslash.
func (r *reader) escape() (rune, error) {
	letter := r.take(1)[0]
	if i := bytes.IndexByte([]byte(escapeLetters), letter); i >= 0 {
		return rune(escapedBytes[i]), nil
	}
	if letter == '/' {
		return '/', nil
	}
	char := r.codeUnit()
	if !utf16.IsSurrogate(char) {
		return char, nil
	}
	if bytes.HasPrefix(r.rest, []byte(`\u`)) {
		r.take(2)
		if pair := utf16.DecodeRune(char, r.codeUnit()); pair != utf8.RuneError {
			return pair, nil
		}
	}
	return 0, fmt.Errorf(`JSON string holds the unpaired surrogate \u%04x`, char)
}

func (r *reader) codeUnit() rune {
	unit, _ := strconv.ParseUint(string(r.take(4)), 16, 16)
	return rune(unit)
}

func appendText(out, text []byte) []byte {
	out = append(out, '"')
	for {
		run := plainRun(text)
		if out = append(out, text[:run]...); run == len(text) {
			return append(out, '"')
		}
		b := text[run]
		text = text[run+1:]
		if i := bytes.IndexByte([]byte(escapedBytes), b); i >= 0 {
			out = append(out, '\\', escapeLetters[i])
		} else {
			out = fmt.Appendf(out, `\u%04x`, b)
		}
	}
}

// plainRun counts the bytes before the first that a string must escape.
func plainRun(text []byte) int {
	for i, b := range text {
		if b < ' ' || b == '"' || b == '\\' {
			return i
		}
	}
	return len(text)
}

func appendNumber(out []byte, literal string) ([]byte, error) {
	if n, err := strconv.ParseInt(literal, 10, 64); err == nil {
		return strconv.AppendInt(out, n, 10), nil
	}
	if n, err := strconv.ParseUint(literal, 10, 64); err == nil {
		return strconv.AppendUint(out, n, 10), nil
	}
	double, err := strconv.ParseFloat(literal, 64)
	if err != nil {
		return nil, fmt.Errorf("JSON number %.40s is beyond the range of a double", literal)
	}
	if double == 0 {
		return append(out, '0'), nil
	}
	// encoding/json writes doubles as ECMAScript does, which is what the RFC asks.
	shortest, err := json.Marshal(double)
	return append(out, shortest...), err
}

// compareUTF16 orders UTF-8 texts by their UTF-16 code units. That differs from
// byte order only in that U+E000..U+FFFF come after the supplementary planes.
func compareUTF16(a, b []byte) int {
	rank := func(lead byte) int {
		if lead == 0xEE || lead == 0xEF {
			return int(lead) + 0x100
		}
		return int(lead)
	}
	for i := range min(len(a), len(b)) {
		if a[i] != b[i] {
			return cmp.Compare(rank(a[i]), rank(b[i]))
		}
	}
	return cmp.Compare(len(a), len(b))
}
