package scrub

import (
	"errors"
	"io"
)

// A stream scrubs a text that comes in pieces. It holds back only an end that may
// be the start of a secret, so events that end in a newline are never delayed.
type stream struct {
	held []byte // as it came
	// covered is how much of held belongs to a secret that began before it.
	covered int
}

// pass takes what was held followed by what has come since, and returns the part
// of it that may go out. It overwrites in place.
func (st *stream) pass(set *Set, text []byte, last bool) []byte {
	free := len(text)
	if !last {
		free = set.undecided(text)
	}
	spans := append(set.find(text), span{0, st.covered})
	st.held, st.covered = append(st.held[:0], text[free:]...), 0
	for _, found := range spans {
		if found.start <= free {
			st.covered = max(st.covered, found.end-free)
		}
	}
	overwrite(text[:free], spans...)
	return text[:free]
}

type reader struct {
	source  io.Reader
	current func() *Set
	stream  stream
	ready   []byte
	err     error
}

// NewReader scrubs a stream of the secrets that are current as each piece arrives.
// If the source fails, what was held back is dropped.
func NewReader(source io.Reader, current func() *Set) io.Reader {
	return &reader{source: source, current: current}
}

// minRoom is the least that is worth reading at a time.
const minRoom = 512

func (r *reader) Read(into []byte) (int, error) {
	for len(r.ready) == 0 && r.err == nil && len(into) > 0 {
		buffer, own := into, len(into) < len(r.stream.held)+minRoom
		if own {
			buffer = make([]byte, len(r.stream.held)+minRoom)
		}
		held := copy(buffer, r.stream.held)
		var n int
		n, r.err = r.source.Read(buffer[held:])
		free := r.stream.pass(r.current(), buffer[:held+n], errors.Is(r.err, io.EOF))
		if own {
			r.ready = free
		} else if len(free) > 0 {
			return len(free), r.err
		}
	}
	n := copy(into, r.ready)
	if r.ready = r.ready[n:]; len(r.ready) > 0 {
		return n, nil
	}
	return n, r.err
}
