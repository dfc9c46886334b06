package policy

import (
	"fmt"
	"maps"
	"slices"
)

// An inventory lists rules.
type inventory []string

func (l *inventory) add(rule string, present bool) {
	if present {
		*l = append(*l, rule)
	}
}

// Rules lists those that the policy spells out and that can object to a call, as a
// [Finding] names them. Built-in patterns are listed where a block has none of its own.
func (p *Policy) Rules() []string {
	var l inventory
	for b := range block(len(blockNames)) {
		if p.enabled.has(b) {
			l.block(&p.rules, b, "rules."+blockNames[b]+".")
		}
	}
	if posture := p.document.Extensions.Posture; posture != nil {
		for _, name := range slices.Sorted(maps.Keys(posture.States)) {
			state, under := posture.States[name], "extensions.posture.states."+name+"."
			l.add(under+"capabilities", slices.ContainsFunc(kinds, func(k kind) bool { return k.capability != "" && !slices.Contains(state.Capabilities, k.capability) }))
			l.budgets(state.Budgets, under)
		}
	}
	if origins := p.document.Extensions.Origins; origins != nil {
		l.add("extensions.origins.default_behavior", origins.DefaultBehavior != "minimal_profile")
	}
	for _, each := range p.profiles {
		l.tools(each.ToolAccess, each.under+"tool_access.")
		l.hosts(each.Egress, each.under+"egress.")
		l.budgets(each.Budgets, each.under)
	}
	l.add("extensions.chio.blast_radius.approve_at", p.chio.BlastRadius.ApproveAt != nil)
	l.add("extensions.chio.blast_radius.block_at", p.chio.BlastRadius.BlockAt != nil)
	return l
}

func (l *inventory) block(r *Rules, b block, under string) {
	switch b {
	case forbiddenPaths:
		l.add(under+"patterns", len(r.ForbiddenPaths.Patterns) > 0)
		l.add(under+"builtin", len(r.ForbiddenPaths.Patterns) == 0)
	case pathAllowlist:
		l.add(allowlistRule, true)
	case egress:
		l.hosts(r.Egress, under)
	case secretPatterns:
		for _, pattern := range r.SecretPatterns.Patterns {
			l.add(under+"patterns."+pattern.Name, true)
		}
	case patchIntegrity:
		l.expressions(r.PatchIntegrity.ForbiddenPatterns, under)
		*l = append(*l, under+"max_additions", under+"max_deletions")
		l.add(under+"max_imbalance_ratio", *r.PatchIntegrity.RequireBalance)
	case shellCommands:
		l.expressions(r.ShellCommands.ForbiddenPatterns, under)
		l.add(under+"builtin", len(r.ShellCommands.ForbiddenPatterns) == 0)
	case toolAccess:
		l.tools(r.ToolAccess, under)
	case computerUse:
		l.add(under+"mode", r.ComputerUse.Mode != "observe")
	case remoteDesktop:
		channels := r.RemoteDesktop.channels()
		for _, name := range slices.Sorted(maps.Keys(channels)) {
			l.add(under+name, !*channels[name])
		}
	case inputInjection:
		l.add(under+"allowed_types", true)
	case velocity:
		for _, each := range r.Velocity.rates() {
			l.add(under+each.key, each.limit != nil)
		}
	case humanInLoop:
		l.add(under+"require_confirmation", len(r.HumanInLoop.RequireConfirmation) > 0)
		l.add(under+"approve_above", r.HumanInLoop.ApproveAbove != nil)
	}
}

func (l *inventory) expressions(patterns []string, under string) {
	for i := range patterns {
		l.add(fmt.Sprintf("%sforbidden_patterns[%d]", under, i), true)
	}
}

func (l *inventory) hosts(b *Egress, under string) {
	if b != nil {
		l.add(under+"block", len(b.Block) > 0)
		l.add(under+"default", b.blocksByDefault())
	}
}

func (l *inventory) tools(b *ToolAccess, under string) {
	if b != nil {
		l.add(under+"max_args_size", b.MaxArgsSize != nil)
		l.add(under+"block", len(b.Block) > 0)
		l.add(under+"require_confirmation", len(b.RequireConfirmation) > 0)
		l.add(under+"allow", len(b.Allow) > 0 && b.Default != blockWord)
		l.add(under+"default", b.Default == blockWord)
		l.add(under+"require_runtime_assurance_tier", b.RequireTier != "")
		l.add(under+"prefer_runtime_assurance_tier", b.PreferTier != "")
	}
}

func (l *inventory) budgets(budgets map[Budget]uint64, under string) {
	for _, budget := range slices.Sorted(maps.Keys(budgets)) {
		l.add(under+"budgets."+string(budget), budget.Valid())
	}
}
