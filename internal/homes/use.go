package homes

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/chio-node/chio-node/internal/hostpath"
)

// A session marks each directory that it stores in with a read lock, which ends with the session
// even if that is killed. The lock is fcntl's, so a tool can still flock its own HOME.

// MarkInUse keeps [Remove] from a directory until the descriptor that it returns is closed.
func MarkInUse(dir int) (int, error) {
	fd, err := unix.Openat(dir, ".", unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return -1, err
	}
	if err := unix.FcntlFlock(uintptr(fd), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_RDLCK}); err != nil {
		_ = unix.Close(fd)
		return -1, err
	}
	return fd, nil
}

// ErrInUse is returned for a HOME or a cache that a session uses.
var ErrInUse = errors.New("a run or a session is using it")

// markDepth is how far down a mark can lie. A project's caches each have a directory for each layer.
const markDepth = 2

// closingTime is how long a node may take to close the session of a run that has just ended.
const closingTime = time.Second

func isInUse(dir string) (found bool) {
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return nil //nolint:nilerr // What cannot be read has no mark that could be seen.
		}
		found = isMarked(path)
		if found {
			return fs.SkipAll
		}
		if strings.Count(path[len(dir):], "/") == markDepth {
			return fs.SkipDir
		}
		return nil
	})
	return found
}

func isMarked(dir string) bool {
	fd, err := unix.Open(dir, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	lock := unix.Flock_t{Type: unix.F_WRLCK}
	return unix.FcntlFlock(uintptr(fd), unix.F_OFD_GETLK, &lock) == nil && lock.Type != unix.F_UNLCK
}

// AwaitUnused returns [ErrInUse] if a session uses any of the paths, and is not just closing.
func AwaitUnused(paths []string) error {
	for end := time.Now().Add(closingTime); slices.ContainsFunc(paths, isInUse); time.Sleep(closingTime / 50) {
		if time.Now().After(end) {
			return ErrInUse
		}
	}
	return nil
}

// Remove removes a HOME or a cache that [AwaitUnused] has passed. It first moves it out of the
// reach of new runs, and moves it back if one has begun meanwhile.
func Remove(path string) error {
	aside := filepath.Join(filepath.Dir(path), ".removed-"+filepath.Base(path))
	// That name is taken if an earlier removal was interrupted.
	if err := hostpath.RemoveAll(aside); err != nil {
		return err
	}
	if err := os.Rename(path, aside); err != nil {
		return err
	}
	if isInUse(aside) {
		return errors.Join(ErrInUse, os.Rename(aside, path))
	}
	return hostpath.RemoveAll(aside)
}
