package filter

import (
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
)

// notice and answer are struct seccomp_notif and struct seccomp_notif_resp.
type notice struct {
	id     uint64
	_      [2]uint32
	number int32
	_      [15]uint32
}

type answer struct {
	id    uint64
	_     int64
	errno int32
	_     uint32
}

// Refuse fails the next waiting call with EPERM, and returns its kind. The
// listener must be readable. The supervisor only ever refuses, so nothing is
// allowed if it is slow or gone: the detour is there to tell the user.
func Refuse(listener int) (kind string, ok bool) {
	var call notice
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(listener), unix.SECCOMP_IOCTL_NOTIF_RECV, uintptr(unsafe.Pointer(&call))); errno != 0 {
		return "", false // the caller was killed meanwhile
	}
	refusal := answer{id: call.id, errno: -int32(unix.EPERM)}
	for {
		if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(listener), unix.SECCOMP_IOCTL_NOTIF_SEND, uintptr(unsafe.Pointer(&refusal))); errno != unix.EINTR {
			return kindOf(call.number), true
		}
	}
}

func kindOf(number int32) string {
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
