package ceiling_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/chio-node/chio-node/cage"
	"github.com/chio-node/chio-node/internal/ceiling"
	"github.com/chio-node/chio-node/internal/testhost"
	"github.com/chio-node/chio-node/policy"
)

var names = []string{"a", "b", "ab", ".c"}

// A world is a tree and a policy, drawn from so few names that they often meet.
type world struct {
	dice          *rand.Rand
	root          string
	files, vacant []string
	policy        *policy.Policy
	plan          cage.Plan
}

func newWorld(t *testing.T, seed uint64) *world {
	t.Helper()
	w := &world{dice: rand.New(rand.NewPCG(seed, 4)), root: testhost.Dir(t)}
	w.grow(t, w.root, 3)
	rules := policy.Rules{}
	if w.dice.IntN(4) > 0 {
		rules.ForbiddenPaths = &policy.ForbiddenPaths{Patterns: w.globs(1), Exceptions: w.globs(0)}
	}
	if w.dice.IntN(2) > 0 {
		rules.PathAllowlist = &policy.PathAllowlist{Enabled: new(true), Read: w.globs(2), Write: w.globs(2)}
	}
	var err error
	w.policy, err = policy.Compile(policy.Document{Version: "0.1.0", Rules: rules})
	testhost.Must(t, err)
	w.plan = cage.Plan{
		Grants:  []cage.Grant{{Path: w.root, Access: cage.Root}},
		Ceiling: ceiling.New(policy.NewPipeline(policy.Options{}, w.policy).Confine(), []string{w.root}, nil),
	}
	t.Logf("forbidden %+v, listed %+v", rules.ForbiddenPaths, rules.PathAllowlist)
	return w
}

func (w *world) grow(t *testing.T, dir string, depth int) {
	t.Helper()
	for _, name := range names {
		switch name, kind := dir+"/"+name, w.dice.IntN(5); {
		case kind == 0:
			w.vacant = append(w.vacant, name)
		case kind < 3 && depth > 1:
			testhost.Must(t, os.Mkdir(name, 0o755))
			w.grow(t, name, depth-1)
		default:
			testhost.Must(t, os.WriteFile(name, []byte("old\n"), 0o644))
			w.files = append(w.files, name)
		}
	}
}

func (w *world) globs(least int) (globs []string) {
	pick := func(choices ...string) string { return choices[w.dice.IntN(len(choices))] }
	for range least + w.dice.IntN(3) {
		glob := pick(w.root, w.root, "**", ".")
		for range w.dice.IntN(3) {
			glob += "/" + pick("a", "b", "ab", ".c", "*", "a*", "?", "**")
		}
		if glob += "/" + pick("a", "b", ".c", "*b", "**", "**"); strings.Trim(glob, "*/?") != "" {
			globs = append(globs, glob)
		}
	}
	if len(globs) < least {
		return w.globs(least)
	}
	return globs
}

func (w *world) allows(kind policy.ActionType, name string) bool {
	return w.policy.Evaluate(policy.Action{Type: kind, Target: name, Roots: []string{w.root}}).Decision == policy.Allow
}

// underForbidden says that a directory above the file is forbidden, which hides all that it holds.
func (w *world) underForbidden(name string) bool {
	for dir := path.Dir(name); dir != "/"; dir = path.Dir(dir) {
		if strings.HasPrefix(w.policy.Evaluate(policy.Action{Type: policy.FileRead, Target: dir, Roots: []string{w.root}}).Rule, "rules.forbidden_paths") {
			return true
		}
	}
	return false
}

// compare holds a cage's answers to the evaluator's. The cage is tighter in two
// ways: beneath a forbidden directory, and for a file that may be written but not read.
func (w *world) compare(t *testing.T, name string, readable, writable bool) {
	t.Helper()
	read := w.allows(policy.FileRead, name)
	write := read && w.allows(policy.FileWrite, name)
	if looser := readable && !read || writable && !write; looser || (readable != read || writable != write) && !w.underForbidden(name) {
		t.Errorf("%s: the cage reads %t and writes %t, the evaluator %t and %t", name, readable, writable, read, write)
	}
}

func TestTheViewAgreesWithTheEvaluator(t *testing.T) {
	met := map[[2]bool]int{}
	for seed := range uint64(300) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			w := newWorld(t, seed)
			for _, name := range w.files {
				sight, err := cage.Explain(w.plan, name)
				testhost.Must(t, err)
				w.compare(t, name, sight.Readable, sight.Writable)
				met[[2]bool{sight.Readable, sight.Writable}]++
			}
		})
	}
	if min(met[[2]bool{}], met[[2]bool{true, false}], met[[2]bool{true, true}]) < 100 {
		t.Errorf("the cases are one-sided: %v", met)
	}
}

func TestTheKernelAgreesWithTheEvaluator(t *testing.T) {
	testhost.NeedCage(t)
	for seed := range uint64(60) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			w := newWorld(t, 1000+seed)
			session, err := cage.Open(t.Context(), w.plan, cage.Options{})
			testhost.Must(t, err)
			defer session.Close()
			var output strings.Builder
			const try = `for f; do read -r line <"$f" && [ "$line" = old ] && echo "$f"; echo new >>"$f"; done 2>/dev/null`
			_, err = session.Run(t.Context(), cage.Call{Argv: slices.Concat([]string{"sh", "-c", try, "sh"}, w.files, w.vacant), Dir: "/", Stdout: &output})
			testhost.Must(t, err)
			for _, name := range w.files {
				text, err := os.ReadFile(name)
				testhost.Must(t, err)
				w.compare(t, name, slices.Contains(strings.Fields(output.String()), name), string(text) != "old\n")
			}
			for _, name := range w.vacant {
				if _, err := os.Lstat(name); err == nil && !w.allows(policy.FileWrite, name) {
					t.Errorf("%s was made", name)
				}
			}
		})
	}
}
