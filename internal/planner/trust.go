package planner

import (
	"cmp"
	"maps"
	"slices"

	"github.com/chio-node/chio-node/cage"
	"github.com/chio-node/chio-node/internal/hostpath"
	"github.com/chio-node/chio-node/internal/trust"
)

const trustOrigin = "the protection of trusted certificates"

// trustChoices returns the certificates that a user's variables name. A variable that is set for the tool comes first.
func trustChoices(user variables, d *Draft) trust.Choices {
	forTool := parseEnviron(d.Env)
	return trust.Choose(func(name string) string { return cmp.Or(forTool[name], user[name]) }, d.Dir)
}

// settleTrust reads the certificates that tools and the broker will trust. It runs with the caller's rights.
func (p *planner) settleTrust(d *Draft) {
	choices := trustChoices(p.variables, d)
	maps.Copy(choices, d.TrustChoices)
	p.Trust = trust.Load(choices, slices.Concat(trust.FindJava(p.variables.get), d.JavaStores))
	p.Trust.Own = d.Furnishings.Authorities
	p.Notes = append(p.Notes, p.Trust.Notes...)
	if p.Trust.Empty() && len(p.Network.Roots) == 0 {
		p.Notes = append(p.Notes, "this host has no trusted certificates that chio can find, so HTTPS will fail; "+
			"install your system's ca-certificates, or name a bundle in SSL_CERT_FILE")
	}
	// Whom a node trusts with its own credentials is not a caller's choice.
	if !slices.ContainsFunc(d.Credentials, func(c Credential) bool { return !c.Own }) {
		p.Network.ToolRoots = p.Trust.Added()
	}
	// A tool that could add to the certificates would choose whom the broker trusts.
	p.protectFiles(trustOrigin, p.setting.Settings.Network.CAFile)
	for _, path := range p.Trust.Sources {
		actual := hostpath.Resolve(path)
		if anyHolds(p.paths(cage.Root), actual) && !cage.InSystem(actual, cage.Read) {
			rule := cage.Rule{Glob: cage.Literal(actual), Effect: cage.Protect, Origin: trustOrigin}
			p.Plan.Rules = append(p.Plan.Rules, rule)
		}
	}
}
