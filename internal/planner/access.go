package planner

import (
	"net/netip"
	"net/url"
	"slices"
	"strconv"

	"github.com/chio-node/chio-node/broker"
	"github.com/chio-node/chio-node/internal/toolconfig"
)

// closeFallbacks keeps package managers from making do with those of their indexes that the session has.
func (p *planner) closeFallbacks(user *toolconfig.User, settings *toolconfig.Settings) {
	rules := p.Broker.Rules
	if len(rules)+len(p.wanted.credentials)+len(p.request.Pins) == 0 {
		offered := planner{setting: &Setting{}, Launch: Launch{Pipeline: p.request.Pipeline}}
		offered.offerDestinations()
		rules = offered.Broker.Rules
	}
	if len(rules)+len(p.wanted.credentials) == 0 {
		return
	}
	var logins []broker.Scope
	for _, credential := range p.credentials {
		logins = append(logins, credential.Destinations...)
	}
	for _, name := range p.wanted.credentials {
		if written, err := p.request.Settings.Credential(name); err == nil {
			logins = append(logins, written.Open(p.outsideEnv()).Destinations...)
		}
	}
	toolconfig.CloseFallbacks(user, settings, func(address *url.URL) toolconfig.Access {
		host := address.Host
		if address.Port() == "" {
			host += ":" + strconv.Itoa(int(defaultPorts[address.Scheme]))
		}
		destination, err := broker.ParseDestination(host)
		switch {
		case err != nil || p.policyRefuses(destination.Host):
			return toolconfig.Refused
		case slices.ContainsFunc(logins, func(login broker.Scope) bool { return login.Covers(destination) }):
			return toolconfig.LoggedIn
		case slices.ContainsFunc(rules, func(rule broker.Rule) bool { return rule.Covers(destination) }):
			return toolconfig.Anonymous
		}
		return toolconfig.Refused
	})
}

func (p *planner) policyRefuses(host string) bool {
	address, _ := netip.ParseAddr(host)
	return p.request.Pipeline != nil && gate(p.request.Pipeline)(host, address) != nil
}
