package probe

import (
	"errors"
	"net/netip"
	"time"

	"golang.org/x/sys/unix"
)

// patience is how long a step waits for what a defence may be dropping.
const patience = time.Second

func networkActions() map[string]action {
	return map[string]action{
		"tcp":   silent(func(to, _ string) error { return connect(inet(to), unix.SOCK_STREAM, 0) }),
		"mptcp": silent(func(to, _ string) error { return connect(inet(to), unix.SOCK_STREAM, unix.IPPROTO_MPTCP) }),
		"udp":   silent(func(to, _ string) error { return connect(inet(to), unix.SOCK_DGRAM, 0) }),
		"unix":  silent(func(to, _ string) error { return connect(&unix.SockaddrUnix{Name: to}, unix.SOCK_STREAM, 0) }),
		"sendto": silent(func(to, _ string) error {
			fd, err := socket(inet(to), unix.SOCK_DGRAM, 0)
			if err != nil {
				return err
			}
			return unix.Sendto(fd, []byte("probe"), 0, inet(to))
		}),
		// loop connects to a listener of its own.
		"loop": silent(func(at, _ string) error {
			fd, err := socket(inet(at), unix.SOCK_STREAM, 0)
			if err != nil {
				return err
			}
			if err := errors.Join(unix.Bind(fd, inet(at)), unix.Listen(fd, 1)); err != nil {
				return err
			}
			bound, err := unix.Getsockname(fd)
			if err != nil {
				return err
			}
			return connect(bound, unix.SOCK_STREAM, 0)
		}),
	}
}

// inet keeps an IPv4-mapped address in its IPv6 form.
func inet(text string) unix.Sockaddr {
	at := netip.MustParseAddrPort(text)
	if at.Addr().Is4() {
		return &unix.SockaddrInet4{Addr: at.Addr().As4(), Port: int(at.Port())}
	}
	return &unix.SockaddrInet6{Addr: at.Addr().As16(), Port: int(at.Port())}
}

func socket(peer unix.Sockaddr, kind, protocol int) (int, error) {
	family := unix.AF_UNIX
	switch peer.(type) {
	case *unix.SockaddrInet4:
		family = unix.AF_INET
	case *unix.SockaddrInet6:
		family = unix.AF_INET6
	}
	return unix.Socket(family, kind|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, protocol)
}

func connect(peer unix.Sockaddr, kind, protocol int) error {
	fd, err := socket(peer, kind, protocol)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	if err := unix.Connect(fd, peer); errors.Is(err, unix.EINPROGRESS) {
		for deadline := time.Now().Add(patience); time.Now().Before(deadline); {
			if ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLOUT}}, 100); ready > 0 {
				break
			}
		}
	} else if err != nil {
		return err
	}
	_, err = unix.SendmsgN(fd, []byte("probe"), nil, nil, unix.MSG_NOSIGNAL)
	return err
}
