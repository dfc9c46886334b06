package node

import (
	"cmp"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/chio-node/chio-node/cage"
)

// The exit statuses that are not a tool's own.
const (
	StatusTimedOut   = 124
	StatusFailed     = 125
	StatusDenied     = 126
	StatusNotFound   = 127
	StatusSignalBase = 128
)

// ExitStatus returns the status that a shell would report for a result.
func ExitStatus(result *cage.Result) int {
	switch result.Ending {
	case cage.Exited:
		return result.ExitCode
	case cage.Signalled, cage.Cancelled:
		return StatusSignalBase + int(result.Signal)
	case cage.TimedOut:
		return StatusTimedOut
	case cage.NotExecutable:
		return StatusDenied
	case cage.NotFound:
		return StatusNotFound
	}
	return StatusFailed
}

// signalName returns a name such as SIGTERM, or the number of a signal without one.
func signalName(signal syscall.Signal) string {
	return cmp.Or(unix.SignalName(signal), strconv.Itoa(int(signal)))
}
