package policy

import (
	"fmt"
	"net/netip"
	"slices"
)

// A Confinement is what one policy asks of the cage in which native tools run.
// Shadow mode makes no difference to it.
type Confinement struct {
	// Policy names it, for messages.
	Policy string
	// Forbidden are the built-in patterns if the block has none.
	Forbidden, Exceptions []string
	// Listed says that only what Read and Write match may be used.
	Listed      bool
	Read, Write []string
	// These say that the posture does not permit reading files, or writing them.
	NoRead, NoWrite bool
	// Egress says that it has a say in the network.
	Egress bool
}

// Confine returns what the policies ask of a cage that is built now. A cage cannot
// change, so a block that depends on the time counts as on. From here on, commands
// are denied in a state of the posture that permits less use of files than this one.
func (p *Pipeline) Confine() (all []Confinement) {
	now := p.options.Clock()
	p.mu.Lock()
	defer p.mu.Unlock()
	for i := range p.policies {
		j := p.open(i, now)
		for b, t := range j.tests {
			if t.timed {
				j.on |= j.enabled & (1 << b)
			}
		}
		c := Confinement{Policy: j.name(), NoRead: j.lacks("file_access"), NoWrite: j.lacks("file_write"), Egress: len(j.egressRules()) > 0 || j.state != ""}
		if b := j.rules.ForbiddenPaths; j.on.has(forbiddenPaths) && len(b.Patterns) > 0 {
			c.Forbidden, c.Exceptions = slices.Clone(b.Patterns), slices.Clone(b.Exceptions)
		} else if j.on.has(forbiddenPaths) {
			c.Forbidden = slices.Clone(builtinPaths)
		}
		if c.Listed = j.on.has(pathAllowlist); c.Listed {
			c.Read, c.Write = slices.Clone(j.rules.PathAllowlist.Read), slices.Clone(j.rules.PathAllowlist.Write)
		}
		p.stances[i].reads, p.stances[i].writes = !c.NoRead, !c.NoWrite
		all = append(all, c)
	}
	return all
}

func (p *Policy) name() string {
	if len(p.document.files) > 0 {
		return p.document.files[0]
	}
	return fmt.Sprintf("%q", p.document.Name)
}

// outgrown denies a command whose cage allows more than the state now does.
func (j *judgement) outgrown(s *stance) {
	if s.reads && j.lacks("file_access") || s.writes && j.lacks("file_write") {
		j.fire(Deny, postureGuard, "extensions.posture.states."+j.state+".capabilities", "the state %.60s permits less use of files than the session's cage", j.state)
	}
}

// Destinations returns what the egress blocks in force offer: globs of names, of
// which ** is any, and ranges. A host that they take in may still fail [Pipeline.Gate].
func (p *Pipeline) Destinations() (names []string, ranges []netip.Prefix) {
	now := p.options.Clock()
	p.mu.Lock()
	defer p.mu.Unlock()
	for i := range p.policies {
		j := p.open(i, now)
		p.stances[i].offered = j.on.has(egress)
		for _, rules := range j.egressRules() {
			if names, ranges = append(names, rules.allow.globs...), append(ranges, rules.allow.ranges...); rules.allows {
				names, ranges = append(names, "**"), append(ranges, netip.PrefixFrom(netip.IPv4Unspecified(), 0))
			}
		}
	}
	return names, ranges
}

// Gate judges a host that a tool in the cage wants to reach, and the address that
// its name has led to if that is valid. Like the cage, it knows no shadow mode. It
// counts nothing, and the zero finding lets the host pass.
func (p *Pipeline) Gate(host string, address netip.Addr) Finding {
	now := p.options.Clock()
	p.mu.Lock()
	defer p.mu.Unlock()
	for i := range p.policies {
		j := p.open(i, now)
		if j.permit(NetworkEgress); p.stances[i].offered && !j.on.has(egress) {
			j.fire(Deny, egressGuard, "extensions.chio.conditions.egress", "the block that gave the session its destinations is no longer on")
		}
		j.destination(host)
		for _, rules := range j.egressRules() {
			if rules.block.holds(address.Unmap()) {
				j.fire(Deny, egressGuard, rules.under+".block", "%.300s has the blocked address %s", host, address)
			}
		}
		if len(j.fired) > 0 {
			return j.fired[0]
		}
	}
	return Finding{}
}

// Connect counts a connection or a request of a tool in the cage against
// [EgressCalls]. The zero finding says that there was room for it.
func (p *Pipeline) Connect() Finding {
	now := p.options.Clock()
	p.mu.Lock()
	defer p.mu.Unlock()
	for i := range p.policies {
		j := p.open(i, now)
		if j.afford(EgressCalls, p.spent); len(j.fired) > 0 {
			p.stances[i].react(now, j.fired)
			return j.fired[0]
		}
	}
	p.spent[EgressCalls]++
	return Finding{}
}
