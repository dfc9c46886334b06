// Package redirect sets up a session's network namespace so that the connections
// of its tools arrive at one listener, and tells where each was bound.
package redirect

import (
	"encoding/binary"
	"errors"
	"net/netip"
	"slices"

	"golang.org/x/sys/unix"
)

// loopback is the index of lo in every namespace.
const loopback = 1

// Family returns AF_INET or AF_INET6.
func Family(address netip.Addr) int {
	if address.Is4() {
		return unix.AF_INET
	}
	return unix.AF_INET6
}

// AddAddress gives lo an address, through a NETLINK_ROUTE socket.
func AddAddress(socket int, address netip.Addr) error {
	header := binary.NativeEndian.AppendUint32([]byte{byte(Family(address)), byte(address.BitLen()), unix.IFA_F_NODAD, unix.RT_SCOPE_UNIVERSE}, loopback)
	return exchange(socket, message{unix.RTM_NEWADDR, create, append(header, attribute(unix.IFA_LOCAL, address.AsSlice())...)})
}

// AddRoute makes a range local, through a NETLINK_ROUTE socket. A connection needs
// a route before it can be redirected.
func AddRoute(socket int, prefix netip.Prefix, source netip.Addr) error {
	header := []byte{
		byte(Family(prefix.Addr())), byte(prefix.Bits()), 0, 0, unix.RT_TABLE_LOCAL, unix.RTPROT_STATIC, unix.RT_SCOPE_HOST, unix.RTN_LOCAL, 0, 0, 0, 0,
	}
	err := exchange(socket, message{unix.RTM_NEWROUTE, create, slices.Concat(header, attribute(unix.RTA_DST, prefix.Addr().AsSlice()),
		attribute(unix.RTA_OIF, binary.NativeEndian.AppendUint32(nil, loopback)), attribute(unix.RTA_PREFSRC, source.AsSlice()))})
	if errors.Is(err, unix.EEXIST) {
		return nil
	}
	return err
}
