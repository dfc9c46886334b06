package planner

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"slices"

	"github.com/chio-node/chio-node/broker"
	"github.com/chio-node/chio-node/internal/secret"
	"github.com/chio-node/chio-node/internal/toolconfig"
)

type registryWish struct{ toolchain, origin string }

// minPasswordSize is that of the shortest secret that the broker takes.
const minPasswordSize = 4

var defaultPorts = map[string]uint16{"http": 80, "https": 443}

// addRegistries allows the registries that the profiles ask for, and brokers their logins.
func (p *planner) addRegistries(ctx context.Context, user *toolconfig.User, settings *toolconfig.Settings) error {
	for _, wish := range p.wanted.registries {
		registries, err := toolconfig.Registries(ctx, user, wish.toolchain, settings)
		if err != nil {
			return fmt.Errorf("%s: %w", wish.origin, err)
		}
		for _, registry := range registries {
			if err := p.addRegistry(registry, wish.origin); err != nil {
				return fmt.Errorf("%s: %w", wish.origin, err)
			}
		}
	}
	return nil
}

func (p *planner) addRegistry(registry toolconfig.Registry, origin string) error {
	rule, err := broker.ParseHost(registry.URL.Host)
	if err != nil {
		return err
	}
	rule.Port = cmp.Or(rule.Port, defaultPorts[registry.URL.Scheme])
	rule.Private, rule.Redirects, rule.Origin = !registry.Public, true, origin
	isSame := func(known broker.Rule) bool {
		return known.Redirects && known.Private == rule.Private && known.String() == rule.String()
	}
	if !slices.ContainsFunc(p.Broker.Rules, isSame) {
		p.Broker.Rules = append(p.Broker.Rules, rule)
	}
	if registry.Login == (toolconfig.Login{}) {
		return nil
	}
	uses := registry.Uses
	if len(uses) == 0 {
		uses = []toolconfig.Use{toolconfig.Downloads()}
	}
	var scopes []broker.Scope
	for _, use := range uses {
		rule.Methods, rule.Paths = use.Methods, use.Paths
		scopes = append(scopes, broker.Scope{Rule: rule, PlainHTTP: registry.URL.Scheme == "http"})
	}
	text, injection := injectionOf(registry.Login)
	p.credentials = append(p.credentials, own(broker.Credential{
		Name:         "registry " + registry.URL.Host,
		Source:       secret.Fixed(text, nil),
		Injection:    injection,
		Destinations: scopes,
	}))
	return nil
}

// injectionOf returns the secret of a login, and how a request carries it.
func injectionOf(login toolconfig.Login) (string, broker.Injection) {
	header := broker.Injection{Type: "header", Name: cmp.Or(login.Header, "Authorization"), Prefix: login.Prefix}
	if login.Token != "" {
		return login.Token, header
	}
	if len(login.Password) >= minPasswordSize {
		return login.Password, broker.Injection{Type: "basic", User: login.User}
	}
	// The user may be the token, and the password a filler such as "x".
	header.Prefix = "Basic "
	return base64.StdEncoding.EncodeToString([]byte(login.User + ":" + login.Password)), header
}
