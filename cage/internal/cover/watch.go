package cover

import (
	"bytes"
	"encoding/binary"
	"path/filepath"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/chio-node/chio-node/internal/hostpath"
)

// A watcher hears of names that come and go in the scanned directories, and of
// files that were written, which may now hold a key. A nil one hears nothing.
type watcher struct {
	fd     int
	buffer []byte

	mu   sync.Mutex
	dirs map[int32]string
	// partial is set once a directory could not be watched.
	partial bool
}

func newWatcher() *watcher {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		return nil
	}
	return &watcher{fd: fd, buffer: make([]byte, 16<<10), dirs: map[int32]string{}}
}

func (w *watcher) add(dir int, path string) {
	if w == nil {
		return
	}
	id, err := unix.InotifyAddWatch(w.fd, hostpath.OfDescriptor(dir), unix.IN_CREATE|unix.IN_DELETE|unix.IN_MOVE|unix.IN_CLOSE_WRITE)
	w.mu.Lock()
	defer w.mu.Unlock()
	if known, again := w.dirs[int32(id)]; err != nil || again && known != path && sameFile(known, dir) {
		w.partial = true
	}
	w.dirs[int32(id)] = path
}

// sameFile tells a directory that is mounted twice from one that was moved.
func sameFile(path string, fd int) bool {
	var a, b unix.Stat_t
	return unix.Lstat(path, &a) == nil && unix.Fstat(fd, &b) == nil && a.Dev == b.Dev && a.Ino == b.Ino
}

type change struct {
	dir, name string
	isDir     bool
}

// changes returns what has happened since the last time, and whether that is all.
func (w *watcher) changes() (changes []change, complete bool) {
	if w == nil || w.partial {
		return nil, false
	}
	complete = true
	for {
		n, _ := unix.Read(w.fd, w.buffer)
		if n <= 0 {
			return changes, complete
		}
		// struct inotify_event: watch, mask, cookie, length, name.
		for events := w.buffer[:n]; len(events) > 0; {
			id, mask := int32(binary.NativeEndian.Uint32(events)), binary.NativeEndian.Uint32(events[4:])
			end := unix.SizeofInotifyEvent + binary.NativeEndian.Uint32(events[12:])
			switch name := bytes.TrimRight(events[unix.SizeofInotifyEvent:end], "\x00"); {
			case mask&unix.IN_Q_OVERFLOW != 0:
				complete = false
			case mask&unix.IN_IGNORED != 0:
				delete(w.dirs, id)
			case len(name) > 0:
				changes = append(changes, change{w.dirs[id], string(name), mask&unix.IN_ISDIR != 0})
			}
			events = events[end:]
		}
	}
}

// close returns at once, though the kernel takes milliseconds over it.
func (w *watcher) close() {
	if w != nil {
		go unix.Close(w.fd)
	}
}

// Refresh catches up with the trees. It reports whether cages that were built
// from the earlier covers are out of date. Where watching falls short, it scans
// everything again.
func (s *Survey) Refresh() (stale bool, err error) {
	changes, complete := s.watcher.changes()
	if !complete || s.failure != nil {
		return true, s.scanAll(false)
	}
	s.changed = false
	seen, listed := map[change]bool{}, map[string]bool{}
	for _, c := range changes {
		tree := s.holder(c.dir)
		if seen[c] || tree == nil {
			continue
		}
		seen[c] = true
		if slices.Contains(repositorySigns, c.name) && !listed[c.dir] {
			if listed[c.dir] = true; s.becameRepository(tree, c.dir) {
				return true, s.scanAll(false)
			}
		}
		path := filepath.Join(c.dir, c.name)
		_, found := s.findings[path]
		if c.isDir || found || s.locate(tree, path, privateKey).verdict != s.locate(tree, c.dir, directory).verdict {
			s.rescan(path)
		}
	}
	if s.changed {
		return true, s.followLinks()
	}
	return false, s.failure
}

func (s *Survey) becameRepository(tree *Tree, dir string) bool {
	if !s.protectsRepositories(tree) || s.repositories[dir] {
		return false
	}
	above, err := hostpath.OpenBeneath(tree.FD, hostpath.Below(dir, tree.Path), nil)
	if err != nil {
		return false
	}
	defer unix.Close(above)
	fd, err := unix.Openat(above, ".", unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	var l listing
	return l.read(fd) == nil && looksLikeRepository(dir, l.entries)
}
