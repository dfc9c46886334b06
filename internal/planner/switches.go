package planner

import (
	"maps"
	"slices"
	"strings"

	"github.com/chio-node/chio-node/internal/toolconfig"
)

// A variable such as DRY_RUN=1 or NODE_ENV=test changes what a tool does, and cannot
// be a secret. This file passes those, whatever program they are for.

const (
	maxNumberSize = 5
	maxModeSize   = 64
)

var (
	// modes are values that are passed under any name.
	modes = []string{
		"", "enabled", "disabled", "always", "never", "auto", "none", "all",
		"development", "dev", "production", "prod", "staging", "test", "testing", "local", "release",
		"trace", "debug", "verbose", "info", "warn", "warning", "error", "quiet", "silent", "noninteractive",
	}
	// modeNames end the names of variables that are passed with any short word.
	modeNames = []string{
		"ENV", "ENVIRONMENT", "MODE", "STAGE", "PROFILE", "REGION", "LEVEL", "LOGLEVEL", "LOG", "DEBUG", "VERBOSE",
		"DRY_RUN", "DRYRUN",
	}
	// hostPrefixes and hostSuffixes mark variables about the caller's own process, which are false in a cage.
	hostPrefixes = []string{"CHIO_", "GIT_CONFIG_", "LISTEN_", "SSH_", "SUDO_", "WATCHDOG_", "XDG_"}
	hostSuffixes = []string{"_FD", "_FDS", "_PID", "_PPID", "SHLVL"}
)

// addSwitches passes the caller's switches and modes, but for those that the tool has already.
func (p *planner) addSwitches() {
	given := parseEnviron(p.Env)
	for _, name := range slices.Sorted(maps.Keys(p.variables)) {
		if _, has := given[name]; !has && isSwitchVariable(name, p.variables[name]) {
			p.Env = append(p.Env, name+"="+p.variables[name])
		}
	}
}

func isSwitchVariable(name, value string) bool {
	if !isWord(name, "_") || name == "HOME" || name == "TMPDIR" || isAboutHost(name) {
		return false
	}
	isNumber := len(value) <= maxNumberSize && strings.Trim(value, "0123456789") == ""
	isMode := slices.Contains(modes, strings.ToLower(value)) ||
		hasModeName(name) && len(value) <= maxModeSize && isWord(value, "_-.,:=*+")
	return toolconfig.IsSwitch(value) || (isNumber || isMode) && !toolconfig.IsSecret(name, value)
}

func isAboutHost(name string) bool {
	return slices.ContainsFunc(hostPrefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) }) ||
		slices.ContainsFunc(hostSuffixes, func(suffix string) bool { return strings.HasSuffix(name, suffix) })
}

func hasModeName(name string) bool {
	name = "_" + strings.ToUpper(name)
	return slices.ContainsFunc(modeNames, func(ending string) bool { return strings.HasSuffix(name, "_"+ending) })
}

// isWord reports whether a text has nothing but ASCII letters, digits and some marks.
func isWord(text, marks string) bool {
	const alphanumerics = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	return text != "" && strings.Trim(text, alphanumerics+marks) == ""
}
