package cover

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/chio-node/chio-node/internal/testhost"
)

func options(t *testing.T, root string, rules ...Rule) Options {
	t.Helper()
	fd, err := unix.Open(root, unix.O_PATH|unix.O_CLOEXEC, 0)
	testhost.Must(t, err)
	t.Cleanup(func() { _ = unix.Close(fd) })
	return Options{Trees: []Tree{{Path: root, FD: fd, Dir: true, Writable: true, Searched: true}}, Rules: rules, Repositories: true}
}

func scan(t *testing.T, o Options) *Survey {
	t.Helper()
	s, err := Scan(o)
	testhost.Must(t, err)
	t.Cleanup(s.Close)
	return s
}

func describe(s *Survey) string {
	var covers []string
	for _, c := range s.Covers() {
		covers = append(covers, []string{"open ", "protect ", "hide "}[c.State]+strings.TrimPrefix(c.Path, s.trees[0].Path+"/"))
	}
	return strings.Join(covers, ", ")
}

func TestCovers(t *testing.T) {
	hide := func(glob string) Rule { return Rule{Glob: glob, State: Hidden} }
	for name, c := range map[string]struct {
		files string
		rules []Rule
		want  string
	}{
		"a floating name pins nothing":  {"a/b/.env a/x", []Rule{hide(".env")}, "hide a/b/.env"},
		"named ancestors are pinned":    {"x/a/b/key", []Rule{hide("**/a/b/key")}, "open x/a, open x/a/b, hide x/a/b/key"},
		"one cover serves a directory":  {"d/a d/b", []Rule{hide("d"), hide("a")}, "hide d"},
		"hiding outranks protecting":    {"a", []Rule{hide("a"), {Glob: "a", State: Protected}}, "hide a"},
		"a reveal undoes what is prior": {"a b", []Rule{hide("*"), {Glob: "{a,b}"}, hide("b")}, "hide b"},
		"a reveal inside a cover":       {"d/a d/b", []Rule{hide("./d"), {Glob: "d/a"}}, "hide d, open d/a"},
		"a final rule stays":            {"a", []Rule{{Glob: "a", State: Hidden, Final: true}, {Glob: "**"}}, "hide a"},
		"files only":                    {"a/.env/python b/.env", []Rule{{Glob: ".env", State: Hidden, Only: Files}}, "hide b/.env"},
		"a repository":                  {"a/.git/config a/.git/hooks/x a/config", nil, "open a/.git, protect a/.git/config, protect a/.git/hooks"},
	} {
		root := testhost.Dir(t)
		for file := range strings.FieldsSeq(c.files) {
			testhost.Write(t, root+"/"+file, "")
		}
		if got := describe(scan(t, options(t, root, c.rules...))); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestTooManyMatchesAreRefused(t *testing.T) {
	root := testhost.Dir(t)
	first := testhost.Write(t, root+"/first", "")
	for i := range maxFindings + 2 {
		testhost.Must(t, os.Link(first, fmt.Sprint(root, "/", i)))
	}
	if _, err := Scan(options(t, root, Rule{Glob: "*", State: Hidden})); !errors.Is(err, errTooMany) {
		t.Fatalf("got %v", err)
	}
}

func TestWatchingAgreesWithScanningAfresh(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	for range 10 {
		root := testhost.Dir(t)
		o := options(t, root, Rule{Glob: ".env", State: Hidden}, Rule{Glob: "a/b", State: Protected}, Rule{Glob: "b/**/.env"})
		watching := o
		watching.Watch = true
		s := scan(t, watching)
		var history []string
		for range 100 {
			before := describe(s)
			for range 1 + random.IntN(3) {
				history = append(history, disturb(random, root))
			}
			stale, err := s.Refresh()
			testhost.Must(t, err)
			if got, want := describe(s), describe(scan(t, o)); got != want || got != before && !stale {
				t.Fatalf("after %q:\ngot  %s (stale: %v)\nwant %s", history, got, stale, want)
			}
		}
	}
}

// disturb makes a random change, which may fail.
func disturb(random *rand.Rand, root string) string {
	names := []string{"a", "a", "b", "b", "c", ".env", ".git", "config"}
	from, to := randomPath(random, names...), randomPath(random, names...)
	_ = os.MkdirAll(filepath.Dir(root+"/"+to), 0o755)
	switch action := random.IntN(4); action {
	case 0:
		_ = os.RemoveAll(root + "/" + from)
	case 1:
		from, _, _ = strings.Cut(from, "/")
		_ = os.Rename(root+"/"+from, root+"/"+to)
		return "move " + from + " " + to
	default:
		_ = os.WriteFile(root+"/"+to, nil, 0o644)
		return "write " + to
	}
	return "remove " + from + ", make above " + to
}

func TestAKeyWrittenIntoAnExistingFileIsNoticed(t *testing.T) {
	root := testhost.Dir(t)
	o := options(t, root, Rule{Glob: "*.pem", State: Hidden, Only: PrivateKeys})
	o.Watch = true
	testhost.Write(t, root+"/server.pem", "-----BEGIN CERTIFICATE-----")
	s := scan(t, o)
	before := describe(s)
	testhost.Write(t, root+"/server.pem", "-----BEGIN PRIVATE KEY-----")
	_, err := s.Refresh()
	if got := []string{before, describe(s)}; err != nil || !slices.Equal(got, []string{"", "hide server.pem"}) {
		t.Fatalf("got %q: %v", got, err)
	}
}
