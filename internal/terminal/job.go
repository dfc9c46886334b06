package terminal

import (
	"os"
	"runtime"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Stopped answers a stop of the tool, and returns when it should go on. A tool
// that wants the terminal gets it. Otherwise chio stops too, so that the shell
// sees its job stop.
func (r *Relay) Stopped(signal syscall.Signal) {
	r.mu.Lock()
	first := !r.wanted && (signal == unix.SIGTTIN || signal == unix.SIGTTOU)
	r.wanted = r.wanted || first
	r.mu.Unlock()
	if !first {
		// Let what the tool wrote last, to restore the screen, come before the prompt.
		time.Sleep(30 * time.Millisecond)
		r.mu.Lock()
		r.release()
		// Only the user's own key may stop the rest of the job, such as make or go run.
		Suspend(r.typedStop)
		r.typedStop = false
		r.mu.Unlock()
		r.Resize()
	}
	r.claim()
}

// Suspend stops this process as Ctrl-Z would, with the rest of its job if asked,
// and returns once it is continued. Unlike SIGSTOP, that does nothing where no
// shell is there to continue it.
func Suspend(wholeJob bool) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	// A struct sigaction begins with the handler: 0 is SIG_DFL, and 1 SIG_IGN.
	handled := swapAction([4]uintptr{1})
	defer swapAction(handled)
	if wholeJob {
		_ = unix.Kill(0, unix.SIGTSTP)
	}
	swapAction([4]uintptr{0})
	_ = unix.Tgkill(os.Getpid(), unix.Gettid(), unix.SIGTSTP)
}

// swapAction is needed because os/signal cannot give SIGTSTP its default back.
func swapAction(action [4]uintptr) (old [4]uintptr) {
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(unix.SIGTSTP), uintptr(unsafe.Pointer(&action)), uintptr(unsafe.Pointer(&old)), 8, 0, 0)
	return old
}
