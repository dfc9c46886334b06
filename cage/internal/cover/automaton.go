package cover

import (
	"cmp"
	"encoding/binary"
	"slices"
	"sync"
)

// An automaton matches all patterns at once, a name at a time. Its nodes are
// made on demand. Most names match nothing, and cost one map lookup.
type automaton struct {
	patterns []pattern

	mu    sync.Mutex
	nodes map[string]*node
}

// A position is a pattern, and how many of its segments have been matched.
type position struct{ pattern, matched int }

// A node is the set of positions that a directory's path has reached.
type node struct {
	positions []position
	complete  []int // the patterns that the path itself matches
	literals  map[string]bool
	wilds     []*segment
	// otherwise is where any name leads that neither literals nor wilds match.
	otherwise *node
}

func (n *node) dead() bool { return len(n.positions) == 0 }

func (n *node) interestedIn(name string) bool {
	return n.literals[name] || slices.ContainsFunc(n.wilds, func(s *segment) bool { return s.matches(name) })
}

// start returns the node at which the absolute or the relative patterns begin.
func (a *automaton) start(absolute bool) *node {
	var positions []position
	for i, p := range a.patterns {
		if p.absolute == absolute {
			positions = append(positions, position{i, 0})
		}
	}
	return a.node(positions)
}

func (a *automaton) step(from *node, name string) *node {
	if !from.interestedIn(name) {
		return from.otherwise
	}
	var positions []position
	for _, at := range from.positions {
		if s := &a.patterns[at.pattern].segments[at.matched]; s.deep {
			positions = append(positions, at)
		} else if s.matches(name) {
			positions = append(positions, position{at.pattern, at.matched + 1})
		}
	}
	return a.node(positions)
}

func (a *automaton) node(positions []position) *node {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.intern(positions)
}

func (a *automaton) intern(positions []position) *node {
	for _, at := range positions {
		if segments := a.patterns[at.pattern].segments; at.matched < len(segments) && segments[at.matched].deep {
			positions = append(positions, position{at.pattern, at.matched + 1})
		}
	}
	slices.SortFunc(positions, func(x, y position) int {
		return cmp.Or(cmp.Compare(x.pattern, y.pattern), cmp.Compare(x.matched, y.matched))
	})
	positions = slices.Compact(positions)
	var key []byte
	for _, at := range positions {
		key = binary.AppendUvarint(binary.AppendUvarint(key, uint64(at.pattern)), uint64(at.matched))
	}
	if known := a.nodes[string(key)]; known != nil {
		return known
	}
	n := &node{literals: map[string]bool{}}
	a.nodes[string(key)] = n
	var deep []position
	for _, at := range positions {
		p := &a.patterns[at.pattern]
		if at.matched == len(p.segments) {
			n.complete = append(n.complete, at.pattern)
			continue
		}
		n.positions = append(n.positions, at)
		switch s := &p.segments[at.matched]; {
		case s.deep:
			deep = append(deep, at)
		case s.wild:
			n.wilds = append(n.wilds, s)
		default:
			n.literals[s.text] = true
		}
	}
	n.otherwise = a.intern(deep)
	return n
}
