package redirect

import (
	"encoding/binary"
	"math"
	"net"
	"net/netip"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A Rule sends TCP connections for a range to a listener of the same family.
type Rule struct {
	Range netip.Prefix
	Port  uint16 // zero for all
	// To is zero in a rule that exempts its range from the later ones.
	To netip.AddrPort
}

const (
	table, chain = "chio", "output"
	natPriority  = math.MaxUint32 - 99 // -100
	drop, accept = 0, 1
	// batchSize keeps a datagram and its answers within the socket's buffers.
	batchSize = 50
)

// Install adds nftables rules, through a NETLINK_NETFILTER socket. The first that
// matches decides.
func Install(socket int, rules []Rule) error {
	var messages []message
	var families []byte
	for _, rule := range rules {
		family := byte(Family(rule.Range.Addr())) // netfilter numbers these two alike
		if !slices.Contains(families, family) {
			families = append(families, family)
			messages = append(messages, change(unix.NFT_MSG_NEWTABLE, family, name(unix.NFTA_TABLE_NAME, table)),
				change(unix.NFT_MSG_NEWCHAIN, family, name(unix.NFTA_CHAIN_TABLE, table), name(unix.NFTA_CHAIN_NAME, chain), name(unix.NFTA_CHAIN_TYPE, "nat"),
					nested(unix.NFTA_CHAIN_HOOK, number(unix.NFTA_HOOK_HOOKNUM, unix.NF_INET_LOCAL_OUT), number(unix.NFTA_HOOK_PRIORITY, natPriority))))
			messages = append(messages, change(unix.NFT_MSG_NEWRULE, family, name(unix.NFTA_RULE_TABLE, table),
				name(unix.NFTA_RULE_CHAIN, chain), nested(unix.NFTA_RULE_EXPRESSIONS, dropPings(family))))
		}
		messages = append(messages, change(unix.NFT_MSG_NEWRULE, family, name(unix.NFTA_RULE_TABLE, table), name(unix.NFTA_RULE_CHAIN, chain),
			nested(unix.NFTA_RULE_EXPRESSIONS, rule.match(), rule.action())))
	}
	subsystem := []byte{unix.AF_UNSPEC, unix.NFNETLINK_V0, 0, unix.NFNL_SUBSYS_NFTABLES}
	begin, end := message{unix.NFNL_MSG_BATCH_BEGIN, 0, subsystem}, message{unix.NFNL_MSG_BATCH_END, 0, subsystem}
	for batch := range slices.Chunk(messages, batchSize) {
		if err := exchange(socket, slices.Concat([]message{begin}, batch, []message{end})...); err != nil {
			return err
		}
	}
	return nil
}

func change(kind uint16, family byte, attributes ...[]byte) message {
	return message{unix.NFNL_SUBSYS_NFTABLES<<8 | kind, create | unix.NLM_F_APPEND, append([]byte{family, unix.NFNETLINK_V0, 0, 0}, slices.Concat(attributes...)...)}
}

func expression(kind string, attributes ...[]byte) []byte {
	return nested(unix.NFTA_LIST_ELEM, name(unix.NFTA_EXPR_NAME, kind), nested(unix.NFTA_EXPR_DATA, attributes...))
}

func data(kind uint16, value []byte) []byte {
	return nested(kind, attribute(unix.NFTA_DATA_VALUE, value))
}

func load(header, offset, size uint32) []byte {
	return expression("payload", number(unix.NFTA_PAYLOAD_DREG, unix.NFT_REG_1), number(unix.NFTA_PAYLOAD_BASE, header),
		number(unix.NFTA_PAYLOAD_OFFSET, offset), number(unix.NFTA_PAYLOAD_LEN, size))
}

func equals(value []byte) []byte {
	return expression("cmp", number(unix.NFTA_CMP_SREG, unix.NFT_REG_1), number(unix.NFTA_CMP_OP, unix.NFT_CMP_EQ), data(unix.NFTA_CMP_DATA, value))
}

func immediate(register uint32, value []byte) []byte {
	return expression("immediate", number(unix.NFTA_IMMEDIATE_DREG, register), value)
}

func hasProtocol(protocol byte) []byte {
	key := number(unix.NFTA_META_KEY, unix.NFT_META_L4PROTO)
	return append(expression("meta", number(unix.NFTA_META_DREG, unix.NFT_REG_1), key), equals([]byte{protocol})...)
}

func verdict(code uint32) []byte {
	return immediate(unix.NFT_REG_VERDICT,
		nested(unix.NFTA_IMMEDIATE_DATA, nested(unix.NFTA_DATA_VERDICT, number(unix.NFTA_VERDICT_CODE, code))))
}

// dropPings refuses those that are not for loopback. A granted address is local to the
// namespace, so the kernel would answer for a host that it never asked.
func dropPings(family byte) []byte {
	protocol, offset, loopback := byte(unix.IPPROTO_ICMP), uint32(16), []byte{127}
	if family == unix.AF_INET6 {
		protocol, offset, loopback = unix.IPPROTO_ICMPV6, 24, net.IPv6loopback
	}
	return slices.Concat(
		hasProtocol(protocol),
		load(unix.NFT_PAYLOAD_NETWORK_HEADER, offset, uint32(len(loopback))),
		expression("cmp", number(unix.NFTA_CMP_SREG, unix.NFT_REG_1), number(unix.NFTA_CMP_OP, unix.NFT_CMP_NEQ),
			data(unix.NFTA_CMP_DATA, loopback)),
		verdict(drop))
}

func (r Rule) match() []byte {
	address := r.Range.Addr()
	size, offset := uint32(net.IPv4len), uint32(16) // of the destination in the IP header
	if address.Is6() {
		size, offset = net.IPv6len, 24
	}
	steps := slices.Concat(
		hasProtocol(unix.IPPROTO_TCP),
		load(unix.NFT_PAYLOAD_NETWORK_HEADER, offset, size),
		expression("bitwise", number(unix.NFTA_BITWISE_SREG, unix.NFT_REG_1), number(unix.NFTA_BITWISE_DREG, unix.NFT_REG_1), number(unix.NFTA_BITWISE_LEN, size),
			data(unix.NFTA_BITWISE_MASK, net.CIDRMask(r.Range.Bits(), address.BitLen())), data(unix.NFTA_BITWISE_XOR, make([]byte, size))),
		equals(address.AsSlice()))
	if r.Port == 0 {
		return steps
	}
	return slices.Concat(steps, load(unix.NFT_PAYLOAD_TRANSPORT_HEADER, 2, 2), equals(binary.BigEndian.AppendUint16(nil, r.Port)))
}

func (r Rule) action() []byte {
	if !r.To.IsValid() {
		return verdict(accept)
	}
	return slices.Concat(
		immediate(unix.NFT_REG_1, data(unix.NFTA_IMMEDIATE_DATA, r.To.Addr().AsSlice())),
		immediate(unix.NFT_REG_2, data(unix.NFTA_IMMEDIATE_DATA, binary.BigEndian.AppendUint16(nil, r.To.Port()))),
		expression("nat", number(unix.NFTA_NAT_TYPE, unix.NFT_NAT_DNAT), number(unix.NFTA_NAT_FAMILY, uint32(Family(r.To.Addr()))),
			number(unix.NFTA_NAT_REG_ADDR_MIN, unix.NFT_REG_1), number(unix.NFTA_NAT_REG_PROTO_MIN, unix.NFT_REG_2)))
}

// Original returns where an accepted connection was bound before it was redirected.
func Original(socket, family int) (netip.AddrPort, error) {
	level, address := unix.SOL_IP, [2]int{4, 8}
	if family == unix.AF_INET6 {
		level, address = unix.SOL_IPV6, [2]int{8, 24}
	}
	var raw [unix.SizeofSockaddrInet6]byte
	size := uint32(len(raw))
	if _, _, errno := unix.Syscall6(unix.SYS_GETSOCKOPT, uintptr(socket), uintptr(level), unix.SO_ORIGINAL_DST,
		uintptr(unsafe.Pointer(&raw)), uintptr(unsafe.Pointer(&size)), 0); errno != 0 {
		return netip.AddrPort{}, errno
	}
	original, _ := netip.AddrFromSlice(raw[address[0]:address[1]])
	return netip.AddrPortFrom(original, binary.BigEndian.Uint16(raw[2:])), nil
}
