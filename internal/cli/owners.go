package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"github.com/chio-node/chio-node/cage"
	"github.com/chio-node/chio-node/internal/node"
)

// ownerHints explains what root could not do to another user's files in a grant. Outside the cage,
// root's capabilities override a file's mode.
func (s *summary) ownerHints() []string {
	if os.Geteuid() != 0 {
		return nil
	}
	for _, m := range mentions(s.output, node.ExitStatus(&s.reply.Result) != 0) {
		if !m.denied {
			continue
		}
		path := m.word
		if !filepath.IsAbs(path) {
			path = filepath.Join(s.launch.Dir, path)
		}
		if uid, path := s.barringOwner(path); uid != 0 {
			return []string{fmt.Sprintf("%s belongs to user %d, and root has no capabilities in the cage "+
				"(to work on it: run chio as that user, or chown it)", path, uid)}
		}
	}
	return nil
}

// barringOwner returns the user whose file or directory is closed to the tool, or root if none is.
func (s *summary) barringOwner(path string) (uid uint32, barred string) {
	info, err := os.Lstat(path)
	if err != nil {
		// A name that could not be made was refused by its directory.
		path = filepath.Dir(path)
		info, err = os.Lstat(path)
	}
	if err != nil {
		return 0, ""
	}
	sight, err := s.view.Explain(path)
	if err != nil || !sight.ByMode || sight.Grant.Access != cage.Root && sight.Grant.Access != cage.Read {
		return 0, ""
	}
	return info.Sys().(*syscall.Stat_t).Uid, path
}
