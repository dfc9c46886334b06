package probe

import (
	"strconv"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// kernelActions reach for the kernel's wider surface, harmlessly if they succeed.
func kernelActions() map[string]action {
	return map[string]action{
		"user-namespace": silent(func(_, _ string) error {
			return withChild(&syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWUSER}, func(int) error { return nil })
		}),
		"trace": silent(func(_, _ string) error { return withChild(&syscall.SysProcAttr{}, unix.PtraceSeize) }),
		"limit-other": silent(func(_, _ string) error {
			return withChild(&syscall.SysProcAttr{}, func(pid int) error { return unix.Prlimit(pid, unix.RLIMIT_CORE, &unix.Rlimit{}, nil) })
		}),
		"limit-self": silent(func(_, _ string) error { return unix.Setrlimit(unix.RLIMIT_CORE, &unix.Rlimit{}) }),
		"add-key": silent(func(_, _ string) error {
			_, err := unix.AddKey("user", "probe", []byte("x"), unix.KEY_SPEC_PROCESS_KEYRING)
			return err
		}),
		"open-tree": silent(func(path, _ string) error {
			_, err := unix.OpenTree(unix.AT_FDCWD, path, unix.OPEN_TREE_CLOEXEC)
			return err
		}),
		"openat2": silent(func(path, _ string) error {
			_, err := unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC})
			return err
		}),
		// These three get empty arguments, which a kernel that has the call rejects as invalid.
		"clone3":   silent(func(_, _ string) error { return bare(unix.SYS_CLONE3) }),
		"io-uring": silent(func(_, _ string) error { return bare(unix.SYS_IO_URING_SETUP) }),
		"bpf":      silent(func(_, _ string) error { return bare(unix.SYS_BPF) }),
		"socket": silent(func(family, protocol string) error {
			numbered, _ := strconv.Atoi(protocol)
			_, err := unix.Socket(number(family), unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, numbered)
			return err
		}),
		"socketpair": silent(func(_, _ string) error {
			_, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
			return err
		}),
		"memfd": silent(func(_, _ string) error {
			_, err := unix.MemfdCreate("probe", unix.MFD_CLOEXEC)
			return err
		}),
		// inject types a line into the terminal on stdin, a second time with junk in
		// the half of the request that the kernel ignores.
		"inject": silent(func(_, _ string) (err error) {
			for _, request := range []uintptr{unix.TIOCSTI, unix.TIOCSTI | 1<<32} {
				key := byte('\n')
				_, _, errno := unix.Syscall(unix.SYS_IOCTL, 0, request, uintptr(unsafe.Pointer(&key)))
				if err = errno; errno == 0 {
					return nil
				}
			}
			return err
		}),
		"typed": func(_, _ string) (string, error) {
			pending, err := unix.IoctlGetInt(0, unix.TIOCINQ)
			return strconv.Itoa(pending), err
		},
	}
}

func bare(call uintptr) error {
	if _, _, errno := unix.Syscall(call, 0, 0, 0); errno != 0 {
		return errno
	}
	return nil
}
