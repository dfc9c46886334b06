package cover

import (
	"errors"
	"fmt"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/chio-node/chio-node/internal/hostpath"
)

// A Ceiling says the most that may be done with a path, whatever the rules say. It
// is called concurrently.
type Ceiling func(path string, dir, system bool) Ruling

// A Ruling is a ceiling's answer.
type Ruling struct {
	Bound
	// Settled says that all beneath a directory has the same state.
	Settled bool
	// Pinned says that the ruling would change if a directory above were renamed.
	Pinned bool
}

// A Bound is the part of a ruling that a verdict keeps.
type Bound struct {
	State State
	// Forbidden says that the name is not to be made either, and that a link of
	// that name hides its target.
	Forbidden bool
	Origin    string
}

var linkedRule = Rule{State: Hidden, Final: true, Origin: "the policy, which forbids a link to it"}

// bound asks the ceiling about a place.
func (s *Survey) bound(p *place, dir bool) {
	if s.options.Ceiling == nil {
		p.settled = true
		return
	}
	ruling := s.options.Ceiling(p.path, dir, p.tree.System)
	if p.tree.Inferred && ruling.State != Hidden {
		ruling = s.forbidInferred(p, dir, ruling)
	}
	if p.verdict.bound, p.settled = ruling.Bound, ruling.Settled; ruling.Pinned {
		p.named = everyAncestor
	}
}

// forbidInferred adds to the ruling on a toolchain the names that the ceiling forbids among the user's files.
func (s *Survey) forbidInferred(p *place, dir bool, ruling Ruling) Ruling {
	if p.path == p.tree.Path {
		ruling.Settled = false
		return ruling
	}
	if !p.tree.Searched && filepath.Dir(p.path) != p.tree.Path {
		return ruling
	}
	if personal := s.options.Ceiling(p.path, dir, false); personal.Forbidden {
		return personal
	}
	ruling.Settled = ruling.Settled && !p.tree.Searched
	return ruling
}

// An Occupancy is the forbidden names that were taken at some time, with their files.
type Occupancy struct {
	paths map[string]bool
	files map[identity]bool
}

type identity struct{ device, inode uint64 }

// Occupancy returns the present one.
func (s *Survey) Occupancy() Occupancy {
	o := Occupancy{map[string]bool{}, map[identity]bool{}}
	for path, f := range s.findings {
		if f.verdict.bound.Forbidden {
			o.paths[path], o.files[f.identity] = true, true
		}
	}
	return o
}

// Intruders returns the forbidden names in writable trees that have been taken
// since an occupancy, other than by moving a directory. The caller closes each.
func (s *Survey) Intruders(since Occupancy) (intruders []Vacancy, _ error) {
	for path, f := range s.findings {
		dirPath := filepath.Dir(path)
		tree := s.holder(path)
		if !f.verdict.bound.Forbidden || !f.differs || since.paths[path] || since.files[f.identity] || !tree.Writable || tree.Path == path {
			continue
		}
		dir, err := hostpath.OpenBeneath(tree.FD, hostpath.Below(dirPath, tree.Path), nil)
		if err == nil {
			intruders = append(intruders, Vacancy{dir, dirPath, filepath.Base(path)})
		} else if !errors.Is(err, unix.ENOENT) {
			return intruders, fmt.Errorf("the forbidden name %s was created, and could not be moved aside: %w", path, err)
		}
	}
	return intruders, nil
}
