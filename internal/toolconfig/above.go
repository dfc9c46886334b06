package toolconfig

import (
	"cmp"
	"fmt"
	"iter"
	"path/filepath"
	"strings"

	"github.com/chio-node/chio-node/internal/hostpath"
)

// This file finds the settings above the working directory. A tool with a wider root may have
// written them, so they grant nothing, and they cannot stop a launch.

// filesAbove yields the files of some names above the working directory that the cage lacks, nearest first.
func (u *User) filesAbove(names ...string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for dir := u.Dir; filepath.IsAbs(dir) && dir != "/"; {
			dir = filepath.Dir(dir)
			for _, name := range names {
				path := filepath.Join(dir, name)
				if !isFile(path) || u.InRoot(path) || u.Shows(path) {
					continue
				}
				// What stands in for a link covers its target, which must not be just any file.
				target := hostpath.Resolve(path)
				if (filepath.Ext(target) == filepath.Ext(path) || filepath.Ext(target) == ".toml") && !yield(path) {
					return
				}
			}
		}
	}
}

// readAbove is read for a file above the working directory. A link must lead to a
// file of the same kind, or it would show the cage whatever its writer chose.
func (s *Settings) readAbove(path string) (string, error) {
	actual := hostpath.Resolve(path)
	kind := func(path string) string { return strings.TrimSuffix(filepath.Base(path), ".toml") }
	// Many programs have a file named as Cargo's is.
	leavesCargo := kind(path) == "config" && !strings.Contains(actual, "cargo")
	if leavesCargo || !strings.HasSuffix(kind(actual), strings.TrimPrefix(kind(path), ".")) {
		return "", fmt.Errorf("%s is a link to a file of another name", path)
	}
	return s.read(path)
}

// showAbove shows the cage the files of some names above the working directory. If there
// is a mark, only the files that have it in their text are shown. It returns the nearest.
func (s *Settings) showAbove(u *User, mark string, names ...string) (nearest string) {
	for path := range u.filesAbove(names...) {
		text, err := s.readAbove(path)
		if err != nil {
			s.showAt(u, path, unreadable(err))
			continue
		}
		if strings.Contains(text, mark) {
			s.showAt(u, path, textWithoutSecrets(strings.ToValidUTF8(text, "?")))
			nearest = cmp.Or(nearest, path)
		}
	}
	return nearest
}
