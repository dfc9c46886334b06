package toolconfig

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chio-node/chio-node/internal/hostpath"
)

// pipRoles are by the name of a flag.
var pipRoles = map[string]role{
	"cache-dir": roleScratch, "log": roleScratch, "log-file": roleScratch, "local-log": roleScratch,
	"proxy": roleLeftOut, "cert": roleAuthority, "python": roleInput,
	"index-url": roleInputs, "extra-index-url": roleInputs, "find-links": roleInputs,
	"constraint": roleRequirements, "build-constraint": roleRequirements, "requirement": roleRequirements,
}

// carryPip puts each of pip's files where it has the rank that it has outside.
func carryPip(_ context.Context, u *User, s *Settings) error {
	s.adaptVariables(u, func(name string) (role, bool) {
		key, isPips := strings.CutPrefix(name, "PIP_")
		if isPips {
			s.explainPip(pipName(key))
		}
		return pipRoles[pipName(key)], isPips
	})
	for inHome, path := range u.pipUserFiles() {
		text, err := s.read(path)
		if err != nil {
			return err
		}
		if text != "" {
			s.Files[inHome] = s.fileAdapter(u, path).cleanPipConf(path, text)
		}
	}
	for _, path := range slices.Concat(u.pipGlobalFiles(), u.pipSiteFiles()) {
		text, err := s.read(path)
		if err != nil {
			return err
		}
		if text != "" {
			s.replaceAt(u, path, text, s.fileAdapter(u, path).cleanPipConf(path, text))
			s.passVariables(u, "XDG_CONFIG_DIRS")
		}
	}
	a := s.variableAdapter(u)
	named := a.locate(u.Variables["PIP_CONFIG_FILE"])
	if named != os.DevNull {
		a.showNamed(named, func(text string) string { return a.cleanPipConf(named, text) })
	}
	return nil
}

// pipUserFiles returns the user's files by their paths in the session's HOME.
func (u *User) pipUserFiles() map[string]string {
	return map[string]string{
		".pip/pip.conf": u.home(".pip/pip.conf"), ".config/pip/pip.conf": u.configHome("pip/pip.conf"),
	}
}

func (u *User) pipGlobalFiles() []string {
	return append(u.inConfigDirs("pip/pip.conf"), "/etc/pip.conf")
}

// inConfigDirs returns a path in each of XDG_CONFIG_DIRS.
func (u *User) inConfigDirs(path string) []string {
	var paths []string
	for _, dir := range filepath.SplitList(cmp.Or(u.Variables["XDG_CONFIG_DIRS"], "/etc/xdg")) {
		if filepath.IsAbs(dir) {
			paths = append(paths, filepath.Join(dir, path))
		}
	}
	return paths
}

// pipSiteFiles returns the file of the active environment, if one is active.
func (u *User) pipSiteFiles() []string {
	prefix := cmp.Or(u.Variables["VIRTUAL_ENV"], u.Variables["CONDA_PREFIX"])
	if !filepath.IsAbs(prefix) {
		return nil
	}
	return []string{filepath.Join(prefix, "pip.conf")}
}

func (a adapter) cleanPipConf(path, text string) string {
	conf, err := parsePipConf(path, text)
	if err != nil {
		return unreadable(err)
	}
	for i, section := range conf {
		conf[i].options = nil
		for _, option := range section.options {
			name := pipName(option.key)
			a.settings.explainPip(name)
			if value, keep := a.adapt(name, option.value, pipRoles[name]); keep {
				conf[i].options = append(conf[i].options, pipOption{option.key, value})
			}
		}
	}
	return conf.String()
}

// explainPip adds the advice for a setting that cannot follow.
func (s *Settings) explainPip(name string) {
	if name == "client-cert" {
		s.explain("Could not find the TLS certificate file",
			"pip's client-cert holds a private key, so it stays outside; download the packages there")
	}
}

// showRequirements shows the cage a file of requirements or constraints, and those that it includes.
func (a adapter) showRequirements(path string, depth int) {
	if depth > maxIncludeDepth || slices.Contains(a.settings.Sources, hostpath.Resolve(path)) {
		return
	}
	a.showNamed(path, func(text string) string {
		for _, included := range requirementOptions(text, "-r", "--requirement", "-c", "--constraint") {
			if !filepath.IsAbs(included) {
				included = filepath.Join(filepath.Dir(path), included)
			}
			a.showRequirements(included, depth+1)
		}
		a.allow(requirementOptions(text, "-f", "--find-links")...)
		return textWithoutSecrets(text)
	})
}

// requirementOptions returns the values that a file of requirements gives to some options.
func requirementOptions(text string, names ...string) []string {
	var values []string
	for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
		for _, name := range names {
			rest, found := strings.CutPrefix(strings.TrimSpace(line), name)
			if words := strings.Fields(strings.TrimPrefix(rest, "=")); found && len(words) > 0 {
				values = append(values, strings.Trim(words[0], `"'`))
			}
		}
	}
	return values
}
