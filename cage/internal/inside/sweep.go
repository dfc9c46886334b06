package inside

import (
	"errors"
	"os"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// hasChildren collects the processes that have ended, and reports whether any is left.
func hasChildren() bool {
	for {
		pid, err := unix.Wait4(-1, nil, unix.WNOHANG|unix.WALL, nil)
		if pid <= 0 {
			return !errors.Is(err, unix.ECHILD)
		}
	}
}

// sweep ends every process that a call left. Orphans come to the init, so none
// is left once it has no child.
func sweep() {
	for flags := unix.WNOHANG; ; {
		pid, err := unix.Wait4(-1, nil, flags|unix.WALL, nil)
		if errors.Is(err, unix.ECHILD) {
			return
		}
		if flags = unix.WNOHANG; pid == 0 {
			killDescendants()
			flags = 0
		}
	}
}

func killDescendants() {
	self := os.Getpid()
	if self == 1 {
		_ = unix.Kill(-1, unix.SIGKILL)
		return
	}
	// Without a pid namespace, go a generation at a time.
	children, _ := os.ReadFile("/proc/self/task/" + strconv.Itoa(self) + "/children")
	for child := range strings.FieldsSeq(string(children)) {
		if pid, err := strconv.Atoi(child); err == nil && pid > 1 {
			_ = unix.Kill(pid, unix.SIGKILL)
		}
	}
}

// marks are what a tool can change in a cage for the calls after it: what they
// inherit from the init, and objects in the IPC namespace.
type marks struct {
	schedule                     unix.SchedAttr
	affinity                     unix.CPUSet
	ioPriority                   uintptr
	segments, queues, semaphores int32
	posixQueues                  unix.Stat_t
}

// Commands of the System V calls, and the "who" of ioprio_get.
const (
	shmInfo          = 14
	msgInfo          = 12
	semInfo          = 19
	ioprioWhoProcess = 1
)

func readMarks(posixQueues int) (m marks) {
	if schedule, err := unix.SchedGetAttr(0, 0); err == nil {
		m.schedule = *schedule
	}
	_ = unix.SchedGetaffinity(0, &m.affinity)
	m.ioPriority, _, _ = unix.RawSyscall(unix.SYS_IOPRIO_GET, ioprioWhoProcess, 0, 0)

	// The counts are used_ids of shm_info, msgpool of msginfo and semusz of seminfo.
	var info [16]int32
	_, _, _ = unix.RawSyscall(unix.SYS_SHMCTL, 0, shmInfo, uintptr(unsafe.Pointer(&info)))
	m.segments = info[0]
	_, _, _ = unix.RawSyscall(unix.SYS_MSGCTL, 0, msgInfo, uintptr(unsafe.Pointer(&info)))
	m.queues = info[0]
	_, _, _ = unix.RawSyscall6(unix.SYS_SEMCTL, 0, 0, semInfo, uintptr(unsafe.Pointer(&info)), 0, 0)
	m.semaphores = info[7]
	_ = unix.Fstat(posixQueues, &m.posixQueues)
	return m
}
