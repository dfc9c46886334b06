package policy

import (
	"fmt"
	"slices"

	"github.com/chio-node/chio-node/capability"
)

// Scope returns that of the capability which a session has under the policy alone:
// a grant for each tool that tool_access lists, or one for all.
func (p *Policy) Scope() capability.Scope {
	return capability.Scope{Grants: slices.Clone(p.scope.Grants)}
}

func (p *Policy) deriveScope() (scope capability.Scope) {
	b := &ToolAccess{}
	if p.enabled.has(toolAccess) {
		b = p.rules.ToolAccess
	}
	names, left := slices.Concat(b.Allow, b.RequireConfirmation), map[string]bool{capability.Any: true}
	for _, name := range b.Block {
		left[name] = true
	}
	for _, name := range names {
		if !left[name] {
			scope.Grants, left[name] = append(scope.Grants, p.grantFor(name, b)), true
		}
	}
	if len(b.Allow) == 0 && b.Default != blockWord {
		scope.Grants = append(scope.Grants, p.grantFor(capability.Any, b))
	}
	return scope
}

func (p *Policy) grantFor(tool string, b *ToolAccess) capability.Grant {
	g := capability.Grant{Server: capability.Any, Tool: tool, Operations: []capability.Operation{capability.Invoke}}
	constrain := func(kind string, value []byte) {
		g.Constraints = append(g.Constraints, capability.Constraint{Type: kind, Value: value})
	}
	if b.MaxArgsSize != nil {
		constrain("max_args_size", fmt.Append(nil, *b.MaxArgsSize))
	}
	var threshold *uint64
	if asks := p.enabled.has(humanInLoop); slices.Contains(b.RequireConfirmation, tool) || asks && p.confirmed.Match(tool) {
		threshold = new(uint64)
	} else if asks {
		threshold = p.rules.HumanInLoop.ApproveAbove
	}
	if threshold != nil {
		constrain("require_approval_above", fmt.Appendf(nil, `{"threshold_units":%d}`, *threshold))
	}
	if b.RequireTier != "" {
		constrain("minimum_runtime_assurance", fmt.Appendf(nil, "%q", b.RequireTier))
	}
	return g
}

// grantIndex returns the place in the scope of the grant for a tool, or -1.
func (p *Policy) grantIndex(tool string) int {
	return slices.IndexFunc(p.scope.Grants, func(g capability.Grant) bool { return g.Tool == tool || g.Tool == capability.Any })
}
