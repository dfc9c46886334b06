package redirect

import (
	"encoding/binary"
	"errors"
	"net/netip"
	"syscall"

	"golang.org/x/sys/unix"
)

// A Listener is a TCP socket that accepts connections.
type Listener struct {
	At netip.AddrPort
	// only6 says that a socket on [::] takes no IPv4.
	only6 bool
}

// Takes reports whether a connection to a local address would reach the listener.
func (l Listener) Takes(to netip.AddrPort) bool {
	own := l.At.Addr()
	takesFamily := own.Is4() == to.Addr().Is4() || own.Is6() && !l.only6
	return l.At.Port() == to.Port() && (own == to.Addr() || own.IsUnspecified() && takesFamily)
}

// The sizes of struct inet_diag_req_v2 and struct inet_diag_msg, and INET_DIAG_SKV6ONLY. See sock_diag(7).
const (
	diagRequestSize, diagAnswerSize = 56, 72
	only6Attribute                  = 11
)

// Listeners returns those of a namespace, through a NETLINK_SOCK_DIAG socket in it.
func Listeners(socket int) (listeners []Listener, _ error) {
	for _, family := range []byte{unix.AF_INET, unix.AF_INET6} {
		request := make([]byte, diagRequestSize)
		request[0], request[1] = family, unix.IPPROTO_TCP
		binary.NativeEndian.PutUint32(request[4:], 1<<unix.BPF_TCP_LISTEN)
		answers, err := dump(socket, message{unix.SOCK_DIAG_BY_FAMILY, unix.NLM_F_DUMP, request})
		if err != nil {
			return listeners, err
		}
		for _, answer := range answers {
			if len(answer) >= diagAnswerSize {
				listeners = append(listeners, parseListener(answer))
			}
		}
	}
	return listeners, nil
}

func parseListener(answer []byte) Listener {
	address := netip.AddrFrom16([16]byte(answer[8:])).Unmap()
	if answer[0] == unix.AF_INET {
		address = netip.AddrFrom4([4]byte(answer[8:]))
	}
	listener := Listener{At: netip.AddrPortFrom(address, binary.BigEndian.Uint16(answer[4:]))}
	for rest := answer[diagAnswerSize:]; len(rest) > unix.SizeofNlAttr; {
		if binary.NativeEndian.Uint16(rest[2:]) == only6Attribute {
			listener.only6 = rest[unix.SizeofNlAttr] != 0
		}
		size := max(unix.SizeofNlAttr, int(binary.NativeEndian.Uint16(rest)))
		rest = rest[min(len(rest), (size+3)&^3):]
	}
	return listener
}

// dump sends a request for a list, and returns the body of each entry.
func dump(socket int, request message) (entries [][]byte, _ error) {
	if err := exchange(socket, request); err != nil {
		return nil, err
	}
	for {
		buffer := make([]byte, 32<<10) // the most that the kernel sends at once
		n, _, err := unix.Recvfrom(socket, buffer, unix.MSG_DONTWAIT)
		if err != nil {
			return nil, err
		}
		answers, err := syscall.ParseNetlinkMessage(buffer[:n])
		if err != nil {
			return nil, err
		}
		for _, answer := range answers {
			switch answer.Header.Type {
			case unix.NLMSG_DONE:
				return entries, nil
			case unix.NLMSG_ERROR:
				return nil, errors.New("the kernel does not give that list")
			}
			entries = append(entries, answer.Data)
		}
	}
}
