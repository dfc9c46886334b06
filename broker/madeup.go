package broker

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/chio-node/chio-node/internal/addresses"
)

// An allowed name gets a made-up address, which means something only in the session's
// namespace. Many clients refuse a target that is not public, to keep a web page or a prompt
// from steering them at an inner service. So the address is of the kind that the name has outside.

// The blocks that made-up addresses may come from. Each has room for [maxNames].
var (
	// publicBlocks belong to defence ministries, which have no public servers in them.
	// No special-purpose range would do, since those clients refuse them all.
	publicBlocks  = [...]string{"28.64.0.0/15", "29.64.0.0/15", "22.64.0.0/15", "25.64.0.0/15"}
	privateBlocks = [...]string{"10.238.0.0/15", "172.28.0.0/15", "100.126.0.0/15", "198.18.0.0/15"}
)

// A pool hands out the addresses of a block.
type pool struct {
	block netip.Prefix
	last  netip.Addr
}

// newPool takes the first block that no rule reaches into. Where a rule such as 0.0.0.0/0 covers
// them all, it takes the block that the rules single out least.
func newPool(blocks []string, rules []Rule) pool {
	narrowestRule := func(block string) int {
		bits := -1
		for _, rule := range rules {
			granted, isAddress := rule.prefix()
			if isAddress && granted.Overlaps(netip.MustParsePrefix(block)) {
				bits = max(bits, granted.Bits())
			}
		}
		return bits
	}
	best := slices.MinFunc(blocks, func(a, b string) int { return narrowestRule(a) - narrowestRule(b) })
	block := netip.MustParsePrefix(best)
	return pool{block, block.Addr()}
}

func (p *pool) next() netip.Addr {
	p.last = p.last.Next()
	return p.last
}

// privateDomains are the top-level domains that only a private network resolves.
var privateDomains = []string{localhost, "localdomain", "local", "internal", "home.arpa", "home", "corp", "lan"}

// isPrivate reports whether a name is known to be private outside the session. It sends no query.
func (u *upstream) isPrivate(name string) bool {
	inDomain := func(domain string) bool { return strings.HasSuffix(name, "."+domain) }
	if !strings.Contains(name, ".") || slices.ContainsFunc(privateDomains, inDomain) {
		return true
	}
	if fixed, ok := u.network.Hosts[name]; ok {
		// An address on loopback is a mock or a forwarded port, and says nothing of the name itself.
		return !isPublic(fixed) && !fixed.IsLoopback()
	}
	if !u.policy.reachesPrivate(name) {
		return false
	}
	hostsFile := net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		return nil, errors.ErrUnsupported
	}}
	listed, _ := hostsFile.LookupNetIP(context.Background(), "ip", name)
	return len(listed) > 0 && !slices.ContainsFunc(listed, isPublic)
}

func isPublic(address netip.Addr) bool { return addresses.Classify(address).Name == "" }

// reachesPrivate reports whether some rule lets a name lead to an address that is not public.
func (c *policy) reachesPrivate(name string) bool {
	return slices.ContainsFunc(c.all, func(r Rule) bool {
		granted, isAddress := r.prefix()
		return isAddress && addresses.GrantsSpecial(granted) || r.Private && r.covers(Destination{Host: name})
	})
}
