// Package outside runs a program of the user's own, unconfined, for what it prints.
package outside

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"syscall"
	"time"
)

const (
	// timeout leaves a person the time to unlock a password manager.
	timeout   = time.Minute
	maxOutput = 1 << 20
	notFound  = 127
)

// Output returns a command's standard output. Its standard error is dropped, since
// that may hold a secret. The program is looked up in the PATH of env.
func Output(ctx context.Context, argv []string, dir string, env []string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	command := onPath(ctx, argv)
	var output limited
	command.Dir, command.Env, command.Stdout, command.WaitDelay = dir, env, &output, time.Second
	err := command.Run()
	switch exit, exited := errors.AsType[*exec.ExitError](err); {
	case output.overflowed:
		err = errors.New("it printed more than 1 MiB")
	case err == nil, errors.Is(err, exec.ErrWaitDelay): // it has left a daemon behind
		return output.data, nil
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		err = fmt.Errorf("it took more than %v", timeout)
	case exited && exit.ExitCode() == notFound:
		err = errors.New("a program was not found on PATH, outside the roots")
	}
	return nil, fmt.Errorf("run %s: %w", argv[0], err)
}

// Filter gives a command some input, and returns all that it prints. The command
// has no terminal to prompt on.
func Filter(ctx context.Context, argv []string, input []byte, env []string) (stdout, stderr []byte, err error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	command := onPath(ctx, argv)
	var output, complaints limited
	command.Stdin, command.Stdout, command.Stderr = bytes.NewReader(input), &output, &complaints
	command.Dir, command.Env, command.WaitDelay = "/", env, time.Second
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := command.Run(); err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		return output.data, complaints.data, fmt.Errorf("run %s: %w", argv[0], err)
	}
	return output.data, complaints.data, nil
}

// onPath has a shell look the program up, since Go would search this process's PATH.
func onPath(ctx context.Context, argv []string) *exec.Cmd {
	return exec.CommandContext(ctx, "/bin/sh", append([]string{"-c", `exec "$@"`, "sh"}, argv...)...)
}

type limited struct {
	data       []byte
	overflowed bool
}

func (l *limited) Write(data []byte) (int, error) {
	if l.overflowed = len(l.data)+len(data) > maxOutput; l.overflowed {
		return 0, io.ErrShortWrite
	}
	l.data = append(l.data, data...)
	return len(data), nil
}
