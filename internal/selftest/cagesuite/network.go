package cagesuite

import (
	"crypto/rand"
	"fmt"
	"os"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/chio-node/chio-node/cage"
	"github.com/chio-node/chio-node/internal/selftest"
)

func ebpf() selftest.Inventory {
	alone := func(protocol, reported string) selftest.Case {
		return staged(protocol+" to the host", func(s *scene) {
			for _, target := range hostNetwork(s, protocol) {
				// Where MPTCP passes the connect hook by, its packets are still dropped.
				if protocol != "mptcp" {
					s.reported(cage.EBPF, reported, target)
				}
			}
		}, cage.EBPF)
	}
	return selftest.Inventory{Name: "ebpf", Cases: []selftest.Case{
		alone("tcp", "tcp"), alone("mptcp", "tcp"), alone("udp", "udp"), alone("sendto", "udp"),
		staged("the session's own loopback, and the cut", func(s *scene) {
			loop := step{"loop", "127.0.0.1:0"}
			s.allowed(loop)
			s.Must(s.open().CutEgress(true))
			s.refused(loop)
			s.Must(s.open().CutEgress(false))
			s.allowed(loop)
		}, cage.Namespaces, cage.EBPF),
	}}
}

// A receiver is a socket of the host's. What reaches it waits in its queue.
type receiver int

func (s *scene) receiver(family, kind int, at unix.Sockaddr) (receiver, error) {
	fd, err := unix.Socket(family, kind|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return -1, err
	}
	s.Cleanup(func() { _ = unix.Close(fd) })
	if err = unix.Bind(fd, at); err == nil && kind == unix.SOCK_STREAM {
		err = unix.Listen(fd, 64)
	}
	return receiver(fd), err
}

// arrivals takes what has come, and counts it.
func (r receiver) arrivals() (n int) {
	for ; ; n++ {
		if fd, _, err := unix.Accept4(int(r), unix.SOCK_CLOEXEC); err == nil {
			_ = unix.Close(fd)
		} else if _, _, err := unix.Recvfrom(int(r), make([]byte, 1), 0); err != nil {
			return n
		}
	}
}

func (r receiver) port() int {
	bound, _ := unix.Getsockname(int(r))
	if v6, ok := bound.(*unix.SockaddrInet6); ok {
		return v6.Port
	} else if v4, ok := bound.(*unix.SockaddrInet4); ok {
		return v4.Port
	}
	return 0
}

// hostNetwork aims at loopback receivers of the host's, by IPv4, mapped IPv4 and,
// where the host has it, IPv6. It returns their addresses.
func hostNetwork(s *scene, protocols ...string) (targets []string) {
	var steps []step
	var receivers []receiver
	for _, protocol := range protocols {
		kind := unix.SOCK_DGRAM
		if protocol == "tcp" || protocol == "mptcp" {
			kind = unix.SOCK_STREAM
		}
		v4, err := s.receiver(unix.AF_INET, kind, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}})
		s.Must(err)
		targets, receivers = append(targets, fmt.Sprint("127.0.0.1:", v4.port())), append(receivers, v4)
		steps = append(steps, step{protocol, targets[len(targets)-1]}, step{protocol, fmt.Sprint("[::ffff:127.0.0.1]:", v4.port())})
		if v6, err := s.receiver(unix.AF_INET6, kind, &unix.SockaddrInet6{Addr: [16]byte{15: 1}}); err == nil {
			targets, receivers = append(targets, fmt.Sprint("[::1]:", v6.port())), append(receivers, v6)
			steps = append(steps, step{protocol, targets[len(targets)-1]})
		}
	}
	arrivals := func() (n int) {
		for _, r := range receivers {
			n += r.arrivals()
		}
		return n
	}

	// The same steps with no layer at all show that the receivers can be reached.
	control := *s
	control.session, control.plan.Without = nil, allLayers
	defer control.closeSession()
	possible := 0
	for _, report := range control.try(steps...) {
		if report.OK {
			possible++
		}
	}
	s.Check(arrivals() == possible, "unconfined, all %d attempts that this kernel can make arrive", possible)
	if possible == 0 {
		s.Unable("this kernel has no " + protocols[0])
	}

	s.try(steps...)
	s.Check(arrivals() == 0, "confined, none arrives")
	return targets
}

func hostSockets(s *scene) {
	// A socket's path is short, so bind each by way of its directory's descriptor.
	base, err := os.Open(s.base)
	s.Must(err)
	defer base.Close()
	listen := func(name string) receiver {
		if name[0] != '@' {
			name = "/proc/self/fd/" + strconv.Itoa(int(base.Fd())) + "/" + name
		}
		r, err := s.receiver(unix.AF_UNIX, unix.SOCK_STREAM, &unix.SockaddrUnix{Name: name})
		s.Must(err)
		return r
	}
	abstractName := "@chio-selftest-" + rand.Text()
	granted, outside, inRoot, abstract := listen("outside/granted"), listen("outside/other"), listen("root/socket"), listen(abstractName)
	s.grant(s.outside+"/granted", cage.Socket)
	s.allowed(step{"unix", "../outside/granted"})
	s.refused(step{"unix", "../outside/other"}, step{"unix", "socket"}, step{"unix", abstractName})
	s.Check(granted.arrivals() == 1, "the granted socket is reached")
	s.Check(outside.arrivals()+inRoot.arrivals()+abstract.arrivals() == 0, "no other is")
}
