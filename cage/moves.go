package cage

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/chio-node/chio-node/cage/internal/cover"
	"github.com/chio-node/chio-node/cage/internal/keep"
	"github.com/chio-node/chio-node/internal/hostpath"
)

// A tool that moves a file from a root to /tmp leaves its only copy in memory. This
// file keeps such a file on disk before the move, so that it outlasts a crash too.

// maxMoves bounds the moves out of the roots that are kept for one call. Further ones are refused.
const maxMoves = 10000

// A Kept is a file or tree that would have ended with the session, and was saved.
type Kept struct {
	// From is the path in a root that it was moved out of. It is empty for a file that
	// the tool made where it may not, which is noticed only afterwards without seccomp.
	From string `json:"from,omitempty"`
	// To is where the tool put it, and Copy is where the host has it.
	To   string `json:"to"`
	Copy string `json:"copy"`
}

type move struct {
	Kept
	source unix.Stat_t
}

var errNoKeeping = errors.New("there is no directory in which to keep it")

// keepTree saves what has a name in a directory, and returns the path of the copy. It needs the owner's rights.
func (s *Session) keepTree(dir int, name, as string, skipped map[string]bool) (string, error) {
	shelf := hostpath.Resolve(filepath.Join(s.plan.KeepIn, time.Now().Format(time.DateOnly)))
	if s.plan.KeepIn == "" || s.site.holder(shelf) != nil && !s.site.isSealed(shelf) {
		return "", errNoKeeping
	}
	if err := s.site.admit(shelf, Storage); err != nil {
		return "", err
	}
	if err := os.MkdirAll(shelf, 0o700); err != nil {
		return "", err
	}
	slot, err := os.MkdirTemp(shelf, "")
	if err != nil {
		return "", err
	}
	h, _, err := s.site.hold(Grant{Path: slot})
	if err != nil {
		return "", err
	}
	defer unix.Close(h.fd)
	if h.source.Path != slot {
		return "", errNoKeeping
	}
	if err := keep.Tree(dir, name, h.fd, as, skipped); err != nil {
		return "", errors.Join(err, hostpath.RemoveAll(slot))
	}
	return filepath.Join(slot, as), nil
}

// openInRoot returns the host's directory that has a path in a root, and the name in it.
func (g *writeGuard) openInRoot(path string) (dir int, name string, err error) {
	root := g.session.site.holder(path)
	above, name := filepath.Split(hostpath.Below(path, root.source.Path))
	dir, err = hostpath.OpenBeneath(root.fd, above, nil)
	return dir, cmp.Or(name, "."), err
}

// keepMoved saves what is about to be moved out of a root.
func (g *writeGuard) keepMoved(from, to string) error {
	fixed, canMove := g.session.fixedIn(from)
	if !canMove {
		return nil
	}
	return g.session.asOwner(func() error {
		dir, name, err := g.openInRoot(from)
		if err != nil {
			return err
		}
		defer unix.Close(dir)
		m := &move{Kept: Kept{From: from, To: to}}
		if err := unix.Fstatat(dir, name, &m.source, unix.AT_SYMLINK_NOFOLLOW); err != nil {
			return err
		}
		// mv tries the directory that it was given first, and then a name in that.
		if n := len(g.moves); n > 0 && g.moves[n-1].isRepeatedBy(m) {
			g.moves[n-1].To = to
			return nil
		}
		if len(g.moves) == maxMoves {
			return unix.EDQUOT
		}
		if m.Copy, err = g.session.keepTree(dir, name, filepath.Base(from), fixed); err == nil {
			g.moves = append(g.moves, m)
		}
		return err
	})
}

// fixedIn returns what a tool cannot take along when it moves a path, since it is
// hidden or read-only. A link to any of that would be a way round its cover.
func (s *Session) fixedIn(top string) (below map[string]bool, canMove bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	below = map[string]bool{}
	canMove = true
	// An inner cover comes after an outer one, and so has the last word.
	for _, c := range s.covers {
		if hostpath.Within(top, c.Path) {
			canMove = c.State == cover.Open
		} else if hostpath.Within(c.Path, top) && c.State != cover.Open {
			below[c.Path[len(top):]] = true
		}
	}
	for _, h := range s.site.grants {
		if hostpath.Within(h.source.Path, top) && h.Access != Root {
			below[h.source.Path[len(top):]] = true
		}
	}
	return below, canMove
}

func (m *move) isRepeatedBy(next *move) bool {
	return m.From == next.From && m.source.Ino == next.source.Ino && m.source.Mtim == next.source.Mtim
}

// settleMoves returns the moves whose files are gone from their roots, and drops the copies of the others.
func (g *writeGuard) settleMoves() (kept []Kept, err error) {
	if len(g.moves) == 0 {
		return nil, nil
	}
	err = g.session.asOwner(func() (err error) {
		for _, m := range g.moves {
			if !g.isBack(m) {
				kept = append(kept, m.Kept)
				continue
			}
			slot := filepath.Dir(m.Copy)
			err = errors.Join(err, hostpath.RemoveAll(slot))
			_ = os.Remove(filepath.Dir(slot)) // the day's directory, if that is empty now
		}
		return err
	})
	return kept, err
}

// isBack reports whether a root has all that was kept of a move, because that failed or was undone.
func (g *writeGuard) isBack(m *move) bool {
	dir, name, err := g.openInRoot(m.From)
	if err != nil {
		return false
	}
	defer unix.Close(dir)
	return keep.IsAt(m.Copy, dir, name)
}
