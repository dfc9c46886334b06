package policytest_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chio-node/chio-node/internal/policytest"
	"github.com/chio-node/chio-node/internal/testhost"
	"github.com/chio-node/chio-node/internal/vectors"
	"github.com/chio-node/chio-node/policy"
)

func runnerOf(t *testing.T, name string) *policytest.Runner {
	t.Helper()
	policies, err := policy.LoadAll(name)
	testhost.Must(t, err)
	return &policytest.Runner{Policies: policies}
}

func allPass(t *testing.T, runner *policytest.Runner, files ...string) policytest.Report {
	t.Helper()
	for _, file := range files {
		testhost.Must(t, runner.Run(t.Context(), file))
	}
	report := runner.Report()
	for _, result := range report.Cases {
		if len(result.Failures) > 0 {
			t.Errorf("%s: %q", result.ID, result.Failures)
		}
	}
	return report
}

func TestHushSpecFixtures(t *testing.T) {
	allPass(t, &policytest.Runner{}, vectors.Glob(t, "hushspec/fixtures/*/*/*.test.yaml")...)
}

func TestBuiltinPolicies(t *testing.T) {
	for _, name := range []string{"default", "strict"} {
		t.Run(name, func(t *testing.T) { allPass(t, runnerOf(t, "builtin:"+name), "testdata/"+name+".cases.yaml") })
	}
}

const example = "../../examples/policy/agent"

func TestTheExample(t *testing.T) {
	if report := allPass(t, runnerOf(t, example+".yaml"), example+".cases.yaml"); len(report.Uncovered) > 0 {
		t.Errorf("no case names %q", report.Uncovered)
	}
}

func TestABadCaseFailsAlone(t *testing.T) {
	const allowed, good = ", expect: {decision: ALLOW, rules: []}}", "{id: good, patch: {}, expect: {decision: allow, rules: []}}"
	for written, want := range map[string]string{
		"{id: x, patch: {}, expect: {decision: BLOCK, rules: []}}":                        "decision: expected BLOCK, got ALLOW",
		"{id: x, patch: {}, expect: {decision: ALLOW, rules: [rules.path_allowlist]}}":    "did not fire",
		"{id: x, patch: {params: {path: /w/.env}}, expect: {decision: BLOCK, rules: []}}": "fired unexpectedly",
		"{id: x, patch: {}, expect: {decision: ALLOW, rules: [], would: BLOCK}}":          "would: expected BLOCK",
		"{id: x, patch: {}, expect: {decision: ALLOW, rules: [], blast_radius: 11}}":      "blast_radius: expected 11, got 10",
		"{id: x, patch: {}, expect: {decision: ALLOW}}":                                   "expect.rules are required",
		"{id: x, patch: {}, expect: {decision: MAYBE, rules: []}}":                        `"MAYBE" is not one of`,
		"{id: x, patch: {}, proposal: {tool: t}" + allowed:                                "patch",
		"{id: x" + allowed:                                "patch",
		"{id: good, patch: {}" + allowed:                  "id",
		"{patch: {}" + allowed:                            "id",
		"{id: x, patch: {tol: t}" + allowed:               `unknown key "tol"`,
		"{id: x, patch: {tool: null}" + allowed:           "has no tool",
		"{id: x, patch: {roots: [w]}" + allowed:           "not an absolute path",
		"{id: x, patch: {posture: asleep}" + allowed:      "no policy has the state",
		"{id: x, patch: {}, mandate: none" + allowed:      "mandate",
		"{id: x, patch: {}, budget: {calls: 1}" + allowed: `"calls" is not one of`,
		"just words": "malformed",
	} {
		file := filepath.Join(t.TempDir(), "cases.yaml")
		text := "base: {tool: read_file, params: {path: /w/a}, roots: [/w]}\ncases:\n- " + good + "\n- " + written + "\n- {id: last, patch: {}" + allowed
		testhost.Must(t, os.WriteFile(file, []byte(text), 0o644))
		runner := runnerOf(t, example+".yaml")
		testhost.Must(t, runner.Run(t.Context(), file))
		if report := runner.Report(); report.Passed != 2 || !strings.Contains(strings.Join(report.Cases[1].Failures, "\n"), want) {
			t.Errorf("%s: %+v", written, report.Cases)
		}
	}
}

func TestACaseThatDependsOnTheOrderFails(t *testing.T) {
	dir := t.TempDir()
	rules := testhost.Write(t, dir+"/policy.yaml", `hushspec: "0.1.0"
extensions:
  origins:
    profiles:
    - {id: open, match: {provider: slack}}
    - {id: shut, match: {tenant_id: acme}, tool_access: {block: [alpha]}}`)
	cases := testhost.Write(t, dir+"/cases.yaml", "cases: [{id: both, proposal: {tool: alpha, origin: {provider: slack, tenant_id: acme}}, expect: {decision: ALLOW, rules: []}}]")
	runner := runnerOf(t, rules)
	testhost.Must(t, runner.Run(t.Context(), cases))
	if got := runner.Report().Cases[0].Failures; len(got) == 0 || !strings.Contains(got[0], "depends on the order") {
		t.Errorf("the failures are %q", got)
	}
	runner = runnerOf(t, rules)
	runner.KeepOrder = true
	allPass(t, runner, cases)
}
