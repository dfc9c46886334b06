package broker

import (
	"net/netip"
	"slices"
)

// A Route says what becomes of a connection to a destination, and why.
type Route struct {
	Allowed bool `json:"allowed"`
	// Inspected says that TLS is ended and each request judged, rather than tunnelled.
	Inspected bool `json:"inspected"`
	// Reason names the rule that allows the destination, or says why none does.
	Reason string `json:"reason"`
	// Gated says that the gate refuses it, so that no rule would help.
	Gated bool `json:"by_policy,omitempty"`
	// Redirects says that tools may download what it redirects them to.
	Redirects bool `json:"redirects,omitempty"`
	// Requests lists the only ones that are allowed, unless all are.
	Requests []string `json:"requests,omitempty"`
	// Credentials names those that are injected into some requests.
	Credentials []string `json:"credentials,omitempty"`
	// Address is the fixed one of [Network.Hosts], if there is one.
	Address netip.Addr `json:"address,omitzero"`
}

// Explain says what a session under the plan would make of a destination. It reads
// no secret and looks up no name.
func Explain(plan Plan, network Network, d Destination) (Route, error) {
	c, err := plan.compile()
	if err != nil {
		return Route{}, err
	}
	route := c.explain(d)
	route.Address = network.Hosts[d.Host]
	return route, nil
}

func (c *policy) explain(d Destination) Route {
	if refusal := c.admit(d); refusal != nil {
		return Route{Reason: refusal.reason, Gated: refusal.ground == PolicyGround}
	}
	route := Route{Allowed: true, Inspected: c.inspects(d), Reason: "allowed by " + covering(c.all, d).describe()}
	route.Redirects = covering(c.redirecting, d) != nil
	route.Inspected = route.Inspected || route.Redirects
	only := slices.Clone(c.narrow)
	for _, p := range c.pins {
		if only = append(only, p.rule); p.rule.covers(d) && p.Credential != "" {
			route.Credentials = append(route.Credentials, p.Credential)
		}
	}
	if covering(only, d) != nil {
		route.Reason = "allowed by " + covering(only, d).describe()
	} else if covering(c.open, d) == nil {
		only = c.inspected
	}
	for _, rule := range only {
		if rule.covers(d) && !rule.isHTTP() {
			route.Requests = nil
			break
		} else if rule.covers(d) {
			route.Requests = append(route.Requests, rule.describe())
		}
	}
	for _, candidate := range c.credentials {
		if !candidate.PinnedOnly && covering(candidate.rules(), d) != nil {
			route.Credentials = append(route.Credentials, candidate.Name)
		}
	}
	slices.Sort(route.Credentials)
	route.Credentials = slices.Compact(route.Credentials)
	return route
}
