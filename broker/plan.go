package broker

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/chio-node/chio-node/internal/addresses"
)

// A Plan says where a session's tools may go.
//
// Grants add up, with one exception: a destination that has an HTTP rule or a pin
// gets only the requests that those allow, whatever else allows it.
type Plan struct {
	Rules       []Rule
	Credentials []Credential
	Pins        []Pin
	Published   []Publication
	// Gate may be nil.
	Gate Gate
	// MayLeadTo, if not nil, limits the destinations that a redirect can open. See [Rule.Redirects].
	MayLeadTo func(Destination) bool
}

// A Gate can refuse a host, whatever allows it. It is asked about each lookup,
// connection and request, and again with each address that a name leads to.
type Gate func(host string, address netip.Addr) error

// maxRules bounds the rules, credentials' destinations, pins and ports of a plan together.
const maxRules = 2000

// Empty reports whether the plan allows nothing.
func (p Plan) Empty() bool {
	return len(p.Rules)+len(p.Credentials)+len(p.Pins)+len(p.Published) == 0
}

// Validate checks what can be checked without a secret or a system call.
func (p Plan) Validate() error {
	_, err := p.compile()
	return err
}

// Names reports whether the plan, if it is valid, allows anything to a destination. One without a port is a name.
func (p Plan) Names(d Destination) bool {
	c, err := p.compile()
	return err == nil && covering(c.all, d) != nil
}

// A policy is a plan in its normal form. It makes no system call.
type policy struct {
	// all has a rule for every way in which a destination can be allowed, and
	// inspected those that need the broker to read the requests.
	all, inspected []Rule
	// open rules allow all, and narrow ones are the HTTP rules.
	open, narrow []Rule
	credentials  []*credential
	pins         []*pin
	gate         Gate
	// redirecting has the rules whose destinations can give leads.
	redirecting []Rule
	mayLeadTo   func(Destination) bool
	leads       leads
}

func (p Plan) compile() (*policy, error) {
	c := &policy{gate: p.Gate, mayLeadTo: p.MayLeadTo}
	if c.mayLeadTo == nil {
		c.mayLeadTo = func(Destination) bool { return true }
	}
	for _, written := range p.Rules {
		rule, err := written.normal()
		if err != nil {
			return nil, fmt.Errorf("bad rule %.300s: %w", written.describe(), err)
		}
		if rule.Redirects {
			c.redirecting = append(c.redirecting, rule)
		}
		if rule.isHTTP() {
			c.narrow = append(c.narrow, rule)
		} else {
			c.open = append(c.open, rule)
		}
	}
	c.inspected = slices.Clone(c.narrow)
	for _, written := range p.Credentials {
		compiled, err := written.compile()
		if err != nil {
			return nil, &CredentialError{written.Name, err}
		}
		if c.credentials = append(c.credentials, compiled); !written.PinnedOnly {
			c.inspected = append(c.inspected, compiled.rules()...)
		}
	}
	for _, written := range p.Pins {
		compiled, err := written.compile(c.credentials)
		if err != nil {
			return nil, err
		}
		c.pins, c.inspected = append(c.pins, compiled), append(c.inspected, compiled.rule)
	}
	if c.all = slices.Concat(c.open, c.inspected); len(c.all)+len(p.Published) > maxRules {
		return nil, fmt.Errorf("a session may have %d destinations and published ports at most", maxRules)
	}
	return c, c.checkPublished(p.Published)
}

func (c *policy) checkPublished(published []Publication) error {
	for _, publication := range published {
		if publication.Port == 0 || publication.HostPort == 0 {
			return errors.New("port 0 cannot be published")
		}
		if covering(c.all, Destination{localAddress, publication.Port}) != nil || covering(c.all, Destination{"::1", publication.Port}) != nil {
			return fmt.Errorf("port %d is published, and is also allowed on the host's loopback, which takes its place", publication.Port)
		}
	}
	return nil
}

func covering(rules []Rule, d Destination) *Rule {
	if i := slices.IndexFunc(rules, func(r Rule) bool { return r.covers(d) }); i >= 0 {
		return &rules[i]
	}
	return nil
}

