package policy

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// toolRules are a tool_access block of the policy's or of a profile's.
type toolRules struct {
	*ToolAccess
	under string
}

// defaultArgsSize is Chio's bound on a live call under a block that sets none.
const defaultArgsSize = 1 << 20

func (j *judgement) tool(a *deed) {
	var all []toolRules
	if j.on.has(toolAccess) {
		all = append(all, toolRules{j.rules.ToolAccess, "rules.tool_access."})
	}
	if j.profile != nil && j.profile.ToolAccess != nil {
		all = append(all, toolRules{j.profile.ToolAccess, j.profile.under + "tool_access."})
	}
	for _, b := range all {
		if limit := cmp.Or(b.MaxArgsSize, new(uint64(defaultArgsSize))); a.ArgsSize > *limit && (b.MaxArgsSize != nil || j.live && b == all[0] && a.unclassified) {
			j.fire(Deny, toolGuard, b.under+"max_args_size", "the arguments have %d bytes, and may have %d", a.ArgsSize, *limit)
		}
		if !a.Assurance.Meets(b.RequireTier) {
			j.fire(Deny, toolGuard, b.under+"require_runtime_assurance_tier", "the call's assurance is below %s", b.RequireTier)
		} else if !a.Assurance.Meets(b.PreferTier) {
			j.fire(Warn, toolGuard, b.under+"prefer_runtime_assurance_tier", "the call's assurance is below %s", b.PreferTier)
		}
	}
	j.toolName(a.Target, all)
}

// toolName lets a profile's allow list stand in for an empty one of the policy's.
// Beyond that, a tool must pass each block by itself.
func (j *judgement) toolName(name string, all []toolRules) {
	listed := slices.ContainsFunc(all, func(b toolRules) bool { return slices.Contains(b.Allow, name) })
	confirmed := false
	for _, b := range all {
		rule := b.under + "default"
		switch {
		case slices.Contains(b.Block, name):
			j.fire(Deny, toolGuard, b.under+"block", "the tool %.100s is blocked", name).unlisted = true
		case slices.Contains(b.RequireConfirmation, name):
			j.fire(Warn, toolGuard, b.under+"require_confirmation", "the tool %.100s needs approval", name)
			confirmed = true
		case slices.Contains(b.Allow, name):
			j.allowedBy = b.under + "allow"
		case len(b.Allow) > 0 && b.Default != blockWord:
			rule = b.under + "allow"
			fallthrough
		case b.Default == blockWord && (len(b.Allow) > 0 || !listed && !confirmed):
			j.fire(Deny, toolGuard, rule, "the tool %.100s is not on the list of allowed tools", name).unlisted = true
		default:
			j.allowedBy = cmp.Or(j.allowedBy, rule)
		}
	}
}

func (j *judgement) approval(a *Action) {
	if !j.on.has(humanInLoop) {
		return
	}
	if j.confirmed.Match(a.Target) {
		j.fire(Warn, approvalGuard, "rules.human_in_loop.require_confirmation", "the tool %.100s needs approval", a.Target)
	}
	b := j.rules.HumanInLoop
	switch {
	case b.ApproveAbove == nil:
	case *b.ApproveAbove == 0:
		j.fire(Warn, approvalGuard, "rules.human_in_loop.approve_above", "every call needs approval")
	case a.Cost != nil && (a.Cost.Units > *b.ApproveAbove || a.Cost.Units > 0 && b.Currency != "" && !strings.EqualFold(a.Cost.Currency, b.Currency)):
		j.fire(Warn, approvalGuard, "rules.human_in_loop.approve_above", "the call costs %d %.20s, and needs approval above %s",
			a.Cost.Units, a.Cost.Currency, strings.TrimSpace(strconv.FormatUint(*b.ApproveAbove, 10)+" "+b.Currency))
	}
}

func (j *judgement) desktop(action string) {
	if b := j.rules.ComputerUse; j.on.has(computerUse) {
		switch {
		case slices.Contains(b.AllowedActions, action):
			j.allowedBy = "rules.computer_use.allowed_actions"
		case b.Mode == "observe":
			j.allowedBy = "rules.computer_use.mode"
		default:
			j.fire(map[string]Decision{"guardrail": Warn, "fail_closed": Deny}[b.Mode], desktopGuard, "rules.computer_use.mode", "%.100s is not an allowed action", action)
		}
	}
	if channel, remote := strings.CutPrefix(action, "remote."); remote && j.on.has(remoteDesktop) {
		if open := j.rules.RemoteDesktop.channels()[channel]; open != nil && !*open {
			j.fire(Deny, channelGuard, "rules.remote_desktop_channels."+channel, "the channel %s is closed", channel)
		}
	}
}

func (b *RemoteDesktop) channels() map[string]*bool {
	return map[string]*bool{"clipboard": b.Clipboard, "file_transfer": b.FileTransfer, "audio": b.Audio, "drive_mapping": b.DriveMapping}
}

func (j *judgement) input(kind string) {
	const rule = "rules.input_injection.allowed_types"
	if !j.on.has(inputInjection) {
		return
	} else if j.allowedBy = rule; !slices.Contains(j.rules.InputInjection.AllowedTypes, kind) {
		j.fire(Deny, inputGuard, rule, "%.100q is not an allowed kind of input", kind)
	}
}
