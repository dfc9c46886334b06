package scrub

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"time"
)

// A compressed body must arrive as it was stored, or its checksums fail. So it is decoded on the
// side, and each of its bytes goes on once the text that it stands for is seen to hold no secret.

// ErrEcho ends a compressed body whose secret came too late for it to be sent decoded.
var ErrEcho = errors.New("its compressed body holds a credential's secret")

var errOpaque = errors.New("too much of its compressed body came before any of that could be searched for secrets")

const (
	// The headers wait for a body's first lookAhead bytes, but no longer than lookAheadTime.
	lookAhead     = 1 << 20
	lookAheadTime = 500 * time.Millisecond
	// These bound the compressed bytes that wait for their text.
	maxUnsearched, maxUnsearchedCostly = 1 << 20, 16 << 20

	pieceSize = 64 << 10
)

// Screen returns a compressed body unchanged, unless it holds a secret. If that shows at its start, the
// body is returned decoded, to be scrubbed as any other is. If it shows later, the body fails with
// [ErrEcho]. What cannot be decoded is passed on. The source is read until it or ctx ends.
func (c Codings) Screen(ctx context.Context, source io.Reader, secrets []func() *Set) (body io.Reader, decoded bool) {
	s := &screen{source: source, cancelled: ctx.Done(), pieces: make(chan []byte), stacked: len(c) > 1}
	s.maxWaiting = maxUnsearched
	if c.Costly() {
		s.maxWaiting = maxUnsearchedCostly
	}
	go func() {
		defer close(s.pieces)
		s.err = s.search(c.Decode(s), secrets)
	}()
	var start bytes.Buffer
	for timeout := time.After(lookAheadTime); start.Len() < lookAhead; {
		select {
		case piece, more := <-s.pieces:
			if more {
				start.Write(piece)
				continue
			}
			if errors.Is(s.err, ErrEcho) {
				return c.Decode(io.MultiReader(&start, s.rest())), true
			}
		case <-timeout:
		}
		break
	}
	return io.MultiReader(&start, &screened{screen: s}), false
}

// A screen stands between a body and its decoder, and passes on the bytes that have been cleared.
type screen struct {
	source    io.Reader
	sourceErr error
	cancelled <-chan struct{}
	// stacked decoders buffer what they pass each other, so nothing is cleared before the end.
	stacked    bool
	maxWaiting int

	// waiting has the bytes that were read and not yet passed on. The decoder has taken the first of them.
	waiting []byte
	taken   int
	marks   []mark
	// cleared is how much of the text is known to hold no secret, nor more than a harmless start of one.
	cleared int64

	pieces chan []byte
	// err says why pieces was closed. If it is nil, the rest of the body follows them.
	err error
}

// A mark says that the first bytes of those that wait stand for the text up to some length.
type mark struct {
	taken int
	text  int64
}

// search reads the text to its end, or to the first secret.
func (s *screen) search(text io.Reader, secrets []func() *Set) error {
	var length int64
	var window []byte // the end of the text, from where a secret may have begun
	for {
		kept := len(window)
		window = slices.Grow(window, pieceSize)
		n, err := text.Read(window[kept : kept+pieceSize])
		window, length = window[:kept+n], length+int64(n)
		undecided := 0
		s.cleared = length
		for _, current := range secrets {
			set := current()
			if set.find(window) != nil {
				return ErrEcho
			}
			tail := len(window) - set.undecided(window)
			undecided = max(undecided, tail)
			if tail > set.harmless() {
				s.cleared = min(s.cleared, length-int64(tail))
			}
		}
		window = append(window[:0], window[len(window)-undecided:]...)
		s.mark(length)
		if s.isCancelled() {
			return context.Canceled
		}
		if err != nil {
			return s.failure()
		}
	}
}

// failure returns nil if the body has ended, or is merely not what its coding says.
func (s *screen) failure() error {
	if errors.Is(s.sourceErr, io.EOF) {
		return nil
	}
	return s.sourceErr
}

func (s *screen) isCancelled() bool {
	select {
	case <-s.cancelled:
		return true
	default:
		return false
	}
}

func (s *screen) mark(text int64) {
	if last := len(s.marks) - 1; last >= 0 && s.marks[last].taken == s.taken {
		s.marks = s.marks[:last]
	}
	if !s.stacked {
		s.marks = append(s.marks, mark{s.taken, text})
	}
}

// passCleared is for when the decoder wants more bytes. Only then has it given all the text of the earlier ones.
func (s *screen) passCleared() {
	size := 0
	for len(s.marks) > 0 && s.marks[0].text <= s.cleared {
		size, s.marks = s.marks[0].taken, s.marks[1:]
	}
	if size == 0 {
		return
	}
	select {
	case s.pieces <- s.waiting[:size:size]:
	case <-s.cancelled:
	}
	s.waiting, s.taken = s.waiting[size:], s.taken-size
	for i := range s.marks {
		s.marks[i].taken -= size
	}
}

// fill returns once there are bytes for the decoder to take.
func (s *screen) fill() error {
	for s.taken == len(s.waiting) {
		if s.sourceErr != nil {
			return s.sourceErr
		}
		s.passCleared()
		if len(s.waiting) > s.maxWaiting {
			s.sourceErr = errOpaque
			continue
		}
		if cap(s.waiting)-len(s.waiting) < minRoom {
			s.waiting = slices.Grow(s.waiting, 4*pieceSize)
		}
		var n int
		n, s.sourceErr = s.source.Read(s.waiting[s.taken:cap(s.waiting)])
		s.waiting = s.waiting[:s.taken+n]
	}
	return nil
}

// Read is for the decoder.
func (s *screen) Read(into []byte) (int, error) {
	if err := s.fill(); err != nil {
		return 0, err
	}
	n := copy(into, s.waiting[s.taken:])
	s.taken += n
	return n, nil
}

// ReadByte keeps a decoder from reading ahead.
func (s *screen) ReadByte() (byte, error) {
	if s.taken == len(s.waiting) {
		if err := s.fill(); err != nil {
			return 0, err
		}
	}
	s.taken++
	return s.waiting[s.taken-1], nil
}

// rest returns what follows the last piece.
func (s *screen) rest() io.Reader {
	if s.sourceErr != nil {
		return io.MultiReader(bytes.NewReader(s.waiting), failedReader{s.sourceErr})
	}
	return io.MultiReader(bytes.NewReader(s.waiting), s.source)
}

type failedReader struct{ err error }

func (r failedReader) Read([]byte) (int, error) { return 0, r.err }

// screened reads what a screen passes on.
type screened struct {
	screen *screen
	piece  []byte
	rest   io.Reader // nil until the pieces have ended
}

func (r *screened) Read(into []byte) (int, error) {
	if len(r.piece) == 0 && r.rest == nil {
		r.piece = <-r.screen.pieces
	}
	if len(r.piece) > 0 {
		n := copy(into, r.piece)
		r.piece = r.piece[n:]
		return n, nil
	}
	if r.screen.err != nil {
		return 0, r.screen.err
	}
	if r.rest == nil {
		r.rest = r.screen.rest()
	}
	return r.rest.Read(into)
}
