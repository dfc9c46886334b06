package toolconfig

import (
	"cmp"

	"github.com/chio-node/chio-node/internal/printable"
)

// signingFailures are what git and ssh-keygen print when they cannot sign.
var signingFailures = []string{
	"gpg failed to sign", "failed to write commit object", "failed reading ssh signing data",
	"Couldn't load public key", "Couldn't get agent socket", "No private key found", "defaultKeyCommand",
}

// signerProgram is what git runs in the cage in place of gpg and ssh-keygen.
const signerProgram = "/.chio/settings/git-sign"

// tagGuard follows a run of ssh-keygen. Before 2.44, git makes an unsigned tag when
// that fails, and stops only if it succeeds and the signature is missing.
const tagGuard = ` "$@" && exit
status=$?
for text; do :; done
[ "$2" = sign ] && head -n 1 "$text" | grep -q '^object ' || exit $status
`

// WithholdSigning sees that git fails, and says why, where it would sign with the user's key.
func (s *Settings) WithholdSigning() {
	advice := "git could not sign, as your key stays outside the cage (to let it sign commits: --profile git-sign)"
	for _, sign := range signingFailures {
		s.explain(sign, advice)
	}
	if s.signsWithSSH {
		s.StandIns[signerProgram] = "#!/bin/sh\n" + printable.Word(cmp.Or(s.sshSigner, "ssh-keygen")) + tagGuard
		s.SetGit("gpg.ssh.program", signerProgram)
	}
}

// noteSigning takes in one of git's settings, if it says how git signs.
func (s *Settings) noteSigning(u *User, g *gitSetting) {
	switch g.key() {
	case "gpg.format":
		s.signsWithSSH = s.signsWithSSH || string(g.Value) == "ssh"
	case "gpg.ssh.program":
		s.sshSigner = u.expandHome(string(g.Value))
	}
}

// SignThrough has git run a command in place of gpg and ssh-keygen, with their arguments added.
func (s *Settings) SignThrough(argv ...string) {
	script := "#!/bin/sh\nexec"
	for _, word := range argv {
		script += " " + printable.Word(word)
	}
	s.StandIns[signerProgram] = script + ` "$@"` + "\n"
	s.SetGit("gpg.program", signerProgram)
	s.SetGit("gpg.ssh.program", signerProgram)
}
