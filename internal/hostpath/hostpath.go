// Package hostpath follows paths through directories that a tool may have
// written, where any name can be a symbolic link.
package hostpath

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Within reports whether path is dir or lies beneath it. Both must be clean.
func Within(path, dir string) bool {
	rest, ok := strings.CutPrefix(path, dir)
	return ok && (rest == "" || rest[0] == '/' || dir == "/")
}

// Below returns the part of path beneath dir, which must hold it.
func Below(path, dir string) string {
	return strings.TrimPrefix(path[len(dir):], "/")
}

// Compare orders paths so that a directory is directly followed by all it holds.
func Compare(a, b string) int {
	for i := range min(len(a), len(b)) {
		switch {
		case a[i] == b[i]:
		case a[i] == '/':
			return -1
		case b[i] == '/':
			return 1
		default:
			return cmp.Compare(a[i], b[i])
		}
	}
	return cmp.Compare(len(a), len(b))
}

// OfDescriptor returns a path that leads to whatever fd refers to.
func OfDescriptor(fd int) string {
	return "/proc/self/fd/" + strconv.Itoa(fd)
}

// A Link is a symbolic link. No directory above Path is one.
type Link struct{ Path, Target string }

// maxLinks is the number of links that the kernel follows in one path.
const maxLinks = 40

// Trace resolves an absolute path, and returns each link on the way. Names that
// do not exist, or cannot be examined, are taken as they are spelled.
func Trace(path string) (resolved string, links []Link, err error) {
	return TraceWith(path, os.Readlink)
}

// TraceWith is [Trace] in another tree of files, whose links readLink reads.
func TraceWith(path string, readLink func(string) (string, error)) (resolved string, links []Link, err error) {
	resolved = "/"
	for rest := path; rest != ""; {
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		next := filepath.Join(resolved, name)
		if name == "" || name == "." || name == ".." {
			resolved = next
			continue
		}
		target, err := readLink(next)
		if err != nil {
			resolved = next
			continue
		}
		if links = append(links, Link{next, target}); len(links) > maxLinks {
			return "", nil, &fs.PathError{Op: "resolve", Path: path, Err: unix.ELOOP}
		}
		if rest = target + "/" + rest; filepath.IsAbs(target) {
			resolved = "/"
		}
	}
	return resolved, links, nil
}

// Resolve returns where an absolute path leads. One with a loop, through which
// nothing can be opened, stays as it is.
func Resolve(path string) string {
	if actual, _, err := Trace(path); err == nil {
		return actual
	}
	return path
}

// SameFile reports whether two paths lead to one file that exists.
func SameFile(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}

// OpenBeneath returns an O_PATH descriptor of a clean relative path beneath dir.
// It follows no link: one at the end is opened itself, and one before it is
// ENOTDIR. If supply is not nil, it is asked to make each name that is missing.
func OpenBeneath(dir int, path string, supply func(dir int, name string, last bool) error) (int, error) {
	const flags = unix.O_PATH | unix.O_NOFOLLOW | unix.O_CLOEXEC
	if path == "" {
		return unix.FcntlInt(uintptr(dir), unix.F_DUPFD_CLOEXEC, 0)
	}
	name, rest, _ := strings.Cut(path, "/")
	fd, err := unix.Openat(dir, name, flags, 0)
	if errors.Is(err, unix.ENOENT) && supply != nil {
		if err = supply(dir, name, rest == ""); err == nil || errors.Is(err, unix.EEXIST) {
			fd, err = unix.Openat(dir, name, flags, 0)
		}
	}
	if err != nil || rest == "" {
		return fd, err
	}
	defer unix.Close(fd)
	return OpenBeneath(fd, rest, supply)
}

// RemoveAll removes a tree that a tool has filled, read-only directories too.
func RemoveAll(dir string) error {
	if err := os.RemoveAll(dir); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	root, err := os.OpenRoot(filepath.Dir(dir))
	if err != nil {
		return err
	}
	defer root.Close()
	var unlock func(path string)
	unlock = func(path string) {
		_ = root.Chmod(path, 0o700)
		opened, err := root.Open(path)
		if err != nil {
			return
		}
		entries, _ := opened.ReadDir(0)
		_ = opened.Close()
		for _, entry := range entries {
			if entry.IsDir() {
				unlock(path + "/" + entry.Name())
			}
		}
	}
	unlock(filepath.Base(dir))
	return os.RemoveAll(dir)
}

// CanCreate returns nil if a directory exists, or the calling thread could make it.
func CanCreate(dir string) error {
	for {
		err := unix.Faccessat2(unix.AT_FDCWD, dir, unix.W_OK|unix.X_OK, unix.AT_EACCESS)
		if above := filepath.Dir(dir); errors.Is(err, unix.ENOENT) && above != dir {
			dir = above
			continue
		}
		return err
	}
}
