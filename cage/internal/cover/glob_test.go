package cover

import (
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bmatcuk/doublestar/v4"
)

// hides reports whether the glob, applied in /root, covers a path beneath it.
func hides(t *testing.T, glob, path string, isDir bool) bool {
	t.Helper()
	rules, err := compile([]Rule{{Glob: glob, State: Hidden}})
	if err != nil {
		t.Fatal(err)
	}
	s := &Survey{ruleset: rules, trees: []Tree{{Path: "/root", Dir: true, Searched: true}}}
	state, _ := s.Judge("/root/"+path, isDir)
	return state == Hidden
}

func TestGlobs(t *testing.T) {
	for _, c := range []struct {
		glob, path string
		want       bool
	}{
		{".env", "a/b/.env", true}, {".env", "a/.env/inner", true}, {".env", "a/x.env", false},
		{"./.env", ".env", true}, {"./.env", "a/.env", false},
		{"a/b", "a/b", true}, {"a/b", "x/a/b", false}, {"**/a/b", "x/a/b", true},
		{"keys/", "keys", false}, {"keys/", "keys/id", true}, {"keys/**", "keys/a/b", true},
		{"/root/a", "a", true}, {"/a", "a", false}, {"/*/a", "a", true},
		{"*.{pem,key}", "a/.hidden.key", true}, {"{a/b,c}", "x/c", true}, {"{a/b,c}", "x/a/b", false},
		{`\*`, "*", true}, {`\*`, "a", false}, {"[!a]", "b", true}, {"é?", "éü", true},
	} {
		if got := hides(t, c.glob, c.path, false); got != c.want {
			t.Errorf("%q against %q: got %v", c.glob, c.path, got)
		}
	}
}

func TestMalformedGlobs(t *testing.T) {
	for _, glob := range []string{"", "[a", "{a", `a\`, "!a", "../a", "a[/]b", strings.Repeat("a", 5000), strings.Repeat("{a,b}", 40)} {
		if Check(glob) == nil {
			t.Errorf("%.20q is accepted", glob)
		}
	}
}

func randomPath(random *rand.Rand, names ...string) string {
	parts := make([]string, 1+random.IntN(4))
	for i := range parts {
		parts[i] = names[random.IntN(len(names))]
	}
	return strings.Join(parts, "/")
}

func TestTheAutomatonAgreesWithMatchingEachAncestor(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 5000 {
		glob := randomPath(random, "a", "b", "ab", "*", "**", "a*", "*b", "?", "[ab]", "{a,b/a}", "a{,b}")
		path := randomPath(random, "a", "b", "ab", "ba", "c")
		want := strings.Trim(glob, "*/") == "" && !strings.Contains(strings.ReplaceAll(glob, "**", ""), "*")
		for above := path; above != "."; above = filepath.Dir(above) {
			// A trailing ** also matches nothing, which doublestar grants only once.
			for trimmed, more := glob, true; more; trimmed, more = strings.CutSuffix(trimmed, "/**") {
				want = want || doublestar.MatchUnvalidated(trimmed, above)
			}
		}
		if got := hides(t, "./"+glob, path, true); got != want {
			t.Fatalf("%q against %q: got %v", glob, path, got)
		}
	}
}

func FuzzGlob(f *testing.F) {
	f.Add("**/{a,b/[c-e]}*.pem", "x/a[1].pem")
	f.Fuzz(func(t *testing.T, glob, path string) {
		if !filepath.IsLocal(path) || filepath.Clean(path) != path || path == "." || len(path) > 1000 {
			return
		}
		if Check(glob) == nil {
			hides(t, glob, path, false)
		}
		if exact := "./" + Escape(path); !hides(t, exact, path, false) || hides(t, exact, path+"x", false) {
			t.Fatalf("%q does not match just %q", exact, path)
		}
	})
}
