package toolconfig

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
)

const (
	systemGitConfig = "/etc/gitconfig"
	// GitConfigFile is where a HOME has the user's configuration.
	GitConfigFile = ".gitconfig"
	// SpareGitConfig has that configuration when the session's HOME has a .gitconfig of its own.
	SpareGitConfig = "/.chio/settings/gitconfig"
	// maxGitFiles bounds the files that a configuration may include.
	maxGitFiles = 200
	// unparsable makes git stop with "bad config line", and name the file.
	unparsable = "[\n"
)

// gitPasswordGap is the advice for a server that asks for a password.
const gitPasswordGap = "git's passwords and credential helpers stay outside the cage " +
	"(to have a password added for it: --credential NAME, or --profile gh)"

// A gitCarrier carries the configuration of one user.
type gitCarrier struct {
	*Settings
	user *User
	git  string
	// seen has the included files that are done.
	seen map[string]bool
	// chosen has those of them that a tool could have had included.
	chosen map[string]bool
	// top is that of the checkout at hand, from which a relative core.hooksPath starts. It may be empty.
	top                       string
	hasLFS, hooksAreElsewhere bool
}

// trusts reports whether no tool can have written a file of settings, or chosen it. Nothing stands for a variable.
func (c *gitCarrier) trusts(source string) bool {
	return source == "" || !c.chosen[source] && !c.user.InRoot(source)
}

func carryGit(ctx context.Context, u *User, s *Settings) error {
	c := gitCarrier{Settings: s, user: u, git: u.parserOfGit(), seen: map[string]bool{}, chosen: map[string]bool{}}
	if c.git == "" {
		return nil
	}
	if len(u.Repositories) > 0 {
		c.top = u.Repositories[0].Top
		c.chosen[c.top] = true
	}
	for _, step := range []func(context.Context) error{c.carryVariables, c.carrySystem, c.carryGlobal, c.carryRepositories} {
		if err := step(ctx); err != nil {
			return fmt.Errorf("read git's settings: %w", err)
		}
	}
	for _, failure := range []string{"could not read Username", "could not read Password", "Authentication failed for"} {
		s.explain("fatal: "+failure, gitPasswordGap)
	}
	return nil
}

// parserOfGit returns the git that parses the user's files, or nothing if there is none.
func (u *User) parserOfGit() string {
	// The system's git comes first, since a version manager's shim needs the user's variables.
	system := *u
	system.Environ = []string{"PATH=/usr/bin:/usr/local/bin:/run/current-system/sw/bin"}
	if git := system.program("git"); git != "" || u.Inert {
		return git
	}
	return u.program("git")
}

// carryVariables passes git's variables, and the settings that they hold.
func (c *gitCarrier) carryVariables(ctx context.Context) error {
	variables := c.user.Variables
	c.passVariables(c.user, "GIT_", "EMAIL")
	for name := range c.Env {
		if hasAnyPrefix(name, []string{"GIT_CONFIG_", "GIT_ASKPASS"}) && name != "GIT_CONFIG_NOSYSTEM" {
			delete(c.Env, name)
		}
	}
	c.allowRead(c.user, "", variables["GIT_TEMPLATE_DIR"])
	config := gitConfig{Withheld: map[string]string{}}
	count, _ := strconv.Atoi(variables["GIT_CONFIG_COUNT"])
	for i := range min(count, len(variables)) {
		n := strconv.Itoa(i)
		config.add(newGitSetting(variables["GIT_CONFIG_KEY_"+n], []byte(variables["GIT_CONFIG_VALUE_"+n])))
	}
	// This one is set when "git -c" has started chio. Only git knows its syntax.
	if text := variables["GIT_CONFIG_PARAMETERS"]; text != "" {
		given, err := listGitConfig(ctx, c.git, "", []string{"GIT_CONFIG_PARAMETERS=" + text})
		if err != nil {
			return err
		}
		config.Settings = append(config.Settings, given.Settings...)
	}
	for _, g := range config.Settings {
		if err := c.follow(ctx, &g, ""); err != nil {
			return err
		}
		if g.Value == nil {
			g.Value = []byte("true")
		}
		c.SetGit(g.key(), string(g.Value))
	}
	return nil
}

