// Package ownerless makes a user namespace in which no id that owns files is
// mapped. Through a mount idmapped with it, everybody has the rights of "others".
package ownerless

import (
	"os"
	"runtime"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// spawnZombie clones a process that exits at once, and touches no memory. It
// returns the pid, or a negated errno.
func spawnZombie(flags uintptr) int

// Namespace returns a descriptor of a new one. It needs root.
//
// A namespace begins with a process. One that has ended serves until it is
// reaped, and takes a twentieth of the time that starting a Go program does.
func Namespace() (fd int, err error) {
	runtime.LockOSThread()
	// The child shares this stack, so no handler may run in it.
	all, before := unix.Sigset_t{Val: [16]uint64{^uint64(0)}}, unix.Sigset_t{}
	pid := -int(unix.EINVAL)
	if unix.PthreadSigmask(unix.SIG_SETMASK, &all, &before) == nil {
		pid = spawnZombie(unix.CLONE_NEWUSER | unix.CLONE_VM | unix.CLONE_VFORK | unix.CLONE_FILES)
		_ = unix.PthreadSigmask(unix.SIG_SETMASK, &before, nil)
	}
	if runtime.UnlockOSThread(); pid < 0 {
		return -1, syscall.Errno(-pid)
	}
	defer func() { _, _ = unix.Wait4(pid, nil, unix.WALL, nil) }()
	dir := "/proc/" + strconv.Itoa(pid)
	for _, name := range []string{"/uid_map", "/gid_map"} {
		if err := os.WriteFile(dir+name, []byte("65534 65534 1"), 0); err != nil {
			return -1, err
		}
	}
	return unix.Open(dir+"/ns/user", unix.O_RDONLY|unix.O_CLOEXEC, 0)
}
