package filter

import (
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The kinds of system call that a program hands to the supervisor to refuse.
const (
	Namespace = "namespace"
	Mount     = "mount"
	Trace     = "trace"
	Keyring   = "keyring"
	BPF       = "bpf"
	Injection = "terminal injection"
	SetID     = "set-id mode"
	Owner     = "file owner"
)

// notice and answer are struct seccomp_notif and struct seccomp_notif_resp.
type notice struct {
	id     uint64
	pid    uint32
	_      uint32
	number int32
	_      uint32
	_      uint64
	args   [6]uint64
}

type answer struct {
	id    uint64
	_     int64
	errno int32
	flags uint32
}

// Serve answers the next waiting call. The listener must be readable. A call that
// makes a name fails with the error that judge returns, or goes on if that is zero.
//
// Any other call fails with EPERM, and Serve returns its kind. Nothing is allowed if
// the supervisor is slow or gone: the detour is there to tell the user. The exception
// is a change to another of root's own groups, which the kernel then judges as usual.
func Serve(listener int, judge func(*Creation) unix.Errno) (kind string, refused bool) {
	var call notice
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(listener), unix.SECCOMP_IOCTL_NOTIF_RECV, uintptr(unsafe.Pointer(&call))); errno != 0 {
		return "", false // the caller was killed meanwhile
	}
	if creation, ok := call.creation(); ok {
		call.answer(listener, judge(&creation))
		return "", false
	}
	if call.keepsRootsOwn() {
		call.answer(listener, 0)
		return "", false
	}
	call.answer(listener, unix.EPERM)
	return kindOf(call.number), true
}

// answer fails the call with an error, or lets it go on if that is zero.
func (n *notice) answer(listener int, failure unix.Errno) {
	reply := answer{id: n.id, errno: -int32(failure)}
	if failure == 0 {
		reply.flags = unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE
	}
	for {
		_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(listener), unix.SECCOMP_IOCTL_NOTIF_SEND, uintptr(unsafe.Pointer(&reply)))
		if errno != unix.EINTR {
			return
		}
	}
}

// Hasten has the kernel switch between a caller and the supervisor on one processor.
// Kernels before Linux 6.6 cannot, and are only slower.
func Hasten(listener int) {
	_ = unix.IoctlSetInt(listener, unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
}

// keepsRootsOwn reports whether the call gives a file to root, and to a group that root is in.
func (n *notice) keepsRootsOwn() bool {
	if kindOf(n.number) != Owner {
		return false
	}
	uid, gid := int32(n.args[1]), int32(n.args[2])
	if n.number == unix.SYS_FCHOWNAT {
		uid, gid = int32(n.args[2]), int32(n.args[3])
	}
	groups, _ := unix.Getgroups()
	return (uid == 0 || uid == -1) && slices.Contains(append(groups, unix.Getegid()), int(gid))
}

func kindOf(number int32) string {
	if slices.Contains(chownCalls, number) {
		return Owner
	}
	switch number {
	case unix.SYS_CLONE, unix.SYS_UNSHARE, unix.SYS_SETNS:
		return Namespace
	case unix.SYS_MOUNT, unix.SYS_UMOUNT2, unix.SYS_PIVOT_ROOT, unix.SYS_CHROOT, unix.SYS_OPEN_TREE, unix.SYS_MOVE_MOUNT,
		unix.SYS_FSOPEN, unix.SYS_FSCONFIG, unix.SYS_FSMOUNT, unix.SYS_FSPICK, unix.SYS_MOUNT_SETATTR:
		return Mount
	case unix.SYS_PTRACE, unix.SYS_PROCESS_VM_READV, unix.SYS_PROCESS_VM_WRITEV, unix.SYS_PIDFD_GETFD, unix.SYS_KCMP:
		return Trace
	case unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY, unix.SYS_KEYCTL:
		return Keyring
	case unix.SYS_BPF, unix.SYS_PERF_EVENT_OPEN:
		return BPF
	case unix.SYS_IOCTL:
		return Injection
	default: // the chmod, open and mknod families, whose members vary by architecture
		return SetID
	}
}
