package inside

import (
	"os"
	"os/signal"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The dispositions SIG_DFL and SIG_IGN.
const (
	byDefault = 0
	ignore    = 1
)

const lastSignal = 64

func setDisposition(number unix.Signal, disposition uintptr) {
	action := [4]uintptr{disposition} // struct sigaction begins with the handler
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(number), uintptr(unsafe.Pointer(&action)), 0, 8, 0, 0)
}

// shieldFromSignals keeps a tool from ending the init with a signal. The kernel
// sends pid 1 no signal from its own namespace unless it has a handler, so the
// shield is to remove those of the Go runtime. The two that stay do nothing.
func shieldFromSignals() {
	if os.Getpid() != 1 {
		signal.Notify(make(chan os.Signal, 1))
		return
	}
	for number := unix.Signal(1); number <= lastSignal; number++ {
		if number != unix.SIGURG && number != unix.SIGCHLD {
			setDisposition(number, byDefault)
		}
	}
}
