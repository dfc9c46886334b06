// Package inside is the code that runs within a session's namespaces: a cage's
// init, and the keeper that starts inits.
//
// Both are the supervisor's own binary, executed again under another name. They
// take over in this package's init function, on the main thread and before most
// other packages have spent time on theirs, so it imports as little as it can.
package inside

import (
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/chio-node/chio-node/cage/internal/wire"
)

// A Role is the name under which the binary is executed again.
type Role string

// The roles.
const (
	Init   Role = "chio-cage-init"
	Keeper Role = "chio-session-keeper"
)

// CageNamespaces are those that each cage has of its own.
const CageNamespaces = unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWIPC | unix.CLONE_NEWUTS | unix.CLONE_NEWCGROUP

// control is a role's socket to its supervisor. The role ends when that closes.
const control = wire.Conn(3)

func init() {
	if len(os.Args) != 1 {
		return
	}
	switch Role(os.Args[0]) {
	case Init:
		closeInherited()
		runInit()
	case Keeper:
		closeInherited()
		setDisposition(unix.SIGCHLD, ignore) // the kernel reaps the inits
		Keep(control)
	default:
		return
	}
	unix.Exit(0)
}

// closeInherited closes what the supervisor's caller left open, and keeps the
// control socket from the tools. What this process opened is close-on-exec.
func closeInherited() {
	entries, err := os.ReadDir("/proc/self/fd")
	if err != nil {
		unix.Exit(1)
	}
	for _, entry := range entries {
		fd, _ := strconv.Atoi(entry.Name())
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); fd > int(control) && err == nil && flags&unix.FD_CLOEXEC == 0 {
			_ = unix.Close(fd)
		}
	}
	unix.CloseOnExec(int(control))
}

// Start executes the binary again in a role, in a session of its own and in new
// namespaces, and returns a pidfd of it. The cgroup may be -1. The caller keeps
// its descriptors.
//
// In a new user namespace, the process keeps its ids, and has the capabilities
// that it takes to build a cage.
func Start(role Role, socket wire.Conn, namespaces uintptr, cgroup int) (pidfd int, err error) {
	attributes := &syscall.SysProcAttr{Cloneflags: namespaces, UseCgroupFD: cgroup >= 0, CgroupFD: cgroup, Setsid: true, PidFD: &pidfd}
	if namespaces&unix.CLONE_NEWUSER != 0 {
		attributes.UidMappings = []syscall.SysProcIDMap{{ContainerID: os.Geteuid(), HostID: os.Geteuid(), Size: 1}}
		attributes.GidMappings = []syscall.SysProcIDMap{{ContainerID: os.Getegid(), HostID: os.Getegid(), Size: 1}}
		attributes.AmbientCaps = []uintptr{
			unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_NET_RAW, unix.CAP_SETPCAP,
			unix.CAP_DAC_OVERRIDE, unix.CAP_FOWNER, unix.CAP_CHOWN,
		}
	}
	null, err := unix.Open(os.DevNull, unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return -1, err
	}
	defer unix.Close(null)
	_, err = syscall.ForkExec("/proc/self/exe", []string{string(role)}, &syscall.ProcAttr{
		Dir:   "/",
		Env:   []string{"GOMAXPROCS=1", "GODEBUG=containermaxprocs=0,updatemaxprocs=0"},
		Files: []uintptr{uintptr(null), uintptr(null), uintptr(null), uintptr(socket)},
		Sys:   attributes,
	})
	return pidfd, err
}

// Stop kills a process, waits until it has ended, and closes its pidfd.
func Stop(pidfd int) {
	_ = unix.PidfdSendSignal(pidfd, unix.SIGKILL, nil, 0)
	for {
		if _, err := unix.Poll([]unix.PollFd{{Fd: int32(pidfd), Events: unix.POLLIN}}, -1); err != unix.EINTR {
			break
		}
	}
	// An init that a keeper process started is no child of ours, and needs no reaping.
	_ = unix.Waitid(unix.P_PIDFD, pidfd, nil, unix.WEXITED|unix.WNOHANG, nil)
	_ = unix.Close(pidfd)
}
