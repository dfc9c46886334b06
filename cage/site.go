package cage

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/chio-node/chio-node/cage/internal/cover"
	"github.com/chio-node/chio-node/cage/internal/inside"
	"github.com/chio-node/chio-node/cage/internal/wire"
	"github.com/chio-node/chio-node/internal/hostpath"
	"github.com/chio-node/chio-node/internal/rights"
)

var systemDirs = []string{"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/etc", "/nix/store"}

const (
	systemOrigin = "the system directories"
	sealedOrigin = "the sealing of chio's own files"
	cpuDir       = "/sys/devices/system/cpu"
)

// A site is what a plan's paths are on this host. It holds each grant open, so
// that what is mounted later is the very file that was checked.
type site struct {
	owner wire.Owner
	// foreign says that the owner is not the supervisor.
	foreign bool
	admits  func(string, Access) error // may be nil

	grants []held // in the order of hostpath.Compare
	links  []hostpath.Link
	sealed []string
	// sealedLinks lie on the way to sealed paths.
	sealedLinks []hostpath.Link
	home        string
	// standIns are the mounts of texts.
	standIns []wire.Mount
	texts    []string
	// overCovers are mounts of texts too, which go over covers.
	overCovers []wire.Mount
}

type held struct {
	Grant
	source wire.Source // its path has no link
	fd     int
	mode   uint32
	// public grants show root no more than they would show anybody.
	public bool
	system bool
}

func (h *held) isDir() bool { return h.mode&unix.S_IFMT == unix.S_IFDIR }

// openSite runs with the owner's rights.
func openSite(plan *Plan, owner wire.Owner, admits func(string, Access) error) (_ *site, err error) {
	s := &site{owner: owner, foreign: owner.UID != os.Getuid() && os.Getuid() == 0, admits: admits}
	defer func() {
		if err != nil {
			s.close()
		}
	}()
	for _, path := range plan.Sealed {
		resolved, links, err := hostpath.Trace(path)
		if err != nil {
			return nil, err
		}
		s.sealed, s.sealedLinks = append(s.sealed, resolved), append(s.sealedLinks, links...)
	}
	if plan.Home.Path != "" {
		if s.home, s.links, err = hostpath.Trace(plan.Home.Path); err != nil {
			return nil, err
		}
	}
	for _, grant := range plan.Grants {
		if grant.Access == Toolchain {
			continue
		}
		if err := s.addAsked(grant); err != nil && !grant.Optional {
			return nil, &GrantError{grant, err}
		}
	}
	system := append(slices.Clone(systemDirs), cpuDir)
	if owner.UID == 0 {
		// sysfs cannot be idmapped, and has files for root alone in there.
		system = append(system[:len(systemDirs)], cpuDir+"/online", cpuDir+"/possible", cpuDir+"/present")
	}
	for _, path := range system {
		s.addInferred(Grant{Path: path, Access: Toolchain, Origin: systemOrigin}, true)
	}
	for _, path := range harmlessDevices {
		s.addInferred(Grant{Path: path, Access: Device, Origin: systemOrigin}, true)
	}
	for _, grant := range plan.Grants {
		if grant.Access == Toolchain {
			s.addInferred(grant, false)
		}
	}
	slices.SortStableFunc(s.grants, func(a, b held) int { return hostpath.Compare(a.source.Path, b.source.Path) })
	s.dropRedundant()
	s.addStandIns(plan.StandIns)
	s.addFallbacks(plan.Fallbacks)
	return s, nil
}

// A GrantError says that a grant does not fit what the host has at its path.
type GrantError struct {
	Grant Grant
	Err   error
}

func (e *GrantError) Error() string {
	return fmt.Sprintf("cannot grant %s%s: %v", e.Grant.Path, from(e.Grant.Origin), e.Err)
}

func (e *GrantError) Unwrap() error { return e.Err }

