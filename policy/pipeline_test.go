package policy_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chio-node/chio-node/capability"
	"github.com/chio-node/chio-node/internal/testhost"
	"github.com/chio-node/chio-node/policy"
)

type guardFunc func(*policy.GuardContext) (policy.Verdict, error)

func (guardFunc) Name() string { return "mine" }

func (g guardFunc) Evaluate(_ context.Context, call *policy.GuardContext) (policy.Verdict, error) {
	return g(call)
}

func answering(d policy.Decision, err error) guardFunc {
	return func(*policy.GuardContext) (policy.Verdict, error) { return policy.Verdict{Decision: d}, err }
}

func tool(name string) policy.Request {
	return request(policy.Action{Type: policy.ToolCall, Target: name})
}

func reading(path string) policy.Request {
	return request(policy.Action{Type: policy.FileRead, Target: path})
}

// ruleOf returns the rule that decides, or nothing for an allow.
func ruleOf(t *testing.T, p *policy.Pipeline, r policy.Request) string {
	t.Helper()
	outcome := p.Decide(t.Context(), r)
	expect(t, "an allow has no cause", outcome.Decision == policy.Allow, outcome.Cause().Rule == "")
	return outcome.Cause().Rule
}

// A clock stands still until a test moves it. It starts on a Monday, at noon.
type clock struct{ time.Time }

func newClock() *clock          { return &clock{time.Date(2027, 1, 4, 12, 0, 0, 0, time.UTC)} }
func (c *clock) now() time.Time { return c.Time }

func TestAGuardThatFailsDenies(t *testing.T) {
	for name, c := range map[string]struct {
		guard guardFunc
		want  policy.Decision
	}{
		"allows":       {answering(policy.Allow, nil), policy.Allow},
		"warns":        {answering(policy.Warn, nil), policy.Warn},
		"denies":       {answering(policy.Deny, nil), policy.Deny},
		"errs":         {answering(policy.Allow, errors.New("broken")), policy.Deny},
		"says nothing": {answering("", nil), policy.Deny},
		"panics":       {func(*policy.GuardContext) (policy.Verdict, error) { panic("broken") }, policy.Deny},
	} {
		p := policy.NewPipeline(policy.Options{Guards: []policy.Guard{c.guard, answering(policy.Allow, nil)}}, compile(t, "extensions: {chio: {mode: shadow}}"))
		expect(t, "one that "+name, p.Decide(t.Context(), tool("alpha")).Decision, c.want)
	}
}

func TestAGuardSeesOnlyCallsInScope(t *testing.T) {
	var seen []policy.GuardContext
	p := policy.NewPipeline(policy.Options{Guards: []policy.Guard{guardFunc(func(call *policy.GuardContext) (policy.Verdict, error) {
		seen = append(seen, *call)
		return policy.Verdict{Decision: policy.Allow}, nil
	})}}, compile(t, "rules: {tool_access: {default: block, allow: [alpha, read_file]}}"))
	expect(t, "another tool", p.Decide(t.Context(), tool("beta")).Fired[0].Guard, policy.ScopeCheck)
	r := reading("a")
	r.Roots = []string{"/w"}
	expect(t, "the listed one", ruleOf(t, p, r), "")
	if len(seen) != 1 || seen[0].Grant.Tool != "read_file" || seen[0].Scope.Grants[seen[0].GrantIndex].Tool != "read_file" || seen[0].Roots[0] != "/w" {
		t.Fatalf("the guard saw %+v", seen)
	}
}

func TestShadowModeRecordsAndStillConfines(t *testing.T) {
	p := policy.NewPipeline(policy.Options{}, compile(t, "rules: {forbidden_paths: {patterns: ['**/.env']}}\nextensions: {chio: {mode: shadow}}"))
	outcome := p.Decide(t.Context(), reading("/w/.env"))
	expect(t, "decision and would", [2]policy.Decision{outcome.Decision, outcome.Would}, [2]policy.Decision{policy.Allow, policy.Deny})
	expect(t, "the cage's patterns", strings.Join(p.Confine()[0].Forbidden, " "), "**/.env")
}

