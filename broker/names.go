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

// maxNames bounds what a wildcard lets a tool have the broker remember.
const maxNames = 1 << 16

// names holds the made-up address of each allowed name.
type names struct {
	isPrivate func(name string) bool

	mu              sync.Mutex
	public, private pool
	addresses       map[string]netip.Addr
	hosts           map[netip.Addr]string
}

func newNames(rules []Rule, isPrivate func(name string) bool) *names {
	n := &names{isPrivate: isPrivate, addresses: map[string]netip.Addr{}, hosts: map[netip.Addr]string{}}
	n.public, n.private = newPool(publicBlocks[:], rules), newPool(privateBlocks[:], rules)
	for _, rule := range rules {
		if _, isAddress := rule.prefix(); !isAddress && !strings.HasPrefix(rule.Host, "*") {
			n.addressOf(rule.Host)
		}
	}
	return n
}

// blocks returns the ranges that the made-up addresses lie in.
func (n *names) blocks() []netip.Prefix { return []netip.Prefix{n.public.block, n.private.block} }

func (n *names) addressOf(name string) (address netip.Addr, ok bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if address, ok = n.addresses[name]; ok || len(n.addresses) == maxNames {
		return address, ok
	}
	from := &n.public
	if n.isPrivate(name) {
		from = &n.private
	}
	address = from.next()
	n.addresses[name], n.hosts[address] = address, name
	return address, true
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
	resolver := "nameserver " + resolverAt.Addr().String() + "\n"
	if strings.Contains(own, ".") {
		resolver += "search .\n" // or the host's own domain would be searched
	}
	files := map[string]string{"/etc/resolv.conf": resolver}
	if len(b.policy.all) > 0 {
		files["/etc/hosts"] = b.names.hostsFile(own)
	}
	return files
}

// hostsFile lists the allowed names too, so that they still resolve if the host replaces its resolv.conf.
func (n *names) hostsFile(ownName string) string {
	n.mu.Lock()
	defer n.mu.Unlock()
	var hosts strings.Builder
	hosts.WriteString("127.0.0.1 localhost\n::1 localhost\n")
	for _, name := range slices.Sorted(maps.Keys(n.addresses)) {
		fmt.Fprintln(&hosts, n.addresses[name], name)
	}
	if ownName != "" && !n.addresses[ownName].IsValid() {
		fmt.Fprintln(&hosts, localAddress, ownName)
	}
	return hosts.String()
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
	refusal, code := b.policy.admit(Destination{Host: name}), dnsmessage.RCodeNameError
	if name == localhost || refusal != nil && isOwnName(name) {
		return resolverAt.Addr(), dnsmessage.RCodeSuccess
	}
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

// isOwnName reports whether a name means this machine, which to a tool is its session.
func isOwnName(name string) bool {
	own, _ := os.Hostname()
	return strings.HasSuffix(name, "."+localhost) || strings.EqualFold(name, own)
}
