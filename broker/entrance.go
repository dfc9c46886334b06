package broker

import (
	"errors"
	"net"
	"net/netip"
	"os"
	"slices"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/chio-node/chio-node/broker/internal/redirect"
)

// An entrance is a listener at which the tools' connections arrive. It is no
// net.Listener, because a drain must take the connections that wait in its queue,
// and know that none is between there and being counted.
type entrance struct {
	broker    *Broker
	family    int
	socket    syscall.RawConn
	accepting sync.Mutex
}

func (b *Broker) listen(namespace Namespace, at netip.AddrPort) error {
	file, err := bind(namespace, unix.SOCK_STREAM, at)
	if err != nil {
		return err
	}
	b.sockets = append(b.sockets, file)
	e := &entrance{broker: b, family: redirect.Family(at.Addr())}
	if e.socket, err = file.SyscallConn(); err != nil {
		return err
	}
	b.entrances = append(b.entrances, e)
	b.serving.Go(func() {
		_ = e.socket.Read(func(fd uintptr) (done bool) {
			e.acceptAll(fd)
			return false
		})
	})
	return nil
}

func (e *entrance) acceptWaiting() { _ = e.socket.Control(e.acceptAll) }

func (e *entrance) acceptAll(listener uintptr) {
	e.accepting.Lock()
	defer e.accepting.Unlock()
	for {
		fd, _, err := unix.Accept4(int(listener), unix.SOCK_CLOEXEC)
		if err == nil {
			e.admit(fd)
		} else if !errors.Is(err, unix.EINTR) && !errors.Is(err, unix.ECONNABORTED) {
			return
		}
	}
}

func (e *entrance) admit(fd int) {
	b := e.broker
	original, _ := redirect.Original(fd, e.family)
	conn, err := adopt(fd)
	if err != nil {
		return
	}
	d := b.destinationAt(original)
	if l := b.newLink(conn, d, Connection); l != nil {
		go l.serve()
	}
}

// adopt takes over a connected socket.
func adopt(fd int) (*net.TCPConn, error) {
	file := os.NewFile(uintptr(fd), "")
	defer file.Close()
	conn, err := net.FileConn(file)
	if err != nil {
		return nil, err
	}
	return conn.(*net.TCPConn), nil
}

func (b *Broker) destinationAt(original netip.AddrPort) Destination {
	if name, ok := b.names.hostAt(original.Addr()); ok {
		return Destination{name, original.Port()}
	}
	d := Destination{original.Addr().String(), original.Port()}
	if d.Host == localAddress && slices.ContainsFunc(b.policy.all, func(r Rule) bool { return r.Host == localhost && r.covers(d) }) {
		d.Host = localhost
	}
	return d
}
