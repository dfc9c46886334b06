package toolconfig

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/chio-node/chio-node/internal/testhost"
)

func TestThePublicHalfIsReadFromALockedKey(t *testing.T) {
	testhost.NeedPrograms(t, "ssh-keygen")
	key := testhost.Dir(t) + "/key"
	generate := exec.CommandContext(t.Context(), "ssh-keygen", "-q", "-t", "ecdsa", "-a", "1", "-N", "passphrase", "-C", "", "-f", key)
	if output, err := generate.CombinedOutput(); strings.Contains(string(output), "No user exists") {
		t.Skip("ssh-keygen needs an account")
	} else {
		testhost.Must(t, err)
	}
	private, _ := os.ReadFile(key)
	public, _ := os.ReadFile(key + ".pub")
	if got := publicHalf(string(private)); got != strings.TrimSpace(string(public))+"\n" {
		t.Errorf("got %q, want %q", got, public)
	}
}

func FuzzSSH(f *testing.F) {
	f.Add("IdentityFile = \"~/a b\" c\r\n")
	f.Add("SetEnv A=1 API_TOKEN=word")
	f.Add("-----BEGIN OPENSSH PRIVATE KEY-----\nb3BlbnNzaC1rZXktdjEAAAAABG5vbmU=\n-----END OPENSSH PRIVATE KEY-----\n")
	f.Fuzz(func(t *testing.T, text string) {
		publicHalf(text)
		line, _, _ := strings.Cut(text, "\n")
		keyword, arguments := splitSSHLine(line)
		if keyword != "setenv" {
			return
		}
		keyword, arguments = splitSSHLine(withoutSSHSecret(keyword, arguments))
		if isSSHSecret(keyword, arguments, "") {
			t.Errorf("%q keeps a secret: %q", line, arguments)
		}
	})
}
