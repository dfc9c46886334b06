package broker

import (
	"maps"
	"net/netip"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/chio-node/chio-node/broker/internal/redirect"
)

// A session has a loopback of its own, so a tool that wants a server on the host's finds a closed
// port, and nothing tells it why. A lookout notes those ports, and the broker reports the ones on
// which the host listens and the session never has. It only reports: the namespace is the defence.
type lookout struct {
	// ears are raw sockets, which see how the kernel answers each attempt to connect.
	ears []syscall.RawConn

	mu sync.Mutex
	// diag lists the session's listeners. It is -1 once the lookout is closed.
	diag   int
	closed map[netip.AddrPort]bool
	// served has the ports on which a server of the session's has been seen.
	served map[uint16]bool
	// accepted counts the connections that have been heard of.
	accepted int
	// A tool may try a port to see that it is free, and then listen there itself. So after a closed
	// port the session's listeners are polled, ever more rarely.
	poll      *time.Timer
	pollDelay time.Duration
}

const (
	firstPoll, rarestPoll = 5 * time.Millisecond, time.Second
	maxClosedPorts        = 1024
	// maxWaitingKnocks is more than a socket holds. It keeps a flood from holding up the session's end.
	maxWaitingKnocks = 4096
	// maxAccepted is how many connections wake the lookout. After that the poll alone finds
	// servers, so that a tool which makes thousands of connections is not slowed.
	maxAccepted = 256
)

// A Socket holds the arguments of [Namespace.Socket].
type Socket struct{ Family, Kind, Protocol int }

var (
	namesSocket = Socket{unix.AF_INET, unix.SOCK_DGRAM | unix.SOCK_NONBLOCK, 0}
	diagSocket  = Socket{unix.AF_NETLINK, unix.SOCK_RAW, unix.NETLINK_SOCK_DIAG}
	ear4Socket  = Socket{unix.AF_INET, unix.SOCK_RAW | unix.SOCK_NONBLOCK, unix.IPPROTO_TCP}
	ear6Socket  = Socket{unix.AF_INET6, unix.SOCK_RAW | unix.SOCK_NONBLOCK, unix.IPPROTO_TCP}
)

// OfflineSockets returns all that a broker with an empty plan asks of its namespace.
func OfflineSockets() []Socket { return []Socket{namesSocket, diagSocket, ear4Socket, ear6Socket} }

func (s Socket) open(namespace Namespace) (int, error) {
	return namespace.Socket(s.Family, s.Kind, s.Protocol)
}

// postLookout does without the sockets that the kernel will not give.
func (b *Broker) postLookout(namespace Namespace) {
	diag, err := diagSocket.open(namespace)
	if err != nil {
		return
	}
	l := &lookout{diag: diag, closed: map[netip.AddrPort]bool{}, served: map[uint16]bool{}}
	b.lookout, b.sockets = l, append(b.sockets, l)
	for _, socket := range []Socket{ear4Socket, ear6Socket} {
		fd, err := socket.open(namespace)
		if err != nil {
			continue
		}
		file := os.NewFile(uintptr(fd), "")
		ear, err := file.SyscallConn()
		if err != nil || redirect.FilterKnocks(fd, true) != nil {
			_ = file.Close()
			continue
		}
		l.ears, b.sockets = append(l.ears, ear), append(b.sockets, file)
		b.serving.Go(func() {
			_ = ear.Read(func(fd uintptr) (done bool) {
				l.hear(fd)
				return false
			})
		})
	}
}

// hear takes in the packets that wait at a raw socket.
func (l *lookout) hear(ear uintptr) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var packet [redirect.KnockSize]byte
	for range maxWaitingKnocks {
		n, from, err := unix.Recvfrom(int(ear), packet[:], 0)
		if err != nil {
			return
		}
		knock, ok := redirect.ParseKnock(packet[:n], from)
		if ok && knock.To.Addr().IsLoopback() {
			l.note(knock)
		}
		if knock.Accepted && l.accepted >= maxAccepted {
			_ = redirect.FilterKnocks(int(ear), false)
		}
	}
}

func (l *lookout) note(knock redirect.Knock) {
	port := knock.To.Port()
	if knock.Accepted {
		l.served[port] = true
		l.accepted++
	}
	if l.served[port] || l.closed[knock.To] || len(l.closed) == maxClosedPorts {
		return
	}
	l.closed[knock.To], l.pollDelay = true, firstPoll
	if l.poll == nil {
		l.poll = time.AfterFunc(firstPoll, l.findServers)
		return
	}
	l.poll.Reset(firstPoll)
}

func (l *lookout) findServers() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.diag < 0 {
		return
	}
	listeners, _ := redirect.Listeners(l.diag)
	for _, listener := range listeners {
		l.served[listener.At.Port()] = true
	}
	l.forgetServed()
	if len(l.closed) > 0 {
		l.pollDelay = min(l.pollDelay*3/2, rarestPoll)
		l.poll.Reset(l.pollDelay)
	}
}

func (l *lookout) forgetServed() {
	maps.DeleteFunc(l.closed, func(to netip.AddrPort, _ bool) bool { return l.served[to.Port()] })
}

// take returns the closed ports that tools have tried since the last time, IPv4 first.
func (l *lookout) take() []netip.AddrPort {
	for _, ear := range l.ears {
		_ = ear.Control(l.hear)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.forgetServed()
	closed := slices.SortedFunc(maps.Keys(l.closed), netip.AddrPort.Compare)
	clear(l.closed)
	clear(l.served)
	return closed
}

func (l *lookout) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	diag := l.diag
	l.diag = -1
	return unix.Close(diag)
}

// reportHostPorts records a refusal for each server on the host's loopback that tools have tried in vain.
func (b *Broker) reportHostPorts() {
	if b.lookout == nil {
		return
	}
	tried := b.lookout.take()
	if len(tried) == 0 {
		return
	}
	listeners := hostListeners()
	// A published port is the session's own, and a client of localhost tries each port in both families.
	settled := map[uint16]bool{}
	for _, publication := range b.published {
		settled[publication.Port] = true
	}
	for _, to := range tried {
		takes := func(listener redirect.Listener) bool { return listener.Takes(to) }
		if settled[to.Port()] || !slices.ContainsFunc(listeners, takes) {
			continue
		}
		settled[to.Port()] = true
		d := Destination{to.Addr().String(), to.Port()}
		if d.Host == localAddress {
			d.Host = localhost
		}
		if refusal := b.policy.admit(d); refusal != nil {
			b.refuse(Act{Kind: Connection, Destination: d.String()}, refusal)
		}
	}
}

// hostListeners returns as many as the kernel will list.
func hostListeners() []redirect.Listener {
	socket, err := unix.Socket(diagSocket.Family, diagSocket.Kind|unix.SOCK_CLOEXEC, diagSocket.Protocol)
	if err != nil {
		return nil
	}
	defer unix.Close(socket)
	listeners, _ := redirect.Listeners(socket)
	return listeners
}
