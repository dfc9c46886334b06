package cli

import (
	"encoding/json"
	"os/exec"
	"strings"
	"testing"
	"unicode/utf8"
)

func FuzzPrintable(f *testing.F) {
	f.Add("a\x1b[2J\u009b\u202e\xff\r\né")
	f.Fuzz(func(t *testing.T, text string) {
		encoded, _ := json.Marshal(text)
		safe := printableJSON(encoded)
		var decoded string
		if json.Unmarshal([]byte(safe), &decoded) != nil || utf8.ValidString(text) && decoded != text {
			t.Errorf("%q became %s", text, safe)
		}
		if shown := printable(text) + safe; strings.ContainsFunc(shown, misleads) || !utf8.ValidString(shown) {
			t.Errorf("%q is shown as %q", text, shown)
		}
	})
}

func TestShellWordsReachAShellUnchanged(t *testing.T) {
	words := []string{"plain", "", "two words", "it's", "a$(echo b)c", "a;b", "*", "~", "é\n"}
	got, err := exec.CommandContext(t.Context(), "sh", "-c", `printf '%s|' `+shellWords(words)).Output()
	if want := strings.Join(words, "|") + "|"; err != nil || string(got) != want {
		t.Errorf("got %q, want %q: %v", got, want, err)
	}
}

func FuzzMentions(f *testing.F) {
	f.Add("cat: 'my dir/.env': Permission denied\nopen(/etc/x) = ENOENT", true)
	f.Fuzz(func(t *testing.T, output string, failed bool) {
		found := mentions(output, failed)
		for _, m := range found {
			if m.word == "" || !strings.Contains(output, m.word) || len(found) > maxMentions {
				t.Fatalf("got %+v", found)
			}
		}
	})
}
