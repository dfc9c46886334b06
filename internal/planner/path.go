package planner

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/chio-node/chio-node/cage"
	"github.com/chio-node/chio-node/internal/hostpath"
)

const pathOrigin = "PATH"

var (
	// installationMarks show that the directory above a "bin" is all one toolchain:
	// Go, a JDK, conda, a virtual environment, Homebrew, Node.js or Rust.
	installationMarks = []string{"pkg/tool", "lib/modules", "conda-meta", "pyvenv.cfg", "Cellar", "include/node", "lib/rustlib"}
	// companions are what other programs need from beside their "bin". The rest
	// of that directory may be anything, such as somebody's project.
	companions = []string{"lib", "lib64", "libexec", "include", "share"}
)

// addPath makes the programs on the caller's PATH runnable. Nothing is inferred
// from within a root, where a tool could have laid a link to anywhere.
func (p *planner) addPath() {
	s := pathSearch{planner: p, roots: p.paths(cage.Root), home: hostpath.Resolve(p.variables.get("HOME")), seen: map[string]bool{}}
	s.shown = append(p.paths(cage.Toolchain), "/usr", "/bin", "/sbin", "/etc", "/nix/store")
	for _, dir := range filepath.SplitList(p.variables.get("PATH")) {
		if !filepath.IsAbs(dir) {
			continue
		}
		dir = filepath.Clean(dir)
		// What is installed by hand is often a link to where the program really is.
		if s.addBin(dir) || dir == "/usr/local/bin" {
			s.addLinked(dir)
		}
	}
}

type pathSearch struct {
	*planner
	roots, shown []string
	home         string
	seen         map[string]bool
}

// leadsThrough reports whether one of the roots holds a path, or a link on the way to it.
func leadsThrough(roots []string, path string) bool {
	actual, links, err := hostpath.Trace(path)
	return err != nil || anyHolds(roots, actual) ||
		slices.ContainsFunc(links, func(link hostpath.Link) bool { return anyHolds(roots, link.Path) })
}

// trace returns where a path leads, if that exists and no root is on the way.
func (s *pathSearch) trace(path string) (actual string, ok bool) {
	if _, err := os.Stat(path); err != nil || leadsThrough(s.roots, path) {
		return "", false
	}
	return hostpath.Resolve(path), true
}

// addBin grants a directory of programs with what they need. It reports whether
// they are a collection, rather than a toolchain's own.
func (s *pathSearch) addBin(dir string) (collection bool) {
	if s.seen[dir] || anyHolds(s.shown, dir) {
		return false
	}
	s.seen[dir] = true
	actual, ok := s.trace(dir)
	if !ok || hostpath.Within(s.home, actual) {
		return false
	}
	s.grant(dir, cage.Toolchain, pathOrigin)
	prefix := filepath.Dir(actual)
	if anyHolds(s.shown, actual) {
		return false
	}
	if name := filepath.Base(actual); name != "bin" && name != "sbin" && name != "condabin" || hostpath.Within(s.home, prefix) {
		return true
	}
	exists := func(name string) bool {
		_, err := os.Lstat(prefix + "/" + name)
		return err == nil
	}
	// ~/.local is shared by all of a user's programs, with their data and keyrings.
	shared := prefix == s.home+"/.local"
	if !shared && slices.ContainsFunc(installationMarks, exists) {
		s.grant(prefix, cage.Toolchain, pathOrigin)
		s.shown = append(s.shown, prefix)
		return exists("pyvenv.cfg") // whose interpreter is a link to another
	}
	for _, name := range companions {
		if exists(name) && (!shared || name != "share") {
			s.grant(prefix+"/"+name, cage.Toolchain, pathOrigin)
		}
	}
	return true
}

// addLinked grants the programs that the links in dir lead to.
func (s *pathSearch) addLinked(dir string) {
	if _, ok := s.trace(dir); !ok {
		return
	}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.Type() != fs.ModeSymlink {
			continue
		}
		link := dir + "/" + entry.Name()
		target, _ := os.Readlink(link)
		if target = filepath.Join(dir, target); s.seen[target] {
			continue
		}
		s.seen[target] = true
		actual, ok := s.trace(link)
		if !ok || anyHolds(s.shown, actual) || filepath.Dir(actual) == dir {
			continue
		}
		if info, err := os.Stat(actual); err != nil || !info.Mode().IsRegular() || info.Mode()&0o111 == 0 {
			continue
		}
		s.grant(link, cage.Toolchain, pathOrigin)
		if bin := filepath.Dir(actual); filepath.Base(bin) == "bin" && s.addBin(bin) {
			s.addLinked(bin)
		}
	}
}
