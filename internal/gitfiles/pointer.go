package gitfiles

import (
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/chio-node/chio-node/internal/hostpath"
)

// A Pointer is the ".git" file of a linked worktree or a submodule.
type Pointer struct {
	// GitDir is the directory that the file names.
	GitDir string
	// Store is the directory that git needs, to work in the checkout. A tool can
	// write the pointer, so this is empty unless that directory points back.
	Store string
}

// ReadPointer returns the pointer at the top of a checkout, if there is one.
func ReadPointer(checkout string) (p Pointer, found bool) {
	checkout = resolve("/", checkout)
	if info, err := os.Lstat(checkout + "/.git"); err != nil || !info.Mode().IsRegular() {
		return p, false
	}
	named, ok := strings.CutPrefix(readFile(checkout+"/.git"), "gitdir: ")
	if !ok {
		return p, false
	}
	p.GitDir = resolve(checkout, named)
	if common := readFile(p.GitDir + "/commondir"); common != "" {
		common = resolve(p.GitDir, common)
		if filepath.Dir(p.GitDir) == common+"/worktrees" && resolve(p.GitDir, readFile(p.GitDir+"/gitdir")) == checkout+"/.git" {
			p.Store = common
		}
	} else {
		for _, s := range parseConfig(readFile(p.GitDir + "/config")) {
			if s.section == "core" && s.name == "worktree" && resolve(p.GitDir, s.value) == checkout {
				p.Store = p.GitDir
			}
		}
	}
	if p.Store != "" && !isOwnRepository(p.Store, checkout) {
		p.Store = ""
	}
	return p, true
}

// isOwnRepository refuses a store that somebody else laid out, and one whose
// way back lies in the checkout, where a tool could have written it.
func isOwnRepository(store, checkout string) bool {
	var objects, top unix.Stat_t
	return unix.Lstat(store+"/objects", &objects) == nil && unix.Stat(checkout, &top) == nil && objects.Uid == top.Uid &&
		readFile(store+"/HEAD") != "" && !hostpath.Within(checkout, store+"/worktrees")
}

// resolve returns the real path of a line of text, which may be relative to dir.
func resolve(dir, line string) string {
	path := strings.TrimRight(line, "\r\n")
	if !filepath.IsAbs(path) {
		path = dir + "/" + path
	}
	resolved, _, _ := hostpath.Trace(path)
	return resolved
}
