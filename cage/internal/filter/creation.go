package filter

import (
	"bytes"
	"encoding/binary"
	"runtime"

	"golang.org/x/sys/unix"
)

const creationPrefix = "creation-prefix"

// Creations returns instructions that go before a program. They hand the
// supervisor each call that may give a file a new name, or connects to a Unix socket.
func Creations() string {
	prefix, _ := programs.ReadFile(creationPrefix + "_" + runtime.GOARCH + ".bpf")
	return string(prefix)
}

// A Creation is a waiting call that may give a file a new name. Its caller can still
// change the paths, so a verdict on one prevents a mistake and is no defence.
type Creation struct {
	Pid int
	// Name is the new name. Old is the file's present name in a rename, and otherwise has no path.
	Name, Old Name
	// Follows says that a link at Name is followed, so that its target is made.
	Follows bool
	// Connects says that the call makes no name, but connects to the socket that has Name.
	Connects bool
}

// A Name is a path as a tool spelled it.
type Name struct {
	// Dir is the tool's descriptor from which a relative path starts, or unix.AT_FDCWD.
	Dir  int
	Path string
}

// A creator says which arguments of a call mean what. They count from 1, and zero is none.
type creator struct{ dir, path, oldDir, oldPath, flags, mode int }

// creators are the calls that every architecture has.
var creators = map[int32]creator{
	unix.SYS_OPENAT:    {dir: 1, path: 2, flags: 3, mode: 4},
	unix.SYS_MKDIRAT:   {dir: 1, path: 2},
	unix.SYS_MKNODAT:   {dir: 1, path: 2, mode: 3},
	unix.SYS_SYMLINKAT: {dir: 2, path: 3},
	unix.SYS_LINKAT:    {dir: 3, path: 4},
	unix.SYS_RENAMEAT:  {oldDir: 1, oldPath: 2, dir: 3, path: 4},
	unix.SYS_RENAMEAT2: {oldDir: 1, oldPath: 2, dir: 3, path: 4},
}

// creation reports false for a call that came for another reason, such as a set-id mode.
func (n *notice) creation() (Creation, bool) {
	if n.number == unix.SYS_CONNECT {
		return Creation{Pid: int(n.pid), Name: Name{unix.AT_FDCWD, n.socketPath()}, Follows: true, Connects: true}, true
	}
	c, known := creators[n.number]
	if !known {
		c, known = olderCreators[n.number]
	}
	if !known || c.mode != 0 && n.args[c.mode-1]&(unix.S_ISUID|unix.S_ISGID) != 0 {
		return Creation{}, false
	}
	follows := c.flags != 0 && n.args[c.flags-1]&(unix.O_EXCL|unix.O_NOFOLLOW) == 0 || n.number == creatCall
	return Creation{Pid: int(n.pid), Name: n.name(c.dir, c.path), Old: n.name(c.oldDir, c.oldPath), Follows: follows}, true
}

func (n *notice) name(dir, path int) Name {
	name := Name{Dir: unix.AT_FDCWD}
	if dir != 0 {
		name.Dir = int(int32(n.args[dir-1]))
	}
	if path != 0 {
		name.Path = n.text(uintptr(n.args[path-1]))
	}
	return name
}

// read fills a buffer from the caller's memory, as far as that is mapped, and returns the filled part.
func (n *notice) read(address uintptr, buffer []byte) []byte {
	local := []unix.Iovec{{Base: &buffer[0]}}
	local[0].SetLen(len(buffer))
	count, err := unix.ProcessVMReadv(int(n.pid), local, []unix.RemoteIovec{{Base: address, Len: len(buffer)}}, 0)
	if err != nil {
		return nil
	}
	return buffer[:count]
}

// text reads a path from the caller's memory. It returns nothing if it cannot.
func (n *notice) text(address uintptr) string {
	// Most paths are short.
	for _, size := range []int{256, unix.PathMax} {
		if text, _, ended := bytes.Cut(n.read(address, make([]byte, size)), []byte{0}); ended {
			return string(text)
		}
	}
	return ""
}

// socketPath returns the path to which a connect goes, or nothing for another kind of address.
func (n *notice) socketPath() string {
	address := n.read(uintptr(n.args[1]), make([]byte, min(max(n.args[2], 1), unix.SizeofSockaddrUnix)))
	path, isUnix := bytes.CutPrefix(address, binary.NativeEndian.AppendUint16(nil, unix.AF_UNIX))
	if !isUnix {
		return ""
	}
	path, _, _ = bytes.Cut(path, []byte{0})
	return string(path)
}
