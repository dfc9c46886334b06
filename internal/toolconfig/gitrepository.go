package toolconfig

import (
	"context"
	"slices"
	"strings"

	"github.com/chio-node/chio-node/internal/gitfiles"
)

// carryRepositories sees to what the projects' own configurations and hooks name
// outside the roots. Git reads those configurations in place.
func (c *gitCarrier) carryRepositories(ctx context.Context) error {
	globalHooks := c.hooksAreElsewhere
	for _, repository := range c.user.Repositories {
		c.top, c.hooksAreElsewhere = repository.Top, globalHooks
		c.chosen[c.top] = true
		c.showHooks(repository.Store, repository.Store+"/hooks")
		for _, path := range []string{repository.Store + "/config", repository.GitDir + "/config.worktree"} {
			if err := c.followRepository(ctx, path); err != nil {
				return err
			}
		}
		c.watchLFS(repository)
	}
	return nil
}

// namingMarks are in each configuration that names a file, or says how git signs.
var namingMarks = []string{"[include", "[gpg", "hookspath", "file =", "file=", "template", "sshcommand"}

func (c *gitCarrier) followRepository(ctx context.Context, source string) error {
	text, err := readFile(source)
	if err != nil {
		return err
	}
	// The file changes with every new branch, and few name another file. Those that do not are spared git.
	lower := strings.ToLower(text)
	if !slices.ContainsFunc(namingMarks, func(mark string) bool { return strings.Contains(lower, mark) }) {
		return nil
	}
	config, err := parseGitConfig(ctx, c.user, c.git, text)
	if err != nil {
		return err
	}
	for _, g := range config.Settings {
		if err := c.follow(ctx, &g, source); err != nil {
			return err
		}
	}
	return nil
}

func (c *gitCarrier) noteLFS(g *gitSetting) {
	c.hasLFS = c.hasLFS || g.Section == "filter" && g.Subsection == "lfs"
}

// watchLFS sees to a repository in which git-lfs has not yet run. It installs the hook that
// uploads its objects when it is first used, and says nothing if the hooks are protected.
func (c *gitCarrier) watchLFS(repository gitfiles.Repository) {
	hook := repository.Store + "/hooks/pre-push"
	if !c.hasLFS || c.hooksAreElsewhere || isFile(hook) {
		return
	}
	c.Gaps = append(c.Gaps, Gap{
		Has: repository.Store + "/lfs/objects", Lacks: hook,
		Advice: "git-lfs could not install its hooks, so a push leaves its objects behind; " +
			"run 'git lfs install' outside the cage, and 'git lfs push --all REMOTE' if you have pushed",
	})
}
