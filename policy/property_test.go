package policy_test

import (
	"encoding/json"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/chio-node/chio-node/capability"
	"github.com/chio-node/chio-node/internal/testhost"
	"github.com/chio-node/chio-node/policy"
)

// A generator draws policies and actions from so few words that they often meet.
// Two with one seed make the same lists, each in the order of its own dice.
type generator struct{ choice, order *rand.Rand }

func newGenerator(seed uint64) generator {
	return generator{rand.New(rand.NewPCG(seed, 1)), rand.New(rand.NewPCG(seed, 2))}
}

func one[T any](g generator, choices ...T) T { return choices[g.choice.IntN(len(choices))] }

func some[T any](g generator, choices ...T) []T {
	list := slices.DeleteFunc(slices.Clone(choices), func(T) bool { return g.choice.IntN(3) > 0 })
	g.order.Shuffle(len(list), func(i, j int) { list[i], list[j] = list[j], list[i] })
	return list
}

func (g generator) globs() []string {
	return some(g, "/w/**", "**/a", "/w/*/b", "**/b/**", "/w/a*", "/o/?")
}

func (g generator) tools() *policy.ToolAccess {
	names := func() []string { return some(g, "alpha", "beta", "read_file", "write_file", "run_command") }
	return &policy.ToolAccess{
		Allow: names(), Block: some(g, "beta", "gamma"), RequireConfirmation: names(), Default: one(g, "", "allow", "block"),
		MaxArgsSize: one(g, nil, nil, nil, new(uint64(1))), PreferTier: one(g, "", "", capability.Basic),
	}
}

func (g generator) hosts() *policy.Egress {
	return &policy.Egress{Allow: some(g, "a.test", "*.test", "**.b.test", "192.0.2.0/24"), Block: some(g, "b.test", "c.*", "192.0.2.1"), Default: one(g, "", "allow", "block")}
}

func (g generator) document() policy.Document {
	on := new(true)
	return policy.Document{Version: "0.1.0", Rules: policy.Rules{
		ForbiddenPaths: one(g, nil, &policy.ForbiddenPaths{Patterns: g.globs(), Exceptions: g.globs()}),
		PathAllowlist:  one(g, nil, &policy.PathAllowlist{Enabled: on, Read: g.globs(), Write: g.globs(), Patch: g.globs()}),
		Egress:         one(g, nil, g.hosts()),
		SecretPatterns: one(g, nil, &policy.SecretPatterns{SkipPaths: g.globs(), Patterns: some(g,
			policy.SecretPattern{Name: "x", Pattern: "x+", Severity: "warn"}, policy.SecretPattern{Name: "y", Pattern: "y$", Severity: "critical"})}),
		PatchIntegrity: one(g, nil, &policy.PatchIntegrity{MaxAdditions: one(g, nil, new(uint64(1))), ForbiddenPatterns: some(g, "x", "^y")}),
		ShellCommands:  one(g, nil, &policy.ShellCommands{ForbiddenPatterns: some(g, "^rm", "x$", `\|`)}),
		ToolAccess:     one(g, nil, g.tools()),
		ComputerUse:    one(g, nil, &policy.ComputerUse{Enabled: on, Mode: one(g, "observe", "guardrail", "fail_closed"), AllowedActions: some(g, "remote.audio", "remote.clipboard")}),
		RemoteDesktop:  one(g, nil, &policy.RemoteDesktop{Enabled: on}),
		HumanInLoop:    one(g, nil, &policy.HumanInLoop{RequireConfirmation: some(g, "al*", "*a", "run_*")}),
	}}
}

func (g generator) action() policy.Action {
	path, text := one(g, "/w", "/o", "/w/a/..")+one(g, "", "/a", "/b", "/c")+one(g, "/a", "/b", "/ab"), one(g, "+x", "+y", "+z\n+z", "+z")
	return one(g,
		policy.Action{Type: one(g, policy.FileRead, policy.FileWrite, policy.PatchApply), Target: path, Content: text},
		policy.Action{Type: policy.ShellCommand, Target: one(g, "rm a", "ls", "echo x", "a | b")},
		policy.Action{Type: policy.NetworkEgress, Target: one(g, "a.test", "B.test.", "c.b.test:443", "c.test", "192.0.2.1", "192.0.2.2")},
		policy.Action{Type: policy.ToolCall, Target: one(g, "alpha", "beta", "gamma", "delta"), ArgsSize: 2},
		policy.Action{Type: policy.DesktopAction, Target: one(g, "remote.audio", "remote.clipboard", "remote.session")},
	)
}

