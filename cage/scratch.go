package cage

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/chio-node/chio-node/internal/hostpath"
)

// A session's HOME and /tmp take the place of the user's, and a root may lie inside
// them. A file made there is not where the user will look for it. This file says which
// parts of them are scratch, where nobody expects a file to last. It makes no system call.

// A scratchMap knows a session's own directories, and the grants within them.
type scratchMap struct {
	// home is empty if a root holds the user's real one.
	home string
	// homeIsKept says that HOME has storage.
	homeIsKept bool
	// temporary are /tmp and its like. caches lie in HOME.
	temporary, caches []string
	// shown are the roots and the read-only grants.
	roots, shown []string
}

func (s *site) scratchMap(home *Home) *scratchMap {
	at := s.places(home)
	m := &scratchMap{homeIsKept: home.Storage != ""}
	if !at.hostHome {
		m.home = at.home
	}
	for _, dir := range []string{at.tmp, "/var/tmp", "/dev/shm"} {
		if s.holder(dir) == nil {
			m.temporary = append(m.temporary, dir)
		}
	}
	for _, cache := range s.caches(home) {
		m.caches = append(m.caches, filepath.Join(at.home, cache.Path))
	}
	for _, h := range s.grants {
		if h.Access == Root || h.Access == Read {
			m.shown = append(m.shown, h.source.Path)
		}
		if h.Access == Root {
			m.roots = append(m.roots, h.source.Path)
		}
	}
	return m
}

func anyHolds(dirs []string, path string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return hostpath.Within(path, dir) })
}

func (m *scratchMap) inHome(path string) bool { return m.home != "" && hostpath.Within(path, m.home) }

// owns reports whether a path that no grant holds lies in a writable directory of the session's own.
func (m *scratchMap) owns(path string) bool { return m.inHome(path) || anyHolds(m.temporary, path) }

// isAbove reports whether a directory stands in for one of the host's that holds a grant.
func (m *scratchMap) isAbove(dir string) bool {
	return slices.ContainsFunc(m.shown, func(grant string) bool { return hostpath.Within(grant, dir) })
}

func (m *scratchMap) isParent(dir string) bool {
	return slices.ContainsFunc(m.shown, func(grant string) bool { return filepath.Dir(grant) == dir })
}

// A newName is one that a tool is about to make in a directory of the session's own.
type newName struct {
	path string
	// fromGrant says that the tool got there from a grant, by ".." or by moving a file out.
	fromGrant bool
	// hostHas says that the host has something at the path.
	hostHas bool
}

// takes reports whether a name may be made, because it is scratch or will be kept.
func (m *scratchMap) takes(name newName) bool {
	dir := filepath.Dir(name.path)
	// Tools need /tmp and ~/.config as scratch even where a root lies right in them.
	if name.fromGrant && m.isParent(dir) {
		return false
	}
	if !m.inHome(name.path) {
		return slices.Contains(m.temporary, dir) || !m.isAbove(dir)
	}
	if strings.HasPrefix(hostpath.Below(name.path, m.home), ".") {
		isAboveRoot := slices.ContainsFunc(m.roots, func(root string) bool { return hostpath.Within(root, dir) })
		return !isAboveRoot || isCommonDir(hostpath.Below(dir, m.home))
	}
	return m.isBesideCache(name.path) || m.homeIsKept && !m.isAbove(dir) && (dir != m.home || !name.hostHas)
}

// isCommonDir reports whether tools need a directory of HOME as scratch, whatever lies in it.
func isCommonDir(dir string) bool {
	return !strings.Contains(dir, "/") || dir == ".local/share" || dir == ".local/state"
}

// isBesideCache reports whether a path lies in a cache, or next to one as Go's ~/go/pkg/sumdb does.
func (m *scratchMap) isBesideCache(path string) bool {
	return slices.ContainsFunc(m.caches, func(cache string) bool {
		return hostpath.Within(path, cache) || filepath.Dir(cache) != m.home && hostpath.Within(path, filepath.Dir(cache))
	})
}

// isFleeting reports whether a path lies in HOME, and ends with the session.
func (m *scratchMap) isFleeting(path string) bool {
	return m.inHome(path) && !m.homeIsKept && !anyHolds(m.caches, path)
}

// personalFiles are in HOME, and are written by installers and by commands that are meant to last.
var personalFiles = []string{".bashrc", ".bash_profile", ".profile", ".zshrc", ".zprofile", ".gitconfig", ".npmrc"}

// isMissed reports whether a path ends with the session, and is one that the user will look for afterwards.
func (m *scratchMap) isMissed(path string, home *Home) bool {
	if !m.isFleeting(path) {
		return false
	}
	name := hostpath.Below(path, m.home)
	_, isCopy := home.Copies[name]
	return isCopy || slices.Contains(personalFiles, name) || filepath.Dir(name) == ".local/bin"
}

// closedDirs returns the directories in which some names may not be made, as far as they exist before any tool has run.
func (m *scratchMap) closedDirs() []string {
	var dirs []string
	for _, path := range slices.Concat(m.shown, m.caches, []string{m.home + "/name"}) {
		for dir := filepath.Dir(path); m.owns(dir); dir = filepath.Dir(dir) {
			if !anyHolds(m.shown, dir) && !m.takes(newName{path: dir + "/name"}) {
				dirs = append(dirs, dir)
			}
		}
	}
	slices.Sort(dirs)
	return slices.Compact(dirs)
}
