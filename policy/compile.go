package policy

import (
	"errors"
	"regexp"
	"slices"

	"github.com/chio-node/chio-node/capability"
	"github.com/chio-node/chio-node/internal/redact"
	"github.com/chio-node/chio-node/internal/wildcard"
)

// A Policy is a document, compiled. It does not change, and is safe for concurrent use.
type Policy struct {
	document Document
	rules    Rules // filled
	chio     Chio
	enabled  blocks
	tests    map[block]test
	warnings []string
	scope    capability.Scope
	hash     string

	forbidden, exceptions, skipped wildcard.Paths
	allowlist                      map[ActionType]wildcard.Paths
	secrets                        []redact.Pattern
	shell, patch                   []*regexp.Regexp
	hosts                          *hostRules
	confirmed                      *wildcard.Set
	profiles                       []profile
}

// Compile validates a document that has no base, or has been merged with it. The
// document must not be changed afterwards.
func Compile(d Document) (_ *Policy, err error) {
	r := d.review()
	if d.Extends != "" {
		r.fault(place{"extends"}, "the base has not been merged in")
	}
	if err := errors.Join(r.faults...); err != nil {
		return nil, err
	}
	p := &Policy{document: d, rules: d.Rules.filled(), warnings: r.warnings, tests: map[block]test{}}
	p.enabled = p.rules.enabled()
	if d.Extensions.Chio != nil {
		p.chio = *d.Extensions.Chio
	}
	for name, condition := range p.chio.Conditions {
		if b, known := blockNamed(name); known {
			p.tests[b] = condition.compile()
		}
	}
	p.compilePaths()
	p.compileContent()
	p.compileOrigins()
	p.hosts = compileHosts(p.rules.Egress, "rules.egress")
	if b := p.rules.HumanInLoop; b != nil {
		p.confirmed = wildcard.NewSet(b.RequireConfirmation, '/', true)
	}
	p.scope = p.deriveScope()
	if p.hash, err = p.digest(); err != nil {
		return nil, err
	}
	return p, nil
}

// Document returns what was compiled. It shares the policy's lists, which must not be changed.
func (p *Policy) Document() Document { return p.document }

// Warnings names, with file and line, what the policy does not enforce, and what
// is unlikely to mean what its author thinks.
func (p *Policy) Warnings() []string { return slices.Clone(p.warnings) }

// Files lists those that the policy was loaded from: its own, then its bases.
func (p *Policy) Files() []string { return slices.Clone(p.document.files) }

// Hash returns the SHA-256, in hex, of all in the policy that affects a decision.
func (p *Policy) Hash() string { return p.hash }

// SourceHash returns that of its own file's bytes, or nothing if it was not parsed.
func (p *Policy) SourceHash() string { return p.document.source }

func (p *Policy) shadow() bool { return p.chio.Mode == "shadow" }
