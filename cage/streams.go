package cage

import (
	"context"
	"errors"
	"io"
	"os"
	"reflect"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/chio-node/chio-node/cage/internal/wire"
	"github.com/chio-node/chio-node/internal/hostpath"
)

// streams connects a tool's descriptors to the caller.
type streams struct {
	owner   wire.Owner
	theirs  []int // as the order lists them; one may occur twice
	opened  []int // each of those once
	outputs []*output
	inputs  []*input
}

func openStreams(call *Call, order *wire.Order, ptmx int, owner wire.Owner) (_ *streams, err error) {
	s := &streams{owner: owner}
	defer func() {
		if err != nil {
			s.closeTheirs()
			_ = s.finish(context.Background(), nil, true)
		}
	}()
	fds, terminal := [3]int{-1, -1, -1}, -1
	if t := call.Terminal; t != nil {
		if terminal, err = s.openTerminal(ptmx, t); err != nil {
			return nil, err
		}
		order.Terminal, order.Background = true, t.Background
		for stream, wanted := range []bool{t.Stdin, t.Stdout, t.Stderr} {
			if wanted {
				fds[stream] = terminal
			}
		}
	}
	if fds[0] < 0 && call.Stdin != nil {
		if fds[0], err = s.openInput(call.Stdin); err != nil {
			return nil, err
		}
	}
	if fds[1] < 0 && call.Stdout != nil {
		if fds[1], err = s.openOutput(call.Stdout); err != nil {
			return nil, err
		}
		if fds[2] < 0 && reflect.ValueOf(call.Stdout).Comparable() && call.Stdout == call.Stderr {
			fds[2] = fds[1]
		}
	}
	if fds[2] < 0 && call.Stderr != nil {
		if fds[2], err = s.openOutput(call.Stderr); err != nil {
			return nil, err
		}
	}
	for stream, fd := range fds {
		if fd >= 0 {
			order.Streams, s.theirs = order.Streams|1<<stream, append(s.theirs, fd)
		}
	}
	for _, pipe := range call.Pipes {
		fd, err := s.openPipe(pipe)
		if err != nil {
			return nil, err
		}
		order.Pipes, s.theirs = append(order.Pipes, pipe.Number), append(s.theirs, fd)
	}
	if terminal >= 0 {
		s.theirs = append(s.theirs, terminal)
	}
	return s, nil
}

func (s *streams) openPipe(pipe Pipe) (int, error) {
	if pipe.From != nil {
		return s.openInput(pipe.From)
	}
	return s.openOutput(pipe.To)
}

// give notes a descriptor for the tool, who must own it to open /dev/stdout.
func (s *streams) give(fd int) error {
	if s.opened = append(s.opened, fd); s.owner.UID == os.Geteuid() {
		return nil
	}
	return unix.Fchown(fd, s.owner.UID, s.owner.GID)
}

func (s *streams) closeTheirs() {
	wire.CloseAll(s.opened)
	s.opened = nil
}

// openTerminal makes a terminal in the cage's own /dev/pts, so that it has a name there.
func (s *streams) openTerminal(ptmx int, t *Terminal) (int, error) {
	path := "/dev/ptmx"
	if ptmx >= 0 {
		path = hostpath.OfDescriptor(ptmx)
	}
	fd, err := unix.Open(path, unix.O_RDWR|unix.O_NOCTTY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return -1, err
	}
	master := os.NewFile(uintptr(fd), "terminal")
	if err := unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0); err != nil {
		return -1, errors.Join(err, master.Close())
	}
	slave, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), unix.TIOCGPTPEER, unix.O_RDWR|unix.O_NOCTTY|unix.O_CLOEXEC)
	if errno != 0 {
		return -1, errors.Join(errno, master.Close())
	}
	t.Attach(master)
	return int(slave), s.give(int(slave))
}

var buffers = sync.Pool{New: func() any { return new([32 << 10]byte) }}

// An output copies from a pipe to a writer.
type output struct {
	pipe *os.File
	done chan error
}

func (s *streams) openOutput(to io.Writer) (int, error) {
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
		return -1, err
	}
	_, _ = unix.FcntlInt(uintptr(ends[0]), unix.F_SETFL, unix.O_NONBLOCK)
	o := &output{os.NewFile(uintptr(ends[0]), "output"), make(chan error, 1)}
	s.outputs = append(s.outputs, o)
	go func() {
		// Closing the pipe passes a reader's departure on to the tool, as SIGPIPE.
		defer o.pipe.Close()
		buffer := buffers.Get().(*[32 << 10]byte)
		defer buffers.Put(buffer)
		_, err := io.CopyBuffer(to, struct{ io.Reader }{o.pipe}, buffer[:])
		if errors.Is(err, os.ErrDeadlineExceeded) {
			// The call is over. Take what it wrote, without waiting for an end of file:
			// a tool may have passed the pipe to a process that lives on.
			left, _ := unix.IoctlGetInt(ends[0], unix.TIOCINQ)
			_ = o.pipe.SetReadDeadline(time.Time{})
			_, err = io.CopyBuffer(to, io.LimitReader(o.pipe, int64(left)), buffer[:])
		}
		if errors.Is(err, unix.EPIPE) || errors.Is(err, io.ErrClosedPipe) {
			err = nil
		}
		o.done <- err
	}()
	return ends[1], s.give(ends[1])
}

// finish waits until the output is written. It gives up on a writer that is stuck
// if the call was cut short, or if the caller shows impatience.
func (s *streams) finish(ctx context.Context, signals <-chan os.Signal, hurry bool) (failure error) {
	for _, in := range s.inputs {
		in.stop()
	}
	for _, o := range s.outputs {
		_ = o.pipe.SetReadDeadline(time.Unix(0, 1))
	}
	cancelled := ctx.Done()
	var deadline <-chan time.Time
	for waiting := s.outputs; len(waiting) > 0; {
		if hurry && deadline == nil {
			deadline = time.After(leeway)
		}
		select {
		case err := <-waiting[0].done:
			failure, waiting = errors.Join(failure, err), waiting[1:]
		case <-cancelled:
			hurry, cancelled = true, nil
		case <-signals:
			hurry, signals = true, nil
		case <-deadline:
			return errors.New("its reader does not take it")
		}
	}
	return failure
}
