package policy

import (
	"net/netip"
	"strings"

	"github.com/chio-node/chio-node/capability"
)

func rule(b block, keys ...string) place { return place{"rules", blockNames[b]}.key(keys...) }

func isTrue(flag *bool) bool { return flag != nil && *flag }

// dormant warns of a block that is off by default, and that does not say so.
func (r *review) dormant(b block, enabled *bool) {
	if enabled == nil {
		r.warn(rule(b), "this has no effect until it has enabled: true")
	}
}

func (r *review) paths() {
	if b := r.Rules.ForbiddenPaths; b != nil {
		r.each(rule(forbiddenPaths, "patterns"), b.Patterns, r.pathGlob)
		r.each(rule(forbiddenPaths, "exceptions"), b.Exceptions, r.pathGlob)
		if len(b.Patterns) == 0 && len(b.Exceptions) > 0 {
			r.warn(rule(forbiddenPaths, "exceptions"), "with no patterns the built-in ones apply, and those have no exceptions")
		}
	}
	if b := r.Rules.PathAllowlist; b != nil {
		r.dormant(pathAllowlist, b.Enabled)
		r.each(rule(pathAllowlist, "read"), b.Read, r.pathGlob)
		r.each(rule(pathAllowlist, "write"), b.Write, r.pathGlob)
		r.each(rule(pathAllowlist, "patch"), b.Patch, r.pathGlob)
	}
}

func (r *review) pathGlob(at place, glob string) {
	if strings.ContainsAny(glob, "[{$") || strings.HasPrefix(glob, "~") || strings.HasPrefix(glob, "!") {
		r.warn(at, "%.100q may not mean what it seems to: a glob has only *, ** and ?, and no [a-z], {a,b}, ~, ! or variable", glob)
	}
}

func (r *review) content() {
	if b := r.Rules.SecretPatterns; b != nil {
		r.each(rule(secretPatterns, "skip_paths"), b.SkipPaths, r.pathGlob)
		seen := map[string]bool{}
		for i, p := range b.Patterns {
			at := rule(secretPatterns, "patterns").item(i)
			if r.require(at.key("name"), p.Name != ""); seen[p.Name] {
				r.fault(at.key("name"), "there is already a pattern named %.60q", p.Name)
			}
			seen[p.Name] = true
			r.require(at.key("pattern"), p.Pattern != "")
			r.expression(at.key("pattern"), p.Pattern)
			r.require(at.key("severity"), p.Severity != "")
			r.oneOf(at.key("severity"), p.Severity, "critical", "error", "warn")
		}
	}
	if b := r.Rules.PatchIntegrity; b != nil {
		r.each(rule(patchIntegrity, "forbidden_patterns"), b.ForbiddenPatterns, r.expression)
		if b.MaxImbalanceRatio != nil && *b.MaxImbalanceRatio <= 0 {
			r.fault(rule(patchIntegrity, "max_imbalance_ratio"), "this must be above 0")
		}
	}
	if b := r.Rules.ShellCommands; b != nil {
		r.each(rule(shellCommands, "forbidden_patterns"), b.ForbiddenPatterns, r.expression)
	}
}

func (r *review) calls() {
	r.egress(rule(egress), r.Rules.Egress)
	r.tools(rule(toolAccess), r.Rules.ToolAccess)
	if b, at := r.Rules.BrowserAutomation, (place{"rules", "browser_automation"}); b != nil {
		r.each(at.key("extra_credential_patterns"), b.ExtraCredentialPatterns, r.expression)
		r.unenforced(at, b.Enabled == nil || *b.Enabled)
	}
	if b, at := r.Rules.CodeExecution, (place{"rules", "code_execution"}); b != nil {
		r.positive(at.key("max_scan_bytes"), b.MaxScanBytes)
		r.unenforced(at, b.Enabled == nil || *b.Enabled)
	}
}

func (r *review) egress(at place, b *Egress) {
	if b == nil {
		return
	}
	r.oneOf(at.key("default"), b.Default, allowWord, blockWord)
	r.each(at.key("block"), b.Block, r.hostGlob)
	r.each(at.key("allow"), b.Allow, func(at place, glob string) {
		if r.hostGlob(at, glob); glob == "*" {
			r.warn(at, `"*" matches one label, so no name with a dot; "**" matches every name`)
		}
	})
}

func (r *review) hostGlob(at place, glob string) {
	if _, err := netip.ParsePrefix(glob); err == nil {
		return
	}
	host, port := splitHost(glob)
	if _, err := netip.ParseAddr(host); err != nil && (strings.Contains(glob, "/") || host == "" || strings.Trim(host, "abcdefghijklmnopqrstuvwxyz0123456789-_.*?") != "") {
		r.fault(at, "%.100q is not a host, a glob of hosts, an address or a range; leave out any scheme and path, and write names in ASCII", glob)
	} else if port != "" {
		r.warn(at, "the port of %.100q is ignored, so this is about every port", glob)
	}
}

func (r *review) tools(at place, b *ToolAccess) {
	if b == nil {
		return
	}
	exact := func(at place, name string) {
		if strings.ContainsAny(name, "*?") {
			r.warn(at, "%.100q matches only a tool of that very name, since these are no globs", name)
		}
	}
	r.each(at.key("allow"), b.Allow, exact)
	r.each(at.key("block"), b.Block, exact)
	r.each(at.key("require_confirmation"), b.RequireConfirmation, exact)
	r.oneOf(at.key("default"), b.Default, allowWord, blockWord)
	r.positive(at.key("max_args_size"), b.MaxArgsSize)
	tiers := []string{string(capability.None), string(capability.Basic), string(capability.Attested), string(capability.Verified)}
	r.oneOf(at.key("require_runtime_assurance_tier"), string(b.RequireTier), tiers...)
	r.oneOf(at.key("prefer_runtime_assurance_tier"), string(b.PreferTier), tiers...)
}

func (r *review) desktop() {
	if b := r.Rules.ComputerUse; b != nil {
		r.dormant(computerUse, b.Enabled)
		r.oneOf(rule(computerUse, "mode"), b.Mode, "observe", "guardrail", "fail_closed")
	}
	if b := r.Rules.RemoteDesktop; b != nil {
		r.dormant(remoteDesktop, b.Enabled)
	}
	if b := r.Rules.InputInjection; b != nil {
		r.dormant(inputInjection, b.Enabled)
		r.unenforced(rule(inputInjection, "require_postcondition_probe"), isTrue(b.RequireProbe))
	}
}

func (r *review) pace() {
	if b := r.Rules.Velocity; b != nil {
		if r.positive(rule(velocity, "window_secs"), b.WindowSeconds); b.BurstFactor != nil && *b.BurstFactor <= 0 {
			r.fault(rule(velocity, "burst_factor"), "this must be above 0")
		}
	}
	if b := r.Rules.HumanInLoop; b != nil {
		r.each(rule(humanInLoop, "require_confirmation"), b.RequireConfirmation, nil)
		r.oneOf(rule(humanInLoop, "on_timeout"), b.OnTimeout, "deny", "defer")
	}
}
