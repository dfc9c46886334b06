package toolconfig

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// An element is a part of one of Maven's XML files, without its comments.
type element struct {
	XMLName    xml.Name
	Attributes []xml.Attr `xml:",any,attr"`
	Text       string     `xml:",chardata"`
	Children   []*element `xml:",any"`
}

// parseXML returns an error that quotes nothing from the file, which may hold a secret.
func parseXML(path, text string) (*element, error) {
	text, _, _ = transform.String(unicode.BOMOverride(transform.Nop), text)
	decoder := xml.NewDecoder(strings.NewReader(fromLatin1(text)))
	decoder.Entity = xml.HTMLEntity
	decoder.CharsetReader = func(_ string, decoded io.Reader) (io.Reader, error) { return decoded, nil }
	var root element
	err := decoder.Decode(&root)
	if syntax, found := errors.AsType[*xml.SyntaxError](err); found {
		return nil, fmt.Errorf("line %d of %s cannot be parsed", syntax.Line, path)
	}
	if err != nil {
		return nil, fmt.Errorf("%s cannot be parsed", path)
	}
	root.tidy()
	return &root, nil
}

// fromLatin1 takes a text that is not UTF-8 for ISO 8859-1, the other encoding of Java's files.
func fromLatin1(text string) string {
	if utf8.ValidString(text) {
		return text
	}
	runes := make([]rune, len(text))
	for i := range len(text) {
		runes[i] = rune(text[i])
	}
	return string(runes)
}

// tidy trims texts, as Maven does. Of the namespaces it leaves the attribute that declares the default one.
func (e *element) tidy() {
	e.XMLName.Space, e.Text = "", strings.TrimSpace(e.Text)
	e.Attributes = slices.DeleteFunc(e.Attributes, func(a xml.Attr) bool { return a.Name.Space != "" })
	for _, child := range e.Children {
		child.tidy()
	}
}

func (e *element) String() string {
	text, err := xml.MarshalIndent(e, "", "  ")
	if err != nil {
		return unreadable(err)
	}
	return string(text) + "\n"
}

// all returns the elements at a path of names beneath this one.
func (e *element) all(names ...string) []*element {
	if len(names) == 0 {
		return []*element{e}
	}
	var found []*element
	for _, child := range e.Children {
		if child.XMLName.Local == names[0] {
			found = append(found, child.all(names[1:]...)...)
		}
	}
	return found
}

// text returns that of the first element at a path, or nothing.
func (e *element) text(names ...string) string {
	found := e.all(names...)
	if len(found) == 0 {
		return ""
	}
	return found[0].Text
}

// edit gives each element beneath this one to keep, with the names that lead to it. It removes those that are not kept.
func (e *element) edit(names []string, keep func(names []string, e *element) bool) {
	e.Children = slices.DeleteFunc(e.Children, func(child *element) bool {
		path := append(slices.Clip(names), child.XMLName.Local)
		if !keep(path, child) {
			return true
		}
		child.edit(path, keep)
		return false
	})
}
