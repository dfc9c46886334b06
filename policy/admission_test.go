package policy_test

import (
	"crypto/ed25519"
	"errors"
	"testing"
	"time"

	"github.com/chio-node/chio-node/capability"
	"github.com/chio-node/chio-node/internal/testhost"
	"github.com/chio-node/chio-node/policy"
)

func TestAProofHoldsForOneCall(t *testing.T) {
	c, key := newClock(), ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	grant := capability.Grant{Server: "s", Tool: "alpha", Operations: []capability.Operation{capability.Invoke}, ProofRequired: new(true)}
	token, err := capability.Issue(key, capability.KeyOf(key), capability.Scope{Grants: []capability.Grant{grant}}, c.Time, c.Add(time.Hour))
	testhost.Must(t, err)
	p := policy.NewPipeline(policy.Options{Clock: c.now, Verifier: capability.Verifier{Issuers: []capability.Key{token.Issuer}}})
	r := tool("alpha")
	r.Capability = &policy.Presentation{Token: token, Caller: token.Subject}
	expect(t, "without one", ruleOf(t, p, r), "capability.proof")
	for range 2 {
		proof, err := token.Prove(key, r.Call, c.Time)
		testhost.Must(t, err)
		r.Capability.Proof = &proof
		expect(t, "a new one", ruleOf(t, p, r), "")
		expect(t, "the same again", ruleOf(t, p, r), "capability.proof")
	}
}

type brokenMeter struct{ capability.Tally }

func (*brokenMeter) Take([]capability.Draw, time.Time) ([]string, error) {
	return nil, errors.New("the disk is full")
}

func TestACallThatCannotBeCountedIsDenied(t *testing.T) {
	for meter, want := range map[capability.Meter]policy.Decision{&capability.Tally{}: policy.Allow, &brokenMeter{}: policy.Deny} {
		p := policy.NewPipeline(policy.Options{Meter: meter}, compile(t, "rules: {velocity: {max_invocations_per_window: 5}}"))
		expect(t, "the decision", p.Decide(t.Context(), tool("alpha")).Decision, want)
	}
}
