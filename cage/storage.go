package cage

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/chio-node/chio-node/cage/internal/inside"
	"github.com/chio-node/chio-node/cage/internal/ownerless"
	"github.com/chio-node/chio-node/cage/internal/wire"
	"github.com/chio-node/chio-node/internal/homes"
	"github.com/chio-node/chio-node/internal/hostpath"
	"github.com/chio-node/chio-node/internal/rights"
)

// storage is the host directories behind a session's HOME and caches.
type storage struct {
	site     *site
	places   places
	mounts   []wire.Mount
	overlays []wire.Overlay
	trees    []Tree
	fds      []int
	marks    []int           // keep the directories from being removed
	login    *homes.Exchange // nil unless HOME shares one
	// temporary holds HOME and /tmp if there are no namespaces.
	temporary string
}

func openStorage(s *site, home *Home, namespaces bool) (*storage, error) {
	st := &storage{site: s, places: s.places(home)}
	open := st.openMounted
	if !namespaces {
		open = st.openBare
	}
	// The login comes first, as what the user has filled a HOME with outranks its seeds.
	err := st.openLogin(home)
	if err == nil {
		err = open(s, home)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("prepare HOME: %w", err), st.close())
	}
	return st, nil
}

func (st *storage) openMounted(s *site, home *Home) error {
	if st.places.hostHome {
		return nil
	}
	if home.Storage == "" {
		st.mounts = append(st.mounts, scratchMount(st.places.home, inside.ScratchHome))
	} else if err := st.mount(st.places.home, home.Storage); err != nil {
		return err
	}
	if err := st.furnishHome(home); err != nil {
		return err
	}
	caches := s.caches(home)
	for _, cache := range caches {
		if err := st.addCache(s, cache, outerCache(caches, cache)); err != nil {
			return err
		}
	}
	return nil
}

// furnishHome gives HOME its files. HOME must be the latest mount.
func (st *storage) furnishHome(home *Home) error {
	st.mounts = append(st.mounts, seedMounts(st.places.home, home.Files)...)
	if home.Storage == "" {
		st.mounts = append(st.mounts, seedMounts(st.places.home, home.Copies)...)
		return nil
	}
	stored := hostpath.OfDescriptor(st.fds[len(st.fds)-1])
	return rights.User(st.site.owner).Do(func() error { return refreshCopies(stored, home.Copies) })
}

// openBare does without mounts, so each directory is at its host path.
func (st *storage) openBare(_ *site, home *Home) (err error) {
	if st.temporary, err = os.MkdirTemp("", "chio-session-"); err != nil {
		return err
	}
	st.places = places{home: home.Storage, tmp: st.temporary + "/tmp"}
	if home.Storage == "" {
		st.places.home = st.temporary + "/home"
	}
	if err := errors.Join(os.Chmod(st.temporary, 0o711), st.mount(st.places.tmp, st.places.tmp)); err != nil {
		return err
	}
	if err := st.mount(st.places.home, st.places.home); err != nil {
		return err
	}
	return st.furnishHome(home)
}

func (st *storage) mount(path, dir string) error {
	h, err := st.provide(dir)
	st.mounts = append(st.mounts, storageMount(path, h.source))
	if st.temporary == "" || !hostpath.Within(dir, st.temporary) {
		st.trees = append(st.trees, Tree{Path: path, Source: h.source.Path, Writable: true})
	}
	return err
}

// provide opens a directory, and first makes it for the owner if it is missing.
func (st *storage) provide(dir string) (held, error) {
	h, _, err := st.site.hold(Grant{Path: dir})
	if errors.Is(err, fs.ErrNotExist) {
		if err := errors.Join(os.MkdirAll(dir, 0o700), os.Lchown(dir, st.site.owner.UID, st.site.owner.GID)); err != nil {
			return held{}, err
		}
		h, _, err = st.site.hold(Grant{Path: dir})
	}
	if err != nil {
		return held{}, fmt.Errorf("open %s: %w", dir, err)
	}
	st.fds = append(st.fds, h.fd)
	if err := st.site.admit(h.source.Path, Storage); err != nil {
		return h, err
	}
	// A file system that has no locks can still keep a HOME.
	if mark, err := homes.MarkInUse(h.fd); err == nil {
		st.marks = append(st.marks, mark)
	}
	return h, nil
}

