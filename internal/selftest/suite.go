// Package selftest runs the suites that are compiled into chio, and keeps their
// evidence. A suite pins the cases that it must hold, so that one which was
// dropped, renamed or filtered out fails the run instead of shrinking it.
package selftest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/chio-node/chio-node/internal/canonical"
)

// A Suite tests one part of the product on this host.
type Suite struct {
	Name        string
	Inventories []Inventory
	// Pins is written apart from the cases, and must agree with them.
	Pins []Pin
}

// An Inventory is a group of cases.
type Inventory struct {
	Name  string
	Cases []Case
}

// A Case is one test. It uses nothing but what it makes itself.
type Case struct {
	Name string
	Run  func(*T)
}

// A Pin fixes an inventory: its count of cases, and the SHA-256 of their names,
// each followed by a newline.
type Pin struct {
	Inventory string `json:"inventory"`
	Count     int    `json:"count"`
	Digest    string `json:"digest"`
}

// A Status is how a case or a suite ended.
type Status string

// The statuses. A suite is NotRun if none of its cases failed, but not all ran.
const (
	Pass   Status = "pass"
	Fail   Status = "fail"
	NotRun Status = "not run"
)

// An Outcome is what became of a case.
type Outcome struct {
	Inventory string   `json:"inventory"`
	Name      string   `json:"name"`
	Status    Status   `json:"status"`
	Log       []string `json:"-"`
}

// Why returns the line of the log that tells why a case did not pass.
func (o Outcome) Why() string {
	if i := slices.IndexFunc(o.Log, func(line string) bool { return !strings.HasPrefix(line, heldPrefix) }); i >= 0 {
		return o.Log[i]
	}
	return ""
}

// A Report is what became of a suite.
type Report struct {
	Suite    string    `json:"suite"`
	Pins     []Pin     `json:"pins"`
	Outcomes []Outcome `json:"outcomes"`
}

// Select returns the named suites, or all. It checks each against its pins.
func Select(all []Suite, names []string) (selected []Suite, err error) {
	var known []string
	for _, suite := range all {
		if known = append(known, suite.Name); len(names) == 0 || slices.Contains(names, suite.Name) {
			selected = append(selected, suite)
		}
	}
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("no suite is named %q; this build has: %s", name, strings.Join(known, ", "))
		}
	}
	if len(selected) == 0 {
		return nil, errors.New("no suite is selected")
	}
	for _, suite := range selected {
		if err := matchPins(suite.Pins, suite.pending()); err != nil {
			return nil, fmt.Errorf("suite %s: %w", suite.Name, err)
		}
	}
	return selected, nil
}

// pending returns an outcome for each case, as it stands before it has run.
func (s Suite) pending() (outcomes []Outcome) {
	for _, inventory := range s.Inventories {
		for _, c := range inventory.Cases {
			outcomes = append(outcomes, Outcome{Inventory: inventory.Name, Name: c.Name, Status: NotRun})
		}
	}
	return outcomes
}

func matchPins(pins []Pin, outcomes []Outcome) error {
	names := map[string][]string{}
	for _, outcome := range outcomes {
		if slices.Contains(names[outcome.Inventory], outcome.Name) {
			return fmt.Errorf("inventory %s has the case %q twice", outcome.Inventory, outcome.Name)
		}
		names[outcome.Inventory] = append(names[outcome.Inventory], outcome.Name)
	}
	if len(pins) == 0 || len(pins) != len(names) {
		return fmt.Errorf("%d inventories have cases, and %d are pinned", len(names), len(pins))
	}
	var faults error
	for _, pin := range pins {
		found := Pin{pin.Inventory, len(names[pin.Inventory]), canonical.Hash([]byte(strings.Join(names[pin.Inventory], "\n") + "\n"))}
		if delete(names, pin.Inventory); found != pin || pin.Count == 0 {
			faults = errors.Join(faults, fmt.Errorf("inventory %s has %d cases with digest %s, and is pinned at %d with %s",
				pin.Inventory, found.Count, found.Digest, pin.Count, pin.Digest))
		}
	}
	return faults
}

// Run runs every case, until ctx ends.
func (s Suite) Run(ctx context.Context) Report {
	report := Report{Suite: s.Name, Pins: s.Pins}
	for _, inventory := range s.Inventories {
		for _, c := range inventory.Cases {
			var outcome Outcome
			if ctx.Err() == nil {
				outcome = RunCase(ctx, c)
			}
			if ctx.Err() != nil {
				outcome = Outcome{Name: c.Name, Status: NotRun, Log: append(outcome.Log, "the run was interrupted")}
			}
			outcome.Inventory = inventory.Name
			report.Outcomes = append(report.Outcomes, outcome)
		}
	}
	return report
}

// Status is derived from the outcomes each time, and they must be the pinned
// ones. So no failure can be lost between a case and the verdict.
func (r Report) Status() Status {
	switch passed := r.Count(Pass); {
	case matchPins(r.Pins, r.Outcomes) != nil, passed+r.Count(NotRun) != len(r.Outcomes):
		return Fail
	case passed != len(r.Outcomes):
		return NotRun
	}
	return Pass
}

// Count returns how many cases ended with a status.
func (r Report) Count(status Status) (n int) {
	for _, outcome := range r.Outcomes {
		if outcome.Status == status {
			n++
		}
	}
	return n
}

// Ran counts the inventories and cases that ran, whatever came of them.
func (r Report) Ran() (inventories, cases int) {
	seen := map[string]bool{}
	for _, outcome := range r.Outcomes {
		if outcome.Status != NotRun {
			seen[outcome.Inventory] = true
			cases++
		}
	}
	return len(seen), cases
}