func TestApprovalLiftsOnlyAWarning(t *testing.T) {
	p := policy.NewPipeline(policy.Options{}, compile(t, "rules: {tool_access: {block: [beta], require_confirmation: [alpha, beta]}}"))
	for name, want := range map[string][2]policy.Decision{"alpha": {policy.Warn, policy.Allow}, "beta": {policy.Deny, policy.Deny}} {
		r := tool(name)
		before := p.Decide(t.Context(), r).Decision
		r.Approved = true
		expect(t, name, [2]policy.Decision{before, p.Decide(t.Context(), r).Decision}, want)
	}
}

func TestAssuranceTiers(t *testing.T) {
	p := policy.NewPipeline(policy.Options{}, compile(t, "rules: {tool_access: {require_runtime_assurance_tier: basic, prefer_runtime_assurance_tier: attested}}"))
	for tier, want := range map[capability.Tier]policy.Decision{"": policy.Deny, "basic": policy.Warn, "attested": policy.Allow, "verified": policy.Allow} {
		r := tool("alpha")
		r.Assurance = tier
		expect(t, string(tier), p.Decide(t.Context(), r).Decision, want)
	}
}

func TestVelocityCountsOnlyAdmittedCalls(t *testing.T) {
	c := newClock()
	p := policy.NewPipeline(policy.Options{Clock: c.now}, compile(t, "rules: {forbidden_paths: {patterns: [/no]}, velocity: {max_invocations_per_window: 5, window_secs: 50}}"))
	burst := func() int32 {
		var admitted atomic.Int32
		var calls sync.WaitGroup
		for range 20 {
			calls.Go(func() {
				if p.Decide(t.Context(), reading("/no")); p.Decide(t.Context(), reading("/yes")).Decision == policy.Allow {
					admitted.Add(1)
				}
			})
		}
		calls.Wait()
		return admitted.Load()
	}
	expect(t, "at first", burst(), 5)
	for wait, want := range map[time.Duration]int32{20 * time.Second: 2, time.Hour: 5} {
		c.Time = c.Add(wait)
		expect(t, "after "+wait.String(), burst(), want)
	}
}

func TestPostureMoves(t *testing.T) {
	c := newClock()
	p := policy.NewPipeline(policy.Options{Clock: c.now}, compile(t, `
rules: {forbidden_paths: {patterns: [/no]}}
extensions:
  posture:
    initial: free
    states:
      free: {capabilities: [file_access, tool_call]}
      watched: {capabilities: [tool_call]}
      shut: {capabilities: [file_access]}
    transitions:
    - {from: free, to: watched, on: any_violation}
    - {from: watched, to: free, on: timeout, after: 10m}
    - {from: "*", to: shut, on: user_denial}`))
	const watched = "extensions.posture.states.watched.capabilities"
	expect(t, "at first", ruleOf(t, p, reading("/yes")), "")
	expect(t, "a violation", ruleOf(t, p, reading("/no")), "rules.forbidden_paths.patterns")
	expect(t, "then a read", ruleOf(t, p, reading("/yes")), watched)
	expect(t, "then a tool", ruleOf(t, p, tool("alpha")), "")
	c.Time = c.Add(9 * time.Minute)
	expect(t, "before the timeout", ruleOf(t, p, reading("/yes")), watched)
	c.Time = c.Add(time.Minute)
	expect(t, "at the timeout", ruleOf(t, p, reading("/yes")), "")
	p.Signal(policy.UserDenial)
	expect(t, "after a signal", ruleOf(t, p, tool("alpha")), "extensions.posture.states.shut.capabilities")
}

