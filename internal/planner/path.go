package planner

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chio-node/chio-node/cage"
	"github.com/chio-node/chio-node/internal/hostpath"
)

const pathOrigin = "PATH"

var (
	// installationMarks show that the directory above a "bin" is all one toolchain:
	// Go, a JDK, conda, a virtual environment, Homebrew, Node.js, Rust, gcloud or Flutter.
	installationMarks = []string{
		"pkg/tool", "lib/modules", "conda-meta", "pyvenv.cfg", "Cellar", "include/node", "lib/rustlib",
		"lib/googlecloudsdk", "bin/cache/dart-sdk",
	}
	// companions are what other programs need from beside their "bin". The rest
	// of that directory may be anything, such as somebody's project.
	companions = []string{"lib", "lib64", "libexec", "include", "share"}
	// searchPaths are the variables that list directories in which tools look for libraries.
	searchPaths = []string{
		"LD_LIBRARY_PATH", "LIBRARY_PATH", "CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "CMAKE_PREFIX_PATH",
		"PKG_CONFIG_PATH", "CLASSPATH", "NODE_PATH", "PYTHONPATH", "PERL5LIB", "RUBYLIB",
	}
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
	s.grantMixed(dir, pathOrigin)
	prefix := filepath.Dir(actual)
	if anyHolds(s.shown, actual) {
		return false
	}
	if !isBin(actual) || hostpath.Within(s.home, prefix) {
		return true
	}
	parts := installation(prefix, s.home)
	for _, part := range parts {
		// What a package manager has filled is large, and is no place for the user's own files.
		if prefix == s.home+"/.local" || part == prefix && !isProject(prefix) {
			s.grant(part, cage.Toolchain, pathOrigin)
		} else {
			s.grantMixed(part, pathOrigin)
		}
	}
	if !slices.Contains(parts, prefix) {
		return true
	}
	s.shown = append(s.shown, prefix)
	return exists(prefix + "/pyvenv.cfg") // whose interpreter is a link to another
}

func isBin(dir string) bool {
	return slices.Contains([]string{"bin", "sbin", "condabin"}, filepath.Base(dir))
}

// isProject reports whether a virtual environment was made at the top of a checkout.
func isProject(prefix string) bool { return exists(prefix+"/pyvenv.cfg") && exists(prefix+"/.git") }

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// installation returns what the programs in prefix/bin need: all of prefix if it is
// one toolchain, and otherwise the companions that it has.
func installation(prefix, home string) (parts []string) {
	// ~/.local is shared by all of a user's programs, with their data and keyrings.
	shared := prefix == home+"/.local"
	if !shared && slices.ContainsFunc(installationMarks, func(mark string) bool { return exists(prefix + "/" + mark) }) {
		return []string{prefix}
	}
	for _, name := range companions {
		if exists(prefix+"/"+name) && (!shared || name != "share") {
			parts = append(parts, prefix+"/"+name)
		}
	}
	return parts
}

// grantMixed grants a directory of programs or libraries that may hold the user's secrets too.
func (p *planner) grantMixed(path, origin string) {
	if !slices.ContainsFunc(p.Plan.Grants, func(known cage.Grant) bool { return known.Path == path }) {
		p.Plan.Grants = append(p.Plan.Grants, cage.Grant{Path: path, Access: cage.Toolchain, Origin: origin, Mixed: true})
	}
}

// addSearchPaths grants what the tool's lists of library directories name. Without
// one of them it could find another version of a library, and give another result.
func (p *planner) addSearchPaths() {
	given := parseEnviron(p.Env)
	for _, name := range searchPaths {
		for _, path := range filepath.SplitList(given[name]) {
			if strings.HasPrefix(path, "../") {
				path = filepath.Join(p.Dir, path)
			}
			if filepath.IsAbs(path) {
				p.grantMixed(filepath.Clean(strings.TrimSuffix(path, "*")), name)
			}
		}
	}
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