// request returns a call that amounts to the action.
func request(a policy.Action) policy.Request {
	tool, params := a.Target, map[string]string{}
	switch a.Type {
	case policy.FileRead:
		tool, params["path"] = "read_file", a.Target
	case policy.FileWrite:
		tool, params["path"], params["content"] = "write_file", a.Target, a.Content
	case policy.PatchApply:
		tool, params["path"], params["diff"] = "apply_patch", a.Target, a.Content
	case policy.ShellCommand:
		tool, params["command"] = "run_command", a.Target
	case policy.NetworkEgress:
		tool, params["url"] = "fetch", "https://"+a.Target
	default:
	}
	arguments, _ := json.Marshal(params)
	return policy.Request{Call: capability.Call{Server: "s", Tool: tool, Arguments: arguments}}
}

func severity(d policy.Decision) int {
	return slices.Index([]policy.Decision{policy.Allow, policy.Warn, policy.Deny}, d)
}

// forAll checks a property, which returns the decision that it met. Each must be met.
func forAll(t *testing.T, property func(g generator, seed uint64) policy.Decision) {
	t.Helper()
	met := map[policy.Decision]int{}
	for seed := range uint64(3000) {
		if met[property(newGenerator(seed), seed)]++; t.Failed() {
			t.Fatalf("with the seed %d", seed)
		}
	}
	if min(met[policy.Allow], met[policy.Warn], met[policy.Deny]) < 50 {
		t.Fatalf("the cases are one-sided: %v", met)
	}
}

func compiled(t *testing.T, d policy.Document) *policy.Policy {
	t.Helper()
	p, err := policy.Compile(d)
	testhost.Must(t, err)
	return p
}

func decide(t *testing.T, a policy.Action, policies ...*policy.Policy) policy.Decision {
	t.Helper()
	return policy.NewPipeline(policy.Options{}, policies...).Decide(t.Context(), request(a)).Decision
}

func TestDenyBeatsWarnBeatsAllow(t *testing.T) {
	forAll(t, func(g generator, _ uint64) policy.Decision {
		d, a, worst, worstLive := g.document(), g.action(), 0, 0
		var parts []*policy.Policy
		for _, r := range []policy.Rules{
			{ForbiddenPaths: d.Rules.ForbiddenPaths}, {PathAllowlist: d.Rules.PathAllowlist}, {Egress: d.Rules.Egress}, {SecretPatterns: d.Rules.SecretPatterns},
			{PatchIntegrity: d.Rules.PatchIntegrity}, {ShellCommands: d.Rules.ShellCommands}, {ToolAccess: d.Rules.ToolAccess},
			{ComputerUse: d.Rules.ComputerUse}, {RemoteDesktop: d.Rules.RemoteDesktop}, {HumanInLoop: d.Rules.HumanInLoop},
		} {
			part := compiled(t, policy.Document{Version: d.Version, Rules: r})
			parts, worst, worstLive = append(parts, part), max(worst, severity(part.Evaluate(a).Decision)), max(worstLive, severity(decide(t, a, part)))
		}
		whole := compiled(t, d)
		expect(t, "the evaluator", severity(whole.Evaluate(a).Decision), worst)
		expect(t, "the pipeline", severity(decide(t, a, whole)), worstLive)
		expect(t, "with a policy for each block", severity(decide(t, a, parts...)), worstLive)
		return whole.Evaluate(a).Decision
	})
}

func TestOrderDoesNotMatter(t *testing.T) {
	forAll(t, func(g generator, seed uint64) policy.Decision {
		h := generator{newGenerator(seed).choice, newGenerator(^seed).order}
		p, q, p2, q2, a := compiled(t, g.document()), compiled(t, g.document()), compiled(t, h.document()), compiled(t, h.document()), g.action()
		expect(t, "the evaluator", p2.Evaluate(a).Decision, p.Evaluate(a).Decision)
		expect(t, "the pipeline", decide(t, a, q2, p2), decide(t, a, p, q))
		return p.Evaluate(a).Decision
	})
}

func TestThePipelineIsNoLooserThanTheEvaluator(t *testing.T) {
	forAll(t, func(g generator, _ uint64) policy.Decision {
		p, a := compiled(t, g.document()), g.action()
		if live, pure := decide(t, a, p), p.Evaluate(a); severity(live) < severity(pure.Decision) {
			t.Errorf("%+v: %s, against %+v", a, live, pure)
		}
		return p.Evaluate(a).Decision
	})
}

// The one way in which a profile gives more is that its allow list of tools may
// stand in for an empty one, as the fixtures have it.
func TestAProfileOnlyNarrows(t *testing.T) {
	forAll(t, func(g generator, _ uint64) policy.Decision {
		d, a := g.document(), g.action()
		if b := d.Rules.ToolAccess; b != nil && len(b.Allow) == 0 {
			b.Default = "allow"
		}
		before := compiled(t, d).Evaluate(a)
		d.Extensions.Origins = &policy.Origins{Profiles: []policy.Profile{{ID: "any", ToolAccess: g.tools(), Egress: g.hosts()}}}
		if after := compiled(t, d).Evaluate(a); severity(after.Decision) < severity(before.Decision) {
			t.Errorf("%+v: %+v, and without it %+v", a, after, before)
		}
		return before.Decision
	})
}