// outerCache returns the plain cache that holds another, or nil.
func outerCache(caches []Cache, inner Cache) *Cache {
	for i, outer := range caches {
		if outer.Beneath == "" && outer.Path != inner.Path && hostpath.Within(inner.Path, outer.Path) {
			return &caches[i]
		}
	}
	return nil
}

func (st *storage) addCache(s *site, cache Cache, outer *Cache) error {
	path := filepath.Join(st.places.home, cache.Path)
	if cache.Beneath == "" {
		return st.mount(path, cache.Storage)
	}
	lower, found := st.openLower(s, cache.Beneath)
	switch {
	case !found && outer != nil:
		return nil
	case !found:
		return st.mount(path, cache.Storage+"/own")
	case outer != nil:
		if err := st.adopt(cache, outer); err != nil {
			return err
		}
	}
	slot, err := st.takeSlot(cache.Storage)
	if err != nil {
		return err
	}
	st.mounts = append(st.mounts, scratchMount(path, inside.ScratchOverlay(len(st.overlays))))
	st.overlays = append(st.overlays, wire.Overlay{Lower: lower, Slot: slot})
	st.trees = append(st.trees, Tree{Path: path, Source: slot.Path + "/upper", Writable: true, Layered: true})
	return nil
}

// adopt starts a new cache with what the outer one has in its place, which its mount would cover.
func (st *storage) adopt(cache Cache, outer *Cache) error {
	if _, err := os.Lstat(cache.Storage); err == nil {
		return nil
	}
	from, err := st.provide(outer.Storage)
	if err != nil {
		return err
	}
	slot, err := st.provide(cache.Storage + "/0")
	if err != nil {
		return err
	}
	above, name := filepath.Split(hostpath.Below(cache.Path, outer.Path))
	dir, err := hostpath.OpenBeneath(from.fd, above, nil)
	if err != nil {
		return nil // there is nothing in that place
	}
	defer unix.Close(dir)
	// The slash keeps a link from being moved. A failure means that there is no directory to move.
	_ = unix.Renameat(dir, name+"/", slot.fd, "upper")
	return nil
}

// openLower opens the host's cache, unless it would show what a grant would not.
func (st *storage) openLower(s *site, path string) (wire.Source, bool) {
	var h held
	var links []hostpath.Link
	if rights.User(s.owner).Do(func() (err error) {
		h, links, err = s.hold(Grant{Path: path})
		return err
	}) != nil {
		return wire.Source{}, false
	}
	st.fds = append(st.fds, h.fd)
	return h.source, h.isDir() && s.isHarmless(h.source.Path, links) && !s.holdsSealed(h.source.Path) && s.admit(h.source.Path, Toolchain) == nil
}

// narrowOverlays keeps those that root mounts from showing the owner more than is theirs to see.
func (st *storage) narrowOverlays() error {
	if !st.site.foreign || len(st.overlays) == 0 {
		return nil
	}
	namespace, err := ownerless.Namespace(st.site.owner.UID, st.site.owner.GID)
	for i := range st.overlays {
		st.overlays[i].Mapping = fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), namespace)
	}
	return err
}

// takeSlot locks the first upper directory that no other session is using, since
// two overlays on one would corrupt it.
func (st *storage) takeSlot(dir string) (wire.Source, error) {
	for n := 0; ; n++ {
		slot := filepath.Join(dir, strconv.Itoa(n))
		fd, err := unix.Open(slot+"/work", unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
		if errors.Is(err, unix.ENOENT) {
			if _, err = st.provide(slot + "/upper"); err == nil {
				_, err = st.provide(slot + "/work")
			}
			if err == nil {
				fd, err = unix.Open(slot+"/work", unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
			}
		}
		if err != nil {
			return wire.Source{}, fmt.Errorf("open %s: %w", slot, err)
		}
		if err := unix.Flock(fd, unix.LOCK_EX|unix.LOCK_NB); errors.Is(err, unix.EWOULDBLOCK) {
			_ = unix.Close(fd)
			continue
		}
		st.fds = append(st.fds, fd)
		h, err := st.provide(slot)
		return h.source, err
	}
}

func (st *storage) close() error {
	wire.CloseAll(st.fds)
	wire.CloseAll(st.marks)
	if st.temporary == "" {
		return nil
	}
	return hostpath.RemoveAll(st.temporary)
}