func TestConditionsSwitchABlock(t *testing.T) {
	p := compile(t, `
rules: {tool_access: {block: [alpha]}}
extensions:
  chio:
    conditions:
      tool_access:
        time_window: {start: "22:00", end: "06:00", timezone: "+02:00", days: [mon]}
        not: {context: {user: {role: [admin, owner]}}}`)
	for _, c := range []struct {
		afterNoon time.Duration
		role      string
		want      policy.Decision
	}{
		{8*time.Hour - 1, "guest", policy.Allow}, {8 * time.Hour, "guest", policy.Deny}, {8 * time.Hour, "owner", policy.Allow},
		{16*time.Hour - 1, "guest", policy.Deny}, {16 * time.Hour, "guest", policy.Allow}, {32 * time.Hour, "guest", policy.Allow},
	} {
		in := policy.Context{Time: newClock().Add(c.afterNoon), Facts: policy.Facts{"user.role": {c.role}}}
		expect(t, in.Time.String()+" "+c.role, p.EvaluateIn(in, policy.Action{Type: policy.ToolCall, Target: "alpha"}).Decision, c.want)
	}
}

func TestOutputIsSanitised(t *testing.T) {
	const output = `{"lines":["ticket T-1234","AKIAIOSFODNN7EXAMPLE"],"n":1.50}`
	clean, kinds, err := policy.NewPipeline(policy.Options{}, compile(t, "rules: {secret_patterns: {patterns: [{name: ticket, pattern: 'T-\\d+', severity: error}]}}")).Sanitize([]byte(output))
	testhost.Must(t, err)
	expect(t, "the output", string(clean), `{"lines":["ticket [redacted ticket]","[redacted aws_access_key]"],"n":1.50}`)
	expect(t, "the kinds", strings.Join(kinds, " "), "ticket aws_access_key")
	clean, _, err = policy.NewPipeline(policy.Options{}, compile(t, "")).Sanitize([]byte(output))
	testhost.Must(t, err)
	expect(t, "without the block", string(clean), output)
}

func TestAnAuditAccountsForItsDecision(t *testing.T) {
	plain := compile(t, "rules: {tool_access: {block: [alpha]}}")
	p, err := plain.When(policy.Conditions{"tool_access": {Context: policy.Facts{"user.role": {"guest"}}}})
	testhost.Must(t, err)
	expect(t, "the condition joins the hash", p.Hash() != plain.Hash(), true)
	noon, alpha := newClock().Time, policy.Action{Type: policy.ToolCall, Target: "alpha"}
	audit := p.Audit(policy.Context{Time: noon, Facts: policy.Facts{"user.role": {"guest"}}}, alpha)
	if audit.Rule != "rules.tool_access.block" || audit.Decision != policy.Deny || audit.PolicyHash != p.Hash() || !audit.Time.Equal(noon) || audit.Duration <= 0 {
		t.Errorf("a guest's is %+v", audit)
	}
	if audit := p.Audit(policy.Context{}, alpha); audit.Decision != policy.Allow || audit.Time.IsZero() {
		t.Errorf("one without a context is %+v", audit)
	}
}

func TestAnInternalHostMustBeNamed(t *testing.T) {
	p := policy.NewPipeline(policy.Options{}, compile(t, "rules: {egress: {default: allow, allow: [10.0.0.7]}}"))
	const internal = "rules.egress.internal_network"
	for host, want := range map[string]string{"example.test": "", "10.0.0.7": "", "10.0.0.8": internal, "localhost": internal, "2130706433": internal, "[::1]": internal} {
		expect(t, host, ruleOf(t, p, request(policy.Action{Type: policy.NetworkEgress, Target: host})), want)
	}
}

func TestACommandTooDeepToReadIsDenied(t *testing.T) {
	p := policy.NewPipeline(policy.Options{}, compile(t, "rules: {shell_commands: {}}"))
	for depth, want := range map[int]string{4: "", 5: "rules.shell_commands.builtin"} {
		expect(t, "the rule", ruleOf(t, p, request(policy.Action{Type: policy.ShellCommand, Target: strings.Repeat("eval ", depth) + "ls"})), want)
	}
}
