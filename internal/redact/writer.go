package redact

import (
	"bytes"
	"io"
	"slices"
	"sync"
	"time"
)

// maxHeld bounds what waits for the end of its line or key. Of a longer line,
// overlap bytes are read again with the next write.
const (
	maxHeld = 64 << 10
	overlap = 16 << 10
)

// A Writer does to a stream what [Replace] does to a text. It is safe for concurrent use.
type Writer struct {
	patterns []Pattern
	to       io.Writer
	patience time.Duration

	mu    sync.Mutex
	idle  *time.Timer
	held  []byte
	names []string
	err   error
}

// NewWriter returns one that holds an unfinished line back until nothing has come for the patience.
func NewWriter(patterns []Pattern, to io.Writer, patience time.Duration) *Writer {
	w := &Writer{patterns: patterns, to: to, patience: patience}
	w.idle = time.AfterFunc(time.Hour, func() { _ = w.Close() }) // the next call returns its error
	w.idle.Stop()
	return w
}

func (w *Writer) Write(data []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.held = append(w.held, data...)
	end := bytes.LastIndexByte(w.held, '\n') + 1
	for {
		// The line on which an unfinished key begins may be the last of another.
		begin := bytes.LastIndex(w.held[:end], []byte("-----BEGIN"))
		if begin < 0 || bytes.Contains(w.held[begin:end], []byte("-----END")) {
			break
		}
		end = bytes.LastIndexByte(w.held[:begin], '\n') + 1
	}
	if len(w.held)-end > maxHeld {
		w.release(len(w.held), overlap)
	} else {
		w.release(end, 0)
	}
	if len(w.held) > 0 {
		w.idle.Reset(w.patience)
	}
	if w.err != nil {
		return 0, w.err
	}
	return len(data), nil
}

// release writes what is held up to an end, all but the last few bytes of that.
func (w *Writer) release(end, keep int) {
	if end == 0 || w.err != nil {
		return
	}
	text, names := Replace(w.patterns, string(w.held[:end]))
	cut := max(len(text)-keep, 0)
	_, w.err = io.WriteString(w.to, text[:cut])
	w.held, w.names = slices.Replace(w.held, 0, end, []byte(text[cut:])...), union(w.names, names)
}

// Close writes what is held. The writer can still be used.
func (w *Writer) Close() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.idle.Stop()
	w.release(len(w.held), 0)
	return w.err
}

// Kinds returns the names of the patterns that have matched.
func (w *Writer) Kinds() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.names)
}
