package policytest

import (
	"errors"
	"slices"

	"github.com/chio-node/chio-node/internal/yamlfile"
	"github.com/chio-node/chio-node/policy"
)

// A fixture is a .test.yaml file of HushSpec's.
type fixture struct {
	Version     string          `json:"hushspec_test"`
	Description string          `json:"description"`
	Policy      policy.Document `json:"policy"`
	Cases       yamlfile.Unread `json:"cases"`
}

type fixtureCase struct {
	Description string        `json:"description"`
	Action      policy.Action `json:"action"`
	Expect      struct {
		Decision      *policy.Decision      `json:"decision"`
		Rule          *string               `json:"matched_rule"`
		Reason        *string               `json:"reason"`
		OriginProfile *string               `json:"origin_profile"`
		Posture       *policy.PostureResult `json:"posture"`
	} `json:"expect"`
}

func (r *Runner) runFixture(tree yamlfile.Tree, cases []yamlfile.Tree) error {
	file, err := yamlfile.Decode[fixture](tree)
	if err != nil {
		return err
	}
	p, err := policy.Compile(file.Policy)
	if err != nil {
		at, _ := tree.At("policy")
		return at.Fault(err)
	}
	rules := p.Rules()
	for _, written := range cases {
		id, _ := idOf(written, "description")
		c, err := yamlfile.Decode[fixtureCase](written)
		if err == nil && (c.Expect.Decision == nil || c.Action.Type == "") {
			err = written.Fault(errors.New("action.type and expect.decision are required"))
		}
		if err != nil {
			r.results = append(r.results, Result{id, malformed(err)})
			continue
		}
		var f failures
		got := p.Evaluate(c.Action)
		compare(&f, "decision", c.Expect.Decision, got.Decision)
		compare(&f, "matched_rule", c.Expect.Rule, got.Rule)
		compare(&f, "reason", c.Expect.Reason, got.Reason)
		compare(&f, "origin_profile", c.Expect.OriginProfile, got.OriginProfile)
		compare(&f, "posture", c.Expect.Posture, got.Posture)
		r.results = append(r.results, Result{id, f})
		rules = slices.DeleteFunc(rules, func(rule string) bool { return c.Expect.Rule != nil && rule == *c.Expect.Rule })
	}
	r.uncovered = append(r.uncovered, rules...)
	return nil
}
