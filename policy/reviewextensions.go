package policy

import (
	"maps"
	"slices"
	"strings"
)

func (r *review) stateName(at place, name string) {
	if p := r.Extensions.Posture; r.Extends == "" && name != "" {
		if p == nil {
			r.fault(at, "there is no extensions.posture to have the state %.60q", name)
		} else if _, found := p.States[name]; !found {
			r.fault(at, "there is no state %.60q", name)
		}
	}
}

func (r *review) posture() {
	p, at := r.Extensions.Posture, place{"extensions", "posture"}
	if p == nil {
		return
	}
	r.require(at.key("initial"), p.Initial != "")
	r.stateName(at.key("initial"), p.Initial)
	r.require(at.key("states"), len(p.States) > 0)
	for _, name := range slices.Sorted(maps.Keys(p.States)) {
		r.each(at.key("states", name, "capabilities"), p.States[name].Capabilities, func(at place, word string) {
			if !slices.ContainsFunc(kinds, func(k kind) bool { return k.capability == word }) {
				r.warn(at, "%.60q is no capability, and permits nothing", word)
			}
		})
		for _, budget := range slices.Sorted(maps.Keys(p.States[name].Budgets)) {
			r.unenforced(at.key("states", name, "budgets", string(budget)), !budget.Valid())
		}
	}
	r.require(at.key("transitions"), p.Transitions != nil)
	for i, t := range p.Transitions {
		r.transition(at.key("transitions").item(i), t)
	}
}

func (r *review) transition(at place, t Transition) {
	if r.require(at.key("from"), t.From != ""); t.From != "*" {
		r.stateName(at.key("from"), t.From)
	}
	if r.require(at.key("to"), t.To != ""); t.To == "*" {
		r.fault(at.key("to"), "this must name one state")
	} else {
		r.stateName(at.key("to"), t.To)
	}
	r.require(at.key("on"), t.On != "")
	r.oneOf(at.key("on"), string(t.On), string(UserApproval), string(UserDenial), string(CriticalViolation), string(AnyViolation),
		string(Timeout), string(BudgetExhausted), string(PatternMatch))
	if _, valid := t.wait(); !valid && (t.On == Timeout || t.After != "") {
		r.fault(at.key("after"), "a timeout needs a time such as 90s, 30m, 12h or 7d")
	}
}

func (r *review) space(at place, spaceType, visibility string) {
	r.oneOf(at.key("space_type"), spaceType, "channel", "group", "dm", "thread", "issue", "ticket", "pull_request", "email_thread")
	r.oneOf(at.key("visibility"), visibility, "private", "internal", "public", "external_shared")
}

func (r *review) origins() {
	o, at := r.Extensions.Origins, place{"extensions", "origins"}
	if o == nil {
		return
	}
	r.oneOf(at.key("default_behavior"), o.DefaultBehavior, "deny", "minimal_profile")
	seen := map[string]bool{}
	for i := range o.Profiles {
		p, at := &o.Profiles[i], at.key("profiles").item(i)
		if r.require(at.key("id"), p.ID != ""); seen[p.ID] {
			r.fault(at.key("id"), "there is already a profile %.60q", p.ID)
		}
		seen[p.ID] = true
		r.profile(at, p)
	}
}

func (r *review) profile(at place, p *Profile) {
	r.space(at.key("match"), p.Match.SpaceType, p.Match.Visibility)
	r.stateName(at.key("posture"), p.Posture)
	if r.tools(at.key("tool_access"), p.ToolAccess); p.ToolAccess != nil && p.ToolAccess.Enabled != nil {
		r.fault(at.key("tool_access", "enabled"), "a profile's block has no such key")
	}
	if r.egress(at.key("egress"), p.Egress); p.Egress != nil && p.Egress.Enabled != nil {
		r.fault(at.key("egress", "enabled"), "a profile's block has no such key")
	}
	for _, budget := range slices.Sorted(maps.Keys(p.Budgets)) {
		r.oneOf(at.key("budgets", string(budget)), string(budget), string(ToolCalls), string(EgressCalls), string(ShellCalls))
	}
	r.unenforced(at.key("data"), p.Data != nil)
	if r.unenforced(at.key("bridge"), p.Bridge != nil); p.Bridge != nil {
		for i, target := range p.Bridge.AllowedTargets {
			r.space(at.key("bridge", "allowed_targets").item(i), target.SpaceType, target.Visibility)
		}
	}
}

func (r *review) detection() {
	d, at := r.Extensions.Detection, place{"extensions", "detection"}
	if r.unenforced(at, d != nil); d == nil {
		return
	}
	levels := []string{"safe", "suspicious", "high", "critical"}
	r.oneOf(at.key("prompt_injection", "warn_at_or_above"), d.PromptInjection.WarnAt, levels...)
	r.oneOf(at.key("prompt_injection", "block_at_or_above"), d.PromptInjection.BlockAt, levels...)
	r.positive(at.key("prompt_injection", "max_scan_bytes"), d.PromptInjection.MaxScanBytes)
	r.percentage(at.key("jailbreak", "block_threshold"), d.Jailbreak.BlockThreshold)
	r.percentage(at.key("jailbreak", "warn_threshold"), d.Jailbreak.WarnThreshold)
	r.positive(at.key("jailbreak", "max_input_bytes"), d.Jailbreak.MaxInputBytes)
	r.positive(at.key("threat_intel", "top_k"), d.ThreatIntel.TopK)
	if s := d.ThreatIntel.SimilarityThreshold; s != nil && (*s < 0 || *s > 1) {
		r.fault(at.key("threat_intel", "similarity_threshold"), "this must be from 0 to 1")
	}
}

func (r *review) chio() {
	c, at := r.Extensions.Chio, place{"extensions", "chio"}
	if c == nil {
		return
	}
	if r.oneOf(at.key("mode"), c.Mode, "enforce", "shadow"); c.Mode == "shadow" {
		r.warn(at.key("mode"), "decisions on calls are recorded, and not applied; the cage and the broker still hold")
	}
	r.percentage(at.key("blast_radius", "approve_at"), c.BlastRadius.ApproveAt)
	r.percentage(at.key("blast_radius", "block_at"), c.BlastRadius.BlockAt)
	r.conditions(at.key("conditions"), c.Conditions)
}

func (r *review) conditions(at place, all Conditions) {
	for _, name := range slices.Sorted(maps.Keys(all)) {
		r.oneOf(at.key(name), name, blockNames...)
		r.condition(at.key(name), all[name], 1)
	}
}

func (r *review) condition(at place, c Condition, depth int) {
	if depth > maxConditionDepth {
		r.fault(at, "conditions may be nested %d deep at most", maxConditionDepth)
		return
	}
	if c.Window != nil {
		if _, err := c.Window.compile(); err != nil {
			r.fault(at.key("time_window"), "%v", err)
		}
	}
	for _, path := range slices.Sorted(maps.Keys(c.Context)) {
		top, _, _ := strings.Cut(path, ".")
		r.oneOf(at.key("context", path), top, factGroups...)
	}
	for i, inner := range c.AllOf {
		r.condition(at.key("all_of").item(i), inner, depth+1)
	}
	for i, inner := range c.AnyOf {
		r.condition(at.key("any_of").item(i), inner, depth+1)
	}
	if c.Not != nil {
		r.condition(at.key("not"), *c.Not, depth+1)
	}
}
