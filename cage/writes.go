package cage

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/chio-node/chio-node/cage/internal/filter"
	"github.com/chio-node/chio-node/internal/hostpath"
)

// maxWrites bounds the writes of each kind that a call lists.
const maxWrites = 32

// A Write is an attempt to make a file outside the roots.
type Write struct {
	Path string `json:"path"`
	Fate Fate   `json:"fate"`
}

// A Fate is what became of a [Write].
type Fate string

const (
	// Refused says that the file would have been lost with the session.
	Refused Fate = "refused"
	// Failed says that the place is read-only or missing in the cage.
	Failed Fate = "failed"
	// Fleeting says that the file was made in a HOME that ends with the session, where people keep settings or programs.
	Fleeting Fate = "fleeting"
)

// A writeGuard keeps one call from losing files in the session's own directories.
// The kernel hands it each call that makes a name, before that is carried out.
type writeGuard struct {
	session *Session
	// fileTool says that the call is a file tool's. Its caller takes HOME for the user's own.
	fileTool bool
	// view is the cage's root directory, or -1 until a tool has been seen.
	view    int
	writes  []Write
	sockets []string
	moves   []*move
	// closed has, where the kernel hands over no calls, the directories that are searched afterwards.
	closed []closedDir
}

// judge returns the error with which a call is to fail, or zero to let it go on.
func (g *writeGuard) judge(c *filter.Creation) unix.Errno {
	s := g.session
	spelled := spell(c.Pid, c.Name)
	if s.scratch == nil || spelled == "" || !g.enter(c.Pid) {
		return 0
	}
	path, exists := g.resolve(spelled, c.Follows)
	if c.Connects {
		g.noteSocket(path, exists)
		return 0
	}
	if g.isInRoot(path) {
		return 0
	}
	// The kernel refuses these itself. They are only noted, for the advice.
	if s.site.holder(path) != nil || !s.scratch.owns(path) || !g.has(filepath.Dir(path)) {
		if !isKernels(path) && (!exists || c.Follows) {
			g.note(Write{path, Failed})
		}
		return 0
	}
	return g.judgeOwn(c, spelled, path, exists)
}

// judgeOwn judges a name in one of the session's own directories.
func (g *writeGuard) judgeOwn(c *filter.Creation, spelled, path string, exists bool) unix.Errno {
	s := g.session
	old := ""
	if spelledOld := spell(c.Pid, c.Old); spelledOld != "" {
		old, _ = g.resolve(spelledOld, false)
	}
	movesOut := g.isInRoot(old)
	start, _, climbs := strings.Cut(spelled, "/..")
	climbsOut := climbs && anyHolds(s.scratch.shown, filepath.Clean(start))
	name := newName{path: path, fromGrant: movesOut || climbsOut}
	name.hostHas = s.scratch.homeIsKept && filepath.Dir(path) == s.scratch.home && g.hostHas(path)
	if !exists && !s.scratch.takes(name) || g.fileTool && c.Follows && g.misleads(path) {
		g.note(Write{path, Refused})
		return unix.EROFS
	}
	if s.scratch.isMissed(path, &s.plan.Home) {
		g.note(Write{path, Fleeting})
	}
	if !movesOut {
		return 0
	}
	if err := g.keepMoved(old, path); err != nil && !errors.Is(err, unix.ENOENT) {
		g.note(Write{path, Refused})
		return unix.EROFS
	}
	return 0
}

// misleads reports whether a file that ends with the session could be taken for one of the user's own.
func (g *writeGuard) misleads(path string) bool {
	m, dir := g.session.scratch, filepath.Dir(path)
	return m.isFleeting(path) && (dir == m.home || g.hostHas(dir))
}

func (g *writeGuard) isInRoot(path string) bool {
	holder := g.session.site.holder(path)
	return holder != nil && holder.Access == Root
}

func (g *writeGuard) hostHas(path string) bool {
	return g.session.asOwner(func() error {
		_, err := os.Lstat(path)
		return err
	}) == nil
}