// admit judges a connection or, without a port, a name.
func (c *policy) admit(d Destination) *objection {
	if refusal := c.consult(d, netip.Addr{}); refusal != nil || covering(c.all, d) != nil || c.leads.reach(d) {
		return refusal
	}
	if other := covering(c.all, Destination{Host: d.Host}); other != nil {
		return object(HostGround, "port %d of %s is not allowed, though %s is", d.Port, d.Host, other.describe())
	}
	return object(HostGround, "%s is not allowed", d)
}

func (c *policy) consult(d Destination, address netip.Addr) *objection {
	if c.gate == nil {
		return nil
	} else if err := c.gate(d.Host, address); err != nil {
		return object(PolicyGround, "%v", err)
	}
	return nil
}

func (c *policy) inspects(d Destination) bool { return covering(c.inspected, d) != nil }

// admitAddress judges what the name of an allowed destination has resolved to.
func (c *policy) admitAddress(d Destination, address netip.Addr) *objection {
	address = address.Unmap().WithZone("")
	if refusal := c.consult(d, address); refusal != nil {
		return refusal
	}
	kind := addresses.Classify(address).Name
	mayBePrivate := slices.ContainsFunc(c.all, func(r Rule) bool { return r.Private && r.covers(d) })
	resolved := Destination{address.String(), d.Port}
	if kind == "" || mayBePrivate && (kind == addresses.Private || kind == addresses.Loopback) || covering(c.open, resolved) != nil {
		return nil
	}
	refusal := object(AddressGround, "%s resolves to the %s address %s, which needs a grant of its own", d.Host, kind, address)
	refusal.address = resolved.String()
	return refusal
}

// A permit lets one request through.
type permit struct {
	rule        string
	credentials []*credential
	// pins are those that fit but for the body. One of them must fit that too.
	pins []*pin
}

// judge decides on a request to a destination that was admitted.
func (c *policy) judge(d Destination, q *query) (p permit, _ *objection) {
	if covering(c.all, d) == nil {
		return p, object(HTTPGround, "%s allows only a download of what a registry has redirected to", d)
	}
	narrowed := false
	for _, candidate := range c.pins {
		if narrowed = narrowed || candidate.rule.covers(d); candidate.fits(d, q) {
			p.pins = append(p.pins, candidate)
		}
	}
	if len(p.pins) > 0 {
		return p, nil
	}
	for _, candidate := range c.credentials {
		if !candidate.PinnedOnly && candidate.scopeFor(d, q) != nil && !slices.ContainsFunc(p.credentials, candidate.collidesWith) {
			p.credentials = append(p.credentials, candidate)
		}
	}
	var rule *Rule
	if narrowed = narrowed || covering(c.narrow, d) != nil; narrowed {
		if i := slices.IndexFunc(c.narrow, func(r Rule) bool { return r.covers(d) && r.allows(q) }); i >= 0 {
			rule = &c.narrow[i]
		}
	} else if len(p.credentials) > 0 {
		rule = &p.credentials[0].scopeFor(d, q).Rule
	} else {
		rule = covering(c.open, d)
	}
	if rule == nil {
		return permit{}, c.objectTo(d, q, narrowed)
	}
	p.rule = rule.describe()
	return p, nil
}

// maxNamed bounds the rules that a refusal lists.
const maxNamed = 5

func (c *policy) objectTo(d Destination, q *query, narrowed bool) *objection {
	ground := HTTPGround
	if slices.ContainsFunc(c.pins, func(p *pin) bool { return p.rule.covers(d) }) {
		ground = PinGround
	}
	allowed := c.explain(d).Requests
	if len(allowed) > maxNamed {
		allowed = append(allowed[:maxNamed], "and more")
	}
	if narrowed || q.scheme == "https" || !slices.ContainsFunc(c.inspected, func(r Rule) bool { return r.covers(d) && r.allows(q) }) {
		return object(ground, "no rule allows this request; %s allows only: %s", d, strings.Join(allowed, "; "))
	}
	return object(CredentialGround, "the credential for %s is not sent over plain HTTP", d)
}
