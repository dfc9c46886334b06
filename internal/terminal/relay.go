// Package terminal joins the caller's terminal to a tool's private one, so that
// keys, resizes and job control work as they would without a cage. The tool never
// holds the caller's terminal, and so cannot type into it or change its modes. A [Filter]
// keeps it from using that terminal to reach the clipboard, files or other programs.
package terminal

import (
	"bytes"
	"cmp"
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/chio-node/chio-node/cage"
)

// A Relay serves one call.
type Relay struct {
	private cage.Terminal
	outer   int
	screen  io.Writer
	tap     io.Writer
	master  *os.File
	shown   io.Reader // the master if nil
	inner   int
	wake    *os.File // closed to stop the reading of keys
	running sync.WaitGroup

	mu sync.Mutex
	// wanted says that the tool has a use for keys. A tool in a pipeline must show
	// that first, or we would take them from the pager at its end.
	wanted bool
	// saved holds the caller's modes while the terminal is raw.
	saved *unix.Termios
	// typedStop says that the last keys held the suspend character.
	typedStop bool
	replies   replyCensor
}

// New returns nil if none of the streams is a terminal. What the tool writes to
// its terminal also goes to tap.
func New(stdin, stdout, stderr *os.File, tap io.Writer) *Relay {
	r := &Relay{tap: tap}
	var device uint64
	for _, stream := range []struct {
		file *os.File
		uses *bool
	}{{stdout, &r.private.Stdout}, {stderr, &r.private.Stderr}, {stdin, &r.private.Stdin}} {
		fd := descriptor(stream.file)
		var stat unix.Stat_t
		if _, err := unix.IoctlGetTermios(fd, unix.TCGETS); err != nil || unix.Fstat(fd, &stat) != nil {
			continue
		}
		if r.screen == nil {
			r.screen, device = stream.file, stat.Rdev
		}
		if *stream.uses = stat.Rdev == device; *stream.uses {
			r.outer = fd
		}
	}
	if r.screen == nil {
		return nil
	}
	r.wanted = r.private.Stdin && r.private.Stdout
	r.private.Background, r.private.Attach = !r.wanted, r.attach
	return r
}

// descriptor leaves the file's blocking mode alone, which File.Fd would not.
func descriptor(file *os.File) (fd int) {
	fd = -1
	if raw, err := file.SyscallConn(); err == nil {
		_ = raw.Control(func(held uintptr) { fd = int(held) })
	}
	return fd
}

// Is reports whether a file is a terminal.
func Is(file *os.File) bool {
	_, err := unix.IoctlGetTermios(descriptor(file), unix.TCGETS)
	return err == nil
}

// Filter puts a writer before the caller's terminal. It is called before the tool starts.
func (r *Relay) Filter(wrap func(screen io.Writer) io.Writer) { r.screen = wrap(r.screen) }

// ShowFrom has the output come from another that reads the terminal. It is called before the tool starts.
func (r *Relay) ShowFrom(output io.Reader) { r.shown = output }

// Private returns the terminal to ask of the cage.
func (r *Relay) Private() *cage.Terminal { return &r.private }

func (r *Relay) attach(master *os.File) {
	r.mu.Lock()
	r.master, r.inner = master, descriptor(master)
	r.mu.Unlock()
	if modes, err := unix.IoctlGetTermios(r.outer, unix.TCGETS); err == nil && r.inForeground() {
		_ = unix.IoctlSetTermios(r.inner, unix.TCSETS, modes)
	}
	r.Resize()
	r.claim()
	r.running.Go(r.showOutput)
	if woken, wake, err := os.Pipe(); err == nil {
		r.wake = wake
		r.running.Go(func() { r.passKeys(woken) })
	}
}

// Resize gives the tool's terminal the size of the caller's.
func (r *Relay) Resize() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if size, err := unix.IoctlGetWinsize(r.outer, unix.TIOCGWINSZ); err == nil && r.master != nil {
		_ = unix.IoctlSetWinsize(r.inner, unix.TIOCSWINSZ, size)
	}
}

func (r *Relay) inForeground() bool {
	group, err := unix.IoctlGetUint32(r.outer, unix.TIOCGPGRP)
	return err != nil || int(group) == unix.Getpgrp() // an error: it has no job control over us
}

