package cage

import (
	"path/filepath"
	"slices"

	"github.com/chio-node/chio-node/cage/internal/cover"
	"github.com/chio-node/chio-node/cage/internal/inside"
	"github.com/chio-node/chio-node/cage/internal/wire"
	"github.com/chio-node/chio-node/internal/hostpath"
)

// This file lays out a cage's view. It makes no system call.

// Where HOME and /tmp go when a grant holds their usual place.
const (
	SpareHome = "/.chio/home"
	spareTmp  = "/.chio/tmp"
)

var (
	harmlessDevices = []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"}
	deviceLinks     = []hostpath.Link{
		{Path: "/dev/fd", Target: "/proc/self/fd"}, {Path: "/dev/ptmx", Target: "pts/ptmx"},
		{Path: "/dev/stdin", Target: "/proc/self/fd/0"}, {Path: "/dev/stdout", Target: "/proc/self/fd/1"},
		{Path: "/dev/stderr", Target: "/proc/self/fd/2"},
	}
)

// places says where a session's own directories appear.
type places struct {
	home, tmp string
	// hostHome says that a root holds the caller's home, which then is HOME.
	hostHome bool
}

func (s *site) places(home *Home) places {
	p := places{home: s.home, tmp: "/tmp"}
	if s.holder(p.tmp) != nil {
		p.tmp = spareTmp
	}
	switch holder := s.holder(s.home); {
	case holder != nil && holder.Access == Root && home.Storage == "":
		p.hostHome = true
	case holder != nil, slices.Contains([]string{"", "/", "/tmp", "/var/tmp", "/dev/shm"}, s.home), isKernels(s.home):
		p.home = SpareHome
	}
	return p
}

// caches returns those that get a mount: all whose place no grant holds.
func (s *site) caches(home *Home) []Cache {
	at := s.places(home)
	return slices.DeleteFunc(slices.Clone(home.Caches), func(cache Cache) bool {
		return at.hostHome || s.holder(filepath.Join(at.home, cache.Path)) != nil
	})
}

// grantMounts returns the mounts that show the host's files.
func (s *site) grantMounts() []wire.Mount {
	uses := map[Access]wire.Use{Root: wire.Write, Socket: wire.Connect, Device: wire.Device}
	mounts := make([]wire.Mount, len(s.grants))
	for i, h := range s.grants {
		mounts[i] = wire.Mount{Path: h.source.Path, Kind: wire.Host, Use: uses[h.Access], Dir: h.isDir(), Source: h.source}
	}
	return mounts
}

// ownMounts returns the mounts that stand in for the host's directories.
func (s *site) ownMounts(at places) []wire.Mount {
	mounts := []wire.Mount{
		// Root owns much of /proc, and needs no capability to change it.
		{Path: "/proc", Kind: wire.Proc, Use: wire.Read, Dir: true},
		{Path: "/dev/pts", Kind: wire.Terminals, Use: wire.Write, Dir: true},
		{Path: "/dev/mqueue", Kind: wire.Queues, Use: wire.Write, Dir: true},
	}
	for path, name := range map[string]string{at.tmp: inside.ScratchTmp, "/var/tmp": inside.ScratchVarTmp, "/dev/shm": inside.ScratchShm} {
		if s.holder(path) == nil {
			mounts = append(mounts, scratchMount(path, name))
		}
	}
	for _, link := range slices.Concat(deviceLinks, s.links) {
		if s.holder(link.Path) == nil {
			mounts = append(mounts, wire.Mount{Path: link.Path, Kind: wire.Symlink, Text: link.Target})
		}
	}
	return mounts
}

func scratchMount(path, name string) wire.Mount {
	return wire.Mount{Path: path, Kind: wire.Scratch, Use: wire.Write, Dir: true, Text: name}
}

func storageMount(path string, source wire.Source) wire.Mount {
	return wire.Mount{Path: path, Kind: wire.Storage, Use: wire.Write, Dir: true, Source: source}
}

func seedMounts(home string, files map[string]string) (mounts []wire.Mount) {
	for path, content := range files {
		mounts = append(mounts, wire.Mount{Path: filepath.Join(home, path), Kind: wire.Seed, Text: content})
	}
	return mounts
}

func coverMounts(covers []cover.Cover) []wire.Mount {
	mounts := make([]wire.Mount, len(covers))
	for i, c := range covers {
		mounts[i] = wire.Mount{Path: c.Path, Kind: wire.Rebind, Dir: c.Dir}
		switch c.State {
		case cover.Hidden:
			mounts[i].Kind = wire.Mask
		case cover.Open:
			// A rebind only adds to the flags of its grant, so a read-only one stays so.
			mounts[i].Use = wire.Write
		case cover.Protected:
		}
	}
	return mounts
}

// arrange puts mounts in the order in which they are made. Of two at one path,
// the later goes on top.
func arrange(lists ...[]wire.Mount) []wire.Mount {
	mounts := slices.Concat(lists...)
	slices.SortStableFunc(mounts, func(a, b wire.Mount) int { return hostpath.Compare(a.Path, b.Path) })
	return mounts
}
