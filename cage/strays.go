package cage

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/chio-node/chio-node/internal/hostpath"
)

// The kernel hands over no calls if seccomp is waived, or if a container runtime has
// taken the one listener that a process may have. A file that would be lost cannot be
// refused then. This file finds it after the call, and keeps it.

// A closedDir is a directory that should get no new names, with those that it had.
type closedDir struct {
	path   string
	fd     int
	before []string
}

func (d *closedDir) list() []string {
	entries, _ := os.ReadDir(hostpath.OfDescriptor(d.fd))
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names
}

// watchClosedDirs notes what the directories hold before a call.
func (g *writeGuard) watchClosedDirs(c *cage) {
	pid, err := c.pid()
	if err != nil || !g.enter(pid) {
		return
	}
	for _, path := range g.session.scratch.closedDirs() {
		fd, err := g.open(path, unix.O_PATH|unix.O_DIRECTORY)
		if err == nil {
			dir := closedDir{path: path, fd: fd}
			dir.before = dir.list()
			g.closed = append(g.closed, dir)
		}
	}
}

// keepStrays saves the files that the call has made in closed directories.
func (g *writeGuard) keepStrays() (kept []Kept, err error) {
	for _, dir := range g.closed {
		for _, name := range dir.list() {
			path := filepath.Join(dir.path, name)
			if _, old := slices.BinarySearch(dir.before, name); old || g.session.scratch.takes(newName{path: path}) {
				continue
			}
			stray := Kept{To: path}
			keepErr := g.session.asOwner(func() (err error) {
				stray.Copy, err = g.session.keepTree(dir.fd, name, name, nil)
				return err
			})
			if keepErr != nil {
				err = errors.Join(err, fmt.Errorf("%s lies outside the roots, and cannot be kept: %w", path, keepErr))
				continue
			}
			kept = append(kept, stray)
		}
		_ = unix.Close(dir.fd)
	}
	return kept, err
}
