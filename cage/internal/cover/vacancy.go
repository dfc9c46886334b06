package cover

import (
	"crypto/rand"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/chio-node/chio-node/internal/hostpath"
)

// A Vacancy is a protected name that does not exist. No mount can cover it, so
// it is checked after each call instead.
type Vacancy struct {
	// dir is held open, since the tool may rename what lies above it.
	dir     int
	dirPath string
	name    string // may have several parts
}

// Vacancies returns the absent names that rules without wildcards protect, and
// the absent controls of repositories. The caller closes each.
func (s *Survey) Vacancies() (vacancies []Vacancy) {
	add := func(dirPath, name string) {
		path := dirPath + "/" + name
		tree := s.holder(path)
		if _, found := s.findings[path]; found || tree == nil || !tree.Writable || len(tree.Path) > len(dirPath) {
			return
		}
		if above, _ := s.Judge(filepath.Dir(path), true); above != Open {
			return
		}
		if state, rule := s.Judge(path, name == "hooks"); state == Open || state == Hidden && !rule.Final {
			return
		}
		dir, err := hostpath.OpenBeneath(tree.FD, hostpath.Below(dirPath, tree.Path), nil)
		if err != nil {
			return
		}
		if v := (Vacancy{dir, dirPath, name}); v.occupant() == "" {
			vacancies = append(vacancies, v)
		} else {
			v.Close()
		}
	}
	for dir := range s.repositories {
		for _, name := range repositoryControls {
			add(dir, name)
		}
	}
	for _, p := range s.patterns {
		path, literal := p.literal()
		if !literal || s.rules[p.rule].State == Open {
			continue
		}
		for _, tree := range s.trees {
			if !p.absolute {
				add(tree.Path, path[1:])
			} else if path != tree.Path && hostpath.Within(path, tree.Path) {
				add(tree.Path, hostpath.Below(path, tree.Path))
			}
		}
	}
	return vacancies
}

// occupant returns the part of the name that now stands in the way: all of it,
// or a link that leads elsewhere, or a directory that was locked to hide it.
func (v Vacancy) occupant() string {
	for end := 0; end < len(v.name); {
		end += 1 + strings.IndexByte(v.name[end+1:]+"/", '/')
		var stat unix.Stat_t
		err := unix.Fstatat(v.dir, v.name[:end], &stat, unix.AT_SYMLINK_NOFOLLOW)
		switch {
		case errors.Is(err, unix.ENOENT), errors.Is(err, unix.ENOTDIR):
			return ""
		case err != nil, stat.Mode&unix.S_IFMT == unix.S_IFLNK:
			return v.name[:end]
		}
	}
	return v.name
}

// RefusedMark begins what is added to a name that is moved aside.
const RefusedMark = ".chio-refused-"

// Evict renames whatever has taken the name. It returns the old and new paths,
// which are empty if the name is still vacant.
func (v Vacancy) Evict() (from, to string, err error) {
	for range strings.Count(v.name, "/") + 2 {
		occupant := v.occupant()
		if occupant == "" {
			return "", "", nil
		}
		from = v.dirPath + "/" + occupant
		suffix := RefusedMark + strings.ToLower(rand.Text()[:6])
		if err = v.rename(occupant, suffix); err == nil {
			return from, from + suffix, nil
		} else if !errors.Is(err, unix.EACCES) {
			break
		}
	}
	return "", "", fmt.Errorf("the protected name %s was created, and could not be moved aside: %w", from, err)
}

// rename unlocks the directory if the tool has locked it, for the next try.
func (v Vacancy) rename(path, suffix string) error {
	above, name := filepath.Split(path)
	dir, err := hostpath.OpenBeneath(v.dir, strings.TrimSuffix(above, "/"), nil)
	if err != nil {
		return err
	}
	defer unix.Close(dir)
	err = unix.Renameat(dir, name, dir, name+suffix)
	if stat := new(unix.Stat_t); errors.Is(err, unix.EACCES) && unix.Fstat(dir, stat) == nil {
		_ = unix.Chmod(hostpath.OfDescriptor(dir), stat.Mode&0o7777|0o700)
	}
	return err
}

// Close releases the vacancy's directory.
func (v Vacancy) Close() { _ = unix.Close(v.dir) }
