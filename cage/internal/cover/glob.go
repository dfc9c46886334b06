package cover

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// Limits on one glob.
const (
	maxGlobSize     = 4096
	maxAlternatives = 256
)

// A pattern is one alternative of a glob.
type pattern struct {
	rule     int
	segments []segment
	absolute bool
	dirsOnly bool
}

// A segment matches one name, or any number of them.
type segment struct {
	text           string
	wild, deep     bool
	prefix, suffix string // with which every match of a wild segment begins and ends
}

const wildcards = `*?[]\{}`

// Escape returns the glob that matches only the given path.
func Escape(path string) string {
	var glob []byte
	for _, b := range []byte(path) {
		if strings.IndexByte(wildcards, b) >= 0 {
			glob = append(glob, '\\')
		}
		glob = append(glob, b)
	}
	return string(glob)
}

// Check returns an error if the glob is malformed.
func Check(glob string) error {
	_, err := parseGlob(glob)
	return err
}

func parseGlob(glob string) ([]pattern, error) {
	switch {
	case glob == "":
		return nil, errors.New("it is empty")
	case len(glob) > maxGlobSize:
		return nil, fmt.Errorf("it is longer than %d bytes", maxGlobSize)
	case glob[0] == '!':
		return nil, errors.New(`it begins with "!", and globs have no negation`)
	case !doublestar.ValidatePattern(glob):
		return nil, errors.New("it has an unclosed bracket or brace, or ends in a backslash")
	}
	var patterns []pattern
	for pending := []string{glob}; len(pending) > 0; {
		next := pending[0]
		pending = pending[1:]
		if alternatives := expandFirstBraces(next); alternatives != nil {
			if pending = append(pending, alternatives...); len(pending)+len(patterns) > maxAlternatives {
				return nil, fmt.Errorf("it has more than %d alternatives", maxAlternatives)
			}
			continue
		}
		p, err := parsePattern(next)
		if err != nil {
			return nil, err
		}
		patterns = append(patterns, p)
	}
	return patterns, nil
}

// expandFirstBraces turns a{b,c}d into abd and acd. Without braces it returns nil.
func expandFirstBraces(glob string) []string {
	var cuts []int
	depth, inClass := 0, false
	for i := 0; i < len(glob); i++ {
		switch char := glob[i]; {
		case char == '\\':
			i++
		case inClass || char == '[':
			inClass = char != ']'
		case char == '{':
			if depth++; depth == 1 {
				cuts = append(cuts, i)
			}
		case char == ',' && depth == 1:
			cuts = append(cuts, i)
		case char == '}' && depth > 0:
			if depth--; depth == 0 {
				alternatives := make([]string, len(cuts))
				for n, end := range append(cuts[1:], i) {
					alternatives[n] = glob[:cuts[0]] + glob[cuts[n]+1:end] + glob[i+1:]
				}
				return alternatives
			}
		}
	}
	return nil
}

func parsePattern(glob string) (pattern, error) {
	trimmed := strings.TrimRight(glob, "/")
	p := pattern{absolute: strings.HasPrefix(glob, "/"), dirsOnly: trimmed != glob}
	if !p.absolute && trimmed != "." && !strings.Contains(trimmed, "/") {
		trimmed = "**/" + trimmed
	}
	for name := range strings.SplitSeq(trimmed, "/") {
		switch {
		case name == "" || name == ".":
		case name == "..":
			return p, errors.New(`it has "..", which never matches`)
		case !doublestar.ValidatePattern(name):
			return p, errors.New("it has a slash in a bracket, or after a backslash")
		case name != "**" || len(p.segments) == 0 || !p.segments[len(p.segments)-1].deep:
			p.segments = append(p.segments, parseSegment(name))
		}
	}
	// A directory's state passes to all it holds, so "dir/**" is "dir".
	if last := len(p.segments) - 1; last >= 0 && p.segments[last].deep {
		p.segments = p.segments[:last]
	}
	return p, nil
}

func parseSegment(name string) segment {
	var literal []byte
	for i := 0; i < len(name); i++ {
		if name[i] == '\\' {
			i++
		} else if strings.IndexByte("*?[", name[i]) >= 0 {
			return segment{text: name, wild: true, deep: name == "**", prefix: string(literal), suffix: name[strings.LastIndexAny(name, wildcards)+1:]}
		}
		literal = append(literal, name[i])
	}
	return segment{text: string(literal)}
}

func (s *segment) matches(name string) bool {
	if !s.wild {
		return s.text == name
	}
	return strings.HasPrefix(name, s.prefix) && strings.HasSuffix(name, s.suffix) && doublestar.MatchUnvalidated(s.text, name)
}

// everyAncestor is a count of ancestors that reaches the top of any tree.
const everyAncestor = 1 << 20

// namedAncestors counts the directories above a match whose renaming could end
// the match. Those that a leading ** stands for may have any name.
func (p *pattern) namedAncestors() int {
	if len(p.segments) > 0 && p.segments[0].deep && !slices.ContainsFunc(p.segments[1:], func(s segment) bool { return s.deep }) {
		return len(p.segments) - 2
	}
	return everyAncestor
}

// literal returns the path that a pattern without wildcards names.
func (p *pattern) literal() (path string, ok bool) {
	for _, s := range p.segments {
		if s.wild {
			return "", false
		}
		path += "/" + s.text
	}
	return path, path != ""
}
