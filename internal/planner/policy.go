package planner

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"

	"github.com/chio-node/chio-node/broker"
	"github.com/chio-node/chio-node/cage"
	"github.com/chio-node/chio-node/internal/ceiling"
	"github.com/chio-node/chio-node/internal/hostpath"
	"github.com/chio-node/chio-node/policy"
)

// ErrPolicy is matched by the error for a flag that asks for more than the policy allows.
var ErrPolicy = errors.New("flags can only narrow a policy")

// confine holds the grants to what the policies allow of files and of the network.
func (p *planner) confine() error {
	p.Pipeline, p.Roots = p.setting.Pipeline, p.paths(cage.Root)
	if p.Pipeline == nil {
		return nil
	}
	p.Plan.Sealed = append(p.Plan.Sealed, p.setting.Sealed...)
	confinements := p.Pipeline.Confine()
	if slices.ContainsFunc(confinements, func(c policy.Confinement) bool { return c.Egress }) {
		p.Broker.Gate = gate(p.Pipeline)
	}
	if p.Plan.Ceiling = ceiling.New(confinements, p.Roots, p.paths(cage.Read)); slices.Contains(p.Plan.Without, cage.Namespaces) && (p.Plan.Ceiling != nil || p.Broker.Gate != nil) {
		return fmt.Errorf("the policy's rules for files and the network need the namespaces layer: %w", ErrPolicy)
	} else if p.Plan.Ceiling == nil {
		return nil
	}
	for i, cache := range p.Plan.Home.Caches {
		if r := p.Plan.Ceiling(hostpath.Resolve(cache.Beneath), true, true); cache.Beneath != "" && (r.Effect != "" || !r.Settled) {
			p.Plan.Home.Caches[i].Beneath = ""
		}
	}
	return p.narrowGrants()
}

func (p *planner) narrowGrants() error {
	var kept []cage.Grant
	for _, grant := range p.Plan.Grants {
		info, err := os.Stat(grant.Path)
		if err != nil || grant.Access == cage.Toolchain {
			kept = append(kept, grant)
			continue
		}
		actual := hostpath.Resolve(grant.Path)
		switch r := p.Plan.Ceiling(actual, info.IsDir(), false); {
		case r.Effect != "" && (grant.Access == cage.Socket || grant.Access == cage.Device):
			return fmt.Errorf("%s (from %s) may not be both read and written, by %s: %w", grant.Path, grant.Origin, r.Origin, ErrPolicy)
		case r.Effect == cage.Hide && (r.Settled || !info.IsDir()):
			if grant.Optional {
				continue
			}
			p.Notes = append(p.Notes, fmt.Sprintf("%s is not granted, as it is ruled out by %s", grant.Path, r.Origin))
			p.Withheld = append(p.Withheld, cage.Grant{Path: actual, Access: grant.Access, Origin: r.Origin})
		default:
			kept = append(kept, grant)
		}
	}
	p.Plan.Grants = kept
	if here := hostpath.Resolve(p.Dir); !anyHolds(p.paths(cage.Root, cage.Read), here) || anyHolds(withheldPaths(p.Withheld), here) {
		if p.Dir = ""; len(p.paths(cage.Root)) > 0 {
			p.Dir = p.paths(cage.Root)[0]
		}
		if p.unsetEnv("PWD"); p.Dir != "" {
			p.setEnv("PWD", p.Dir)
		}
	}
	return nil
}

func withheldPaths(grants []cage.Grant) (paths []string) {
	for _, grant := range grants {
		paths = append(paths, grant.Path)
	}
	return paths
}

func gate(pipeline *policy.Pipeline) broker.Gate {
	return func(host string, address netip.Addr) error {
		if f := pipeline.Gate(host, address); f.Decision != "" {
			return fmt.Errorf("%s (%s)", f.Reason, f.Rule)
		}
		return nil
	}
}

// offerDestinations gives a session that asks for none those of the policy. A glob
// is widened to a rule that the broker can read, and the gate holds it to the glob.
func (p *planner) offerDestinations() {
	if p.Pipeline == nil || p.Plan.Seccomp == "strict" {
		return
	}
	hosts, ranges := p.Pipeline.Destinations()
	for _, prefix := range ranges {
		if hosts = append(hosts, prefix.String()); prefix.IsSingleIP() {
			hosts[len(hosts)-1] = prefix.Addr().String()
		}
	}
	for _, host := range hosts {
		if wild := strings.LastIndexAny(host, "*?"); wild >= 0 {
			_, domain, _ := strings.Cut(host[wild:], ".")
			host = strings.TrimSuffix("*."+domain, ".")
		}
		rule, err := broker.ParseHost(host)
		if err != nil {
			p.Notes = append(p.Notes, fmt.Sprintf("the policy's host is not granted: %v", err))
			continue
		}
		if rule.AnyPort, rule.Origin = true, "the policy"; p.setting.Offers != nil && !p.setting.Offers(rule) {
			p.Notes = append(p.Notes, "the policy's host "+host+" is not granted, as the node does not give it to you")
		} else if !slices.ContainsFunc(p.Broker.Rules, func(r broker.Rule) bool { return r.Host == rule.Host }) {
			p.Broker.Rules = append(p.Broker.Rules, rule)
		}
	}
}
