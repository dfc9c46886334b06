package toolconfig

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
)

// A gitSetting is one line of a git configuration. Its section and name are in lower case.
type gitSetting struct {
	Section, Subsection, Name string
	// Value is nil if the line has no equals sign. It need not be UTF-8.
	Value []byte
}

func newGitSetting(key string, value []byte) gitSetting {
	section, rest, _ := strings.Cut(key, ".")
	dot := strings.LastIndexByte(rest, '.')
	return gitSetting{strings.ToLower(section), rest[:max(dot, 0)], strings.ToLower(rest[dot+1:]), value}
}

func (g gitSetting) key() string {
	if g.Subsection == "" {
		return g.Section + "." + g.Name
	}
	return g.Section + "." + g.Subsection + "." + g.Name
}

func (g gitSetting) isInclude() bool {
	return g.Name == "path" && (g.Section == "include" || g.Section == "includeif")
}

var gitQuoter = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// String returns the setting as a configuration file has it.
func (g gitSetting) String() string {
	header := g.Section
	if g.Subsection != "" {
		header += ` "` + gitQuoter.Replace(g.Subsection) + `"`
	}
	if g.Value == nil {
		return fmt.Sprintf("[%s]\n\t%s\n", header, g.Name)
	}
	return fmt.Sprintf("[%s]\n\t%s = \"%s\"\n", header, g.Name, gitQuoter.Replace(string(g.Value)))
}

// A gitConfig is what may follow the user of one configuration file.
type gitConfig struct {
	Settings []gitSetting
	// Withheld has, for the commands that were left out as secrets, what git prints when it misses one.
	Withheld map[string]string
	// Altered says that something was left out.
	Altered bool
	// Broken says that git rejects the file.
	Broken bool
}

// parseGitConfig has git parse a text, and takes the secrets out of the result.
func parseGitConfig(ctx context.Context, u *User, git, text string) (gitConfig, error) {
	if text == "" {
		return gitConfig{}, nil
	}
	return remember(u, []string{"git config", stamp(git), text}, func() (gitConfig, error) {
		return listGitConfig(ctx, git, text, nil, "--file", "-")
	})
}

// listGitConfig runs git as a parser. It gets none of the user's files or variables.
func listGitConfig(ctx context.Context, git, input string, env []string, args ...string) (gitConfig, error) {
	command := exec.CommandContext(ctx, git, append([]string{"config", "--list", "--null", "--no-includes"}, args...)...)
	command.Dir, command.Stdin = "/", strings.NewReader(input)
	command.Env = append([]string{"PATH=/usr/bin:/bin", "GIT_CONFIG_NOSYSTEM=1", "GIT_DIR=/dev/null"}, env...)
	listing, err := command.Output()
	if exit, failed := errors.AsType[*exec.ExitError](err); failed && exit.ExitCode() == gitFatal {
		return gitConfig{Broken: true}, nil
	}
	if err != nil {
		return gitConfig{}, fmt.Errorf("run %s: %w", git, err)
	}
	config := gitConfig{Withheld: map[string]string{}}
	for entry := range bytes.FieldsFuncSeq(listing, func(r rune) bool { return r == 0 }) {
		key, value, _ := bytes.Cut(entry, []byte("\n"))
		config.add(newGitSetting(string(key), value))
	}
	return config, nil
}

// gitFatal is git's exit status for an error that it cannot get past.
const gitFatal = 128

// add takes in a setting, less its secrets.
func (c *gitConfig) add(g gitSetting) {
	original := g.String()
	g.Subsection = WithoutPasswords(g.Subsection)
	if g.Value != nil {
		g.Value = []byte(WithoutPasswords(string(g.Value)))
	}
	switch {
	case g.Name == "proxy" && (g.Section == "http" || g.Section == "https" || g.Section == "remote"):
		// The broker goes through a proxy on the tool's behalf.
	case !isGitSecret(g):
		c.Settings, c.Altered = append(c.Settings, g), c.Altered || g.String() != original
		return
	case g.Section == "filter":
		// Git would otherwise store the file unfiltered.
		failing := gitSetting{g.Section, g.Subsection, g.Name, []byte("false")}
		required := gitSetting{g.Section, g.Subsection, "required", []byte("true")}
		c.Settings = append(c.Settings, failing, required)
		c.Withheld[g.key()] = "filter '" + g.Subsection + "' failed"
	case g.Section == "alias":
		c.Withheld[g.key()] = "'" + g.Name + "' is not a git command"
	case g.key() == "core.sshcommand":
		c.Withheld[g.key()] = "Could not read from remote repository"
	}
	c.Altered = true
}

var (
	// secretEndings mark the names of secrets. Git gives names in lower case, which hides their words.
	secretEndings = []string{"pass", "pwd", "key", "auth"}
	// notGitSecrets only look like the names of secrets.
	notGitSecrets = []string{"signingkey", "credentialsinurl", "proactiveauth", "pinnedpubkey"}
)

func isGitSecret(g gitSetting) bool {
	value := string(g.Value)
	switch {
	case IsSecret("", g.Subsection) || commandHasSecret(value):
		return true
	case g.Section == "credential" && g.Name == "helper":
		return true // a helper's command may hold the password itself
	case g.Section == "alias" || g.Section == "trailer" || slices.Contains(notGitSecrets, g.Name):
		return false
	case g.Name == "extraheader":
		header, content, _ := strings.Cut(value, ":")
		return IsSecret(header, strings.TrimSpace(content))
	case slices.ContainsFunc(secretEndings, func(ending string) bool { return strings.HasSuffix(g.Name, ending) }):
		return IsSecret("secret", value)
	}
	return IsSecret(g.Name, value)
}
