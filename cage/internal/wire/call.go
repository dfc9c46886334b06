package wire

import (
	"syscall"
	"time"
)

// MaxCallSize bounds a call's arguments and environment together. The kernel
// takes 6 MiB at the very most.
const MaxCallSize = 8 << 20

// Grace is how long a tool has to end after it was told that its time is up, and
// how long the processes that outlive it have to finish.
const Grace = 2 * time.Second

// MaxPipes bounds the descriptors that a tool gets besides its three streams.
const MaxPipes = 64

// MaxKilledNames bounds the processes that an [Event] names.
const MaxKilledNames = 16

// An Order goes from the supervisor to a confined init.
type Order struct {
	Verb Verb

	// For Spawn. Bit n of Streams says that the message has a descriptor for
	// stream n; the others get /dev/null. Then comes one for each of Pipes, which has
	// the numbers that the tool finds them under. A terminal's descriptor comes last.
	Argv, Env  []string
	Dir        string
	Timeout    time.Duration
	Streams    uint8
	Pipes      []int
	Terminal   bool
	Background bool
	FileTool   bool
	// Umask applies if it is not zero. Only its permission bits count.
	Umask uint32

	// For Signal.
	Number syscall.Signal
}

// A Verb says what an [Order] asks.
type Verb uint8

// The orders. All but Spawn concern the running tool's process group.
const (
	Spawn Verb = iota
	Signal
	Resume // give it the terminal, and continue it
)

// An Event goes from the init to the supervisor, which does not trust it.
type Event struct {
	// Status is the tool's wait status. Unless that is a stop, the call is over
	// and no process of it is left.
	Status     syscall.WaitStatus
	Executable string
	Errno      syscall.Errno // why the tool did not start, if it did not
	BadDir     bool          // Errno concerns the working directory
	TimedOut   bool
	Changed    bool // the call left a mark on the cage, which must not be used again
	// Killed counts the processes that outlived the tool and their grace. KilledNames has the first of them.
	Killed      int
	KilledNames []string
}

func (*Order) limits() (size, fds int) { return 2 * MaxCallSize, 4 + MaxPipes }
func (*Event) limits() (size, fds int) { return maxReplySize, 0 }

func (o *Order) fields(c *codec) {
	number(c, &o.Verb)
	list(c, &o.Argv, text)
	list(c, &o.Env, text)
	text(c, &o.Dir)
	number(c, &o.Timeout)
	number(c, &o.Streams)
	list(c, &o.Pipes, number)
	flag(c, &o.Terminal)
	flag(c, &o.Background)
	flag(c, &o.FileTool)
	number(c, &o.Umask)
	number(c, &o.Number)
}

func (e *Event) fields(c *codec) {
	number(c, &e.Status)
	text(c, &e.Executable)
	number(c, &e.Errno)
	flag(c, &e.BadDir)
	flag(c, &e.TimedOut)
	flag(c, &e.Changed)
	number(c, &e.Killed)
	list(c, &e.KilledNames, text)
}
