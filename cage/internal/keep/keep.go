// Package keep saves a file or a tree that is about to be removed. It makes hard links
// where the file system allows them, and copies otherwise. A tool may be at work in the
// tree, so it goes from descriptor to descriptor and follows no link.
package keep

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// maxDepth is more than any path of PATH_MAX bytes has, short of one made to run out of descriptors.
const maxDepth = 512

// Tree saves what has a name in the directory from, under another name in the directory to.
// It leaves out the paths in skipped, which start from the tree's top with a slash.
func Tree(from int, name string, to int, as string, skipped map[string]bool) error {
	return walk{skipped: skipped}.tree(from, name, to, as)
}

// A walk is at one path of a tree.
type walk struct {
	skipped map[string]bool
	path    string
	depth   int
}

func (w walk) tree(from int, name string, to int, as string) error {
	if w.skipped[w.path] {
		return nil
	}
	var stat unix.Stat_t
	if err := unix.Fstatat(from, name, &stat, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return err
	}
	kind := stat.Mode & unix.S_IFMT
	if kind == unix.S_IFDIR {
		return w.directory(from, name, to, as)
	}
	if unix.Linkat(from, name, to, as, 0) == nil {
		return nil
	}
	switch kind {
	case unix.S_IFREG:
		return copyFile(from, name, to, as, &stat)
	case unix.S_IFLNK:
		target := make([]byte, unix.PathMax)
		size, err := unix.Readlinkat(from, name, target)
		if err != nil {
			return err
		}
		return unix.Symlinkat(string(target[:size]), to, as)
	}
	return nil // pipes, sockets and devices have no content
}

func open(dir int, name string, flags int, mode uint32) (*os.File, error) {
	fd, err := unix.Openat(dir, name, flags|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, mode)
	if err != nil {
		return nil, &os.PathError{Op: "keep", Path: name, Err: err}
	}
	return os.NewFile(uintptr(fd), name), nil
}

func (w walk) directory(from int, name string, to int, as string) error {
	if w.depth == maxDepth {
		return unix.ENAMETOOLONG
	}
	source, err := open(from, name, unix.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	defer source.Close()
	if err := unix.Mkdirat(to, as, 0o755); err != nil {
		return err
	}
	kept, err := open(to, as, unix.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	defer kept.Close()
	names, err := source.Readdirnames(0)
	if err != nil {
		return err
	}
	for _, name := range names {
		err := walk{w.skipped, w.path + "/" + name, w.depth + 1}.tree(int(source.Fd()), name, int(kept.Fd()), name)
		if err != nil && !errors.Is(err, unix.ENOENT) {
			return err
		}
	}
	return nil
}

func copyFile(from int, name string, to int, as string, stat *unix.Stat_t) error {
	source, err := open(from, name, unix.O_RDONLY, 0)
	if err != nil {
		return err
	}
	defer source.Close()
	kept, err := open(to, as, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL, stat.Mode&0o777)
	if err != nil {
		return err
	}
	_, err = io.Copy(kept, io.LimitReader(source, stat.Size))
	times := []unix.Timespec{stat.Atim, stat.Mtim}
	return errors.Join(err, kept.Sync(), kept.Close(), unix.UtimesNanoAt(to, as, times, unix.AT_SYMLINK_NOFOLLOW))
}

// IsAt reports whether each file of a kept tree is also at a name in a directory, with the same size and time.
func IsAt(kept string, dir int, name string) bool {
	return filepath.Walk(kept, func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		var stat unix.Stat_t
		if err := unix.Fstatat(dir, name+path[len(kept):], &stat, unix.AT_SYMLINK_NOFOLLOW); err != nil {
			return err
		}
		if info.Mode().IsRegular() && (stat.Size != info.Size() || stat.Mtim.Nano() != info.ModTime().UnixNano()) {
			return fs.ErrNotExist
		}
		return nil
	}) == nil
}
