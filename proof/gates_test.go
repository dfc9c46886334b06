package main

import (
	"context"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chio-node/chio-node/internal/release"
	"github.com/chio-node/chio-node/internal/testhost"
)

func TestEachThreatHasATestAndCurrentEvidence(t *testing.T) {
	_, threats, err := readInventory("..")
	testhost.Must(t, err)
	testhost.Must(t, testGate("..", threats))
	trials, err := readJSON[[]release.Trial]("../" + evidenceFile)
	testhost.Must(t, err)
	testhost.Must(t, evidenceGate("..", threats, trials))
	page, err := currentPage("..", evidenceFile)
	if written, _ := os.ReadFile("../" + pageFile); err != nil || string(written) != page {
		t.Errorf("%s is stale; run make mutate: %v", pageFile, err)
	}
}

// aDoor returns a module with one defence, and an inventory with a mutant of each outcome.
func aDoor(t *testing.T) string {
	t.Helper()
	root := t.TempDir()
	testhost.Write(t, root+"/go.mod", "module example.test/house\n")
	testhost.Write(t, root+"/door/door.go", "package door\n\nfunc opens(key int) bool { return key == 7 }\n")
	testhost.Write(t, root+"/door/door_test.go", "package door\n\nimport \"testing\"\n\nfunc TestDoor(t *testing.T) { if opens(1) || !opens(7) { t.Fail() } }\n")
	testhost.Write(t, root+"/"+inventoryFile, `
- family: Doors
  threats:
    - {id: door, surfaces: [house], boundary: lock, closes: it, leaves: windows, test: door TestDoor, mutants: [
        {name: any key, file: door/door.go, from: key == 7, to: key > 0},
        {name: a larger key, file: door/door.go, from: key == 7, to: key >= 7},
        {name: no program, file: door/door.go, from: key == 7, to: key ==}]}`)
	return root
}

func TestTheGatesFailOnWhatIsBuiltToFail(t *testing.T) {
	root := aDoor(t)
	failure := mutate(t.Context(), root, evidenceFile, nil)
	trials, err := readJSON[[]release.Trial](root + "/" + evidenceFile)
	if failure == nil || err != nil || len(trials) != 3 || trials[0].Outcome != release.Caught || trials[1].Outcome != release.Survived || trials[2].Outcome != release.Invalid {
		t.Fatalf("%v, %v: %+v", failure, err, trials)
	}
	_, threats, err := readInventory(root)
	testhost.Must(t, err)
	all := threats[0].Mutants
	for want, spoil := range map[string]func(*threat, []release.Trial){
		"":                     func(*threat, []release.Trial) {},
		"has no test TestGone": func(x *threat, _ []release.Trial) { x.Test = "door TestGone" },
		"has no case":          func(x *threat, _ []release.Trial) { x.Test, x.In = "door TestDoor/gone", "door/door_test.go" },
		"it needs an id":       func(x *threat, _ []release.Trial) { x.Leaves = "" },
		"no mutant of door":    func(x *threat, _ []release.Trial) { x.Mutants = nil },
		"survived, with no":    func(x *threat, _ []release.Trial) { x.Mutants = all[:2] },
		"invalid, with no":     func(x *threat, e []release.Trial) { x.Mutants, e[2].Disposition = []mutant{all[0], all[2]}, "excused" },
		"not that of a run":    func(_ *threat, e []release.Trial) { e[0].Output = "to come" },
		"has not been tried":   func(_ *threat, e []release.Trial) { e[0].Mutant = "another" },
		"is no defence": func(x *threat, _ []release.Trial) {
			x.Mutants = []mutant{{File: "door/door_test.go", From: "opens(1)"}}
		},
	} {
		spoilt, evidence := threats[0], slices.Clone(trials)
		spoilt.Mutants = all[:1]
		spoil(&spoilt, evidence)
		err := testGate(root, []threat{spoilt})
		if err == nil {
			err = evidenceGate(root, []threat{spoilt}, evidence)
		}
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v", want, err)
		}
	}
	threats[0].Mutants = all[:1]
	testhost.Write(t, root+"/door/door.go", "package door\n\nfunc opens(key int) bool { return key == 7 || key == 9 }\n")
	if err := evidenceGate(root, threats, trials); err == nil {
		t.Error("evidence outlives the defence that it is of")
	}
}

func TestAQualificationKeepsHowEachGateEnded(t *testing.T) {
	testhost.NeedPrograms(t, "git")
	root := t.TempDir()
	testhost.Write(t, root+"/.gitignore", "/dist/")
	setup := exec.CommandContext(t.Context(), "sh", "-c", "git init -q && git add . && git -c user.name=test -c user.email=test@example.test commit -qm one && git tag v1.0.0")
	setup.Dir = root
	testhost.Must(t, setup.Run())
	gates := []release.Gate{{Name: "good", Command: "echo fine"}, {Name: "bad", Command: "exit 3"}, {Name: "slow", Command: ": >dist/started; sleep 600"}, {Name: "late", Command: "true"}}
	ctx, interrupt := context.WithCancel(t.Context())
	go func() {
		for _, err := os.Stat(root + "/dist/started"); err != nil && ctx.Err() == nil; _, err = os.Stat(root + "/dist/started") {
			time.Sleep(10 * time.Millisecond)
		}
		interrupt()
	}()
	outcomes := func(failure error) (all string) {
		q, err := readJSON[release.Qualification](root + "/" + qualificationFile)
		if failure == nil || err != nil || q.Version != "v1.0.0" || q.Gates[0].Output != "fine\n" || q.Gates[1].Status != 3 {
			t.Fatalf("%v, %v: %+v", failure, err, q)
		}
		for _, g := range q.Gates {
			all += string(g.Outcome) + " "
		}
		return all
	}
	if got := outcomes(qualify(ctx, root, gates, nil)); got != "passed failed incomplete incomplete " {
		t.Error(got)
	} else if got := outcomes(qualify(t.Context(), root, gates, []string{"late"})); got != "passed failed incomplete passed " {
		t.Error(got)
	}
	testhost.Must(t, qualify(t.Context(), root, gates[:1], nil))
	if err := qualify(t.Context(), root, gates[:1], []string{"misspelt"}); err == nil || !strings.Contains(err.Error(), `"misspelt"`) {
		t.Errorf("a gate that does not exist: %v", err)
	}
	if qualify(t.Context(), root, []release.Gate{{Name: "meddling", Command: "touch source"}}, nil) == nil {
		t.Error("a gate has passed on another source than the commit")
	}
}
