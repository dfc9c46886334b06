package planner

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/chio-node/chio-node/broker"
	"github.com/chio-node/chio-node/cage"
	"github.com/chio-node/chio-node/internal/config"
	"github.com/chio-node/chio-node/internal/secret"
	"github.com/chio-node/chio-node/policy"
)

// A Setting is what the engine brings to a draft.
type Setting struct {
	Settings config.Config
	// Environ is the engine's, for its credentials and certificates.
	Environ []string
	Network func() (broker.Network, error)
	// Pipeline is nil without a policy or a capability. Sealed has their files.
	Pipeline *policy.Pipeline
	Sealed   []string
	// Offers, if not nil, says whether the caller may have a destination that only a policy or a redirect names.
	Offers func(broker.Rule) bool
}

// Settle holds a draft to the policy, and gives it the engine's credentials and network.
// It needs the caller's rights, reads no file that the draft names but for certificates, and runs nothing.
func Settle(d *Draft, setting *Setting) (Launch, error) {
	p := planner{setting: setting, request: &Request{Environ: setting.Environ}, variables: parseEnviron(setting.Environ)}
	p.Launch = Launch{Plan: d.Plan, Env: slices.Clone(d.Env), Dir: d.Dir, Timeout: d.Timeout, Umask: d.Umask, HomeName: d.HomeName, Notes: slices.Clone(d.Notes)}
	p.Flow, p.Gaps = setting.Settings.Flow, d.Gaps
	p.Clipboard = d.Clipboard
	plan := &p.Plan
	if login := plan.Home.Login; login != nil && p.Flow != nil {
		// A copy of the login would not carry the label of the session that wrote it.
		plan.Home.Login = &cage.Login{Storage: login.Storage, Records: login.Records}
	}
	plan.Grants, plan.Rules, plan.Sealed = slices.Clone(plan.Grants), slices.Clone(plan.Rules), slices.Concat(plan.Sealed, setting.Settings.Sealed())
	plan.Home.Caches, plan.Home.Files, plan.LocalRanges = slices.Clone(plan.Home.Caches), maps.Clone(d.HomeFiles), nil
	plan.Sealed = slices.Compact(slices.Sorted(slices.Values(plan.Sealed)))
	p.Broker = broker.Plan{Rules: slices.Clone(d.Rules), Pins: d.Pins, Published: d.Published}
	if err := plan.Validate(); err != nil {
		return Launch{}, err
	} else if err := p.confine(); err != nil {
		return Launch{}, err
	} else if err := p.openCredentials(d.Credentials); err != nil {
		return Launch{}, err
	} else if err := p.settleNetwork(d); err != nil {
		return Launch{}, err
	}
	p.furnish(d.Furnishings)
	return p.Launch, p.Plan.Validate()
}

func (p *planner) openCredentials(wanted []Credential) error {
	for _, c := range wanted {
		credential := broker.Credential{Name: c.Name, Source: c.source, Injection: c.Injection, Destinations: c.Destinations}
		switch {
		case !c.Own:
			if !p.setting.Settings.HasCredential(c.Name) {
				_, err := p.setting.Settings.Credential(c.Name)
				return cmp.Or(err, fmt.Errorf("%w %.100q", config.ErrNoCredential, c.Name))
			}
			written, _ := p.setting.Settings.Credential(c.Name)
			credential = written.Open(p.outsideEnv())
			p.placehold(&written)
		case c.source == nil && c.Failure != "":
			credential.Source = secret.Fixed("", errors.New(c.Failure))
		case c.source == nil:
			credential.Source = secret.Fixed(c.Secret, nil)
		}
		credential.PinnedOnly = c.PinnedOnly
		p.Broker.Credentials = append(p.Broker.Credentials, credential)
	}
	p.protectCommands(p.setting.Settings.Credentials)
	return nil
}

func (p *planner) settleNetwork(d *Draft) (err error) {
	if !p.Networked() {
		p.offerDestinations()
	}
	if !p.Networked() {
		if p.Env = append(p.Env, d.OfflineEnv...); p.Broker.Empty() {
			return nil
		}
	}
	if slices.Contains(p.Plan.Without, cage.Namespaces) {
		return errors.New("a network needs the namespaces layer, since the broker lives in the session's own")
	} else if p.Plan.Seccomp == "strict" {
		return errors.New("a network cannot be used with the strict seccomp filter, which allows no such socket")
	}
	// The broker goes through the proxy on the tool's behalf.
	p.Env = slices.DeleteFunc(p.Env, func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return slices.Contains([]string{"http_proxy", "https_proxy", "all_proxy", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"}, name)
	})
	if p.Network, err = p.setting.Network(); err != nil {
		return err
	}
	p.settleTrust(d)
	if offers := p.setting.Offers; offers != nil {
		p.Broker.MayLeadTo = func(to broker.Destination) bool {
			return offers(broker.Rule{Host: to.Host, Port: to.Port})
		}
	}
	return p.Broker.Validate()
}
