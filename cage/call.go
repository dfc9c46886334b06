package cage

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/chio-node/chio-node/cage/internal/wire"
)

// A Call is one run of a tool.
type Call struct {
	// Argv[0] is looked up in the PATH of Env, as the cage sees it.
	Argv []string
	// Env is all of the tool's environment, but for HOME, TMPDIR and CHIO_CAGE,
	// which are added unless it has them.
	Env []string
	// Dir is the absolute working directory. If empty, it is HOME.
	Dir string
	// Umask is the supervisor's if it is nil.
	Umask *int
	// FileTool says that Argv[0] is no program, but one of read_file, write_file, edit_file,
	// list_directory, search_files and create_directory. The cage's init runs it, with JSON
	// on Stdin and Stdout.
	FileTool bool

	// The streams are relayed through pipes, so the tool never holds the caller's
	// descriptors. A nil one is /dev/null. If Stdout and Stderr are one writer,
	// they share a pipe and keep their order.
	//
	// Of a Stdin that is a pipe or a regular *os.File, what the tool does not read
	// is left for the next reader. Any other reader may be read from once more
	// after the call has ended.
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	Terminal       *Terminal
	// Pipes are further descriptors, such as a shell makes for <(command). They are relayed as the streams are.
	Pipes []Pipe

	// After Timeout, if that is not zero, the tool gets SIGTERM, and SIGKILL two
	// seconds later.
	Timeout time.Duration
	// Signals are passed on to the tool's process group.
	Signals <-chan os.Signal
	// Stopped, if not nil, is called when a signal stops the tool. If it returns
	// true, the tool is given the terminal and continued.
	Stopped func(syscall.Signal) bool
	// Refused, if not nil, is told at once of each refusal by eBPF, and must not wait. One
	// that is "unlisted" counts those that the kernel had no room to report.
	Refused func(Refusal)
}

// A Pipe is a descriptor that a tool gets besides its three streams. It has either From or To.
type Pipe struct {
	Number int
	From   io.Reader
	To     io.Writer
}

// Limits on a call's pipes.
const (
	MaxPipes      = wire.MaxPipes
	MaxPipeNumber = 255
)

// A Terminal is a private pseudo-terminal for one call.
type Terminal struct {
	// These streams go to the terminal, whatever the call has for them.
	Stdin, Stdout, Stderr bool
	// Background starts the tool as a background job, so that it stops with
	// SIGTTIN or SIGTTOU when it first needs the terminal for itself.
	Background bool
	// Attach is given the master side before the tool starts, and must close it.
	// Reading it fails once the call has ended.
	Attach func(master *os.File)
}

// An Ending says how a call came to its end.
type Ending string

// The endings. After the last two, the tool never started.
const (
	Exited        Ending = "exited"
	Signalled     Ending = "signalled"
	TimedOut      Ending = "timed_out"
	Cancelled     Ending = "cancelled"
	NotFound      Ending = "not_found"
	NotExecutable Ending = "not_executable"
)

// A Result describes a call that has ended. No process of it is left.
type Result struct {
	Ending     Ending
	ExitCode   int            // if it exited
	Signal     syscall.Signal // if a signal ended it
	Executable string         // as the cage sees it
	Duration   time.Duration

	// Cause says why the tool could not be started.
	Cause error
	// OutputErr is the first failure to write Stdout or Stderr, if that was not
	// for want of a reader.
	OutputErr error
	// These say that the session met its limit during the call.
	OutOfMemory, OutOfPids bool

	// Refusals are those that seccomp and eBPF reported. The other layers refuse
	// in silence. eBPF reports for the session, so calls that overlap may be
	// given each other's.
	Refusals  []Refusal
	Evictions []Eviction
	// The next three come from [Plan.GuardWrites]. Sockets are Unix ones that tools tried, and may have missed.
	Sockets []string
	Writes  []Write
	Kept    []Kept
	Killed  Killed
	// Baits names those of the plan that were opened. Of calls that overlap, the first to end has them.
	Baits []string
}

// Killed describes the processes that outlived the tool and their grace of two seconds.
// A daemon that is idle gets a tenth of a second.
type Killed struct {
	Count int `json:"count"`
	// Names has those of the first 16, as the processes gave them.
	Names []string `json:"names"`
}

// A Refusal counts like attempts that a layer refused.
type Refusal struct {
	Layer Layer `json:"layer"`
	// Kind is, for seccomp: "namespace", "mount", "trace", "keyring", "bpf",
	// "terminal injection", "set-id mode" or "file owner". For eBPF it is "tcp", "udp"
	// or "ip", or "unlisted" for the attempts of a flood that were only counted.
	Kind   string `json:"kind"`
	Target string `json:"target,omitempty"` // an address and port
	Count  int    `json:"count"`
}

// An Eviction says that a protected or forbidden name appeared during the call, and was renamed.
type Eviction struct {
	From string `json:"from"`
	To   string `json:"to"`
}

// ErrUncertain is matched by an error of [Session.Run] that came after the tool
// may have started. After any other error, it did not.
var ErrUncertain = errors.New("the call's outcome is uncertain")

func (c *Call) validate() error {
	if len(c.Argv) == 0 || c.Argv[0] == "" {
		return errors.New("the command is empty")
	}
	if c.Dir != "" && !filepath.IsAbs(c.Dir) {
		return fmt.Errorf("the working directory %q is not absolute", c.Dir)
	}
	if c.Terminal != nil && c.Terminal.Attach == nil {
		return errors.New("the terminal has nobody to attach to")
	}
	if err := validatePipes(c.Pipes); err != nil {
		return err
	}
	size := 0
	for _, text := range slices.Concat(c.Argv, c.Env, []string{c.Dir}) {
		if size += len(text) + 1; strings.Contains(text, "\x00") {
			return errors.New("an argument or variable holds a NUL byte")
		}
	}
	if size > wire.MaxCallSize {
		return errors.New("the arguments and environment are larger than 8 MiB")
	}
	return nil
}

func validatePipes(pipes []Pipe) error {
	if len(pipes) > MaxPipes {
		return fmt.Errorf("a call may have %d pipes at most", MaxPipes)
	}
	for _, p := range pipes {
		if p.Number < 3 || p.Number > MaxPipeNumber || (p.From == nil) == (p.To == nil) {
			return fmt.Errorf("the pipe %d needs a number from 3 to %d, and one direction", p.Number, MaxPipeNumber)
		}
	}
	return nil
}

func (c *Call) order(at places) wire.Order {
	order := wire.Order{Verb: wire.Spawn, Argv: c.Argv, Env: slices.Clip(c.Env), Dir: c.Dir, Timeout: c.Timeout, FileTool: c.FileTool}
	if c.Umask != nil {
		order.Umask = 0o1000 | uint32(*c.Umask)
	}
	if order.Dir == "" {
		order.Dir = at.home
	}
	for _, variable := range [][2]string{{"HOME=", at.home}, {"TMPDIR=", at.tmp}, {"CHIO_CAGE=", "1"}} {
		if !slices.ContainsFunc(c.Env, func(given string) bool { return strings.HasPrefix(given, variable[0]) }) {
			order.Env = append(order.Env, variable[0]+variable[1])
		}
	}
	return order
}
