package attach

import (
	"errors"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// pipes join the command's streams to the node.
type pipes struct {
	request *Request
	theirs  []int
	copies  []chan error
}

func openPipes(local *Local, request *Request) (*pipes, error) {
	p, t := &pipes{request: request}, local.Terminal
	if t != nil {
		request.Terminal = &terminal{t.Stdin, t.Stdout, t.Stderr, t.Background}
		shown, err := p.open(screen)
		if err != nil {
			return p, err
		}
		local.Screen(shown)
	}
	var err error
	if file, ok := local.Stdin.(*os.File); ok && (t == nil || !t.Stdin) {
		err = p.openInput(stdin, file)
	}
	for _, pipe := range local.Pipes {
		if file, ok := pipe.From.(*os.File); ok {
			err = errors.Join(err, p.openInput(readPipe.numbered(pipe.Number), file))
		} else {
			err = errors.Join(err, p.openOutput(writtenPipe.numbered(pipe.Number), pipe.To))
		}
	}
	if local.Stdout == local.Stderr {
		return p, errors.Join(err, p.openOutput(merged, local.Stdout))
	}
	return p, errors.Join(err, p.openOutput(stdout, local.Stdout), p.openOutput(stderr, local.Stderr))
}

func (p *pipes) give(r role, fd int) {
	p.request.Streams, p.theirs = append(p.request.Streams, r), append(p.theirs, fd)
}

// open returns the command's end of a new pipe.
func (p *pipes) open(r role) (*os.File, error) {
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
		return nil, err
	} else if r.isInput() {
		ends[0], ends[1] = ends[1], ends[0]
	}
	p.give(r, ends[1])
	return os.NewFile(uintptr(ends[0]), string(r)), nil
}

// canLend reports whether the node may read a file itself, and so leave what the tool
// does not read. The kernel's own files, which show root more, have no blocks.
func canLend(stat *unix.Stat_t) bool {
	return stat.Mode&unix.S_IFMT == unix.S_IFIFO || stat.Mode&unix.S_IFMT == unix.S_IFREG && stat.Blocks > 0
}

func (p *pipes) openInput(r role, file *os.File) error {
	var stat unix.Stat_t
	lent := -1
	if raw, err := file.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			if unix.Fstat(int(fd), &stat) == nil && canLend(&stat) && !p.request.MCP {
				lent, _ = unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 0)
			}
		})
	}
	if lent >= 0 {
		p.give(r, lent)
		return nil
	}
	pipe, err := p.open(r)
	if err == nil {
		go func() {
			_, _ = io.Copy(struct{ io.Writer }{pipe}, struct{ io.Reader }{file})
			_ = pipe.Close()
		}()
	}
	return err
}

func (p *pipes) openOutput(r role, to io.Writer) error {
	pipe, err := p.open(r)
	if err != nil {
		return err
	}
	done := make(chan error, 1)
	p.copies = append(p.copies, done)
	go func() {
		// Closing the pipe passes a reader's departure on to the tool.
		defer pipe.Close()
		if _, err := io.Copy(struct{ io.Writer }{to}, struct{ io.Reader }{pipe}); !errors.Is(err, unix.EPIPE) {
			done <- err
		}
		close(done)
	}()
	return nil
}

func (p *pipes) closeTheirs() { closeAll(p.theirs) }

// leeway is how long a stuck reader is waited for, once there is a reason to hurry.
const leeway = time.Second

// finish waits until the output is written.
func (p *pipes) finish(impatient <-chan struct{}, hurry bool) (failure error) {
	var deadline <-chan time.Time
	for waiting := p.copies; len(waiting) > 0; {
		if hurry && deadline == nil {
			deadline = time.After(leeway)
		}
		select {
		case err := <-waiting[0]:
			failure, waiting = errors.Join(failure, err), waiting[1:]
		case <-impatient:
			hurry = true
		case <-deadline:
			return errors.New("its reader does not take it")
		}
	}
	return failure
}
