package toolconfig

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chio-node/chio-node/internal/hostpath"
	"github.com/chio-node/chio-node/internal/printable"
)

// This file sees to the host's files that git's settings name. Git passes over
// most of them in silence if they are missing, and then gives another result.

var (
	// gitFileKeys name files that git reads.
	gitFileKeys = []string{
		"core.excludesfile", "core.attributesfile", "commit.template", "mailmap.file", "blame.ignorerevsfile",
		"diff.orderfile", "format.signaturefile", "fsck.skiplist", "fetch.fsck.skiplist",
		"gpg.ssh.allowedsignersfile", "gpg.ssh.revocationfile",
	}
	gitHooks = []string{
		"applypatch-msg", "pre-applypatch", "post-applypatch", "pre-commit", "pre-merge-commit", "prepare-commit-msg",
		"commit-msg", "post-commit", "pre-rebase", "post-checkout", "post-merge", "pre-push", "pre-receive", "update",
		"post-receive", "post-update", "reference-transaction", "pre-auto-gc", "post-rewrite", "post-index-change",
	}
)

const (
	hooksKey     = "core.hookspath"
	templatesKey = "init.templatedir"
)

// follow makes what a setting names usable in the cage. source is the file that
// has the setting, and is empty for a variable.
func (c *gitCarrier) follow(ctx context.Context, g *gitSetting, source string) error {
	u, key := c.user, g.key()
	path := u.expandHome(string(g.Value))
	c.noteSigning(u, g)
	switch {
	case g.isInclude():
		return c.followInclude(ctx, g, source)
	case key == hooksKey:
		c.hooksAreElsewhere = true
		c.showHooks(source, path)
		if !filepath.IsAbs(path) && c.top != "" {
			c.showHooks(c.top, filepath.Join(c.top, path))
		}
	case key == templatesKey:
		c.showDir(source, path)
		c.showDir(source, path+"/hooks")
	case slices.Contains(gitFileKeys, key):
		if err := c.copyFile(key, source, path); err != nil {
			return err
		}
	case key == "core.sshcommand":
		return c.carryNamedKeys(u, string(g.Value))
	default:
		if c.trusts(source) {
			c.allowPrograms(u, string(g.Value))
		}
		home := u.home("") + "/"
		path = strings.NewReplacer("~/", home, "$HOME/", home, "${HOME}/", home).Replace(string(g.Value))
	}
	if u.HomeMoves && g.Value != nil {
		g.Value = []byte(path)
	}
	return nil
}

// followInclude spells out the paths of an include, since the file that has it moves.
func (c *gitCarrier) followInclude(ctx context.Context, g *gitSetting, source string) error {
	u := c.user
	if kind, glob, _ := strings.Cut(g.Subsection, ":"); strings.HasPrefix(kind, "gitdir") {
		if rest, relative := strings.CutPrefix(glob, "./"); relative {
			g.Subsection = kind + ":" + filepath.Dir(hostpath.Resolve(source)) + "/" + rest
		}
		if rest, inHome := strings.CutPrefix(glob, "~/"); inHome && u.HomeMoves {
			g.Subsection = kind + ":" + hostpath.Resolve(u.home("")) + "/" + rest
		}
	}
	written := string(g.Value)
	path := c.includedPath(written, source)
	if u.HomeMoves || !strings.HasPrefix(written, "~/") {
		g.Value = []byte(path)
	}
	if c.trusts(source) || c.seen[path] {
		return c.include(ctx, path)
	}
	if !c.isGitsOwn(path) && !u.Shows(path) {
		c.refuseInclude(source, path)
		return nil
	}
	c.chosen[path] = true
	return c.include(ctx, path)
}

func (c *gitCarrier) includedPath(written, source string) string {
	path := c.user.expandHome(written)
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Dir(source) + "/" + path
}

// isGitsOwn reports whether the place of a file shows that it is a git configuration.
// A tool that can edit a configuration may have no other file of the user's included.
func (c *gitCarrier) isGitsOwn(path string) bool {
	actual := hostpath.Resolve(path)
	return strings.Contains(filepath.Base(actual), "gitconfig") ||
		filepath.Dir(actual) == hostpath.Resolve(c.user.configHome("git"))
}

// refuseInclude makes git fail on an included file that the cage does not show.
func (c *gitCarrier) refuseInclude(source, path string) {
	if !isFile(path) {
		return
	}
	c.Fallbacks[path] = unparsable
	advice := fmt.Sprintf("%s includes %s, which is not granted (to allow it: %s)", source, path, readFlag(path))
	c.explain("bad config line", advice)
}

func readFlag(path string) string { return "--read " + printable.Word(filepath.Clean(path)) }

// copyFile shows git a file that a setting names, or says that it cannot.
func (c *gitCarrier) copyFile(key, source, path string) error {
	u := c.user
	if !filepath.IsAbs(path) || !isFile(path) || u.Shows(path) {
		return nil
	}
	if !c.trusts(source) && !u.InRoot(path) {
		c.Notes = append(c.Notes, fmt.Sprintf("git's %s in %s names %s, which is not granted (to allow it: %s)",
			key, source, path, readFlag(path)))
		return nil
	}
	text, err := c.read(path)
	c.standIn(u, path, text)
	return err
}

// showDir grants a directory, and what the links in it lead to.
func (c *gitCarrier) showDir(source, dir string) {
	if !filepath.IsAbs(dir) || !c.trusts(source) {
		return
	}
	c.MixedReads = append(c.MixedReads, filepath.Clean(dir))
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.Type() == os.ModeSymlink {
			c.allowRead(c.user, source, filepath.Join(dir, entry.Name()))
		}
	}
}

// showHooks grants a directory of hooks. A hook that the cage does not get after
// all is replaced by a script that fails, where git would skip it without a word.
func (c *gitCarrier) showHooks(source, dir string) {
	if !filepath.IsAbs(dir) {
		return
	}
	c.showDir(source, dir)
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if !slices.Contains(gitHooks, entry.Name()) {
			continue
		}
		hook := filepath.Join(dir, entry.Name())
		info, err := os.Stat(hook)
		if err != nil || !info.Mode().IsRegular() || info.Mode()&0o111 == 0 || c.user.Shows(hook) {
			continue
		}
		wanted := dir
		if c.user.Shows(dir) {
			wanted = hostpath.Resolve(hook)
		}
		advice := fmt.Sprintf("chio: git's hook %s is not granted (to allow it: %s)", hook, readFlag(wanted))
		c.Fallbacks[hook] = "#!/bin/sh\nprintf '%s\\n' " + printable.Word(advice) + " >&2\nexit 1\n"
	}
}
