// Package opens learns from the kernel which files the tools in a cage open.
package opens

import (
	"errors"
	"os"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// A queue is a descriptor of the kernel's whose events are taken as they come, or all at once on demand.
type queue struct {
	fd   int
	file *os.File

	// mu is held from the reading of an event to the end of its handling.
	mu     sync.Mutex
	closed bool
	// take handles some events, and returns their size, or 0 if there are none.
	take func() int
}

func (q *queue) start(fd int, take func() int) {
	q.fd, q.file, q.take = fd, os.NewFile(uintptr(fd), "events"), take
	raw, _ := q.file.SyscallConn() // the file is open
	go func() {
		var last time.Time
		var streak int
		_ = raw.Read(func(uintptr) (done bool) {
			// To be woken takes longer than a tool in a burst takes to its next open.
			for {
				if q.takeSome() {
					if streak++; time.Since(last) > burstGap {
						streak = 0
					}
					last = time.Now()
				} else if streak < burstLength || time.Since(last) > burstWait || runtime.NumCPU() == 1 {
					return false
				}
			}
		})
	}()
}

// A burst is burstLength events, each within burstGap of the last. Its next is polled for during burstWait.
// To poll after fewer would take a core from a compiler, which opens a few files and then computes.
const burstLength, burstGap, burstWait = 32, 200 * time.Microsecond, 60 * time.Microsecond

func (q *queue) takeSome() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return !q.closed && q.take() > 0
}

// CatchUp returns once all that has happened has been handled.
func (q *queue) CatchUp() {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closed {
		return
	}
	left, err := unix.IoctlGetInt(q.fd, unix.TIOCINQ)
	for taken := 1; taken > 0 && (left > 0 || err != nil); left -= taken {
		taken = q.take()
	}
}

// Close returns once nothing more is reported. The kernel takes milliseconds over the rest.
func (q *queue) Close() {
	q.CatchUp()
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = true
	go q.file.Close()
}

func read(fd int, into []byte) (n int, err error) {
	for err = unix.EINTR; errors.Is(err, unix.EINTR); {
		n, err = unix.Read(fd, into)
	}
	return n, err
}
