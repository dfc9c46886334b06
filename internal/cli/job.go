package cli

import (
	"io"
	"os"
	"os/signal"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/chio-node/chio-node/cage"
	"github.com/chio-node/chio-node/internal/node"
	"github.com/chio-node/chio-node/internal/terminal"
)

// A job makes a caged tool stand in this process's place: it gets the streams,
// the terminal and the signals.
type job struct {
	call    cage.Call
	relay   *terminal.Relay // nil without a terminal
	tails   [2]tail
	screens screens
	// suspending says that a SIGTSTP of ours was passed on, and its stop is due.
	suspending atomic.Bool
}

func newJob(argv []string, clipboard bool) *job {
	j := &job{screens: screens{clipboard: clipboard}}
	passed := make(chan os.Signal, 16)
	j.call = cage.Call{Argv: argv, Stdin: os.Stdin, Pipes: namedPipes(argv), Signals: passed, Stopped: j.stopped}
	j.call.Stderr = io.MultiWriter(&j.tails[1], j.screens.writerFor(os.Stderr))
	if j.call.Stdout = j.call.Stderr; !sameFile(os.Stdout, os.Stderr) {
		j.call.Stdout = io.MultiWriter(&j.tails[0], j.screens.writerFor(os.Stdout))
	}
	if j.relay = terminal.New(os.Stdin, os.Stdout, os.Stderr, &j.tails[1]); j.relay != nil {
		j.call.Terminal = j.relay.Private()
		j.relay.Filter(j.screens.filter)
	}

	// What the caller ignores, as nohup does SIGHUP, stays ignored. With SIGPIPE
	// caught, a write to a reader that has left fails instead of ending chio.
	caught := make(chan os.Signal, 16)
	signal.Notify(caught, slices.DeleteFunc([]os.Signal{
		syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGUSR2,
		syscall.SIGTSTP, syscall.SIGWINCH, syscall.SIGPIPE,
	}, signal.Ignored)...)
	go func() {
		for received := range caught {
			switch {
			case received == syscall.SIGPIPE:
			case received == syscall.SIGWINCH && j.relay != nil:
				j.relay.Resize()
			default:
				j.suspending.CompareAndSwap(false, received == syscall.SIGTSTP)
				passed <- received
			}
		}
	}()
	return j
}

// stopped mirrors a tool's stop where there is job control to continue it.
func (j *job) stopped(signal syscall.Signal) bool {
	switch asked := j.suspending.Swap(false); {
	case j.relay != nil:
		j.relay.Stopped(signal)
	case asked:
		terminal.Suspend(false)
	default:
		return false
	}
	return true
}

func (j *job) screen() node.Screen {
	if j.relay == nil {
		return nil
	}
	return j.relay
}

// finish returns the kinds of escape sequence that were kept from the terminal.
func (j *job) finish() []terminal.Kind {
	if j.relay != nil {
		j.relay.Close()
	}
	return j.screens.finish()
}

func (j *job) lastOutput() string { return j.tails[1].String() + "\n" + j.tails[0].String() }

// tailSize is how much of a stream's end is kept, in memory, for the summary.
const tailSize = 16 << 10

type tail struct {
	mu   sync.Mutex
	kept []byte
}

func (t *tail) Write(data []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.kept) > 2*tailSize {
		t.kept = t.kept[:copy(t.kept, t.kept[len(t.kept)-tailSize:])]
	}
	t.kept = append(t.kept, data[max(0, len(data)-tailSize):]...)
	return len(data), nil
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return string(t.kept[max(0, len(t.kept)-tailSize):])
}
