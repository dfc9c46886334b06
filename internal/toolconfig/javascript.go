package toolconfig

import (
	"cmp"
	"context"
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

// npm, pnpm, Yarn and Corepack read each other's files and variables, so their
// settings are carried together. Each file is copied to where its tool looks for
// it, and so keeps its rank against the project's own.

type jsTool string

const (
	toolNpm      jsTool = "npm"
	toolPnpm     jsTool = "pnpm"
	toolYarn     jsTool = "yarn"
	toolCorepack jsTool = "corepack"
)

// jsPrefixes begin the names of each tool's variables, in any case.
var jsPrefixes = map[string]jsTool{
	"npm_config_": toolNpm, "pnpm_config_": toolPnpm, "yarn_": toolYarn, "corepack_": toolCorepack,
}

// javaScript is one pass over the settings of the JavaScript tools.
type javaScript struct {
	u *User
	s *Settings
	// brokered puts a placeholder where each login was, since some commands send nothing without one.
	brokered bool
	// own has the settings that are the user's, secrets included. Of two for one thing, the first counts.
	own []jsSetting
	// files are for HOME, by relative path.
	files map[string]string
	// carried has the host's files that have been dealt with.
	carried map[string]bool
	// hasForeign says that one of the user's files lies where a tool could write it.
	hasForeign bool
	// pnpmStore is the store that pnpm is told to use if the user names none.
	pnpmStore string
	// globalConfig is npm's global file, if npm was asked for that.
	globalConfig string
	// public is the default registry of npm, if the user has named no other.
	public string
}

// A jsSource is a file of settings, or the environment, which has no path.
type jsSource struct {
	tool jsTool
	path string
	edit func(text string, edit editor) (string, error)
	// expands says that ${NAME} in a value stands for a variable.
	expands bool
	// foreign says that a tool could have written the file. It then grants nothing, and learns no variable.
	foreign bool
}

func (from *jsSource) String() string { return cmp.Or(from.path, "your environment") }

const offlineAdvice = "a package is not in the cache, and the tool is offline (to allow it: --profile npm-registry)"

func carryJavaScript(_ context.Context, u *User, s *Settings) error {
	j := &javaScript{u: u, s: s}
	j.gap(offlineAdvice, "ENOTCACHED", "ERR_PNPM_NO_OFFLINE", "in package mirror")
	return j.carry()
}

func (j *javaScript) carry() error {
	j.files, j.carried = map[string]string{}, map[string]bool{}
	j.keepPnpmHome()
	j.carryVariables()
	j.carryNodeVariables()
	for _, step := range []func() error{j.carryPnpm, j.carryNpm, j.carryYarn} {
		if err := step(); err != nil {
			return err
		}
	}
	j.carryAncestors()
	maps.Copy(j.s.Files, j.files)
	return nil
}

func (j *javaScript) carryVariables() {
	for _, name := range slices.Sorted(maps.Keys(j.u.Variables)) {
		tool, key := jsVariable(name)
		if tool == "" {
			continue
		}
		value := j.u.Variables[name]
		if tool == toolPnpm && strings.HasPrefix(value, "{") {
			j.s.Env[name] = string(j.editJSON([]string{strings.ToLower(key)}, []byte(value)))
			continue
		}
		if value, keep := j.edit(&jsSource{tool: tool, expands: tool == toolNpm}, npmKeys(key), value); keep {
			j.s.Env[name] = value
		}
	}
}

// jsVariable returns the tool that a variable is for, if any, and the key that it sets.
func jsVariable(name string) (jsTool, string) {
	for prefix, tool := range jsPrefixes {
		if len(name) > len(prefix) && strings.EqualFold(name[:len(prefix)], prefix) {
			return tool, name[len(prefix):]
		}
	}
	return "", ""
}

// carryFile puts a copy of one of the user's files at a path in HOME. With no such
// path, the copy stands in for the file itself.
func (j *javaScript) carryFile(from jsSource, inHome string) error {
	if !filepath.IsAbs(from.path) || j.carried[from.path] {
		return nil
	}
	j.carried[from.path] = true
	// Whoever may write all of the home can already choose what the user runs.
	from.foreign = j.u.InRoot(from.path) && !j.u.InRoot(j.u.home("."))
	j.hasForeign = j.hasForeign || from.foreign
	text, err := j.s.read(from.path)
	if err != nil || text == "" {
		return err
	}
	first := len(j.own)
	edited := j.editFile(&from, text)
	slices.Reverse(j.own[first:]) // in a file, the last line counts
	if inHome != "" {
		j.files[inHome] = edited
	} else if edited != text || !j.u.Shows(from.path) {
		j.s.standIn(j.u, from.path, edited)
	}
	return nil
}

// invalidYAML stands for a file that cannot be parsed.
const invalidYAML = "\"chio could not parse the file that this one stands for\n"

// editFile returns the cage's copy of a file. That of a file which cannot be
// parsed cannot be either, so that only the tool which reads it fails.
func (j *javaScript) editFile(from *jsSource, text string) string {
	edited, err := from.edit(text, func(keys []string, value string) (string, bool) {
		return j.edit(from, keys, value)
	})
	if err != nil {
		j.gap("the settings in "+from.path+" cannot be read: "+err.Error(), filepath.Base(from.path))
		return invalidYAML
	}
	return edited
}

// carryAncestors sees to the files in the working directory and above it. Yarn
// reads them all, and npm and pnpm read those at the top of a monorepo.
func (j *javaScript) carryAncestors() {
	if !filepath.IsAbs(j.u.Dir) {
		return
	}
	for dir := j.u.Dir; dir != "/"; dir = filepath.Dir(dir) {
		j.carryAncestor(npmrcAt(filepath.Join(dir, ".npmrc")))
		j.carryAncestor(yarnrcAt(filepath.Join(dir, ".yarnrc")))
		j.carryAncestor(berryrcAt(filepath.Join(dir, j.berryFileName())))
	}
}

func (j *javaScript) carryAncestor(from jsSource) {
	if j.carried[from.path] || !isFile(from.path) {
		return
	}
	from.foreign = true
	if j.u.InRoot(from.path) {
		text, _ := readFile(from.path) // a project's file must not be able to stop a launch
		// The tools read this file as it is. It is only searched for what would fail.
		_, _ = from.edit(text, func(keys []string, value string) (string, bool) {
			j.noteReferences(&from, keys, value)
			if j.brokered && newJSSetting(from.tool, keys, value).kind() == jsAuthority {
				j.gap("the certificates in "+from.path+" shut out the broker; name them in your home's file instead",
					"SELF_SIGNED_CERT", "UNABLE_TO_", "UnknownIssuer", "self-signed certificate", "unable to verify")
			}
			return value, true
		})
		return
	}
	text, err := j.s.readAbove(from.path)
	if err != nil {
		j.s.note("some settings were left out: " + err.Error())
	}
	if text == "" {
		return
	}
	unedited, err := from.edit(text, func(_ []string, value string) (string, bool) { return value, true })
	edited := j.editFile(&from, text)
	if err == nil && edited == unedited && !mayHideSecret(text) {
		edited = text // or git would find the file changed
	}
	j.s.StandIns[from.path] = edited
}

// mayHideSecret reports whether a line that is not a plain setting, such as a comment, could hold a secret.
func mayHideSecret(text string) bool {
	for line := range strings.Lines(text) {
		isPlain := strings.ContainsAny(line, "=: ") && !strings.ContainsAny(line, "#;")
		if strings.Contains(line, "\x00") || WithoutPasswords(line) != line || !isPlain && IsSecret(line, line) {
			return true
		}
	}
	return false
}

// gap gives some advice when a tool prints one of the signs.
func (j *javaScript) gap(advice string, signs ...string) {
	for _, sign := range signs {
		j.s.explain(sign, advice)
	}
}
