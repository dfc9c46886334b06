package inside

import (
	"os"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/chio-node/chio-node/internal/filetools"
)

// maxHeap is how far a file tool may grow the init that is kept for the next call.
const maxHeap = 8 << 20

// serveFiles runs a file tool in place of a process. The supervisor keeps its time.
func (c *call) serveFiles(files []uintptr) error {
	if err := unix.Chdir(c.order.Dir); err != nil {
		c.event.BadDir = true
		return err
	}
	var streams [2]*os.File
	for i := range streams {
		fd, err := unix.FcntlInt(files[i], unix.F_DUPFD_CLOEXEC, 0)
		if err != nil {
			return err
		}
		streams[i] = os.NewFile(uintptr(fd), "stream")
		defer streams[i].Close()
	}
	if !filetools.Run(c.order.Argv[0], streams[0], streams[1]) {
		c.event.Status = syscall.WaitStatus(1 << 8)
	}
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	c.event.Changed = memory.HeapSys-memory.HeapReleased > maxHeap
	return nil
}
