package gitfiles

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// identityKeys are the settings of a caller's that an operator's tool gets. None names a command.
var identityKeys = []string{
	"user.name", "user.email", "init.defaultbranch", "core.autocrlf", "core.quotepath", "safe.directory",
	"pull.rebase", "pull.ff", "push.default", "push.autosetupremote", "merge.conflictstyle", "rebase.autostash",
}

const (
	configFile = ".config/git/config"
	ignoreFile = ".config/git/ignore"
	// maxIncludes bounds the files that one configuration may pull in.
	maxIncludes = 100
)

// Identity returns the files that give git in a fresh HOME a user's name, habits and
// ignore list, by relative path. It reads no file: texts has the user's, by absolute
// path, and config is the first. gitDir is that of the repository at hand, if there is one.
func Identity(texts map[string]string, config, home, gitDir string) map[string]string {
	r := reader{texts: texts, home: home, gitDir: gitDir}
	r.read(config)
	var identity strings.Builder
	ignore := filepath.Join(home, ignoreFile)
	for _, s := range r.settings {
		key := s.section + "." + s.name
		if s.subsection == "" && slices.Contains(identityKeys, key) {
			identity.WriteString(s.String())
		}
		if key == "core.excludesfile" {
			ignore = r.expand(s.value)
		}
	}
	return map[string]string{configFile: identity.String(), ignoreFile: texts[ignore]}
}

type reader struct {
	texts        map[string]string
	home, gitDir string
	files        int
	settings     []setting
}

func (r *reader) read(path string) {
	r.files++
	if r.files > maxIncludes {
		return
	}
	for _, s := range parseConfig(r.texts[path]) {
		if s.name == "path" && (s.section == "include" || s.section == "includeif" && r.holds(s.subsection)) {
			r.read(r.expand(s.value))
		} else {
			r.settings = append(r.settings, s)
		}
	}
}

func (r *reader) expand(path string) string {
	if inHome, ok := strings.CutPrefix(path, "~/"); ok {
		return r.home + "/" + inHome
	}
	return path
}

// holds judges the conditions on a repository's place. Others count as false.
func (r *reader) holds(condition string) bool {
	kind, glob, _ := strings.Cut(condition, ":")
	if r.gitDir == "" || kind != "gitdir" && kind != "gitdir/i" {
		return false
	}
	glob = r.expand(glob)
	if !filepath.IsAbs(glob) {
		glob = "/**/" + glob
	}
	if strings.HasSuffix(glob, "/") {
		glob += "**"
	}
	path := r.gitDir
	if kind == "gitdir/i" {
		glob, path = strings.ToLower(glob), strings.ToLower(path)
	}
	matched, _ := doublestar.Match(glob, path)
	return matched
}
