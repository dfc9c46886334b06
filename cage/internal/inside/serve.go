package inside

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/chio-node/chio-node/cage/internal/wire"
)

// serve runs one call after another until the supervisor hangs up. It stays on
// the main thread: that one has no bounding set, and before Landlock ABI 8 it
// alone is in the tools' domain, and so may signal them.
func serve(queues int) {
	null, err := unix.Open(os.DevNull, unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return
	}
	clean := readMarks(queues)
	for {
		var order wire.Order
		fds, err := control.Receive(&order)
		if err != nil {
			return
		}
		if order.Verb != wire.Spawn {
			continue // meant for a call that has ended meanwhile
		}
		c := call{order: &order, terminal: -1}
		event := c.run(fds, null)
		event.Changed = event.Changed || readMarks(queues) != clean
		if control.Send(&event) != nil {
			return
		}
	}
}

type call struct {
	order      *wire.Order
	terminal   int
	pid, pidfd int
	deadline   time.Time // if the order has a timeout
	event      wire.Event
}

// closed stands for a descriptor that the tool does not get.
const closed = ^uintptr(0)

func (c *call) run(fds []int, null int) wire.Event {
	files := []uintptr{uintptr(null), uintptr(null), uintptr(null)}
	streams := 0
	for stream := range files {
		if c.order.Streams&(1<<stream) != 0 {
			files[stream] = uintptr(fds[streams])
			streams++
		}
	}
	for _, number := range c.order.Pipes {
		for len(files) <= number {
			files = append(files, closed)
		}
		files[number] = uintptr(fds[streams])
		streams++
	}
	if c.order.Umask != 0 {
		defer unix.Umask(unix.Umask(int(c.order.Umask & 0o777)))
	}
	var err error
	if c.order.Terminal {
		// The init leads the terminal's session. A tool that led it would be in an
		// orphaned process group, for which the kernel drops Ctrl-Z.
		c.terminal = fds[streams]
		err = unix.IoctlSetInt(c.terminal, unix.TIOCSCTTY, 0)
		defer func() {
			_ = unix.IoctlSetInt(c.terminal, unix.TIOCNOTTY, 0)
			_ = unix.Close(c.terminal)
		}()
	}
	if err == nil && c.order.FileTool {
		err = c.serveFiles(files)
	} else if err == nil {
		err = c.spawn(files)
	}
	wire.CloseAll(fds[:streams])
	if err != nil {
		if !errors.As(err, &c.event.Errno) {
			c.event.Errno = unix.EINVAL
		}
		return c.event
	} else if c.order.FileTool {
		return c.event
	}
	defer unix.Close(c.pidfd)
	c.wait()
	c.dismissStragglers()
	sweep()
	return c.event
}

func (c *call) spawn(files []uintptr) (err error) {
	order := c.order
	if err := unix.Chdir(order.Dir); err != nil {
		c.event.BadDir = true
		return err
	}
	path, err := lookPath(order.Argv[0], order.Env)
	if err != nil {
		return err
	}
	if c.event.Executable = path; !filepath.IsAbs(path) {
		c.event.Executable = filepath.Join(order.Dir, path)
	}
	attributes := &syscall.ProcAttr{Env: order.Env, Files: files, Sys: &syscall.SysProcAttr{Setpgid: true, PidFD: &c.pidfd}}
	if order.Terminal && !order.Background {
		attributes.Sys.Foreground, attributes.Sys.Ctty = true, c.terminal
	}
	if c.pid, err = syscall.ForkExec(path, order.Argv, attributes); errors.Is(err, unix.ENOEXEC) {
		// As in a shell, a script needs no "#!" line.
		c.pid, err = syscall.ForkExec("/bin/sh", append([]string{"sh", "--", path}, order.Argv[1:]...), attributes)
	}
	return err
}

// lookPath searches the tool's PATH, in the tool's view.
func lookPath(name string, env []string) (string, error) {
	if strings.Contains(name, "/") {
		return name, nil
	}
	search := "/usr/local/bin:/usr/bin:/bin"
	for _, variable := range env {
		if value, ok := strings.CutPrefix(variable, "PATH="); ok {
			search = value
		}
	}
	failure := unix.ENOENT
	for dir := range strings.SplitSeq(search, ":") {
		var stat unix.Stat_t
		path := filepath.Join(dir, name)
		if unix.Stat(path, &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFREG {
			continue
		}
		if unix.Access(path, unix.X_OK) == nil {
			return path, nil
		}
		failure = unix.EACCES
	}
	return "", failure
}

// patience bounds the wait for what no descriptor announces: a stop, or an
// orphan's end. SIGCHLD usually interrupts the poll long before.
const patience = 250 * time.Millisecond

// wait returns once the tool has ended. The init keeps the time itself, because
// a supervisor at a terminal can be stopped.
func (c *call) wait() {
	c.deadline = time.Now().Add(c.order.Timeout)
	for {
		pause := patience
		if c.order.Timeout > 0 {
			pause = max(0, min(pause, time.Until(c.deadline)))
		}
		fds := []unix.PollFd{{Fd: int32(control), Events: unix.POLLIN}, {Fd: int32(c.pidfd), Events: unix.POLLIN}}
		_, _ = unix.Poll(fds, int((pause+time.Millisecond-1)/time.Millisecond))
		if c.reap() {
			return
		}
		if fds[0].Revents != 0 {
			c.obey()
		}
		if c.order.Timeout > 0 && !time.Now().Before(c.deadline) {
			if c.event.TimedOut {
				_ = unix.Kill(c.pid, unix.SIGKILL)
			}
			c.signal(unix.SIGTERM)
			c.signal(unix.SIGCONT)
			c.event.TimedOut, c.deadline = true, time.Now().Add(wire.Grace)
		}
	}
}

// reap collects the processes that have ended, and reports whether the tool has.
func (c *call) reap() bool {
	for {
		var status syscall.WaitStatus
		pid, _ := syscall.Wait4(-1, &status, unix.WNOHANG|unix.WUNTRACED|unix.WALL, nil)
		switch {
		case pid <= 0:
			return false
		case pid != c.pid:
		case status.Stopped():
			_ = control.Send(&wire.Event{Status: status})
		default:
			c.event.Status = status
			return true
		}
	}
}

// nextOrder receives an order during a call. If the supervisor has hung up, it ends the cage.
func nextOrder() (order wire.Order) {
	if _, err := control.Receive(&order); err != nil {
		sweep()
		unix.Exit(0)
	}
	return order
}

func (c *call) obey() {
	order := nextOrder()
	if order.Verb == wire.Resume {
		if c.order.Background {
			c.order.Background = false
			_ = unix.IoctlSetPointerInt(c.terminal, unix.TIOCSPGRP, c.pid)
		}
		order.Number = unix.SIGCONT
	}
	c.signal(order.Number)
}

// signal sends to the tool's process group, as a terminal would.
func (c *call) signal(number unix.Signal) {
	group, err := unix.Getpgid(c.pid)
	if err != nil || group != c.pid {
		_ = unix.Kill(c.pid, number)
		return
	}
	_ = unix.Kill(-group, number)
}
