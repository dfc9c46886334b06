package planner

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/chio-node/chio-node/broker"
	"github.com/chio-node/chio-node/cage"
	"github.com/chio-node/chio-node/internal/config"
	"github.com/chio-node/chio-node/internal/hostpath"
	"github.com/chio-node/chio-node/internal/profile"
	"github.com/chio-node/chio-node/internal/trust"
)

// wantedNetwork is what must wait until the roots are known.
type wantedNetwork struct {
	credentials []string
	registries  []registryWish
	profiles    []*profile.Profile
}

func (p *planner) addNetwork(from *profile.Profile) error {
	for _, list := range []struct {
		texts []string
		parse func(string) (broker.Rule, error)
		flag  string
	}{{from.AllowHosts, broker.ParseHost, "--allow-host"}, {from.AllowHTTP, broker.ParseHTTP, "--allow-http"}} {
		for _, text := range list.texts {
			rule, err := list.parse(text)
			if err != nil {
				return err
			}
			rule.Origin = origin(from, list.flag)
			p.Broker.Rules = append(p.Broker.Rules, rule)
		}
	}
	for _, text := range from.Publish {
		publication, err := broker.ParsePublication(text)
		if err != nil {
			return err
		} else if !slices.Contains(p.Broker.Published, publication) {
			p.Broker.Published = append(p.Broker.Published, publication)
		}
	}
	for _, name := range from.Registries {
		p.wanted.registries = append(p.wanted.registries, registryWish{name, origin(from, "")})
	}
	p.wanted.credentials, p.wanted.profiles = append(p.wanted.credentials, from.Credentials...), append(p.wanted.profiles, from)
	return nil
}

func (p *planner) settleNetwork(ctx context.Context) (err error) {
	if err := errors.Join(p.addRegistries(ctx), p.addCredentials()); err != nil {
		return err
	}
	if !p.Networked() {
		p.offerDestinations()
	}
	if !p.Networked() {
		if err := p.goOffline(); err != nil || p.Broker.Empty() {
			return err
		}
	}
	if slices.Contains(p.Plan.Without, cage.Namespaces) {
		return errors.New("a network needs the namespaces layer, since the broker lives in the session's own")
	} else if p.Plan.Seccomp == "strict" {
		return errors.New("a network cannot be used with the strict seccomp filter, which allows no such socket")
	}
	for _, name := range []string{"http_proxy", "https_proxy", "all_proxy", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"} {
		p.unsetEnv(name) // the broker goes through the proxy on the tool's behalf
	}
	if p.Network, err = p.request.Settings.Network.Open(p.variables.get); err != nil {
		return err
	}
	p.Trust = trust.Find(p.variables.get)
	// A tool that could add to the certificates would choose whom the broker trusts.
	p.protectFiles("the protection of trusted certificates", p.request.Settings.Network.CAFile, p.Trust.Source)
	return p.Broker.Validate()
}

// Networked reports whether tools have any destination.
func (l *Launch) Networked() bool {
	return len(l.Broker.Rules)+len(l.Broker.Credentials)+len(l.Broker.Pins) > 0
}

// goOffline sets the variables that keep tools from trying the network, unless
// they are set already.
func (p *planner) goOffline() error {
	for _, from := range p.wanted.profiles {
		unset := slices.DeleteFunc(slices.Clone(from.OfflineEnv), func(entry string) bool {
			name, _, _ := strings.Cut(entry, "=")
			return p.hasEnv(name)
		})
		if err := p.addEnv(from, unset); err != nil {
			return err
		}
	}
	return nil
}

func (p *planner) addCredentials() error {
	names := slices.Clone(p.wanted.credentials)
	for _, pin := range p.request.Pins {
		if !slices.Contains(p.Broker.Pins, pin) {
			p.Broker.Pins = append(p.Broker.Pins, pin)
		}
		if pin.Credential != "" {
			names = append(names, pin.Credential)
		}
	}
	for i, name := range names {
		if slices.Contains(names[:i], name) {
			continue
		}
		written, err := p.request.Settings.Credential(name)
		if err != nil {
			return err
		}
		credential := written.Open(p.outsideEnv())
		credential.PinnedOnly = i >= len(p.wanted.credentials)
		p.Broker.Credentials = append(p.Broker.Credentials, credential)
		p.placehold(&written)
	}
	// A command that a tool could edit would run unconfined in a later session.
	for _, written := range p.request.Settings.Credentials {
		for _, word := range strings.Fields(strings.Join(written.Source.Command, " ")) {
			if path, err := p.variables.expandPath(strings.Trim(word, `"'`), false); err == nil {
				p.protectFiles("the protection of credentials' commands", absolute(written.Source.Dir, path))
			}
		}
	}
	return nil
}

// placehold gives the tool something to send in place of a secret.
func (p *planner) placehold(written *config.Credential) {
	placeholder := "chio-placeholder-" + written.Name
	if p.unsetEnv(written.Source.Env) {
		p.setEnv(written.Source.Env, placeholder)
	}
	if written.Env != "" {
		p.setEnv(written.Env, placeholder)
	}
	if written.Inject.Type == "sigv4" {
		// AWS's clients send nothing without both.
		p.setEnv("AWS_ACCESS_KEY_ID", "CHIOPLACEHOLDER")
		p.setEnv("AWS_SECRET_ACCESS_KEY", placeholder)
	}
	if path := written.Source.Path(); path != "" && anyHolds(p.paths(cage.Root, cage.Read), hostpath.Resolve(path)) {
		p.Notes = append(p.Notes, fmt.Sprintf("%s is hidden, but a file that replaces it during a run is not; keep secrets outside the grants", path))
	}
}

// protectFiles protects those of the paths that are files in a root.
func (p *planner) protectFiles(why string, paths ...string) {
	for _, path := range paths {
		if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
			continue
		}
		if actual := hostpath.Resolve(path); anyHolds(p.paths(cage.Root), actual) {
			p.Plan.Rules = append(p.Plan.Rules, cage.Rule{Glob: cage.Literal(actual), Effect: cage.Protect, Origin: why})
		}
	}
}
