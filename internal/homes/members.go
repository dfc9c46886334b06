package homes

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"strings"
)

// Members says which part of a file is the login. With none, all of the file is. Otherwise the
// file is a JSON object, and they name its members, as "a.b" for one within another. If each
// begins with !, they name the members at its top that are not the login.
type Members []string

const exclusion = "!"

// maxMembers bounds those of one file.
const maxMembers = 32

// Check refuses a list that is too long, or of both sorts.
func (m Members) Check() error {
	if len(m) > maxMembers {
		return errors.New("more than 32 members are named")
	}
	if slices.ContainsFunc(m, func(name string) bool { return strings.HasPrefix(name, exclusion) == m.isSelection() }) {
		return errors.New("either all members begin with !, or none does")
	}
	return nil
}

func (m Members) isSelection() bool { return len(m) > 0 && !strings.HasPrefix(m[0], exclusion) }

var errNoObject = errors.New("it is no JSON object")

type object map[string]json.RawMessage

// parseObject takes a file that is empty for an empty object.
func parseObject(content []byte) (object, error) {
	o := object{}
	content = bytes.TrimSpace(bytes.TrimPrefix(content, []byte("\ufeff")))
	if len(content) == 0 {
		return o, nil
	}
	if content[0] != '{' {
		return nil, errNoObject
	}
	return o, json.Unmarshal(content, &o)
}

// encode returns nil for an empty object, and the same bytes however the object was spaced.
func (o object) encode() []byte {
	if len(o) == 0 {
		return nil
	}
	text, _ := json.Marshal(o) // each value has been parsed
	return text
}

func (o object) get(path string) json.RawMessage {
	name, rest, nested := strings.Cut(path, ".")
	if !nested {
		return o[name]
	}
	inner, _ := parseObject(o[name])
	return inner.get(rest)
}

// set removes the member if the value is nil.
func (o object) set(path string, value json.RawMessage) {
	name, rest, nested := strings.Cut(path, ".")
	if nested {
		inner, err := parseObject(o[name])
		if err != nil {
			inner = object{}
		}
		inner.set(rest, value)
		value = inner.encode()
	}
	if value == nil {
		delete(o, name)
		return
	}
	o[name] = value
}

// extract returns the login that a file holds, or nil.
func (m Members) extract(content []byte) ([]byte, error) {
	whole, err := parseObject(content)
	if len(m) == 0 || !m.isSelection() && (err == nil || errors.Is(err, errNoObject)) {
		return m.withoutExclusions(content, whole), nil
	}
	if err != nil {
		return nil, err // what must stay behind cannot be told from the login
	}
	login := object{}
	for _, path := range m {
		login.set(path, whole.get(path))
	}
	return login.encode(), nil
}

// withoutExclusions keeps a file's very bytes unless it has a member to leave out.
func (m Members) withoutExclusions(content []byte, whole object) []byte {
	before := len(whole)
	for _, name := range m {
		delete(whole, strings.TrimPrefix(name, exclusion))
	}
	if len(whole) < before || len(content) == 0 {
		return whole.encode()
	}
	return content
}

// insert returns a file's content with another login in it, or nil if nothing is left.
func (m Members) insert(content, login []byte) []byte {
	whole, _ := parseObject(content)
	members, err := parseObject(login)
	if m.isSelection() {
		for _, path := range m {
			whole.set(path, members.get(path))
		}
		return whole.encode()
	}
	kept := false
	for _, name := range m {
		name = strings.TrimPrefix(name, exclusion)
		if value, found := whole[name]; found && err == nil {
			members[name], kept = value, true
		}
	}
	if kept {
		return members.encode()
	}
	return login
}
