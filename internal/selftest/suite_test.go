package selftest

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"testing"

	"github.com/chio-node/chio-node/internal/canonical"
)

func passing(t *T) { t.Check(true, "it holds") }

func sample(second func(*T)) Suite {
	return Suite{
		Name:        "sample",
		Inventories: []Inventory{{"files", []Case{{"read", passing}, {"write", second}}}, {"network", []Case{{"tcp", passing}}}},
		Pins:        []Pin{{"files", 2, canonical.Hash([]byte("read\nwrite\n"))}, {"network", 1, canonical.Hash([]byte("tcp\n"))}},
	}
}

func TestASuiteAsPinnedPasses(t *testing.T) {
	selected, err := Select([]Suite{sample(passing)}, []string{"sample"})
	if err != nil {
		t.Fatal(err)
	}
	report := selected[0].Run(t.Context())
	if inventories, cases := report.Ran(); report.Status() != Pass || inventories != 2 || cases != 3 {
		t.Fatalf("got %+v", report)
	}
}

func TestAChangedInventoryIsRefusedBeforeAnythingRuns(t *testing.T) {
	for name, change := range map[string]func(*Suite){
		"a missing case":       func(s *Suite) { s.Inventories[0].Cases = s.Inventories[0].Cases[:1] },
		"a renamed case":       func(s *Suite) { s.Inventories[0].Cases[0].Name = "reed" },
		"a case in its place":  func(s *Suite) { s.Inventories[0].Cases[0] = s.Inventories[0].Cases[1] },
		"a filtered inventory": func(s *Suite) { s.Inventories[1].Cases = nil },
		"a missing inventory":  func(s *Suite) { s.Inventories = s.Inventories[:1] },
		"a missing pin":        func(s *Suite) { s.Pins = s.Pins[:1] },
		"one pin twice":        func(s *Suite) { s.Pins[1] = s.Pins[0] },
		"a wrong count":        func(s *Suite) { s.Pins[0].Count++ },
		"nothing at all":       func(s *Suite) { s.Inventories, s.Pins = nil, nil },
	} {
		suite := sample(passing)
		change(&suite)
		if selected, err := Select([]Suite{suite}, nil); err == nil || selected != nil {
			t.Errorf("%s is accepted", name)
		}
		if suite.Run(t.Context()).Status() == Pass {
			t.Errorf("%s passes when it is run regardless", name)
		}
	}
}

func TestAnEmptySelectionIsRefused(t *testing.T) {
	for _, names := range [][]string{{"other"}, {""}, {"sample", "other"}} {
		if _, err := Select([]Suite{sample(passing)}, names); err == nil {
			t.Errorf("%q is accepted", names)
		}
	}
	if _, err := Select(nil, nil); err == nil {
		t.Error("no suites are accepted")
	}
}

func TestAFailureCannotBeDiscarded(t *testing.T) {
	for name, run := range map[string]func(*T){
		"followed by a pass":  func(t *T) { t.Check(false, "no"); passing(t) },
		"followed by a plea":  func(t *T) { t.Check(false, "no"); t.Unable("this host cannot") },
		"in a cleanup":        func(t *T) { passing(t); t.Cleanup(func() { t.Must(errors.New("no")) }) },
		"as a panic":          func(t *T) { passing(t); panic("no") },
		"by leaving early":    func(t *T) { passing(t); runtime.Goexit() },
		"by checking nothing": func(*T) {},
	} {
		report := sample(run).Run(t.Context())
		if report.Status() != Fail {
			t.Errorf("%s: the suite's status is %q", name, report.Status())
		}
		report.Outcomes = slices.DeleteFunc(report.Outcomes, func(o Outcome) bool { return o.Status == Fail })
		evidence := Evidence{}
		if evidence.Add(report); report.Status() != Fail || evidence["sample.status"] != "1\n" {
			t.Errorf("%s: with the outcome dropped, the status is %q", name, report.Status())
		}
	}
}

func TestWhatDidNotRunIsNoPass(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	for want, report := range map[int]Report{
		2: sample(func(t *T) { passing(t); t.Unable("this host cannot") }).Run(t.Context()),
		1: sample(func(t *T) { passing(t); interrupt() }).Run(ctx),
	} {
		if _, ran := report.Ran(); report.Status() != NotRun || ran != want {
			t.Errorf("got %+v", report)
		}
	}
}
