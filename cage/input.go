package cage

import (
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"

	"github.com/chio-node/chio-node/cage/internal/wire"
)

// An input feeds a tool's stdin, or a [Pipe], from a file of the caller's, and takes from that
// only what the tool reads. Otherwise `while read f; do chio run ...; done`
// would lose its list to the first tool.
//
// Handing over the file itself would not do: through /proc/self/fd, a tool could
// write into the pipe that its caller's shell reads commands from.
type input struct {
	file *os.File
	// pipe is the end that feeds the tool, and toolsEnd is kept to see what is unread.
	pipe, toolsEnd int
	stopped        int // an eventfd
	done           chan struct{}
}

// peekLimit is how much a tool reads before it is taken to want all the rest.
const peekLimit = 256 << 10

const copySize = 64 << 10

func (s *streams) openInput(from io.Reader) (int, error) {
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
		return -1, err
	}
	_, _ = unix.FcntlInt(uintptr(ends[1]), unix.F_SETFL, unix.O_NONBLOCK)
	file, isFile := from.(*os.File)
	if !isFile {
		pipe := os.NewFile(uintptr(ends[1]), "input")
		go func() {
			_, _ = io.Copy(pipe, from)
			_ = pipe.Close()
		}()
		return ends[0], s.give(ends[0])
	}
	in := &input{file: file, pipe: ends[1], done: make(chan struct{})}
	var dupErr, stopErr error
	in.toolsEnd, dupErr = unix.FcntlInt(uintptr(ends[0]), unix.F_DUPFD_CLOEXEC, 0)
	in.stopped, stopErr = unix.Eventfd(0, unix.EFD_CLOEXEC)
	if err := errors.Join(dupErr, stopErr, s.give(ends[0])); err != nil {
		wire.CloseAll([]int{in.pipe, in.toolsEnd, in.stopped})
		return -1, err
	}
	s.inputs = append(s.inputs, in)
	go in.feed()
	return ends[0], nil
}

func (in *input) feed() {
	defer close(in.done)
	raw, err := in.file.SyscallConn()
	if err == nil {
		err = raw.Control(func(fd uintptr) { in.feedFrom(int(fd)) })
	}
	if err != nil {
		_ = unix.Close(in.pipe)
	}
}

func (in *input) feedFrom(source int) {
	unwritten := 0
	if in.peek(source) {
		unwritten = in.copy(source)
	}
	_ = unix.Close(in.pipe)
	if _, err := unix.Seek(source, 0, io.SeekCurrent); err == nil {
		in.ready(-1, 0)
		_, _ = unix.Seek(source, -int64(unwritten+in.unread()), io.SeekCurrent)
	}
}

// peek shows the tool one buffer of a pipe at a time, and takes it from the pipe
// once it has been read. It returns true if there is more to copy.
func (in *input) peek(source int) bool {
	if _, err := unix.FcntlInt(uintptr(source), unix.F_GETPIPE_SZ, 0); err != nil {
		return true
	}
	// With room for one buffer, the pipe is writable only when it is empty.
	page := os.Getpagesize()
	_, _ = unix.FcntlInt(uintptr(in.pipe), unix.F_SETPIPE_SZ, page)
	taken := make([]byte, page)
	for total := 0; total < peekLimit; {
		if !in.ready(in.pipe, unix.POLLOUT) || !in.ready(source, unix.POLLIN) {
			return false
		}
		shown, err := unix.Tee(source, in.pipe, page, unix.SPLICE_F_NONBLOCK)
		if isTransient(err) {
			continue
		} else if shown <= 0 {
			return false
		}
		going := in.ready(in.pipe, unix.POLLOUT)
		read := int(shown)
		if !going {
			read = max(0, read-in.unread())
		}
		if pending, _ := unix.IoctlGetInt(source, unix.TIOCINQ); min(read, pending) > 0 {
			_, _ = unix.Read(source, taken[:read])
		}
		if total += read; !going {
			return false
		}
	}
	_, _ = unix.FcntlInt(uintptr(in.pipe), unix.F_SETPIPE_SZ, copySize)
	return true
}

// copy returns how much it had read and not written when the call ended.
func (in *input) copy(source int) int {
	var buffer []byte
	for in.ready(source, unix.POLLIN) {
		if buffer == nil {
			buffer = make([]byte, copySize)
		}
		n, err := unix.Read(source, buffer)
		if n <= 0 && !isTransient(err) {
			break
		}
		for data := buffer[:max(n, 0)]; len(data) > 0; {
			if !in.ready(in.pipe, unix.POLLOUT) {
				return len(data)
			}
			written, _ := unix.Write(in.pipe, data)
			data = data[max(written, 0):]
		}
	}
	return 0
}

func isTransient(err error) bool { return errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EINTR) }

// ready waits for a descriptor. It returns false once the call has ended.
func (in *input) ready(fd int, events int16) bool {
	fds := []unix.PollFd{{Fd: int32(in.stopped), Events: unix.POLLIN}, {Fd: int32(fd), Events: events}}
	for {
		if _, err := unix.Poll(fds, -1); !isTransient(err) {
			return err == nil && fds[0].Revents == 0
		}
	}
}

func (in *input) unread() int {
	n, _ := unix.IoctlGetInt(in.toolsEnd, unix.TIOCINQ)
	return n
}

func (in *input) stop() {
	_, _ = unix.Write(in.stopped, []byte{1, 0, 0, 0, 0, 0, 0, 0})
	<-in.done
	_, _ = unix.Close(in.stopped), unix.Close(in.toolsEnd)
}
