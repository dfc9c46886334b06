// Package wildcard matches HushSpec's globs, all of a list in one pass.
//
// A glob has * for any text within a segment, ** for any text, and ? for one
// character. **/ may stand for nothing. All else stands for itself.
package wildcard

import (
	"slices"
	"unicode/utf8"
)

// A Set is an automaton with one bit for each place in each glob, so a match takes
// time in proportion to the text and cannot backtrack.
type Set struct {
	separator byte
	words     []word
	// enter has, for each byte and word, the places that the byte leads to from
	// the one before.
	enter []uint64
}

// A word describes 64 places.
type word struct {
	start, end uint64
	// These places are kept by any byte, by any but the separator, and by those that
	// continue a character.
	any, inSegment, inCharacter uint64
	// Once one of these was reached, each separator leads back to it.
	deep uint64
}

// NewSet compiles globs. If they are greedy, * and ? match the separator too.
func NewSet(globs []string, separator byte, greedy bool) *Set {
	size := 0
	for _, glob := range globs {
		size += len(glob) + 1
	}
	s := &Set{separator: separator, words: make([]word, (size+63)/64)}
	s.enter = make([]uint64, 256*len(s.words))
	place := 0
	for _, glob := range globs {
		place = s.add(glob, place, greedy) + 1
	}
	return s
}

// add lays out a glob from a place on, and returns its last.
func (s *Set) add(glob string, place int, greedy bool) int {
	bit := func() uint64 { return 1 << (place % 64) }
	s.words[place/64].start |= bit()
	for i := 0; i < len(glob); i++ {
		if glob[i] != '*' {
			place++
			for b := range 256 {
				if glob[i] == '?' && utf8.RuneStart(byte(b)) && (greedy || byte(b) != s.separator) || glob[i] == byte(b) {
					s.enter[b*len(s.words)+place/64] |= bit()
				}
			}
			if glob[i] == '?' {
				s.words[place/64].inCharacter |= bit()
			}
			continue
		}
		first, w := i, &s.words[place/64]
		for i+1 < len(glob) && glob[i+1] == '*' {
			i++
		}
		switch {
		case i > first && s.separator == '/' && i+1 < len(glob) && glob[i+1] == '/' && (first == 0 || glob[first-1] == '/'):
			w.deep |= bit()
			i++
		case i > first || greedy:
			w.any |= bit()
		default:
			w.inSegment |= bit()
		}
	}
	s.words[place/64].end |= bit()
	return place
}

// A state is the places of one word that a text has reached, and the deep ones
// that it ever did.
type state struct{ now, ever uint64 }

// onStack is the count of words for which matching allocates nothing.
const onStack = 16

func (s *Set) begin(room []state) []state {
	for _, w := range s.words {
		room = append(room, state{w.start, w.start & w.deep})
	}
	return room
}

func (s *Set) step(states []state, b byte) {
	enter, carry := s.enter[int(b)*len(states):][:len(states)], uint64(0)
	for i := range states {
		w, at := &s.words[i], &states[i]
		next := (at.now<<1|carry)&enter[i] | at.now&w.any
		if b == s.separator {
			next |= at.ever
		} else if next |= at.now & w.inSegment; !utf8.RuneStart(b) {
			next |= at.now & w.inCharacter
		}
		carry, at.now = at.now>>63, next
		at.ever |= next & w.deep
	}
}

func (s *Set) ended(states []state) bool {
	for i, at := range states {
		if at.now&s.words[i].end != 0 {
			return true
		}
	}
	return false
}

// Match reports whether a glob matches all of the text.
func (s *Set) Match(text string) bool { return s.Trace(text, false).Match }

// A Trace says how the globs stand to a path.
type Trace struct {
	// Match says that a glob matches the path. A directory may be spelled with a
	// final separator too, so dir/** matches it.
	Match bool
	// Above says that a glob matches a directory above the path.
	Above bool
	// These say of a directory that a glob may match something in it, and that one
	// matches all that could be in it.
	Some, All bool
}

// Trace follows a path through the globs. The empty one is the directory from which
// relative paths start.
func (s *Set) Trace(path string, dir bool) (t Trace) {
	if len(s.words) == 0 {
		return t
	}
	var room [onStack]state
	states := s.begin(room[:0])
	for i := range len(path) {
		if path[i] == s.separator {
			t.Above = t.Above || s.ended(states)
		}
		s.step(states, path[i])
	}
	if t.Match = s.ended(states); !dir {
		return t
	}
	if path != "" && path != "/" {
		s.step(states, s.separator)
	}
	t.Match, t.Some = t.Match || s.ended(states), slices.ContainsFunc(states, func(at state) bool { return at != state{} })
	for i, w := range s.words {
		t.All = t.All || (states[i].now&w.any|states[i].ever&w.inSegment)&w.end != 0
	}
	return t
}
