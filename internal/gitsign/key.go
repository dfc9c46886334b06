package gitsign

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/chio-node/chio-node/internal/outside"
)

// A Key is the one with which git would sign in the project, outside the cage.
type Key struct {
	ssh bool
	// name is a key's id for gpg, and for ssh a file or a public key.
	name    string
	program string
	environ []string
}

// FindKey asks git for the key of the project in dir. inRoot reports whether a tool
// can write a file. Such a file may choose among the user's keys, and names no program.
func FindKey(ctx context.Context, dir string, environ []string, inRoot func(path string) bool) (Key, error) {
	listing, err := outside.Output(ctx, []string{"git", "config", "--list", "--null", "--show-scope", "--show-origin"}, dir, environ)
	if err != nil {
		return Key{}, err
	}
	settings := map[string]string{}
	for fields := strings.Split(string(listing), "\x00"); len(fields) >= 3; fields = fields[3:] {
		name, value, _ := strings.Cut(fields[2], "\n")
		name = strings.Replace(name, "gpg.openpgp.", "gpg.", 1)
		file, isFile := strings.CutPrefix(fields[1], "file:")
		writable := fields[0] == "local" || fields[0] == "worktree" || isFile && inRoot(file)
		if !writable || name == "user.signingkey" || name == "gpg.format" {
			settings[name] = value
		}
	}
	// The cage has the terminal, so nothing outside may prompt on it.
	environ = slices.DeleteFunc(slices.Clone(environ), func(entry string) bool { return strings.HasPrefix(entry, "GPG_TTY=") })
	key := Key{name: settings["user.signingkey"], environ: environ}
	switch format := settings["gpg.format"]; format {
	case "", "openpgp":
		key.program = cmp.Or(settings["gpg.program"], "gpg")
		key.name = cmp.Or(key.name, committer(ctx, dir, environ))
	case "ssh":
		key.ssh, key.program = true, cmp.Or(settings["gpg.ssh.program"], "ssh-keygen")
		err = key.settleSSH(ctx, settings["gpg.ssh.defaultkeycommand"])
	default:
		err = fmt.Errorf("git's gpg.format is %.20q, and only openpgp and ssh can sign through chio", format)
	}
	key.program = key.inHome(key.program)
	if strings.HasPrefix(key.program, "/") && inRoot(key.program) {
		return Key{}, fmt.Errorf("git signs with %s, which a tool could change; keep that outside the roots", key.program)
	}
	return key, err
}

// committer returns the name and address by which git picks a key of gpg's when none is set.
func committer(ctx context.Context, dir string, environ []string) string {
	ident, _ := outside.Output(ctx, []string{"git", "var", "GIT_COMMITTER_IDENT"}, dir, environ)
	return string(ident[:bytes.IndexByte(ident, '>')+1])
}

func (k *Key) settleSSH(ctx context.Context, defaultCommand string) error {
	if k.name == "" && defaultCommand != "" {
		output, err := outside.Output(ctx, []string{"sh", "-c", defaultCommand}, "/", k.environ)
		if err != nil {
			return fmt.Errorf("git's gpg.ssh.defaultKeyCommand: %w", err)
		}
		k.name, _, _ = strings.Cut(string(output), "\n")
	}
	if k.name == "" {
		return errors.New("git has no user.signingKey")
	}
	if strings.HasPrefix(k.name, "ssh-") {
		k.name = literalMark + k.name
	}
	k.name = k.inHome(k.name)
	return nil
}

// literalMark begins a signing key that is written out, rather than kept in a file.
const literalMark = "key::"

func (k *Key) inHome(path string) string {
	rest, found := strings.CutPrefix(path, "~/")
	if !found {
		return path
	}
	return os.Getenv("HOME") + "/" + rest
}

// SSHName returns what user.signingKey must be in the cage, or nothing for a key of gpg's.
func (k *Key) SSHName() string {
	if !k.ssh {
		return ""
	}
	return k.name
}

// is reports whether a request is for this key.
func (k *Key) is(asked *request) bool {
	if literal, isLiteral := strings.CutPrefix(k.name, literalMark); isLiteral {
		return asked.SSH && asked.KeyText == literal
	}
	return asked.SSH == k.ssh && asked.Key == k.name
}

func (k *Key) sign(ctx context.Context, commit []byte, scratch string) reply {
	if !k.ssh {
		return k.run(ctx, commit, "--status-fd=2", "-bsau", k.name)
	}
	keyFile, commitFile := k.name, scratch+"/commit"
	err := os.WriteFile(commitFile, commit, 0o600)
	if literal, isLiteral := strings.CutPrefix(k.name, literalMark); isLiteral {
		keyFile = scratch + "/key"
		err = errors.Join(err, os.WriteFile(keyFile, []byte(literal), 0o600))
	}
	if err != nil {
		return failure(err)
	}
	answer := k.run(ctx, nil, "-Y", "sign", "-n", "git", "-f", keyFile, commitFile)
	if answer.Failed {
		return answer
	}
	signature, err := os.ReadFile(commitFile + ".sig")
	if err != nil {
		return failure(err)
	}
	return reply{Stdout: signature}
}

// verify has gpg check a signature against the user's public keys, without fetching or adding one.
func (k *Key) verify(ctx context.Context, asked *request, scratch string) reply {
	if k.ssh {
		return failure(errors.New("the project signs with ssh, so gpg's keys are not granted"))
	}
	file := scratch + "/signature"
	if err := os.WriteFile(file, asked.Signature, 0o600); err != nil {
		return failure(err)
	}
	return k.run(ctx, asked.Text, "--no-auto-key-retrieve", "--no-auto-key-import",
		"--keyid-format=long", "--status-fd=1", "--verify", file, "-")
}

func (k *Key) run(ctx context.Context, input []byte, args ...string) reply {
	stdout, stderr, err := outside.Filter(ctx, append([]string{k.program}, args...), input, k.environ)
	if err != nil && len(stderr) == 0 {
		return failure(err)
	}
	return reply{Stdout: stdout, Stderr: stderr, Failed: err != nil}
}

func failure(err error) reply {
	return reply{Stderr: fmt.Appendf(nil, "chio: %v\n", err), Failed: true}
}
