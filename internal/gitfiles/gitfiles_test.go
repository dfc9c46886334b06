package gitfiles

import (
	"math/rand/v2"
	"os/exec"
	"strings"
	"testing"

	"github.com/chio-node/chio-node/internal/testhost"
)

func TestParsingAgreesWithGit(t *testing.T) {
	testhost.NeedPrograms(t, "git")
	random := rand.New(rand.NewPCG(1, 1))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	for range 20 {
		text := pick("", "\uFEFF")
		for range 20 {
			text += pick("[user]", "[User] ", `[includeIf "gitdir:~/A \"b\"/"]`) + pick("\n", "\r\n", " ; note\n", "")
			text += pick("name", "\tE-Mail") + pick("=", " = ")
			for range random.IntN(5) {
				text += pick("a", "é", " ", `" q#; "`, `\n`, `\\`, `\"`, "\\\nb", "[x]", "=")
			}
			text += pick("\n", "\r\n\r\n", " # note\n")
		}
		git := exec.CommandContext(t.Context(), "git", "config", "--null", "--list", "--file", "-")
		git.Stdin = strings.NewReader(text)
		want, err := git.Output()
		testhost.Must(t, err)
		var got strings.Builder
		for _, s := range parseConfig(text) {
			got.WriteString(strings.TrimSuffix(s.section+"."+s.subsection, ".") + "." + s.name + "\n" + s.value + "\x00")
		}
		if got.String() != string(want) {
			t.Fatalf("for %q\ngot  %q\nwant %q", text, &got, want)
		}
	}
}

func FuzzConfig(f *testing.F) {
	f.Add("[user]\n\tname = \"A \\\"B\\\"\" ; note\n[a \"b\"]c")
	f.Fuzz(func(t *testing.T, text string) {
		for _, s := range parseConfig(text) {
			// No value may turn into further settings when it is written for the cage.
			s.subsection = ""
			if again := parseConfig(s.String()); len(again) != 1 || again[0] != s {
				t.Fatalf("%+v became %+v", s, again)
			}
		}
	})
}

func TestAnOperatorsToolGetsOnlyTheIdentity(t *testing.T) {
	texts := map[string]string{
		"/home/.gitconfig": `[user]
			email = home@example.test
		[core]
			fsmonitor = command
			excludesfile = ~/ignored
		[include]
			path = /home/.gitconfig-name
		[includeIf "gitdir:~/work/"]
			path = ~/.gitconfig-work`,
		"/home/.gitconfig-name": "[user]\nname = Name",
		"/home/.gitconfig-work": "[user]\nemail = work@example.test\n[include]\npath = ~/.gitconfig-work",
		"/home/ignored":         "*.swp\n",
	}
	for dir, atWork := range map[string]bool{"/home/work/project/.git": true, "/home/play/.git": false} {
		files := Identity(texts, "/home/.gitconfig", "/home", dir)
		config := files[configFile]
		if strings.Contains(config, "work@") != atWork || strings.Contains(config, "command") || !strings.Contains(config, `"Name"`) ||
			files[ignoreFile] != "*.swp\n" {
			t.Errorf("in %s: got %q", dir, files)
		}
	}
}
