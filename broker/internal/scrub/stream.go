package scrub

import (
	"errors"
	"io"
	"slices"
	"time"
)

// A stream scrubs a text that comes in pieces. It holds back only an end that may
// be the start of a secret, so events that end in a newline are never delayed.
type stream struct {
	held []byte // as it came
	// covered is how much of held belongs to a secret that began before it.
	covered int
	// shown is how much of held has gone out all the same.
	shown int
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
	repeated := min(st.shown, free)
	st.shown -= repeated
	return text[repeated:free]
}

// show returns what is held back. If that does turn out to begin a secret, the rest is still overwritten.
func (st *stream) show(set *Set) []byte {
	text := slices.Clone(st.held)
	overwrite(text, append(set.find(text), span{0, st.covered})...)
	text, st.shown = text[st.shown:], len(st.held)
	return text
}

type reader struct {
	source  lateReader
	current func() *Set
	// atMessageEnd is nil unless the stream's messages can be told apart.
	atMessageEnd func() bool
	stream       stream
	ready        []byte
	err          error
}

// NewReader scrubs a stream of the secrets that are current as each piece arrives.
// If the source fails, what was held back is dropped.
//
// A server that pauses may be waiting for an answer to its last bytes. So those go out then,
// if they are too few to tell much of a secret.
func NewReader(source io.Reader, current func() *Set) io.Reader {
	return &reader{source: lateReader{Reader: source}, current: current}
}

const (
	// minRoom is the least that is worth reading at a time.
	minRoom = 512
	// pause is how long a server must be silent to have paused.
	pause = 200 * time.Millisecond
)

func (r *reader) Read(into []byte) (int, error) {
	for len(r.ready) == 0 && r.err == nil && len(into) > 0 {
		if r.mustShow() {
			r.ready = r.stream.show(r.current())
			break
		}
		buffer, own := into, len(into) < len(r.stream.held)+minRoom || r.stream.shown > 0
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

// mustShow reports whether holding bytes back any longer would stall the stream. It may wait to see.
func (r *reader) mustShow() bool {
	if len(r.stream.held) == r.stream.shown {
		return false
	}
	if r.atMessageEnd != nil {
		return r.atMessageEnd()
	}
	return len(r.stream.held) <= r.current().harmless() && !r.source.answersWithin(pause)
}

// A lateReader can tell whether its next read would take long. Reads need [minRoom] bytes.
type lateReader struct {
	io.Reader
	// begun is closed when a read that was started ahead has ended. It is nil if there is none.
	begun chan struct{}
	ahead []byte
	err   error
}

func (r *lateReader) answersWithin(limit time.Duration) bool {
	begun := make(chan struct{})
	r.begun = begun
	go func() {
		defer close(begun)
		buffer := make([]byte, minRoom)
		n, err := r.Reader.Read(buffer)
		r.ahead, r.err = buffer[:n], err
	}()
	select {
	case <-begun:
		return true
	case <-time.After(limit):
		return false
	}
}

func (r *lateReader) Read(into []byte) (int, error) {
	if r.begun == nil {
		return r.Reader.Read(into)
	}
	<-r.begun
	r.begun = nil
	return copy(into, r.ahead), r.err
}
