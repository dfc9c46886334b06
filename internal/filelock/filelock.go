// Package filelock has processes take turns. Closing the file ends a turn, as does the process's death.
package filelock

import (
	"context"
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// errHeld is returned once the context has ended.
var errHeld = errors.New("another process is using it")

// Exclusive tries at least once.
func Exclusive(ctx context.Context, path string) (*os.File, error) {
	return take(ctx, path, unix.LOCK_EX)
}

// Shared waits only for one that is exclusive.
func Shared(ctx context.Context, path string) (*os.File, error) { return take(ctx, path, unix.LOCK_SH) }

func take(ctx context.Context, path string, how int) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|unix.O_NOFOLLOW, 0o600)
	for err == nil {
		if err = unix.Flock(int(file.Fd()), how|unix.LOCK_NB); err == nil {
			return file, nil
		} else if errors.Is(err, unix.EWOULDBLOCK) {
			select {
			case <-ctx.Done():
				err = errHeld
			case <-time.After(5 * time.Millisecond):
				err = nil
			}
		}
	}
	file.Close()
	return nil, err
}
