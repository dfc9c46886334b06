package cage

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/chio-node/chio-node/cage/internal/cover"
	"github.com/chio-node/chio-node/cage/internal/filter"
	"github.com/chio-node/chio-node/cage/internal/inside"
	"github.com/chio-node/chio-node/cage/internal/wire"
)

// A cage is the supervisor's handle on one init.
type cage struct {
	control wire.Conn
	// ptmx and listener are -1 without namespaces and without seccomp.
	ptmx, listener int
	threads        int
	generation     int // of the covers that it was built with
	vacancies      []cover.Vacancy
	occupancy      cover.Occupancy

	mu    sync.Mutex
	pidfd int // -1 once the init is gone
}

// startCage starts an init, which waits to be told what to build.
func (s *Session) startCage() (*cage, error) {
	ours, theirs, err := wire.Pair()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	c := &cage{control: ours, ptmx: -1, listener: -1}
	group := -1
	if s.group != nil {
		group = s.group.Descriptor()
	}
	switch {
	case s.keeper != nil:
		c.pidfd, err = s.keeper.startInit(theirs, group)
	case s.has(Namespaces):
		if c.pidfd, err = inside.Start(inside.Init, theirs, userNamespace()|inside.CageNamespaces|inside.KeeperNamespaces, group); err != nil {
			err = &LayerError{Namespaces, fmt.Errorf("create them: %w", err)}
		}
	default:
		c.pidfd, err = inside.Start(inside.Init, theirs, 0, group)
	}
	if err != nil {
		ours.Close()
		return nil, err
	}
	return c, nil
}

// build has the init confine itself.
func (s *Session) build(c *cage) (reply wire.Reply, err error) {
	setup := wire.Setup{Owner: s.owner, Namespaces: s.has(Namespaces), Founder: s.keeper == nil, Landlock: s.has(Landlock)}
	if setup.Founder {
		setup.Commons, setup.Stock = s.commons(), s.stockErrands()
	}
	if s.has(Seccomp) {
		if setup.Filter, err = s.plan.filter(); err != nil {
			return reply, err
		}
		if s.owner.UID == 0 {
			setup.Filter = filter.ForRoot(setup.Filter)
		}
		if s.scratch != nil {
			setup.Prefix = filter.Creations()
		}
	}
	var clones map[string]int
	defer func() { wire.CloseAll(slices.Collect(maps.Values(clones))) }()
	if setup.Mounts, clones, err = s.mounts(); err != nil {
		return reply, err
	}
	reply, fds, err := ask(c.control, &setup, useClones(setup.Mounts, clones)...)
	if err != nil {
		return reply, err
	}
	fds = s.takeStock(&reply, fds)
	if setup.Namespaces {
		c.ptmx, fds = fds[0], fds[1:]
	}
	if len(fds) > 0 {
		c.listener = fds[0]
		filter.Hasten(c.listener)
	}
	if c.threads, c.generation = reply.Threads, s.generation; s.plan.Ceiling != nil {
		c.occupancy = s.survey.Occupancy()
	}
	return reply, s.asOwner(func() error {
		c.vacancies = s.survey.Vacancies()
		return nil
	})
}

// mounts lays out the view. For root it also returns the grants' clones.
func (s *Session) mounts() (mounts []wire.Mount, clones map[string]int, err error) {
	if !s.has(Namespaces) {
		return arrange(s.site.grantMounts(), s.storage.mounts, []wire.Mount{{Path: "/proc", Kind: wire.Proc, Dir: true}}), nil, nil
	}
	var masks []cover.Cover
	if os.Geteuid() == 0 {
		if clones, masks, err = s.cloneGrants(); err != nil {
			return nil, clones, &LayerError{Namespaces, err}
		}
	}
	keys := cover.Cover{Path: "/proc/keys", State: cover.Hidden}
	covers := slices.Concat(s.covers, masks, s.rootOnly["/proc"], []cover.Cover{keys})
	own := s.site.ownMounts(s.storage.places)
	return arrange(s.site.grantMounts(), s.storage.mounts, own, s.site.standIns, coverMounts(covers), s.site.overCovers), clones, nil
}

// pid returns the init's, which stays its own until the cage is closed.
func (c *cage) pid() (pid int, _ error) {
	info, err := os.ReadFile(fmt.Sprint("/proc/self/fdinfo/", c.pidfd))
	if _, figure, _ := strings.Cut(string(info), "\nPid:"); err == nil {
		_, err = fmt.Sscan(figure, &pid)
	}
	return pid, err
}

// isQuiet reports whether an idle init is still there, and has nothing to say.
func (c *cage) isQuiet() bool {
	ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(c.control), Events: unix.POLLIN}}, 0)
	return ready <= 0
}

// kill ends the init, and with it the cage's processes. It does not wait.
func (c *cage) kill() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pidfd >= 0 {
		_ = unix.PidfdSendSignal(c.pidfd, unix.SIGKILL, nil, 0)
	}
}

// stop returns once the init is gone. With a pid namespace, so is all it started.
func (c *cage) stop() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pidfd >= 0 {
		inside.Stop(c.pidfd)
		c.pidfd = -1
	}
}

// hangUp asks the init to sweep and exit. That is the only way to end the tools
// where there is no pid namespace.
func (c *cage) hangUp() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pidfd >= 0 {
		_ = unix.Shutdown(int(c.control), unix.SHUT_WR)
	}
}

func (c *cage) close() {
	c.stop()
	wire.CloseAll(slices.DeleteFunc([]int{int(c.control), c.ptmx, c.listener}, func(fd int) bool { return fd < 0 }))
	for _, vacancy := range c.vacancies {
		vacancy.Close()
	}
}
