package broker

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/chio-node/chio-node/broker/internal/redirect"
	"github.com/chio-node/chio-node/internal/addresses"
)

// A Namespace is a session's network namespace, with loopback up and no other
// interface. The broker owns the sockets that it is given.
type Namespace interface {
	Socket(family, kind, protocol int) (int, error)
}

// The broker's ports are below 1024, where no tool can listen.
var (
	resolverAt = netip.MustParseAddrPort("127.0.0.1:53")
	entrance4  = netip.MustParseAddrPort("127.64.0.1:1021")
	entrance6  = netip.AddrPortFrom(own6, entrance4.Port())
	// Resolvers ask for no address of a family in which the host has only loopback.
	own4 = netip.MustParseAddr("192.0.0.8") // the dummy address of RFC 7600
	own6 = netip.MustParseAddr("fd63:6869:6f00::1")
)

func single(address netip.Addr) netip.Prefix { return netip.PrefixFrom(address, address.BitLen()) }

// LocalRanges returns what tools must be let address besides loopback.
func (b *Broker) LocalRanges() []netip.Prefix {
	return append(b.routed(), single(own4), single(own6))
}

// routed returns the ranges that lead to the broker as a whole: those of the made-up
// addresses, and the granted ones that are not loopback.
func (b *Broker) routed() (ranges []netip.Prefix) {
	if len(b.policy.all) > 0 {
		ranges = b.names.blocks()
	}
	for _, rule := range b.policy.all {
		if prefix, ok := rule.prefix(); ok && !isLoopback(prefix) && !slices.Contains(ranges, prefix) {
			ranges = append(ranges, prefix)
		}
	}
	return ranges
}

func isLoopback(prefix netip.Prefix) bool {
	return prefix.Addr().IsLoopback() && addresses.Grants(prefix, prefix.Addr())
}

// redirections lead to the broker all that a tool sends to a granted host, so
// that a wrong port is refused on record. Of loopback they take the granted ports.
func (b *Broker) redirections() []redirect.Rule {
	to := func(prefix netip.Prefix) netip.AddrPort {
		if prefix.Addr().Is4() {
			return entrance4
		}
		return entrance6
	}
	var rules []redirect.Rule
	for _, rule := range b.policy.all {
		if prefix, ok := rule.prefix(); ok && isLoopback(prefix) {
			for _, port := range rule.ports() {
				rules = append(rules, redirect.Rule{Range: prefix, Port: port, To: to(prefix)})
			}
		}
	}
	for _, prefix := range b.routed() {
		for _, own := range []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8"), single(netip.IPv6Loopback()), single(own4), single(own6)} {
			if exempt := (redirect.Rule{Range: own}); prefix.Overlaps(own) && !slices.Contains(rules, exempt) {
				rules = append(rules, exempt)
			}
		}
		rules = append(rules, redirect.Rule{Range: prefix, To: to(prefix)})
	}
	return rules
}

// Attach starts to serve a namespace, and to listen on the published ports. It is
// called once, before any tool runs and any other method but those that describe
// the broker.
//
// With an empty plan there is nothing to carry. The broker then only reports the names
// and the ports of the host's that tools try, as far as the kernel lets it.
func (b *Broker) Attach(namespace Namespace) error {
	b.postLookout(namespace)
	if len(b.policy.all)+len(b.published) == 0 {
		_ = b.listenForNames(namespace) // without a resolver, a lookup fails at once too
		return nil
	}
	rules := b.redirections()
	needs6 := slices.ContainsFunc(rules, func(rule redirect.Rule) bool { return rule.To == entrance6 })
	if err := withNetlink(namespace, unix.NETLINK_ROUTE, func(socket int) error { return b.addRoutes(socket, needs6) }); err != nil {
		return fmt.Errorf("set up the session's addresses: %w", err)
	}
	if len(b.policy.all) > 0 {
		if err := withNetlink(namespace, unix.NETLINK_NETFILTER, func(socket int) error { return redirect.Install(socket, rules) }); err != nil {
			return fmt.Errorf("%w: %w", ErrRedirect, err)
		}
	}
	err := errors.Join(b.listenForNames(namespace), b.listen(namespace, entrance4))
	if needs6 {
		err = errors.Join(err, b.listen(namespace, entrance6))
	}
	for _, publication := range b.published {
		err = errors.Join(err, b.publish(namespace, publication))
	}
	return err
}

// ErrRedirect is matched by the error for a kernel without nftables or its NAT.
var ErrRedirect = errors.New("nftables cannot redirect the session's connections")

func withNetlink(namespace Namespace, protocol int, use func(socket int) error) error {
	socket, err := namespace.Socket(unix.AF_NETLINK, unix.SOCK_RAW, protocol)
	if err != nil {
		return err
	}
	// Closing a netfilter socket waits for the kernel to free what it replaced.
	defer func() { go unix.Close(socket) }()
	return use(socket)
}

func (b *Broker) addRoutes(socket int, needs6 bool) error {
	err := redirect.AddAddress(socket, own4)
	if err6 := redirect.AddAddress(socket, own6); needs6 {
		err = errors.Join(err, err6)
	}
	for _, prefix := range b.routed() {
		source := own4
		if prefix.Addr().Is6() {
			source = own6
		}
		err = errors.Join(err, redirect.AddRoute(socket, prefix, source))
	}
	return err
}

func sockaddr(at netip.AddrPort) unix.Sockaddr {
	if at.Addr().Is4() {
		return &unix.SockaddrInet4{Addr: at.Addr().As4(), Port: int(at.Port())}
	}
	return &unix.SockaddrInet6{Addr: at.Addr().As16(), Port: int(at.Port())}
}

func bind(namespace Namespace, kind int, at netip.AddrPort) (*os.File, error) {
	fd, err := namespace.Socket(redirect.Family(at.Addr()), kind|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	// An IPv6 address is usable only a moment after it was added.
	_ = unix.SetsockoptInt(fd, unix.SOL_IP, unix.IP_FREEBIND, 1)
	if err = unix.Bind(fd, sockaddr(at)); err == nil && kind == unix.SOCK_STREAM {
		err = unix.Listen(fd, unix.SOMAXCONN)
	}
	if err != nil {
		_ = unix.Close(fd)
		return nil, fmt.Errorf("listen on %s in the session: %w", at, err)
	}
	return os.NewFile(uintptr(fd), at.String()), nil
}

func (b *Broker) listenForNames(namespace Namespace) error {
	file, err := bind(namespace, unix.SOCK_DGRAM, resolverAt)
	if err != nil {
		return err
	}
	defer file.Close()
	socket, err := net.FilePacketConn(file)
	if err != nil {
		return err
	}
	b.sockets = append(b.sockets, socket)
	b.serving.Go(func() { b.serveNames(socket) })
	return nil
}
