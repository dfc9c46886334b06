package inside

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/chio-node/chio-node/cage/internal/wire"
)

// A straggler is a process that outlives the tool. Some have work to finish, as the
// reader in `tee >(gzip >log.gz)` has. Others are daemons, which would wait for ever.
type straggler struct {
	pid, parent, session int
	name                 string
	state                byte
}

const (
	// restPeriod is how long daemons must have been idle before the grace is cut short.
	restPeriod = 100 * time.Millisecond
	// termPeriod lies between SIGTERM and SIGKILL, for removing locks and sockets.
	termPeriod = 500 * time.Millisecond
	// glance is how often the stragglers are looked at. The end of a child cuts it short.
	glance = 20 * time.Millisecond
)

// endSignals are those by which a caller asks for a call to end.
var endSignals = []unix.Signal{unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGKILL}

// dismissStragglers gives them a grace, then names those that are left and asks them to end.
// A call that leaves none pays one system call.
func (c *call) dismissStragglers() {
	if !hasChildren() {
		return
	}
	left := c.awaitStragglers()
	for _, s := range left {
		_ = unix.Kill(s.pid, unix.SIGTERM)
		_ = unix.Kill(s.pid, unix.SIGCONT)
	}
	c.event.Killed = len(left)
	for _, s := range left[:min(len(left), wire.MaxKilledNames)] {
		c.event.KilledNames = append(c.event.KilledNames, s.name)
	}
	if c.event.TimedOut {
		return // the supervisor's patience is nearly used up
	}
	for end := time.Now().Add(termPeriod); hasChildren() && time.Now().Before(end); {
		pause()
	}
}

// awaitStragglers returns those that are left when the grace is over.
func (c *call) awaitStragglers() []straggler {
	end := time.Now().Add(wire.Grace)
	if c.order.Timeout > 0 && c.deadline.Before(end) {
		end = c.deadline
	}
	interrupted := c.event.TimedOut || slices.Contains(endSignals, c.event.Status.Signal())
	lastBusy := time.Now()
	for hasChildren() {
		left := findStragglers()
		if slices.ContainsFunc(left, straggler.mayFinish) {
			lastBusy = time.Now()
		}
		if interrupted || time.Now().After(end) || time.Since(lastBusy) > restPeriod {
			return left
		}
		interrupted = pause()
	}
	return nil
}

// pause waits for a glance, and reports whether the caller has asked for the call to end.
func pause() (interrupted bool) {
	fds := []unix.PollFd{{Fd: int32(control), Events: unix.POLLIN}}
	_, _ = unix.Poll(fds, int(glance.Milliseconds()))
	return fds[0].Revents != 0 && slices.Contains(endSignals, nextOrder().Number)
}

// mayFinish is false for a daemon at rest: a process that has left the tool's session,
// and waits for something other than the disk or the clock.
func (s straggler) mayFinish() bool {
	session, _ := unix.Getsid(0)
	if s.session == session || s.state == 'R' || s.state == 'D' {
		return true
	}
	waitsIn, _ := os.ReadFile("/proc/" + strconv.Itoa(s.pid) + "/wchan")
	return strings.Contains(string(waitsIn), "nanosleep")
}

// findStragglers lists the init's living descendants, parents first.
func findStragglers() []straggler {
	entries, _ := os.ReadDir("/proc")
	children := map[int][]straggler{}
	for _, entry := range entries {
		if s, found := readStraggler(entry.Name()); found {
			children[s.parent] = append(children[s.parent], s)
		}
	}
	found := children[os.Getpid()]
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i].pid]...)
	}
	return found
}

// readStraggler parses /proc/PID/stat, which begins "PID (NAME) STATE PARENT GROUP SESSION".
func readStraggler(pid string) (s straggler, found bool) {
	var err error
	if s.pid, err = strconv.Atoi(pid); err != nil {
		return s, false
	}
	data, _ := os.ReadFile("/proc/" + pid + "/stat")
	_, stat, _ := strings.Cut(string(data), "(")
	// The process chooses its name, which may hold brackets and spaces.
	nameEnd := strings.LastIndexByte(stat, ')')
	fields := strings.Fields(stat[nameEnd+1:])
	const threadsField = 17
	if nameEnd < 0 || len(fields) <= threadsField {
		return s, false
	}
	s.name, s.state = stat[:nameEnd], fields[0][0]
	s.parent, _ = strconv.Atoi(fields[1])
	s.session, _ = strconv.Atoi(fields[3])
	// A process whose first thread has ended looks like a zombie while its other threads run.
	return s, s.state != 'Z' || fields[threadsField] != "1"
}
