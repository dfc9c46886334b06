package cover

import (
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// repositoryControls are the names in a git directory that decide what git runs
// on the host. The file commondir redirects the other three.
var repositoryControls = []string{"config", "config.worktree", "hooks", "commondir"}

// repositorySigns are the names that looksLikeRepository goes by.
var repositorySigns = []string{"HEAD", "objects", "refs", "config", "hooks", "commondir"}

func (s *Survey) protectsRepositories(tree *Tree) bool {
	return s.options.Repositories && tree.Writable
}

// guardsRepository reports whether any control of a git directory is protected.
func (s *Survey) guardsRepository(dir string) bool {
	return slices.ContainsFunc(repositoryControls, func(name string) bool {
		state, _ := s.Judge(dir+"/"+name, name == "hooks")
		return state != Open
	})
}

// looksLikeRepository recognises a git directory: a checkout's, a submodule's, a
// linked worktree's or a bare one. Where the path says as much, it goes by the
// protected names alone, because a tool could remove the others for a session.
func looksLikeRepository(path string, entries []entry) bool {
	if strings.HasSuffix(path, "/.git") {
		return true
	}
	var head, objects, refs, config, hooks, common bool
	for _, e := range entries {
		switch e.name {
		case "HEAD":
			head = true
		case "objects":
			objects = true
		case "refs":
			refs = true
		case "config":
			config = e.kind != unix.DT_DIR
		case "hooks":
			hooks = e.kind != unix.DT_REG
		case "commondir":
			common = true
		}
	}
	if head && (objects && refs || common) {
		return true
	}
	return (config && hooks || common) && strings.Contains(path+"/", ".git/")
}

// repositoryDepth counts a git directory and those above it, up to its ".git".
func repositoryDepth(dir string) int {
	_, inner, nested := strings.Cut(dir, "/.git/")
	if !nested {
		return 1
	}
	return strings.Count(inner, "/") + 2
}
