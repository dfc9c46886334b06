package policy_test

import (
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/chio-node/chio-node/policy"
)

func TestTheGateJudgesWhereANameLeads(t *testing.T) {
	p := policy.NewPipeline(policy.Options{}, compile(t, "rules: {egress: {allow: ['*.example.test'], block: [198.51.100.0/24]}}"))
	for address, want := range map[string]string{"203.0.113.1": "", "198.51.100.1": "rules.egress.block", "::ffff:198.51.100.1": "rules.egress.block"} {
		expect(t, address, p.Gate("a.example.test", netip.MustParseAddr(address)).Rule, want)
	}
}

func TestAWindowThatClosesOpensNothing(t *testing.T) {
	c := newClock()
	p := policy.NewPipeline(policy.Options{Clock: c.now}, compile(t, `
rules:
  egress: {allow: [a.example.test]}
  forbidden_paths: {patterns: [/no]}
extensions:
  chio:
    conditions:
      egress: {time_window: {start: "12:00", end: "13:00"}}
      forbidden_paths: {time_window: {start: "13:00", end: "14:00"}}`))
	expect(t, "the patterns of a cage built before their window", strings.Join(p.Confine()[0].Forbidden, " "), "/no")
	names, _ := p.Destinations()
	expect(t, "the hosts", strings.Join(names, " "), "a.example.test")
	expect(t, "within the window", p.Gate(names[0], netip.Addr{}).Rule, "")
	c.Time = c.Add(time.Hour)
	expect(t, "after it", p.Gate(names[0], netip.Addr{}).Rule, "extensions.chio.conditions.egress")
}

func TestACageThatAllowsMoreThanTheStateRunsNothing(t *testing.T) {
	p := policy.NewPipeline(policy.Options{}, compile(t, `
extensions:
  posture:
    initial: free
    states:
      free: {capabilities: [shell, file_access, file_write]}
      reading: {capabilities: [shell, file_access]}
    transitions: [{from: free, to: reading, on: user_denial}]`))
	command := request(policy.Action{Type: policy.ShellCommand, Target: "ls"})
	p.Confine()
	expect(t, "at first", ruleOf(t, p, command), "")
	p.Signal(policy.UserDenial)
	expect(t, "in the old cage", ruleOf(t, p, command), "extensions.posture.states.reading.capabilities")
	p.Confine()
	expect(t, "in a new one", ruleOf(t, p, command), "")
}
