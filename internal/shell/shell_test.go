package shell

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestWhatACommandDoes(t *testing.T) {
	for text, want := range map[string]string{
		"rm -rf /":                     "root destructive",
		"true && /bin/rm -r -f '/'*":   "root destructive",
		"sudo -u root rm -fr /":        "root destructive elevated",
		"echo $(rm --recursive //)":    "root destructive",
		"bash <<END\nrm -rf /\nEND":    "root destructive",
		"rm -rf /\nif then (":          "root destructive",
		"rm -rf /tmp/build":            "destructive",
		"git reset --hard":             "destructive",
		"echo 'rm -rf /' sudo":         "",
		"cat <<END\nrm -rf /\nEND":     "",
		"rm notes":                     "",
		strings.Repeat("(", 201):       "unread",
		strings.Repeat("a", MaxSize+1): "unread",
	} {
		s := Read(text)
		var got []string
		for i, holds := range []bool{s.RemovesRoot, s.Destructive, s.Elevated, s.Unread != nil} {
			if holds {
				got = append(got, []string{"root", "destructive", "elevated", "unread"}[i])
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%.50q: got %q, want %q", text, got, want)
		}
	}
}

// However a command is quoted and wrapped, its words and paths are still seen.
func TestDisguisesHideNothing(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	for range 2000 {
		text := ""
		for _, letter := range strings.Split("cat dir/.env", "") {
			if letter == " " {
				text += pick(" ", "\t", " \\\n ")
			} else {
				text += pick(letter, letter, `\`+letter, `"`+letter+`"`, "'"+letter+"'", letter+"''")
			}
		}
		for range random.IntN(maxDepth) {
			quoted := "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
			text = pick("sh -c "+quoted, "env A=b bash -lc "+quoted, "eval "+quoted, "true; ( "+text+" )", `echo "$( `+text+` )"`, "if true; then "+text+"; fi")
		}
		if s := Read(text); !slices.Contains(s.Texts, "cat dir/.env") || !slices.Contains(s.Paths, "dir/.env") {
			t.Fatalf("%s: %+v", text, s)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, seed := range []string{"a | b >c", "sudo sh -c 'rm -rf /'", "x=$'\\x41' eval \"$(b)\"", "sh <<<a; (", "env -u"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if s := Read(text); s.Texts[0] != text || s.RemovesRoot && !s.Destructive {
			t.Fatalf("%+v", s)
		}
		ReadArgv(strings.Split(text, " "))
	})
}
