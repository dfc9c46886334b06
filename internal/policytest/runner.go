// Package policytest runs files of cases against policies. It reads those files
// and no others, keeps nothing, and uses no network.
package policytest

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/chio-node/chio-node/internal/yamlfile"
	"github.com/chio-node/chio-node/policy"
)

// ErrNoPolicy is matched by the error for cases that bring no policy, when there is none.
var ErrNoPolicy = errors.New("there is no policy to run its cases against")

// A Runner collects the results of some files.
type Runner struct {
	Policies []*policy.Policy
	// KeepOrder leaves out the runs with reshuffled rules.
	KeepOrder bool

	results   []Result
	shuffles  []shuffle
	uncovered []string
	named     map[string]bool
}

// A Result has no failures if its case passed.
type Result struct {
	ID       string   `json:"id"`
	Failures []string `json:"failures,omitempty"`
}

// A Report sums up all files.
type Report struct {
	Passed int      `json:"passed"`
	Cases  []Result `json:"cases"`
	// Uncovered has the rules that no case expects.
	Uncovered []string `json:"uncovered,omitempty"`
}

// Run returns an error only for a file of which no case can be run.
func (r *Runner) Run(ctx context.Context, path string) error {
	text, err := yamlfile.Text(path)
	if err != nil {
		return err
	}
	tree, err := yamlfile.Load(path, text)
	if err != nil {
		return err
	}
	if r.named == nil {
		r.named = map[string]bool{}
	}
	cases, found := tree.At("cases")
	if !found || len(cases.Items()) == 0 {
		return cases.Fault(errors.New("there must be a list of at least one case under the key cases"))
	} else if _, theirs := tree.At("hushspec_test"); theirs {
		return r.runFixture(tree, cases.Items())
	} else if len(r.Policies) == 0 {
		return fmt.Errorf("%s: %w", path, ErrNoPolicy)
	}
	if !r.KeepOrder && r.shuffles == nil {
		if r.shuffles, err = shuffles(r.Policies); err != nil {
			return err
		}
	}
	return r.runCases(ctx, tree, cases.Items())
}

// Report returns the results so far.
func (r *Runner) Report() Report {
	report := Report{Cases: r.results, Uncovered: slices.Clone(r.uncovered)}
	for _, result := range r.results {
		if len(result.Failures) == 0 {
			report.Passed++
		}
	}
	for _, p := range r.Policies {
		report.Uncovered = append(report.Uncovered, slices.DeleteFunc(p.Rules(), func(rule string) bool { return r.named[rule] })...)
	}
	slices.Sort(report.Uncovered)
	report.Uncovered = slices.Compact(report.Uncovered)
	return report
}

// failures are those of one case.
type failures []string

// compare passes over what a case does not expect.
func compare[T comparable](f *failures, name string, expected *T, got T) {
	if expected != nil && *expected != got {
		*f = append(*f, fmt.Sprintf("%s: expected %v, got %v", name, *expected, got))
	}
}

func malformed(err error) failures { return failures{"malformed: " + err.Error()} }

// idOf finds the name of a case that may be malformed.
func idOf(c yamlfile.Tree, key string) (id string, found bool) {
	if value, found := c.At(key); found {
		if id, err := yamlfile.Decode[string](value); err == nil && id != "" {
			return id, true
		}
	}
	return fmt.Sprintf("the case on line %d", c.Line()), false
}
