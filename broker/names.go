package broker

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"

	"golang.org/x/net/dns/dnsmessage"
)

// madeUp is where the addresses of allowed names come from. They cannot leave the
// host, and they keep clear of the loopback addresses that tools listen on.
var madeUp = netip.MustParsePrefix("127.64.0.0/10")

// maxNames bounds what a wildcard lets a tool have the broker remember.
const maxNames = 1 << 16

type names struct {
	mu        sync.Mutex
	last      netip.Addr
	addresses map[string]netip.Addr
	hosts     map[netip.Addr]string
}

func newNames(rules []Rule) *names {
	n := &names{last: entrance4.Addr(), addresses: map[string]netip.Addr{}, hosts: map[netip.Addr]string{}}
	for _, rule := range rules {
		if _, isAddress := rule.prefix(); !isAddress && !strings.HasPrefix(rule.Host, "*") {
			n.addressOf(rule.Host)
		}
	}
	return n
}

func (n *names) addressOf(name string) (address netip.Addr, ok bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if address, ok = n.addresses[name]; ok || len(n.addresses) == maxNames {
		return address, ok
	}
	n.last = n.last.Next()
	n.addresses[name], n.hosts[n.last] = n.last, name
	return n.last, true
}

func (n *names) hostAt(address netip.Addr) (string, bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	name, ok := n.hosts[address]
	return name, ok
}

// Files returns, by path, what tools must find in place of the host's resolver files.
func (b *Broker) Files() map[string]string {
	own, _ := os.Hostname()
	var hosts strings.Builder
	b.names.mu.Lock()
	defer b.names.mu.Unlock()
	hosts.WriteString("127.0.0.1 localhost\n::1 localhost\n")
	// With these here too, they still resolve if the host replaces its resolv.conf.
	for _, name := range slices.Sorted(maps.Keys(b.names.addresses)) {
		fmt.Fprintln(&hosts, b.names.addresses[name], name)
	}
	if own != "" && !b.names.addresses[own].IsValid() {
		fmt.Fprintln(&hosts, "127.0.0.1", own)
	}
	resolver := "nameserver " + resolverAt.Addr().String() + "\n"
	if strings.Contains(own, ".") {
		resolver += "search .\n" // or the host's own domain would be searched
	}
	return map[string]string{"/etc/resolv.conf": resolver, "/etc/hosts": hosts.String()}
}

func (b *Broker) serveNames(socket net.PacketConn) {
	buffer := make([]byte, 4096)
	for {
		n, from, err := socket.ReadFrom(buffer)
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if answer := b.answer(buffer[:n]); answer != nil {
			_, _ = socket.WriteTo(answer, from)
		}
	}
}

// answer replies to a DNS query by itself. No query is ever sent on.
func (b *Broker) answer(packet []byte) []byte {
	var parser dnsmessage.Parser
	header, err := parser.Start(packet)
	if err != nil || header.Response {
		return nil
	}
	reply := dnsmessage.Message{Header: dnsmessage.Header{
		ID: header.ID, Response: true, Authoritative: true, RecursionDesired: header.RecursionDesired, RecursionAvailable: true, RCode: dnsmessage.RCodeFormatError,
	}}
	if question, err := parser.Question(); err == nil && header.OpCode == 0 {
		var address netip.Addr
		address, reply.RCode = b.lookUp(question)
		if reply.Questions = []dnsmessage.Question{question}; address.IsValid() && question.Type == dnsmessage.TypeA {
			reply.Answers = []dnsmessage.Resource{{
				Header: dnsmessage.ResourceHeader{Name: question.Name, Class: dnsmessage.ClassINET, TTL: 3600}, Body: &dnsmessage.AResource{A: address.As4()},
			}}
		}
	}
	packed, _ := reply.Pack()
	return packed
}

func (b *Broker) lookUp(question dnsmessage.Question) (netip.Addr, dnsmessage.RCode) {
	name, err := normalHost(question.Name.String())
	if err != nil || question.Type == dnsmessage.TypePTR {
		return netip.Addr{}, dnsmessage.RCodeNameError
	}
	if name == localhost || strings.HasSuffix(name, "."+localhost) && b.policy.admit(Destination{Host: name}) != nil {
		return resolverAt.Addr(), dnsmessage.RCodeSuccess
	}
	refusal, code := b.policy.admit(Destination{Host: name}), dnsmessage.RCodeNameError
	if refusal == nil {
		address, ok := b.names.addressOf(name)
		if ok {
			return address, dnsmessage.RCodeSuccess
		}
		refusal, code = object(LimitGround, "the session has looked up %d names", maxNames), dnsmessage.RCodeServerFailure
	}
	// A lookup asks for both kinds of address, and counts once.
	if question.Type != dnsmessage.TypeAAAA {
		b.refuse(Act{Kind: Lookup, Destination: name}, refusal)
	}
	return netip.Addr{}, code
}
