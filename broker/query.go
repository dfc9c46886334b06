package broker

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// A query is what the rules see of a request. Where servers differ in how they
// read one, a rule must allow every reading.
type query struct {
	scheme string
	// methods has the request's own, then those that its headers ask to be taken for.
	methods []string
	target  string // the path and query, as they are sent
	// paths is empty if the path could lead out of a directory.
	paths []string
}

var methodOverrides = []string{"X-Http-Method-Override", "X-Http-Method", "X-Method-Override"}

func newQuery(method string, target *url.URL, header http.Header) *query {
	q := &query{scheme: target.Scheme, methods: []string{method}, target: target.RequestURI(), paths: readings(target.EscapedPath())}
	for _, name := range methodOverrides {
		for _, value := range header[name] {
			q.methods = append(q.methods, strings.ToUpper(value))
		}
	}
	for pair := range strings.FieldsFuncSeq(target.RawQuery, func(r rune) bool { return r == '&' || r == ';' }) {
		decoded, _ := url.QueryUnescape(pair)
		if value, ok := strings.CutPrefix(decoded, "_method="); ok {
			q.methods = append(q.methods, strings.ToUpper(value))
		}
	}
	return q
}

// maxDecodings is how often a chain of servers is taken to decode a path.
const maxDecodings = 3

// readings decodes a path with %2F as a slash, and as part of a name.
func readings(escaped string) []string {
	decoded, err := url.PathUnescape(escaped)
	if err != nil {
		return nil
	}
	deepest := decoded
	for range maxDecodings - 1 {
		deepest = decodeDelimiters.Replace(strings.ToLower(deepest))
	}
	for segment := range strings.FieldsFuncSeq(deepest, func(r rune) bool { return r == '/' || r == '\\' }) {
		if name, _, _ := strings.Cut(segment, ";"); name == "." || name == ".." || strings.Contains(segment, "\x00") {
			return nil
		}
	}
	literal, _ := url.PathUnescape(keepSlashes.Replace(escaped))
	return slices.Compact([]string{decoded, literal})
}

var (
	decodeDelimiters = strings.NewReplacer("%25", "%", "%2e", ".", "%2f", "/", "%5c", `\`, "%3b", ";", "%00", "\x00")
	keepSlashes      = strings.NewReplacer("%2F", "%252F", "%2f", "%252f")
)

func (q *query) matches(glob string) bool {
	return glob == "/**" || len(q.paths) > 0 && !slices.ContainsFunc(q.paths, func(path string) bool { return !doublestar.MatchUnvalidated(glob, path) })
}

// isSafe reports whether the request, by its method, changes nothing.
func (q *query) isSafe() bool {
	return !slices.ContainsFunc(q.methods, func(method string) bool {
		return method != http.MethodGet && method != http.MethodHead && method != http.MethodOptions
	})
}
