package homes

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/chio-node/chio-node/internal/hostpath"
)

// Limits on a login, and on the file that holds it. Some agents keep their history in there too.
const (
	maxLoginSize = 1 << 20
	maxFileSize  = 32 << 20
)

// A loginFile is a file of one HOME, as it was last read.
type loginFile struct {
	home    int
	path    string
	members Members

	stamp    stamp
	modified time.Time
	login    []byte // nil if it holds none
	digest   string // empty if it holds none
	err      error
}

// A stamp changes when a file does. It is zero if there is no file.
type stamp struct {
	inode   uint64
	size    int64
	changed unix.Timespec
}

// refresh reads the file if it has changed, and reports whether it had.
func (f *loginFile) refresh() bool {
	var stat unix.Stat_t
	_ = unix.Fstatat(f.home, f.path, &stat, unix.AT_SYMLINK_NOFOLLOW)
	now := stamp{stat.Ino, stat.Size, stat.Ctim}
	if now == f.stamp {
		return false
	}
	f.stamp, f.modified = now, time.Unix(stat.Mtim.Unix())
	content, err := readFile(f.home, f.path)
	f.login, f.err = f.members.extract(content)
	if len(f.login) > maxLoginSize {
		f.login, f.err = nil, errors.New("the login is larger than 1 MiB")
	}
	f.err, f.digest = errors.Join(f.err, err), digestOf(f.login)
	return true
}

// digestOf is the same for JSON objects that differ only in their spacing.
func digestOf(login []byte) string {
	if o, err := parseObject(login); err == nil {
		login = o.encode()
	}
	if login == nil {
		return ""
	}
	return fmt.Sprintf("%x", sha256.Sum256(login))
}

// take puts another file's login into this one.
func (f *loginFile) take(other *loginFile) error {
	content, err := readFile(f.home, f.path)
	if err != nil {
		return err
	}
	if _, err := f.members.extract(content); err != nil {
		return err
	}
	return writeFile(f.home, f.path, f.members.insert(content, other.login))
}

// readFile follows no link, which could make another file of the HOME pass for the login. A missing file is empty.
func readFile(home int, path string) ([]byte, error) {
	held, err := hostpath.OpenBeneath(home, path, nil)
	if errors.Is(err, unix.ENOENT) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer unix.Close(held)
	var stat unix.Stat_t
	if unix.Fstat(held, &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFREG || stat.Size > maxFileSize {
		return nil, fmt.Errorf("%s is no regular file of up to 32 MiB", path)
	}
	file, err := os.Open(hostpath.OfDescriptor(held))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, maxFileSize))
}

// writeFile replaces a file at once, or removes it if the content is nil.
func writeFile(home int, path string, content []byte) error {
	above, name := filepath.Split(path)
	makeDir := func(dir int, name string, _ bool) error { return unix.Mkdirat(dir, name, 0o700) }
	dir, err := hostpath.OpenBeneath(home, above, makeDir)
	if err != nil {
		return err
	}
	defer unix.Close(dir)
	if content == nil {
		return unix.Unlinkat(dir, name, 0)
	}
	draft := ".chio-" + rand.Text()
	fd, err := unix.Openat(dir, draft, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Unlinkat(dir, draft, 0) }()
	file := os.NewFile(uintptr(fd), draft)
	_, err = file.Write(content)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return unix.Renameat(dir, draft, dir, name)
}
