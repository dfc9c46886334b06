package planner

import (
	"context"
	"fmt"
	"slices"
	"time"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"github.com/chio-node/chio-node/broker"
	"github.com/chio-node/chio-node/cage"
	"github.com/chio-node/chio-node/internal/toolconfig"
	"github.com/chio-node/chio-node/internal/trust"
	"github.com/chio-node/chio-node/policy"
)

// A Draft is all that can be planned with the caller's rights and files. To a node it is
// the caller's word and no more.
type Draft struct {
	Plan      cage.Plan
	HomeFiles map[string]string
	HomeName  string
	// These come from the settings of the caller's tools.
	Furnishings Furnishings
	Gaps        []toolconfig.Gap
	// GitDir is that of the repository which holds Dir, if the session has one.
	GitDir string

	Rules       []broker.Rule
	Published   []broker.Publication
	Pins        []broker.Pin
	Credentials []Credential
	// These say where the caller keeps the certificates that it trusts.
	JavaStores   []string
	TrustChoices trust.Choices

	Env Texts
	// OfflineEnv is added if the session ends up with no network.
	OfflineEnv []string
	Dir        string
	Timeout    time.Duration
	Umask      *int
	Clipboard  bool
	Notes      []string

	// These are filled in for a node.
	Policies [][]policy.Source
	Origin   policy.Origin
	Facts    policy.Facts
	// Guards has the hashes of those in the caller's configuration. A node runs only its own, so it must have them all.
	Guards []string
	// FlowHash is that of the caller's labels, if it has any. A node goes by its own, so they must be the same.
	FlowHash string

	variables variables
}

// Furnishings are the texts that a cage shows for the caller's settings. [cage.Plan] says where each kind goes.
type Furnishings struct {
	Copies, StandIns, Fallbacks map[string]string
	// Authorities has the certificates that the settings trust, in PEM.
	Authorities []byte
}

// A Credential is one that a session asks for. Unless it is the caller's own, the engine supplies all but its name.
type Credential struct {
	Name       string
	PinnedOnly bool
	Own        bool
	// Builtin says that one of the engine's by that name would do as well.
	Builtin      bool
	Injection    broker.Injection
	Destinations []broker.Scope
	// These stand for the source once the draft has left its process.
	Secret, Failure string

	source broker.Source
}

// HandOver readies a draft for another process. It reads the caller's own secrets.
func (d *Draft) HandOver(ctx context.Context, policies []*policy.Policy, origin policy.Origin, facts policy.Facts) error {
	for _, p := range policies {
		d.Policies = append(d.Policies, p.Sources())
	}
	d.Origin, d.Facts = origin, facts
	for _, grant := range append(slices.Clone(d.Plan.Grants), cage.Grant{Path: d.Dir}) {
		if !utf8.ValidString(grant.Path) && grant.Access != cage.Toolchain {
			return fmt.Errorf("the path %q is not UTF-8, and so cannot be granted through a node", grant.Path)
		}
	}
	for i := range d.Credentials {
		if c := &d.Credentials[i]; c.Own {
			var err error
			if c.Secret, err = c.source(ctx, false); err != nil {
				c.Failure = err.Error()
			}
		}
	}
	mask := unix.Umask(0o077)
	unix.Umask(mask)
	d.Umask, d.JavaStores = &mask, trust.FindJava(d.variables.get)
	d.TrustChoices = trustChoices(d.variables, d)
	return nil
}