func (s *site) addAsked(grant Grant) error {
	h, links, err := s.hold(grant)
	if err != nil {
		return err
	}
	s.links = append(s.links, links...)
	if err = cmp.Or(s.admit(h.source.Path, h.Access), s.check(&h)); err != nil || h.source.Path == "/" {
		_ = unix.Close(h.fd)
		if err != nil {
			return err
		}
		return s.addTopLevel(grant)
	}
	h.public = grant.Access == Read && slices.Contains(systemDirs, h.source.Path)
	s.grants = append(s.grants, h)
	return nil
}

// addTopLevel grants "/" a directory at a time, since the cage has its own
// /proc, /sys and /dev, and its own way with the system directories.
func (s *site) addTopLevel(grant Grant) error {
	entries, err := os.ReadDir("/")
	for _, entry := range entries {
		grant.Path = "/" + entry.Name()
		if !entry.IsDir() || slices.Contains(systemDirs, grant.Path) || isKernels(grant.Path) || s.isSealed(grant.Path) {
			continue
		}
		if err := s.addAsked(grant); err != nil {
			return err
		}
	}
	return err
}

func isKernels(path string) bool {
	return hostpath.Within(path, "/proc") || hostpath.Within(path, "/sys") || hostpath.Within(path, "/dev") && !hostpath.Within(path, "/dev/shm")
}

func (s *site) isSealed(path string) bool {
	return slices.ContainsFunc(s.sealed, func(sealed string) bool { return hostpath.Within(path, sealed) })
}

// InSystem reports whether every session has that access to a path, as it is in a system directory.
func InSystem(path string, access Access) bool {
	return (access == Read || access == Toolchain) && slices.ContainsFunc(systemDirs, func(dir string) bool { return hostpath.Within(path, dir) })
}

func (s *site) admit(path string, access Access) error {
	if s.admits == nil || InSystem(path, access) {
		return nil
	}
	return s.admits(path, access)
}

func (s *site) check(h *held) error {
	path, kind := h.source.Path, h.mode&unix.S_IFMT
	switch {
	case s.isSealed(path):
		return errors.New("it is among chio's own files, which no tool may reach")
	case h.Access == Socket && kind != unix.S_IFSOCK:
		return errors.New("it is not a socket")
	case h.Access == Socket:
	case h.Access == Device && (path == "/dev" || hostpath.Within(path, inside.Stage)):
		return errors.New("the cage has its own")
	case h.Access == Device && kind != unix.S_IFCHR && kind != unix.S_IFBLK && (!h.isDir() || !hostpath.Within(path, "/dev")):
		return errors.New("it is neither a device nor a directory in /dev")
	case h.Access == Device:
	case h.Access == Root && !h.isDir():
		return errors.New("it is not a directory")
	case !h.isDir() && kind != unix.S_IFREG:
		return errors.New("it is neither a file nor a directory; sockets and devices have grants of their own")
	case isKernels(path) && (h.Access == Root || !hostpath.Within(path, "/sys")):
		return errors.New("it belongs to the kernel")
	}
	return nil
}

// addInferred adds a grant that nobody asked for by name, if it is harmless.
func (s *site) addInferred(grant Grant, system bool) {
	h, links, err := s.hold(grant)
	if err != nil {
		return
	}
	path := h.source.Path
	if h.system = system; s.check(&h) != nil || !system && (!s.isHarmless(path, links) || s.admit(path, Toolchain) != nil) {
		_ = unix.Close(h.fd)
		return
	}
	h.public = system || h.mode&unix.S_IXOTH != 0 && (s.home == "" || !hostpath.Within(path, s.home))
	s.grants, s.links = append(s.grants, h), append(s.links, links...)
}

// isHarmless refuses an inferred path that is too wide, or that a tool could have
// chosen by laying a link.
func (s *site) isHarmless(path string, links []hostpath.Link) bool {
	holds := func(private string) bool { return hostpath.Within(private, path) }
	return !isKernels(path) && !s.isSealed(path) && !slices.ContainsFunc(links, s.isInRoot) &&
		!slices.ContainsFunc([]string{cmp.Or(s.home, "/"), "/tmp", "/var/tmp", "/run", "/dev/shm"}, holds)
}

func (s *site) isInRoot(link hostpath.Link) bool {
	holder := s.holder(link.Path)
	return holder != nil && holder.Access == Root
}

