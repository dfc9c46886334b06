package policy

import (
	"fmt"
	"slices"
	"time"

	"github.com/chio-node/chio-node/capability"
)

// A Decision is allow, warn or deny. A warn needs somebody's approval, and is a
// deny where nobody can give it.
type Decision string

// The decisions, from the mildest.
const (
	Allow Decision = "allow"
	Warn  Decision = "warn"
	Deny  Decision = "deny"
)

func (d Decision) beats(other Decision) bool {
	return d == Deny && other != Deny || d == Warn && other == Allow
}

// An ActionType says which rule blocks judge an action.
type ActionType string

// The types of action.
const (
	FileRead      ActionType = "file_read"
	FileWrite     ActionType = "file_write"
	PatchApply    ActionType = "patch_apply"
	ShellCommand  ActionType = "shell_command"
	NetworkEgress ActionType = "egress"
	ToolCall      ActionType = "tool_call"
	DesktopAction ActionType = "computer_use"
	InputInject   ActionType = "input_inject"
)

// A kind is what the posture and the blast radius make of a type of action.
type kind struct {
	action     ActionType
	capability string
	budget     Budget
	radius     int
}

var kinds = []kind{
	{FileRead, "file_access", "", 10},
	{FileWrite, "file_write", FileWrites, 30},
	{PatchApply, "patch", Patches, 30},
	{ShellCommand, "shell", ShellCalls, 50},
	{NetworkEgress, "egress", EgressCalls, 40},
	{ToolCall, "tool_call", ToolCalls, 40},
	{DesktopAction, "", CustomCalls, 60},
	{InputInject, "", CustomCalls, 60},
}

func (t ActionType) kind() kind {
	if i := slices.IndexFunc(kinds, func(k kind) bool { return k.action == t }); i >= 0 {
		return kinds[i]
	}
	return kind{}
}

// An Action is what the evaluator is asked about.
type Action struct {
	Type ActionType `json:"type"`
	// Target is the path, command, host, tool, desktop action or kind of input.
	Target   string       `json:"target,omitzero"`
	Content  string       `json:"content,omitzero"` // what is written, or the diff
	ArgsSize uint64       `json:"args_size,omitzero"`
	Origin   Origin       `json:"origin,omitzero"`
	Posture  PostureInput `json:"posture,omitzero"`

	// Directory says that the path is one, so that dir/** matches it.
	Directory bool `json:"directory,omitzero"`
	// Roots are where the globs that do not begin with / or ** start.
	Roots     []string           `json:"roots,omitzero"`
	Assurance capability.Tier    `json:"assurance,omitzero"`
	Cost      *capability.Amount `json:"cost,omitzero"`
	Spent     map[Budget]uint64  `json:"spent,omitzero"`
}

// A PostureInput is a session's state, if it has left its first, and what has just happened.
type PostureInput struct {
	Current string `json:"current,omitzero"`
	Signal  Signal `json:"signal,omitzero"`
}

// A PostureResult is the state in which an action was judged, and the one after it.
type PostureResult struct {
	Current string `json:"current"`
	Next    string `json:"next"`
}

// A Result is the evaluator's answer.
type Result struct {
	Decision Decision `json:"decision"`
	// Rule is the one that decides, such as rules.egress.block. An action that no
	// rule is about has none.
	Rule          string        `json:"matched_rule,omitzero"`
	Reason        string        `json:"reason,omitzero"`
	OriginProfile string        `json:"origin_profile,omitzero"`
	Posture       PostureResult `json:"posture,omitzero"`
}

// An Audit is a result, with what is needed to account for it.
type Audit struct {
	Result
	PolicyHash string        `json:"policy_hash"`
	Time       time.Time     `json:"time"`
	Duration   time.Duration `json:"duration_ns"`
}

// Evaluate applies the policy's rules and no others. It reads no file and no clock,
// so it takes every condition to hold.
func (p *Policy) Evaluate(a Action) Result { return p.evaluate(&a, p.enabled) }

// EvaluateIn is like [Policy.Evaluate], with only the blocks whose conditions hold.
func (p *Policy) EvaluateIn(c Context, a Action) Result { return p.evaluate(&a, p.active(c)) }

// Audit is like [Policy.EvaluateIn], and times it. A context with no time is now.
func (p *Policy) Audit(c Context, a Action) Audit {
	start := time.Now()
	if c.Time.IsZero() {
		c.Time = start
	}
	return Audit{p.EvaluateIn(c, a), p.hash, c.Time, time.Since(start)}
}

func (p *Policy) evaluate(a *Action, on blocks) Result {
	j := judgement{Policy: p, on: on}
	j.enter(&a.Origin, a.Posture.Current)
	j.permit(a.Type)
	j.afford(a.Type.kind().budget, a.Spent)
	j.judge(&deed{Action: a})
	result := Result{Decision: Allow, Rule: j.allowedBy}
	for i := range j.fired {
		if f := &j.fired[i]; f.Decision.beats(result.Decision) {
			result.Decision, result.Rule, result.Reason = f.Decision, f.Rule, f.Reason
		}
	}
	if result.Decision == Allow && result.Rule != "" {
		result.Reason = "allowed by " + result.Rule
	}
	if j.profile != nil {
		result.OriginProfile = j.profile.ID
	}
	result.Posture = PostureResult{j.state, p.document.Extensions.Posture.next(j.state, a.Posture.Signal)}
	return result
}

// A judgement collects all that one policy has against a call.
type judgement struct {
	*Policy
	on blocks
	// live adds Chio's built-in patterns to the enabled blocks.
	live    bool
	profile *profile
	state   string

	fired     []Finding
	allowedBy string
}

func (j *judgement) fire(d Decision, guard, rule, format string, args ...any) *Finding {
	j.fired = append(j.fired, Finding{Decision: d, Guard: guard, Rule: rule, Reason: fmt.Sprintf(format, args...)})
	return &j.fired[len(j.fired)-1]
}

func (j *judgement) judge(d *deed) {
	switch d.Type {
	case FileRead:
		j.path(d)
	case FileWrite:
		j.path(d)
		j.secret(d)
	case PatchApply:
		if j.path(d); j.live {
			j.secret(d)
		}
		j.diff(d.Content)
	case ShellCommand:
		j.command(d)
	case NetworkEgress:
		j.destination(d.Target)
	case ToolCall:
		j.tool(d)
		j.approval(d.Action)
	case DesktopAction:
		j.desktop(d.Target)
	case InputInject:
		j.input(d.Target)
	default:
		j.fire(Deny, pipelineGuard, "", "%.60q is no type of action", d.Type)
	}
}
