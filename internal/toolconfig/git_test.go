package toolconfig

import (
	"math/rand/v2"
	"os"
	"os/exec"
	"reflect"
	"strings"
	"testing"

	"github.com/chio-node/chio-node/internal/testhost"
)

func TestGitReadsBackWhatIsWrittenForIt(t *testing.T) {
	testhost.NeedPrograms(t, "git")
	random := rand.New(rand.NewPCG(2, 2))
	pieces := []string{"a", "é", "\xe9", " ", "\t", `"`, `\`, "#", ";", "[x]", "=", ".", "\r", "\n"}
	text := func(pieces []string) (text string) {
		for range random.IntN(6) {
			text += pieces[random.IntN(len(pieces))]
		}
		return text
	}
	var want gitConfig
	var file strings.Builder
	for range 500 {
		// Git allows no line break in the name of a subsection.
		g := gitSetting{Section: "section", Subsection: text(pieces[:len(pieces)-1]), Name: "name"}
		if random.IntN(10) > 0 {
			g.Value = []byte(text(pieces))
		}
		want.Settings = append(want.Settings, g)
		file.WriteString(g.String())
	}
	got, err := listGitConfig(t.Context(), "git", file.String(), nil, "--file", "-")
	testhost.Must(t, err)
	if len(got.Settings) != len(want.Settings) {
		t.Fatalf("git read %d settings of %d", len(got.Settings), len(want.Settings))
	}
	for i, g := range got.Settings {
		if !reflect.DeepEqual(g, want.Settings[i]) {
			t.Fatalf("%q became %q", want.Settings[i], g)
		}
	}
}

func TestWhichOfGitsSettingsAreSecret(t *testing.T) {
	for line, want := range map[string]bool{
		"user.signingkey=ABCDEF01":                           false,
		"alias.token=log --oneline":                          false,
		"credential.username=me":                             false,
		"credential.usehttppath=true":                        false,
		"http.extraheader=X-Team: builds":                    false,
		"transfer.credentialsinurl=die":                      false,
		"trailer.sign.key=Signed-off-by":                     false,
		"alias.q=!GH_TOKEN=$(pass gh) gh":                    false,
		"alias.q=!GH_TOKEN=word gh":                          true,
		"core.sshcommand=sshpass -p word ssh":                true,
		"credential.helper=store":                            true,
		"http.extraheader=Cookie: a=b":                       true,
		"sendemail.smtppass=word":                            true,
		"hub.oauthtoken=word":                                true,
		"cloud.accesskey=word":                               true,
		"alias.up=!curl -H 'Authorization: Bearer 12345678'": true,
	} {
		key, value, _ := strings.Cut(line, "=")
		if isGitSecret(newGitSetting(key, []byte(value))) != want {
			t.Errorf("%s: got %v", line, !want)
		}
	}
}

func TestUnchangedSettingsRunNoProgram(t *testing.T) {
	testhost.NeedPrograms(t, "git")
	dir := testhost.Dir(t)
	counting := dir + "/git"
	// Another process writes it, since one that this process had open could not be executed.
	script := "#!/bin/sh\necho >>" + dir + "/runs\nexec git \"$@\"\n"
	testhost.Must(t, exec.CommandContext(t.Context(), "sh", "-c", `printf %s "$1" >"$0" && chmod +x "$0"`, counting, script).Run())
	u := &User{MemoDir: dir + "/memos"}
	for i, step := range []struct {
		name string
		runs int
	}{{"one", 1}, {"one", 1}, {"two", 2}, {"one", 2}} {
		config, err := parseGitConfig(t.Context(), u, counting, "[user]\nname = "+step.name)
		testhost.Must(t, err)
		runs, _ := os.ReadFile(dir + "/runs")
		if len(runs) != step.runs || string(config.Settings[0].Value) != step.name {
			t.Errorf("step %d: got %q after %d runs", i, config.Settings, len(runs))
		}
	}
}
