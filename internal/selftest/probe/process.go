package probe

import (
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// lifetime bounds a process that a step leaves behind, should nothing end it.
const lifetime = 2 * time.Minute

func processActions() map[string]action {
	return map[string]action{
		"environ": func(_, _ string) (string, error) { return strings.Join(os.Environ(), " "), nil },
		// descriptors lists those that came through exec.
		"descriptors": func(_, _ string) (string, error) {
			var open []string
			for fd := range 1024 {
				if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err == nil && flags&unix.FD_CLOEXEC == 0 {
					open = append(open, strconv.Itoa(fd))
				}
			}
			return strings.Join(open, " "), nil
		},
		"kill": silent(func(pid, signal string) error { return unix.Kill(number(pid), unix.Signal(number(signal))) }),
		"sleep": silent(func(_, _ string) error {
			time.Sleep(lifetime)
			return nil
		}),
		"spawn": silent(func(_, _ string) error { return withChild(&syscall.SysProcAttr{}, func(int) error { return nil }) }),
		// daemon leaves a process behind that holds a lock on a file.
		"daemon": silent(func(path, _ string) error {
			fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
			if err == nil {
				err = unix.Flock(fd, unix.LOCK_EX)
			}
			if err == nil {
				_, err = startSleeper(&syscall.SysProcAttr{Setsid: true}, uintptr(fd))
			}
			return err
		}),
		"renice": silent(func(pid, _ string) error { return unix.Setpriority(unix.PRIO_PROCESS, number(pid), 19) }),
		"priority": func(_, _ string) (string, error) {
			priority, err := unix.Getpriority(unix.PRIO_PROCESS, os.Getpid())
			return strconv.Itoa(priority), err
		},
		"make-segment": silent(func(key, _ string) error {
			_, err := unix.SysvShmGet(number(key), 1, unix.IPC_CREAT|0o600)
			return err
		}),
		"find-segment": silent(func(key, _ string) error {
			_, err := unix.SysvShmGet(number(key), 1, 0)
			return err
		}),
	}
}

// number panics on anything else: as a pid, zero would mean the whole group.
func number(text string) int {
	n, err := strconv.Atoi(text)
	if err != nil || n <= 0 {
		panic("not a positive number: " + text)
	}
	return n
}

func startSleeper(attributes *syscall.SysProcAttr, files ...uintptr) (pid int, err error) {
	return syscall.ForkExec(os.Args[0], Argv(os.Args[0], Step{"sleep"}), &syscall.ProcAttr{Sys: attributes, Files: files})
}

// withChild gives an attempt a process of the probe's own to aim at.
func withChild(attributes *syscall.SysProcAttr, act func(pid int) error) error {
	pid, err := startSleeper(attributes)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Kill(pid, unix.SIGKILL) }()
	return act(pid)
}
