package redirect

import (
	"encoding/binary"
	"net/netip"

	"golang.org/x/sys/unix"
)

// A Knock is an attempt to connect, as the kernel's answer to it shows.
type Knock struct {
	To       netip.AddrPort
	Accepted bool
}

// The places in a TCP header, and the flags with which a connection is accepted or refused.
const (
	sequenceAt, flagsAt, headerSize = 4, 13, 20
	flagBits, accepted, refused     = 0x17, 0x12, 0x14
	// KnockSize is enough of a packet for the longest IPv4 header and a TCP header.
	KnockSize = 60 + headerSize
)

// FilterKnocks has a raw TCP socket receive only the answers to attempts to connect:
// the refusals, and if withAccepted is true the others too.
func FilterKnocks(socket int, withAccepted bool) error {
	family, err := unix.GetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_DOMAIN)
	if err != nil {
		return err
	}
	// X is where the TCP header begins. Only IPv4 sockets are shown the IP header.
	findHeader := unix.SockFilter{Code: unix.BPF_LDX | unix.BPF_IMM}
	if family == unix.AF_INET {
		findHeader.Code = unix.BPF_LDX | unix.BPF_B | unix.BPF_MSH
	}
	const ifEqual = unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K
	// These are the distances to the two last instructions.
	onAccepted := uint8(4)
	if withAccepted {
		onAccepted = 3
	}
	program := []unix.SockFilter{
		findHeader,
		{Code: unix.BPF_LD | unix.BPF_B | unix.BPF_IND, K: flagsAt},
		{Code: unix.BPF_ALU | unix.BPF_AND | unix.BPF_K, K: flagBits},
		{Code: ifEqual, K: accepted, Jt: onAccepted},
		{Code: ifEqual, K: refused, Jf: 3},
		// The reset of an open connection has a sequence number, and that of a closed port has none.
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_IND, K: sequenceAt},
		{Code: ifEqual, K: 0, Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: KnockSize},
		{Code: unix.BPF_RET | unix.BPF_K, K: 0},
	}
	filter := unix.SockFprog{Len: uint16(len(program)), Filter: &program[0]}
	return unix.SetsockoptSockFprog(socket, unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, &filter)
}

// ParseKnock reads a packet that a socket with that filter has received.
func ParseKnock(packet []byte, from unix.Sockaddr) (Knock, bool) {
	var address netip.Addr
	switch from := from.(type) {
	case *unix.SockaddrInet4:
		address = netip.AddrFrom4(from.Addr)
	case *unix.SockaddrInet6:
		address = netip.AddrFrom16(from.Addr)
	}
	start := 0
	if address.Is4() && len(packet) > 0 {
		start = 4 * int(packet[0]&0xf)
	}
	if len(packet) < start+headerSize {
		return Knock{}, false
	}
	header := packet[start:]
	to := netip.AddrPortFrom(address, binary.BigEndian.Uint16(header))
	return Knock{to, header[flagsAt]&flagBits == accepted}, true
}
