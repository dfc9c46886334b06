package selftest

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/chio-node/chio-node/internal/hostpath"
)

// caseTimeout is far beyond what a case takes, even under emulation.
const caseTimeout = 3 * time.Minute

const heldPrefix = "holds: "

// T is a running case. A failure, once noted, cannot be taken back.
type T struct {
	ctx context.Context //nolint:containedctx // as in testing.T

	mu       sync.Mutex
	log      []string
	checks   int
	failed   bool
	unable   bool
	cleanups []func()
}

// Context ends when the case has had its time, or the run is interrupted.
func (t *T) Context() context.Context { return t.ctx }

func (t *T) note(change func(), format string, args ...any) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change()
	t.log = append(t.log, fmt.Sprintf(format, args...))
}

// Check states what must hold. A case that checks nothing fails.
func (t *T) Check(holds bool, format string, args ...any) {
	if holds {
		t.note(func() { t.checks++ }, heldPrefix+format, args...)
	} else {
		t.fail("DOES NOT HOLD: "+format, args...)
	}
}

func (t *T) fail(format string, args ...any) { t.note(func() { t.failed = true }, format, args...) }

// Must fails and ends the case if err is not nil.
func (t *T) Must(err error) {
	if err != nil {
		t.fail("ERROR: %v", err)
		runtime.Goexit()
	}
}

// Unable ends a case that this host cannot run. That is never a pass.
func (t *T) Unable(reason string) {
	t.note(func() { t.unable = true }, "%s", reason)
	runtime.Goexit()
}

// Cleanup adds a function to run after the case, before those added earlier.
func (t *T) Cleanup(cleanup func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.cleanups = append(t.cleanups, cleanup)
}

// TempDir returns a directory that is removed after the case.
func (t *T) TempDir() string {
	dir, err := os.MkdirTemp("", "chio-selftest-")
	t.Must(err)
	t.Cleanup(func() { t.Must(hostpath.RemoveAll(dir)) })
	resolved, _, err := hostpath.Trace(dir)
	t.Must(err)
	return resolved
}

// guard runs part of a case, and reports whether it returned.
func (t *T) guard(part func()) (returned bool) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer func() {
			if cause := recover(); cause != nil {
				t.fail("PANIC: %v", cause)
			}
		}()
		part()
		returned = true
	}()
	<-done
	return returned
}

// RunCase runs one case by itself.
func RunCase(ctx context.Context, c Case) Outcome {
	ctx, cancel := context.WithTimeout(ctx, caseTimeout)
	defer cancel()
	t := &T{ctx: ctx}
	returned := t.guard(func() { c.Run(t) })
	for _, cleanup := range slices.Backward(t.cleanups) {
		t.guard(cleanup)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	outcome := Outcome{Name: c.Name, Status: Fail, Log: t.log}
	switch {
	case t.failed:
	case t.unable:
		outcome.Status = NotRun
	case !returned:
		outcome.Log = append(outcome.Log, "the case ended early")
	case t.checks == 0:
		outcome.Log = append(outcome.Log, "the case checked nothing")
	default:
		outcome.Status = Pass
	}
	return outcome
}
