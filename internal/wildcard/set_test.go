package wildcard

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

// reference spells a glob as a regular expression.
func reference(glob string, greedy bool) *regexp.Regexp {
	one := "[^/]"
	if greedy {
		one = "."
	}
	var out strings.Builder
	for _, at := range regexp.MustCompile(`(?s)\*{2,}/?|.`).FindAllStringIndex(glob, -1) {
		switch token := glob[at[0]:at[1]]; {
		case strings.HasSuffix(token, "*/") && (at[0] == 0 || glob[at[0]-1] == '/'):
			out.WriteString("(.*/)?")
		case strings.HasPrefix(token, "**"):
			out.WriteString(".*" + strings.TrimLeft(token, "*"))
		case token == "*" || token == "?":
			out.WriteString(one + strings.TrimPrefix(token, "?"))
		default:
			out.WriteString(regexp.QuoteMeta(token))
		}
	}
	return regexp.MustCompile("(?s)^" + out.String() + "$")
}

func compose(random *rand.Rand, most int, parts ...string) (text string) {
	for range 1 + random.IntN(most) {
		text += parts[random.IntN(len(parts))]
	}
	return text
}

func TestSetAgreesWithRegularExpressions(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	matches := 0
	for round := range 1500 {
		// The first glob moves the others across the border of a word.
		globs, greedy := []string{strings.Repeat("x", 50+random.IntN(16))}, round%2 == 0
		var expressions []*regexp.Regexp
		for range 1 + random.IntN(3) {
			glob := compose(random, 6, "a", "é", "/", "/", "*", "**", "**/", "?")
			globs, expressions = append(globs, glob), append(expressions, reference(glob, greedy))
		}
		set := NewSet(globs, '/', greedy)
		for range 30 {
			dir, name := compose(random, 4, "/a", "/é", "a", "/b"), compose(random, 3, "a", "é", "b/a")
			want := slices.ContainsFunc(expressions, func(e *regexp.Regexp) bool { return e.MatchString(dir + "/" + name) })
			if above := set.Trace(dir, true); set.Match(dir+"/"+name) != want || want && !above.Some || !want && above.All {
				t.Fatalf("%q (greedy: %v) on %s/%s: want %v; the directory has %+v", globs[1:], greedy, dir, name, want, above)
			} else if want {
				matches++
			}
		}
	}
	if matches < 3000 {
		t.Fatalf("only %d paths matched", matches)
	}
}

func FuzzMatch(f *testing.F) {
	f.Add("**/.env.*", "/w/.env.d/x", true)
	f.Add("/w/**/?*.go", "/w/é.go", false)
	f.Fuzz(func(t *testing.T, glob, text string, greedy bool) {
		got := NewSet([]string{glob}, '/', greedy).Match(text)
		if len(glob) < 500 && utf8.ValidString(glob+" "+text) && got != reference(glob, greedy).MatchString(text) {
			t.Fatalf("%q on %q: %v", glob, text, got)
		}
	})
}

func TestPaths(t *testing.T) {
	for _, c := range []struct {
		glob, path     string
		allows, denies bool
	}{
		{"./**", "/w/a", true, true}, {"./**", "/etc/a", false, false}, {"./**", "../a", false, false},
		{"src/*.go", "src/a.go", true, true}, {"src/*.go", "/w/src/b/a.go", false, true}, {"*.pem", "/etc/a.pem", false, true},
		{"/w/keys/", "/w/keys/a/b", true, true}, {"~/.ssh/**", "/home/u/.ssh/a", false, true},
		{"**/id_[rd]sa", "/w/id_rsa", false, true}, {"**/[id]/a", "/w/[id]/a", true, true}, {"/W/**", "/w/a", false, false},
	} {
		globs, roots := []string{c.glob}, []string{"/w"}
		if allows, denies := Allowing(globs).Trace(c.path, false, roots).Match, Denying(globs).Trace(c.path, false, roots).Match; allows != c.allows || denies != c.denies {
			t.Errorf("%s on %s: it allows %v, and denies %v", c.glob, c.path, allows, denies)
		}
	}
}
