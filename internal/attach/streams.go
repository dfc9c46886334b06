package attach

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/chio-node/chio-node/cage"
	"github.com/chio-node/chio-node/internal/host"
)

// streams are the descriptors that a command has sent.
type streams struct{ files map[role]*os.File }

// takeStreams closes the descriptors if it fails.
func takeStreams(roles []role, fds []int) (*streams, error) {
	if len(roles) != len(fds) || len(slices.Compact(slices.Sorted(slices.Values(roles)))) != len(roles) {
		closeAll(fds)
		return nil, errors.New("the request's streams are not those that it lists")
	}
	for i, fd := range fds {
		var stat unix.Stat_t
		if unix.Fstat(fd, &stat) != nil || !canLend(&stat) || !roles[i].isInput() && (stat.Mode&unix.S_IFMT != unix.S_IFIFO || unix.SetNonblock(fd, true) != nil) {
			closeAll(fds)
			return nil, errors.New("a stream must be a pipe, or for stdin a file")
		}
	}
	s := &streams{map[role]*os.File{}}
	for i, fd := range fds {
		s.files[roles[i]] = os.NewFile(uintptr(fd), string(roles[i]))
	}
	return s, nil
}

func (s *streams) connect(call *cage.Call) {
	for r, file := range s.files {
		// The wrapper keeps a copy from splicing, which would not honour a deadline.
		switch out := (struct{ io.Writer }{file}); r {
		case stdin:
			call.Stdin = file
		case stdout:
			call.Stdout = out
		case stderr:
			call.Stderr = out
		case merged:
			call.Stdout, call.Stderr = out, out
		default:
			if number, found := r.number(readPipe); found {
				call.Pipes = append(call.Pipes, cage.Pipe{Number: number, From: file})
			}
			if number, found := r.number(writtenPipe); found {
				call.Pipes = append(call.Pipes, cage.Pipe{Number: number, To: out})
			}
		}
	}
}

func (s *streams) serveMCP(ctx context.Context, session *host.Session, argv []string) error {
	var call cage.Call
	if s.connect(&call); call.Stdin == nil || s.files[stdout] == nil || s.files[stderr] == nil {
		return errors.New("MCP needs all three streams")
	}
	// Only a file that does not block can be closed under its reader.
	fd, err := unix.FcntlInt(s.files[stdin].Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return err
	}
	_ = unix.SetNonblock(fd, true)
	in := os.NewFile(uintptr(fd), string(stdin))
	defer in.Close()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-session.Closed():
		case <-ctx.Done():
		}
		cancel()
		s.hurry()
		_ = in.Close()
	}()
	return session.ServeMCP(ctx, argv, in, call.Stdout, call.Stderr)
}

func (s *streams) hurry() {
	for _, file := range s.files {
		_ = file.SetWriteDeadline(time.Now().Add(leeway))
	}
}

func (s *streams) close() {
	if s != nil {
		for _, file := range s.files {
			_ = file.Close()
		}
	}
}

// A screenRelay reads a tool's terminal on the node's side, where the guard of outputs is.
type screenRelay struct {
	to     io.Writer
	master *os.File
	done   chan struct{}
}

// Filter implements [node.Screen].
func (r *screenRelay) Filter(wrap func(io.Writer) io.Writer) { r.to = wrap(r.to) }

func (r *screenRelay) start(master *os.File) {
	r.master, r.done = master, make(chan struct{})
	go func() {
		defer close(r.done)
		_, _ = io.Copy(struct{ io.Writer }{r.to}, struct{ io.Reader }{master})
	}()
}

// Close implements [node.Screen]. Reading ends by itself, unless somebody still holds the terminal open.
func (r *screenRelay) Close() {
	if r.master == nil {
		return
	}
	abandon := time.AfterFunc(leeway, func() {
		if raw, err := r.master.SyscallConn(); err == nil {
			_ = raw.Control(func(fd uintptr) {
				fds := []unix.PollFd{{Fd: int32(fd)}}
				if _, _ = unix.Poll(fds, 0); fds[0].Revents&unix.POLLHUP == 0 {
					_ = r.master.SetReadDeadline(time.Now())
				}
			})
		}
	})
	<-r.done
	abandon.Stop()
	_ = r.master.Close()
}
