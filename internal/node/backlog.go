package node

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/chio-node/chio-node/internal/store"
)

// A backlog holds the acts that have ended until their receipts are on disk. They
// share a commit, which takes longer than a request does.
type backlog struct {
	writing sync.Mutex

	mu      sync.Mutex
	acts    []*recordedAct
	failure error // of the last write, whose acts are back in the list
}

// These bound what a crash can leave without a receipt.
const (
	backlogDelay = 50 * time.Millisecond
	maxBacklog   = 1024
)

func (b *backlog) add(a *recordedAct) {
	b.mu.Lock()
	b.acts = append(b.acts, a)
	waiting := len(b.acts)
	b.mu.Unlock()
	// A failure is kept, and stops the next act and the call.
	if waiting == 1 {
		time.AfterFunc(backlogDelay, func() { _ = b.flush() })
	} else if waiting >= maxBacklog {
		_ = b.flush()
	}
}

// healthy returns nil unless receipts cannot be written.
func (b *backlog) healthy() error {
	b.mu.Lock()
	failure := b.failure
	b.mu.Unlock()
	if failure == nil {
		return nil
	}
	return b.flush()
}

// flush returns once all that was added before is on disk.
func (b *backlog) flush() error {
	b.writing.Lock()
	defer b.writing.Unlock()
	b.mu.Lock()
	acts := b.acts
	b.acts = nil
	b.mu.Unlock()
	err := write(acts)
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.failure = err; err != nil {
		b.acts = append(acts, b.acts...)
	}
	return err
}

func write(acts []*recordedAct) (err error) {
	if len(acts) == 0 {
		return nil
	}
	closings := make([]store.Closing, len(acts))
	for i, a := range acts {
		if closings[i], err = a.sign(); err != nil {
			return err
		}
	}
	ctx, e := context.Background(), acts[0].engine
	if err := e.log.AppendAll(ctx, closings); err != nil && !errors.Is(err, store.ErrSettled) {
		return err
	}
	for _, a := range acts {
		e.settle(ctx, a.entry)
	}
	return nil
}