// SetGit gives git a setting that outranks those in files.
func (s *Settings) SetGit(key, value string) {
	count, _ := strconv.Atoi(s.Env["GIT_CONFIG_COUNT"])
	s.Env["GIT_CONFIG_COUNT"] = strconv.Itoa(count + 1)
	s.Env["GIT_CONFIG_KEY_"+strconv.Itoa(count)] = key
	s.Env["GIT_CONFIG_VALUE_"+strconv.Itoa(count)] = value
}

func (c *gitCarrier) carrySystem(ctx context.Context) error {
	path := c.user.Variables["GIT_CONFIG_SYSTEM"]
	if path != "" {
		c.Env["GIT_CONFIG_SYSTEM"] = path
	}
	return c.include(ctx, cmp.Or(path, systemGitConfig))
}

func (c *gitCarrier) carryGlobal(ctx context.Context) error {
	u := c.user
	paths := []string{u.configHome("git/config"), u.home(GitConfigFile)}
	if only, set := u.Variables["GIT_CONFIG_GLOBAL"]; set {
		paths = []string{only}
	}
	var global string
	for _, path := range paths {
		text, _, err := c.rewrite(ctx, path)
		if err != nil {
			return err
		}
		global += text
	}
	for _, name := range []string{"ignore", "attributes"} {
		text, err := c.read(u.configHome("git/" + name))
		if err != nil {
			return err
		}
		if text != "" {
			c.Files[".config/git/"+name] = text
		}
	}
	if global == "" {
		return nil
	}
	if !u.HomeHas(GitConfigFile) {
		c.Files[GitConfigFile] = global
		return nil
	}
	// The user's settings take the system's rank, just below those that the HOME has.
	if _, off := c.Env["GIT_CONFIG_NOSYSTEM"]; !off {
		system := cmp.Or(c.Env["GIT_CONFIG_SYSTEM"], systemGitConfig)
		global = newGitSetting("include.path", []byte(system)).String() + global
	}
	c.StandIns[SpareGitConfig] = global
	c.Env["GIT_CONFIG_SYSTEM"], c.Env["GIT_CONFIG_NOSYSTEM"] = SpareGitConfig, "0"
	return nil
}

// include shows git a file at its own path, without its secrets. The file keeps
// its path so that git itself judges the conditions on which it is included.
func (c *gitCarrier) include(ctx context.Context, path string) error {
	if c.seen[path] || !filepath.IsAbs(path) {
		return nil
	}
	c.seen[path] = true
	if len(c.seen) > maxGitFiles {
		return fmt.Errorf("%s is one of more than %d files that are included", path, maxGitFiles)
	}
	text, altered, err := c.rewrite(ctx, path)
	if isFile(path) && (altered || c.user.HomeMoves || !c.user.Shows(path)) {
		c.standIn(c.user, path, text)
	}
	return err
}

// rewrite returns the text of a configuration file for the cage, and sees to what its settings name.
// altered says that the text lacks something of the file's.
func (c *gitCarrier) rewrite(ctx context.Context, path string) (_ string, altered bool, _ error) {
	original, err := c.read(path)
	if err != nil {
		return "", false, err
	}
	config, err := parseGitConfig(ctx, c.user, c.git, original)
	if err != nil {
		return "", false, err
	}
	if config.Broken {
		c.explain("bad config line", "git cannot parse your "+path+", outside the cage either")
		return unparsable, false, nil
	}
	for key, sign := range config.Withheld {
		c.explain(sign, fmt.Sprintf("git's %s in %s was left out, as it may hold a secret", key, path))
	}
	var text strings.Builder
	for _, g := range config.Settings {
		c.noteLFS(&g)
		if err := c.follow(ctx, &g, path); err != nil {
			return "", false, err
		}
		text.WriteString(g.String())
	}
	return text.String(), config.Altered, nil
}
