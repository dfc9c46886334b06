package policytest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/chio-node/chio-node/internal/yamlfile"
	"github.com/chio-node/chio-node/policy"
)

// A caseFile's parts are read one at a time, so that a fault fails only the cases that it touches.
type caseFile struct {
	Description string                     `json:"description"`
	Base        yamlfile.Unread            `json:"base"`
	Mandates    map[string]yamlfile.Unread `json:"mandates"`
	Cases       yamlfile.Unread            `json:"cases"`
}

type writtenCase struct {
	ID          string            `json:"id"`
	Description string            `json:"description"`
	Patch       *yamlfile.Unread  `json:"patch"`
	Proposal    *yamlfile.Unread  `json:"proposal"`
	Budget      map[string]uint64 `json:"budget"`
	Mandate     string            `json:"mandate"`
	Expect      expectation       `json:"expect"`
}

type expectation struct {
	Decision       *string  `json:"decision"`
	Rules          []string `json:"rules"`
	Would          *string  `json:"would"`
	DefaultApplied *bool    `json:"default_applied"`
	BlastRadius    *int     `json:"blast_radius"`
}

var decisionWords = map[policy.Decision]string{policy.Allow: "ALLOW", policy.Deny: "BLOCK", policy.Warn: "REQUIRE_APPROVAL"}

func (e *expectation) validate() error {
	if e.Decision == nil || e.Rules == nil {
		return errors.New("expect.decision and expect.rules are required; write rules: [] if none is to fire")
	}
	for _, word := range []*string{e.Decision, e.Would} {
		if word == nil {
			continue
		} else if *word = strings.ToUpper(*word); !slices.Contains(slices.Collect(maps.Values(decisionWords)), *word) {
			return fmt.Errorf("%.40q is not one of ALLOW, BLOCK, REQUIRE_APPROVAL", *word)
		}
	}
	return nil
}

func without(all, others []string) []string {
	return slices.Compact(slices.DeleteFunc(slices.Sorted(slices.Values(all)), func(rule string) bool { return slices.Contains(others, rule) }))
}

func (e *expectation) judge(got *policy.Outcome, fired []string) (f failures) {
	if missing := without(e.Rules, fired); len(missing) > 0 {
		f = append(f, "did not fire: ["+strings.Join(missing, ", ")+"]")
	}
	if extra := without(fired, e.Rules); len(extra) > 0 {
		f = append(f, "fired unexpectedly: ["+strings.Join(extra, ", ")+"]")
	}
	compare(&f, "decision", e.Decision, decisionWords[got.Decision])
	compare(&f, "would", e.Would, decisionWords[got.Would])
	compare(&f, "default_applied", e.DefaultApplied, got.DefaultApplied)
	compare(&f, "blast_radius", e.BlastRadius, got.BlastRadius)
	return f
}

func (r *Runner) runCases(ctx context.Context, file yamlfile.Tree, cases []yamlfile.Tree) error {
	if _, err := yamlfile.Decode[caseFile](file); err != nil {
		return err
	}
	lines := map[string]int{}
	for _, written := range cases {
		id, named := idOf(written, "id")
		c, s, err := readCase(file, written)
		if first, again := lines[id]; err == nil && !named {
			err = written.Fault(errors.New("id is required"))
		} else if again && named {
			err = written.Fault(fmt.Errorf("the id is already that of the case on line %d", first))
		} else {
			lines[id] = written.Line()
		}
		if err != nil {
			r.results = append(r.results, Result{id, malformed(err)})
			continue
		}
		for _, rule := range c.Expect.Rules {
			r.named[rule] = true
		}
		r.results = append(r.results, Result{id, r.runCase(ctx, &c.Expect, s)})
	}
	return nil
}

func readCase(file, written yamlfile.Tree) (c writtenCase, s *scene, err error) {
	if c, err = yamlfile.Decode[writtenCase](written); err != nil {
		return c, nil, err
	} else if err := c.Expect.validate(); err != nil {
		return c, nil, written.Fault(err)
	} else if (c.Patch == nil) == (c.Proposal == nil) {
		return c, nil, written.Fault(errors.New("a case has either a patch or a proposal; write patch: {} for the base as it is"))
	}
	proposed, _ := written.At("proposal")
	if c.Patch != nil {
		base, found := file.At("base")
		if !found {
			return c, nil, written.Fault(errors.New("there is no base to patch"))
		}
		patch, _ := written.At("patch")
		proposed = base.Patched(patch)
	}
	s = &scene{}
	if s.proposal, err = yamlfile.Decode[proposal](proposed); err != nil {
		return c, nil, err
	} else if err := errors.Join(s.settle(), s.spend(c.Budget)); err != nil {
		return c, nil, written.Fault(err)
	} else if c.Mandate == "" {
		return c, s, nil
	}
	terms, found := file.At("mandates", c.Mandate)
	if !found {
		return c, nil, written.Fault(fmt.Errorf("there is no mandate %.60q", c.Mandate))
	}
	return c, s, s.hold(terms)
}

func (r *Runner) runCase(ctx context.Context, e *expectation, s *scene) failures {
	if err := s.checkPosture(r.Policies); err != nil {
		return malformed(err)
	}
	straight := shuffle{policies: r.Policies}
	for i, order := range slices.Concat([]shuffle{straight}, r.shuffles) {
		got := s.decide(ctx, order.policies)
		f := e.judge(&got, order.fired(&got))
		if len(f) > 0 && i > 0 {
			return append(failures{"it depends on the order of the rules; with those reshuffled:"}, f...)
		} else if len(f) > 0 {
			return f
		}
	}
	return nil
}
