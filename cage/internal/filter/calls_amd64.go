package filter

import "golang.org/x/sys/unix"

var chownCalls = []int32{unix.SYS_CHOWN, unix.SYS_LCHOWN, unix.SYS_FCHOWN, unix.SYS_FCHOWNAT}

const creatCall = unix.SYS_CREAT

// olderCreators are the calls that newer architectures do without.
var olderCreators = map[int32]creator{
	unix.SYS_OPEN:    {path: 1, flags: 2, mode: 3},
	unix.SYS_CREAT:   {path: 1, mode: 2},
	unix.SYS_MKDIR:   {path: 1},
	unix.SYS_MKNOD:   {path: 1, mode: 2},
	unix.SYS_SYMLINK: {path: 2},
	unix.SYS_LINK:    {path: 2},
	unix.SYS_RENAME:  {oldPath: 1, path: 2},
}
