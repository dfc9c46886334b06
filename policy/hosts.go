package policy

import (
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/chio-node/chio-node/internal/addresses"
	"github.com/chio-node/chio-node/internal/arguments"
	"github.com/chio-node/chio-node/internal/wildcard"
)

// splitHost returns the normal form of a pattern that is no range, and its port.
func splitHost(glob string) (host, port string) {
	host, port, err := net.SplitHostPort(glob)
	if err != nil {
		host = strings.Trim(glob, "[]")
	}
	return strings.ToLower(strings.TrimSuffix(host, ".")), port
}

// A hostList is the names and the ranges of one list.
type hostList struct {
	globs  []string
	set    *wildcard.Set
	ranges []netip.Prefix
}

func compileHostList(patterns []string, greedy bool) (l hostList) {
	for _, pattern := range patterns {
		host, _ := splitHost(pattern)
		if prefix, err := netip.ParsePrefix(pattern); err == nil {
			l.ranges = append(l.ranges, prefix.Masked())
		} else if address, err := netip.ParseAddr(host); err == nil {
			l.ranges = append(l.ranges, netip.PrefixFrom(address.Unmap(), address.Unmap().BitLen()))
		} else {
			l.globs = append(l.globs, host)
		}
	}
	l.set = wildcard.NewSet(l.globs, '.', greedy)
	return l
}

func (l *hostList) empty() bool { return len(l.globs)+len(l.ranges) == 0 }

func (l *hostList) has(h host) bool { return l.set.Match(h.name) || l.holds(h.address) }

func (l *hostList) holds(address netip.Addr) bool {
	return slices.ContainsFunc(l.ranges, func(prefix netip.Prefix) bool { return prefix.Contains(address) })
}

// names reports whether the list means this very host, and does not merely take it in.
func (l *hostList) names(h host) bool {
	return slices.Contains(l.globs, h.name) || slices.ContainsFunc(l.ranges, func(prefix netip.Prefix) bool { return addresses.Grants(prefix, h.address) })
}

// hostRules are an egress block of the policy's or of a profile's.
type hostRules struct {
	under        string
	allow, block hostList
	// These say what becomes of other hosts. A profile's block may leave that open.
	blocks, allows bool
}

// blocksByDefault is true of a profile's block that has no default, if it has an allow list.
func (b *Egress) blocksByDefault() bool {
	return b.Default == blockWord || b.Default == "" && len(b.Allow) > 0
}

func compileHosts(b *Egress, under string) *hostRules {
	if b == nil {
		return nil
	}
	return &hostRules{under, compileHostList(b.Allow, false), compileHostList(b.Block, true), b.blocksByDefault(), b.Default == allowWord}
}

// A host is the normal form of a destination.
type host struct {
	name    string
	address netip.Addr // if the name is one
}

func hostOf(target string) host {
	name := arguments.Host(target)
	if address, err := netip.ParseAddr(name); err == nil {
		address = address.Unmap().WithZone("")
		return host{address.String(), address}
	}
	return host{name: name}
}

// internal also takes in the names that resolvers read as addresses, such as 2130706433 and 0x7f.1.
func (h host) internal() bool {
	if h.address.IsValid() {
		return addresses.Classify(h.address).Name != ""
	}
	last := h.name[strings.LastIndexByte(h.name, '.')+1:]
	return last == "localhost" || last == "internal" || h.name == "metadata" || strings.HasPrefix(last, "0x") || strings.Trim(last, "0123456789") == ""
}

// egressRules returns the blocks in force, the policy's first.
func (j *judgement) egressRules() (all []*hostRules) {
	if j.on.has(egress) {
		all = append(all, j.hosts)
	}
	if j.profile != nil && j.profile.hosts != nil {
		all = append(all, j.profile.hosts)
	}
	return all
}

func (j *judgement) destination(target string) {
	all, h, before := j.egressRules(), hostOf(target), len(j.fired)
	if len(all) == 0 {
		return
	}
	var listing *hostRules
	missed := false
	for _, rules := range all {
		switch {
		case rules.block.has(h):
			j.fire(Deny, egressGuard, rules.under+".block", "%.300s is blocked", h.name)
		case rules.allow.has(h):
			listing = rules
		case !rules.allow.empty() || rules == j.hosts && rules.blocks:
			missed = true
		}
	}
	switch blocking := slices.IndexFunc(all, func(r *hostRules) bool { return r.blocks }); {
	case len(j.fired) > before:
		return
	case listing != nil && !missed:
		j.allowedBy = listing.under + ".allow"
	case blocking >= 0:
		if last := all[len(all)-1]; last.blocks && all[0].allow.has(h) {
			blocking = len(all) - 1
		}
		j.fire(Deny, egressGuard, all[blocking].under+".default", "%.300s is not on the list of allowed hosts", h.name)
		return
	default:
		j.allowedBy = all[0].under + ".default"
	}
	if j.live && h.internal() && !slices.ContainsFunc(all, func(r *hostRules) bool { return r.allow.names(h) }) {
		j.fire(Deny, internalGuard, "rules.egress.internal_network", "%.300s is not a public host, and is not allowed by name", h.name)
	}
}