func (s *site) holdsSealed(dir string) bool {
	return slices.ContainsFunc(s.sealed, func(sealed string) bool { return hostpath.Within(sealed, dir) })
}

// dropRedundant keeps one grant for each path, the narrower if two were asked
// for, and no inferred grant inside another.
func (s *site) dropRedundant() {
	all := s.grants
	s.grants = nil
	for _, h := range all {
		holder := s.holder(h.source.Path)
		if holder == nil || h.Access != Toolchain && holder.source.Path != h.source.Path {
			s.grants = append(s.grants, h)
			continue
		}
		if h.Access == Read && holder.Access == Root {
			*holder, h = h, *holder
		}
		_ = unix.Close(h.fd)
	}
}

// holder returns the innermost grant that holds a path, or nil.
func (s *site) holder(path string) (innermost *held) {
	for i := range s.grants {
		h := &s.grants[i]
		if hostpath.Within(path, h.source.Path) && (innermost == nil || len(h.source.Path) > len(innermost.source.Path)) {
			innermost = h
		}
	}
	return innermost
}

// hold opens a grant, and asks the kernel where the file really is.
func (s *site) hold(grant Grant) (h held, links []hostpath.Link, err error) {
	const flags = unix.O_PATH | unix.O_CLOEXEC
	if h.Grant = grant; s.foreign {
		// Whatever its ids, a thread may follow /proc/self/fd into the grants of other owners.
		h.fd, err = unix.Openat2(unix.AT_FDCWD, grant.Path, &unix.OpenHow{Flags: flags, Resolve: unix.RESOLVE_NO_MAGICLINKS})
	} else {
		h.fd, err = unix.Open(grant.Path, flags, 0)
	}
	if err != nil {
		return h, nil, err
	}
	var stat unix.Stat_t
	if err = unix.Fstat(h.fd, &stat); err == nil {
		h.mode, h.source = stat.Mode, wire.Source{Device: stat.Dev, Inode: stat.Ino}
		h.source.Path, err = os.Readlink(hostpath.OfDescriptor(h.fd))
	}
	if err == nil && h.source.Path != grant.Path {
		var traced string
		if traced, links, err = hostpath.Trace(grant.Path); err == nil && traced != h.source.Path {
			err = fs.ErrNotExist
		}
	}
	if err != nil {
		_ = unix.Close(h.fd)
	}
	return h, links, err
}

// survey finds what the plan's rules match in the grants.
func (s *site) survey(plan *Plan, watch bool) (*cover.Survey, error) {
	options := cover.Options{Repositories: plan.ProtectRepositories, Watch: watch, Ceiling: plan.Ceiling.covering(), Owner: (*rights.User)(&s.owner)}
	for _, h := range s.grants {
		inferred := h.Access == Toolchain && !h.system && h.isDir()
		options.Trees = append(options.Trees, cover.Tree{
			Path: h.source.Path, FD: h.fd, Dir: h.isDir(), Writable: h.Access == Root,
			Searched: h.Access == Root || h.Access == Read || inferred && h.Mixed,
			System:   h.public || h.Access == Toolchain, Inferred: inferred,
		})
	}
	for _, rule := range plan.Rules {
		options.Rules = append(options.Rules, cover.Rule{Glob: rule.Glob, State: states[rule.Effect], Only: cover.Kind(rule.Only), Origin: rule.Origin})
	}
	for _, path := range s.sealed {
		options.Rules = append(options.Rules, cover.Rule{Glob: cover.Escape(path), State: cover.Hidden, Final: true, Origin: sealedOrigin})
	}
	for _, link := range s.sealedLinks {
		// A tool that could point the link elsewhere would choose chio's files.
		if holder := s.holder(filepath.Dir(link.Path)); holder != nil && holder.Access == Root {
			options.Rules = append(options.Rules, cover.Rule{Glob: cover.Escape(link.Path), State: cover.Protected, Final: true, Origin: sealedOrigin})
		}
	}
	return cover.Scan(options)
}

func (s *site) close() {
	for _, h := range s.grants {
		_ = unix.Close(h.fd)
	}
}
