package cover

import (
	"slices"
	"strings"

	"github.com/chio-node/chio-node/internal/hostpath"
)

// addAliases lets a glob be spelled through links, as in "/home/me/secret" where
// /home is one. A scan follows no link, so each such pattern gets a twin in which
// its leading names are resolved.
func (s *Survey) addAliases() {
	for _, p := range slices.Clone(s.patterns) {
		fixed := slices.IndexFunc(p.segments, func(s segment) bool { return s.wild })
		if fixed < 0 {
			fixed = len(p.segments) - 1
		}
		if fixed <= 0 {
			continue
		}
		prefix, _ := (&pattern{segments: p.segments[:fixed]}).literal()
		if p.absolute {
			s.addAlias(p, prefix, p.segments[fixed:])
			continue
		}
		for _, tree := range s.trees {
			if tree.Searched && tree.Dir {
				s.addAlias(p, tree.Path+prefix, p.segments[fixed:])
			}
		}
	}
}

func (s *Survey) addAlias(p pattern, prefix string, rest []segment) {
	resolved, links, err := hostpath.Trace(prefix)
	// A link that a tool could have made may restrict it further, but not reveal.
	planted := slices.ContainsFunc(links, func(link hostpath.Link) bool {
		tree := s.holder(link.Path)
		return tree != nil && tree.Writable
	})
	if err != nil || len(links) == 0 || planted && s.rules[p.rule].State == Open {
		return
	}
	p.absolute, p.segments = true, nil
	for name := range strings.FieldsFuncSeq(resolved, isSlash) {
		p.segments = append(p.segments, segment{text: name})
	}
	p.segments = append(p.segments, rest...)
	s.patterns = append(s.patterns, p)
}