func (g *writeGuard) note(w Write) {
	if slices.Contains(g.writes, w) {
		return
	}
	alike := 0
	for _, known := range g.writes {
		if known.Fate == w.Fate {
			alike++
		}
	}
	if alike == maxWrites {
		// The latest are the likeliest to explain a failure.
		oldest := slices.IndexFunc(g.writes, func(known Write) bool { return known.Fate == w.Fate })
		g.writes = slices.Delete(g.writes, oldest, oldest+1)
	}
	g.writes = append(g.writes, w)
}

// noteSocket lists a socket that a tool has tried, unless it is granted or the session's own.
func (g *writeGuard) noteSocket(path string, exists bool) {
	holder := g.session.site.holder(path)
	if exists && (holder == nil || holder.Access == Socket) || slices.Contains(g.sockets, path) {
		return
	}
	g.sockets = append(g.sockets[max(0, len(g.sockets)-maxWrites+1):], path)
}

// enter opens the cage's view through one of its processes, unless it is open.
func (g *writeGuard) enter(pid int) bool {
	if g.view < 0 {
		g.view, _ = unix.Open(fmt.Sprintf("/proc/%d/root", pid), unix.O_PATH|unix.O_CLOEXEC, 0)
	}
	return g.view >= 0
}

// spell returns a name as an absolute path in the cage, with its links and ".." in
// place. It returns nothing if the directory from which the name starts is unknown.
func spell(pid int, name filter.Name) string {
	if name.Path == "" || filepath.IsAbs(name.Path) {
		return name.Path
	}
	link := fmt.Sprintf("/proc/%d/cwd", pid)
	if name.Dir != unix.AT_FDCWD {
		link = fmt.Sprintf("/proc/%d/fd/%d", pid, name.Dir)
	}
	dir, err := os.Readlink(link)
	if err != nil {
		return ""
	}
	return dir + "/" + name.Path
}

// open opens a path of the cage's that has no link before its end.
func (g *writeGuard) open(path string, flags uint64) (int, error) {
	const resolve = unix.RESOLVE_IN_ROOT | unix.RESOLVE_NO_SYMLINKS
	return unix.Openat2(g.view, path, &unix.OpenHow{Flags: flags | unix.O_CLOEXEC, Resolve: resolve})
}

func (g *writeGuard) has(path string) bool {
	fd, err := g.open(path, unix.O_PATH|unix.O_NOFOLLOW)
	if err == nil {
		_ = unix.Close(fd)
	}
	return err == nil
}

// resolve returns where a spelled path leads in the cage, and whether something is there.
func (g *writeGuard) resolve(spelled string, follows bool) (path string, exists bool) {
	flags := uint64(unix.O_PATH | unix.O_NOFOLLOW)
	if follows {
		flags = unix.O_PATH
	}
	// Few paths have a link, and one call shows that.
	fd, err := g.open(spelled, flags)
	if err == nil {
		_ = unix.Close(fd)
	}
	if !errors.Is(err, unix.ELOOP) {
		return filepath.Clean(spelled), err == nil
	}
	dir, name := filepath.Split(strings.TrimRight(spelled, "/"))
	if follows {
		dir, name = spelled, ""
	}
	dir, _, _ = hostpath.TraceWith(dir, g.readLink)
	path = filepath.Join("/", dir, name)
	return path, g.has(path)
}

func (g *writeGuard) readLink(path string) (string, error) {
	// The links in /proc would lead where they do for the supervisor.
	if hostpath.Within(path, "/proc") {
		return "", unix.EINVAL
	}
	fd, err := g.open(path, unix.O_PATH|unix.O_NOFOLLOW)
	if err != nil {
		return "", err
	}
	defer unix.Close(fd)
	target := make([]byte, unix.PathMax)
	size, err := unix.Readlinkat(fd, "", target)
	return string(target[:max(size, 0)]), err
}

// finish reports on the call, once its processes have ended.
func (g *writeGuard) finish(result *Result) error {
	moved, movedErr := g.settleMoves()
	strays, straysErr := g.keepStrays()
	result.Sockets = g.sockets
	result.Writes, result.Kept = g.writes, slices.Concat(moved, strays)
	if g.view >= 0 {
		_ = unix.Close(g.view)
	}
	return errors.Join(movedErr, straysErr)
}
