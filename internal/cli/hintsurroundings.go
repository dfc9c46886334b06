package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chio-node/chio-node/internal/gitfiles"
	"github.com/chio-node/chio-node/internal/hostpath"
	"github.com/chio-node/chio-node/internal/printable"
	"github.com/chio-node/chio-node/internal/toolconfig"
)

// This file explains the failures in which a tool names no path: it missed a
// setting, a variable, or a file in a directory above its own.

func (s *summary) mentions(signs ...string) bool {
	return slices.ContainsFunc(signs, func(sign string) bool { return strings.Contains("\n"+s.output, sign) })
}

// gapHints explains the steps that failed for a setting which could not follow the tool.
func (s *summary) gapHints() (lines []string) {
	for _, gap := range s.launch.Gaps {
		if s.mentions(gap.Sign) && (gap.Has == "" || exists(gap.Has)) && !exists(gap.Lacks) {
			lines = append(lines, gap.Advice)
		}
	}
	return lines
}

// isUngranted reports whether the host has a path that the cage lacks, and that a flag could give it.
func (s *summary) isUngranted(path string) bool {
	if !exists(path) {
		return false
	}
	sight, err := s.view.Explain(path)
	return err == nil && sight.Grant.Path == "" && mayWiden(s.launch, &sight)
}

// repositoryHint explains a repository that git would have found above the working directory.
func (s *summary) repositoryHint() string {
	if !s.mentions("not a git repository", "Not a git repository") {
		return ""
	}
	repository, found := gitfiles.Find(hostpath.Resolve(s.launch.Dir))
	if !found || !s.isUngranted(repository.Store) {
		return ""
	}
	if hostpath.Within(hostpath.Resolve(os.Getenv("HOME")), repository.Top) {
		return fmt.Sprintf("the repository at %s holds your whole home, and so is not granted", repository.Top)
	}
	return fmt.Sprintf("the repository at %s is not granted (to allow it: --read %s --write %s)",
		repository.Top, printable.Word(repository.Top), printable.Word(repository.Store))
}

// hoistedHint explains the packages that Node.js would have found above the working directory.
func (s *summary) hoistedHint() string {
	if !s.mentions("Cannot find module", "Cannot find package", "Could not resolve", ": not found") {
		return ""
	}
	var missing []string
	for dir := filepath.Dir(s.launch.Dir); filepath.IsAbs(dir) && dir != "/"; dir = filepath.Dir(dir) {
		if s.isUngranted(dir + "/node_modules") {
			missing = append(missing, dir+"/node_modules")
		}
	}
	if len(missing) == 0 {
		return ""
	}
	return fmt.Sprintf("%s is not granted (to allow it: %s)", missing[0], readFlags(missing))
}

// cagesOwnVariables have values of the cage's own, or are of no use in it.
var cagesOwnVariables = []string{"HOME", "TMPDIR", "PWD", "OLDPWD", "SHLVL", "SSH_AUTH_SOCK", "SSL_CERT_FILE"}

// variableHints names the caller's variables that the tool did not get, if its
// command refers to them, or it has failed and its output does.
func (s *summary) variableHints(failed bool) (lines []string) {
	isNamePart := func(r rune) bool {
		return r == '_' || r >= '0' && r <= '9' || r >= 'A' && r <= 'Z' || r >= 'a' && r <= 'z'
	}
	var names []string
	for _, reference := range strings.Split(strings.Join(s.argv, " "), "$")[1:] {
		reference = strings.TrimPrefix(reference, "{")
		names = append(names, strings.TrimSuffix(reference, strings.TrimLeftFunc(reference, isNamePart)))
	}
	if failed {
		names = append(names, strings.FieldsFunc(s.output, func(r rune) bool { return !isNamePart(r) })...)
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		value := os.Getenv(name)
		isGiven := func(variable string) bool { return strings.HasPrefix(variable, name+"=") }
		switch {
		case value == "" || len(name) < 3 || name != strings.ToUpper(name) || strings.HasSuffix(name, "_PROXY"):
		case slices.Contains(cagesOwnVariables, name) || slices.ContainsFunc(s.launch.Env, isGiven):
		case toolconfig.IsSecret(name, value):
			lines = append(lines, fmt.Sprintf("%s was not passed, as it looks like a secret; --credential lets a tool use one unseen "+
				"(to show it all the same: --env %s)", name, name))
		default:
			lines = append(lines, fmt.Sprintf("%s was not passed (to pass it: --env %s)", name, name))
		}
	}
	return lines
}

// systemSockets are in the paths of those that the C library tries by itself, and does without.
var systemSockets = []string{"/nscd/", "/run/systemd/", "/var/lib/sss/", "/dev/log", "/winbindd/"}

// socketHints names the host's sockets that the tool tried to connect to.
func (s *summary) socketHints() (lines []string) {
	for _, path := range s.reply.Result.Sockets {
		isSystems := slices.ContainsFunc(systemSockets, func(part string) bool { return strings.Contains(path, part) })
		if isSystems || !isSocket(path) {
			continue
		}
		if sight, err := s.view.Explain(path); err == nil && mayWiden(s.launch, &sight) {
			lines = append(lines, s.hint(mention{}, &sight, nil))
		}
	}
	return lines
}
