package inside

import (
	"errors"
	"fmt"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
	"kernel.org/pub/linux/libs/security/libcap/psx"

	"github.com/chio-node/chio-node/cage/internal/wire"
)

func runInit() {
	var setup wire.Setup
	clones, err := control.Receive(&setup)
	if err != nil {
		return
	}
	b := builder{setup: &setup, clones: clones, ptmx: -1, queues: -1}
	stock, fds := openStock(setup.Stock) // while the init has its capabilities
	reply, listener := confine(&b)
	reply.Stock = stock
	if reply.Failure != "" {
		fds = nil
	}
	for _, fd := range []int{b.ptmx, listener} {
		if fd >= 0 && reply.Failure == "" {
			fds = append(fds, fd)
		}
	}
	if control.Send(&reply, fds...) != nil || reply.Failure != "" {
		return
	}
	wire.CloseAll(fds)
	serve(b.queues)
}

// openStock opens the sockets that the kernel allows, and says which those are.
func openStock(errands []wire.Errand) (opened []wire.Errand, fds []int) {
	for _, errand := range errands {
		fd, err := unix.Socket(errand.Family, errand.Kind|unix.SOCK_CLOEXEC, errand.Protocol)
		if err == nil {
			opened, fds = append(opened, errand), append(fds, fd)
		}
	}
	return opened, fds
}

// confine takes the init from its full powers to those of a tool. It returns the
// seccomp listener, or -1.
func confine(b *builder) (reply wire.Reply, listener int) {
	setup := b.setup
	// Modes below are meant as written. The tools get the caller's mask back.
	defer unix.Umask(unix.Umask(0))

	// Mounts come first, since Landlock and seccomp both forbid them. None may
	// propagate to the host, and none of the host's may appear here later.
	if setup.Namespaces {
		err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, "")
		if err == nil && setup.Founder {
			err = makeCommons(&setup.Commons, &reply)
		}
		if err != nil {
			return failure(layerNamespaces, err), -1
		}
	} else if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return failure("", fmt.Errorf("adopt orphans: %w", err)), -1
	}
	if err := b.build(); err != nil {
		if setup.Namespaces {
			return failure(layerNamespaces, err), -1
		}
		return failure("", err), -1
	}

	// Capabilities go next, now that nothing needs them.
	if err := becomeOwner(setup.Owner); err != nil {
		return failure("", fmt.Errorf("drop privileges: %w", err)), -1
	}

	var err error
	if setup.Landlock {
		if err = applyLandlock(b.rules); err != nil {
			return failure(layerLandlock, err), -1
		}
	}
	for _, r := range b.rules {
		_ = unix.Close(r.fd)
	}

	// The steps above reach the other threads by a signal, so handlers go only now.
	shieldFromSignals()
	var tasks unix.Stat_t
	if unix.Stat("/proc/self/task", &tasks) == nil {
		reply.Threads = int(tasks.Nlink) - 2
	}

	// seccomp comes last, so that its list need not hold the calls made above.
	if listener = -1; setup.Filter != "" {
		if listener, err = applySeccomp(setup.Prefix, setup.Filter); err != nil {
			return failure(layerSeccomp, err), -1
		}
	}
	return reply, listener
}

func becomeOwner(owner wire.Owner) error {
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var held [2]unix.CapUserData
	if err := unix.Capget(&header, &held[0]); err != nil {
		return err
	}
	// The bounding set matters only at exec, and only this thread spawns.
	for capability := uintptr(0); held[0].Effective&(1<<unix.CAP_SETPCAP) != 0; capability++ {
		if err := unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0); errors.Is(err, unix.EINVAL) && capability > 0 {
			break
		} else if err != nil {
			return err
		}
	}
	if owner.UID != os.Geteuid() || owner.GID != os.Getegid() {
		if err := errors.Join(
			syscall.Setgroups(owner.Groups),
			syscall.Setresgid(owner.GID, owner.GID, owner.GID),
			syscall.Setresuid(owner.UID, owner.UID, owner.UID),
		); err != nil {
			return err
		}
	}
	var none [2]unix.CapUserData
	if _, _, errno := psx.Syscall3(unix.SYS_CAPSET, uintptr(unsafe.Pointer(&header)), uintptr(unsafe.Pointer(&none)), 0); errno != 0 {
		return errno
	}
	return errors.Join(unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0))
}

// applySeccomp filters every thread.
func applySeccomp(prefix, program string) (listener int, err error) {
	program = prefix + program
	instructions := make([]unix.SockFilter, len(program)/unix.SizeofSockFilter)
	copy(unsafe.Slice((*byte)(unsafe.Pointer(&instructions[0])), len(program)), program)
	load := func(flags uintptr) (int, unix.Errno) {
		header := unix.SockFprog{Len: uint16(len(instructions)), Filter: &instructions[0]}
		flags |= unix.SECCOMP_FILTER_FLAG_TSYNC | unix.SECCOMP_FILTER_FLAG_TSYNC_ESRCH
		fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&header)))
		return int(fd), errno
	}
	listener, errno := load(unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV)
	if errno == unix.EBUSY {
		// A container runtime holds the one listener that a process may have. The
		// filter then refuses the same calls by itself, unreported.
		instructions = instructions[len(prefix)/unix.SizeofSockFilter:]
		for i, instruction := range instructions {
			if instruction.Code == unix.BPF_RET|unix.BPF_K && instruction.K == unix.SECCOMP_RET_USER_NOTIF {
				instructions[i].K = unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)
			}
		}
		listener = -1
		_, errno = load(0)
	}
	if errno != 0 {
		return -1, fmt.Errorf("load the filter: %w", errno)
	}
	return listener, nil
}