// claim makes the caller's terminal raw, if that is wanted and ours to do.
func (r *Relay) claim() (claimed bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.saved != nil || !r.wanted || !r.inForeground() {
		return r.saved != nil
	}
	modes, err := unix.IoctlGetTermios(r.outer, unix.TCGETS)
	if err != nil {
		return false
	}
	r.passTypeahead(modes)
	raw := *modes
	raw.Iflag &^= unix.IGNBRK | unix.BRKINT | unix.PARMRK | unix.ISTRIP | unix.INLCR | unix.IGNCR | unix.ICRNL | unix.IXON
	raw.Lflag &^= unix.ECHO | unix.ECHONL | unix.ICANON | unix.ISIG | unix.IEXTEN
	raw.Cc[unix.VMIN], raw.Cc[unix.VTIME] = 1, 0
	if !r.private.Background {
		raw.Oflag &^= unix.OPOST // in a pipeline, others write here too and count on it
	}
	if unix.IoctlSetTermios(r.outer, unix.TCSETS, &raw) == nil {
		r.saved = modes
	}
	return r.saved != nil
}

// passTypeahead passes on the finished lines, while an end of file still reads as one.
func (r *Relay) passTypeahead(modes *unix.Termios) {
	line := make([]byte, 4096)
	for lines := 0; lines < len(line) && modes.Lflag&unix.ICANON != 0; lines++ {
		fds := []unix.PollFd{{Fd: int32(r.outer), Events: unix.POLLIN}}
		if _, _ = unix.Poll(fds, 0); fds[0].Revents != unix.POLLIN {
			return
		}
		n, err := unix.Read(r.outer, line[:len(line)-1])
		if err != nil {
			return
		}
		if n == 0 || line[n-1] != '\n' {
			line[n], n = modes.Cc[unix.VEOF], n+1
		}
		_, _ = unix.Write(r.inner, r.replies.censor(line[:n]))
	}
}

// release restores the caller's modes. The lock must be held.
func (r *Relay) release() {
	if r.saved != nil {
		_ = unix.IoctlSetTermios(r.outer, unix.TCSETSW, r.saved)
		r.saved = nil
	}
}

// glance is how often a job in the background looks whether it still is.
const glance = 100 * time.Millisecond

func (r *Relay) passKeys(woken *os.File) {
	defer woken.Close()
	keys := make([]byte, 4096)
	for {
		fds := []unix.PollFd{{Fd: int32(descriptor(woken)), Events: unix.POLLIN}, {Fd: -1, Events: unix.POLLIN}}
		timeout := int(glance.Milliseconds())
		if r.claim() {
			fds[1].Fd, timeout = int32(r.outer), -1
		}
		if _, _ = unix.Poll(fds, timeout); fds[0].Revents != 0 || fds[1].Revents&^unix.POLLIN != 0 {
			return
		}
		if n := r.readKeys(keys); n > 0 {
			_, _ = r.master.Write(keys[:n])
		} else if n < 0 {
			return
		}
	}
}

// readKeys does not block. It returns -1 if the terminal cannot be read.
func (r *Relay) readKeys(keys []byte) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	if pending, _ := unix.IoctlGetInt(r.outer, unix.TIOCINQ); r.saved == nil || pending == 0 {
		return 0
	}
	n, err := unix.Read(r.outer, keys)
	if err == unix.EBADF || err == unix.EIO {
		return -1
	}
	n = len(r.replies.censor(keys[:max(n, 0)]))
	r.typedStop = bytes.IndexByte(keys[:n], r.saved.Cc[unix.VSUSP]) >= 0
	return n
}

func (r *Relay) showOutput() {
	buffer := make([]byte, 32<<10)
	from := cmp.Or[io.Reader](r.shown, r.master)
	for {
		n, err := from.Read(buffer)
		text := buffer[:n]
		_, _ = r.tap.Write(text)
		// The private terminal has put in carriage returns, and this one may again.
		const translates = unix.OPOST | unix.ONLCR
		if modes, err := unix.IoctlGetTermios(r.outer, unix.TCGETS); err == nil && modes.Oflag&translates == translates {
			text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
		}
		if _, _ = r.screen.Write(text); err != nil {
			return
		}
	}
}

// Close shows the rest of the output, and restores the caller's modes.
func (r *Relay) Close() {
	if r.master == nil {
		return
	}
	_ = r.wake.Close()
	_ = r.master.SetWriteDeadline(time.Now())
	// Reading ends by itself, unless the tool has passed its terminal on.
	drained := time.AfterFunc(time.Second, r.abandon)
	r.running.Wait()
	drained.Stop()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.release()
	_ = r.master.Close()
	r.master = nil
}

// abandon ends the reading of a terminal that somebody still holds open.
func (r *Relay) abandon() {
	r.mu.Lock()
	defer r.mu.Unlock()
	fds := []unix.PollFd{{Fd: int32(r.inner)}}
	if _, _ = unix.Poll(fds, 0); r.master != nil && fds[0].Revents&unix.POLLHUP == 0 {
		_ = r.master.SetReadDeadline(time.Now())
	}
}
