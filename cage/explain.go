package cage

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/chio-node/chio-node/cage/internal/cover"
	"github.com/chio-node/chio-node/cage/internal/wire"
	"github.com/chio-node/chio-node/internal/hostpath"
)

// A Sight says what a tool may do with a host path, and why.
type Sight struct {
	// Path is where the links lead, or else the first link that a tool cannot follow.
	Path     string `json:"path"`
	Readable bool   `json:"readable"`
	Writable bool   `json:"writable"`
	// Grant is the innermost that holds the path, if one does.
	Grant Grant `json:"grant,omitzero"`
	// Rule is the one that decides within the grant, if one does. Those that are
	// built in have no glob.
	Rule Rule `json:"rule,omitzero"`
	// Final says that no [Reveal] can undo the rule.
	Final bool `json:"final,omitempty"`
	// Private says that the session has a directory of its own in this place.
	Private bool `json:"private,omitempty"`
	// Furnished says that the session has a version of its own of the path: a stand-in, a copy or a cache over it.
	Furnished bool `json:"furnished,omitempty"`
	// Secret says of a path that is not granted that it holds a private key, or that the rules would hide it in a grant.
	Secret bool `json:"secret,omitempty"`
	// ByMode says that the file's own permissions allow less than the grant does.
	ByMode bool `json:"by_mode,omitempty"`
}

// Explain says what a session under the plan would make of an absolute path,
// which need not exist. It starts nothing and changes nothing.
func Explain(plan Plan, path string) (Sight, error) {
	if err := plan.Validate(); err != nil {
		return Sight{}, err
	}
	s := &Session{plan: plan, layers: plan.layers(), owner: wire.Owner{UID: os.Geteuid(), GID: os.Getegid()}}
	var err error
	if s.site, err = openSite(&plan, s.owner, nil); err != nil {
		return Sight{}, err
	}
	defer s.site.close()
	if s.survey, err = s.site.survey(&plan, false); err != nil {
		return Sight{}, err
	}
	defer s.survey.Close()
	return s.Explain(path)
}

// Explain says what the session makes of an absolute path.
func (s *Session) Explain(path string) (sight Sight, err error) {
	if !filepath.IsAbs(path) {
		return Sight{}, fmt.Errorf("%q is not an absolute path", path)
	}
	s.opening.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	err = s.asOwner(func() error {
		resolved, links, err := hostpath.Trace(path)
		if err != nil {
			return err
		}
		for _, link := range links {
			if !s.has(Namespaces) || slices.Contains(s.site.links, link) {
				continue
			}
			if sight = s.look(link.Path); !sight.Readable && !sight.ByMode {
				return nil
			}
		}
		sight = s.look(resolved)
		return nil
	})
	return sight, err
}

// Covered lists what is hidden or protected. Without the namespaces layer it
// lists what would be, though each is in fact as open as its grant.
func (s *Session) Covered() (sights []Sight) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range s.covers {
		if c.State != cover.Open {
			sights = append(sights, Sight{
				Path: c.Path, Readable: c.State == cover.Protected, Grant: s.site.holder(c.Path).Grant, Rule: ruleOf(c.Rule), Final: c.Rule.Final,
			})
		}
	}
	return sights
}

func ruleOf(rule cover.Rule) Rule {
	for effect, state := range states {
		if state == rule.State && rule != (cover.Rule{}) {
			return Rule{Glob: rule.Glob, Effect: effect, Only: Kind(rule.Only), Origin: rule.Origin}
		}
	}
	return Rule{}
}

// look judges a path that has no link above it.
func (s *Session) look(path string) Sight {
	sight := Sight{Path: path}
	holder := s.site.holder(path)
	info, err := os.Lstat(path)
	if holder == nil {
		sight.Furnished = s.furnishes(path)
		sight.Secret = s.survey.WouldHide(path, err == nil && info.IsDir())
		at := s.site.places(&s.plan.Home)
		sight.Private = s.has(Namespaces) && slices.ContainsFunc([]string{at.home, at.tmp, "/var/tmp", "/dev/shm", "/dev/pts", "/proc"},
			func(own string) bool { return hostpath.Within(path, own) })
		return sight
	}
	state, rule := cover.Open, cover.Rule{}
	if s.has(Namespaces) {
		state, rule = s.survey.Judge(path, err == nil && info.IsDir())
	}
	sight.Grant, sight.Rule, sight.Final = holder.Grant, ruleOf(rule), rule.Final
	sight.Readable = state != cover.Hidden
	sight.Writable = state == cover.Open && holder.Access != Read && holder.Access != Toolchain
	if err == nil && info.Mode().Type() != os.ModeSymlink || os.IsPermission(err) {
		readable := sight.Readable && s.modeAllows(holder, path, unix.R_OK)
		writable := sight.Writable && s.modeAllows(holder, path, unix.W_OK)
		sight.ByMode = readable != sight.Readable || writable != sight.Writable
		sight.Readable, sight.Writable = readable, writable
	}
	return sight
}

// furnishes reports whether tools find something of the session's own in the place of a host's file.
func (s *Session) furnishes(path string) bool {
	if slices.ContainsFunc(s.site.standIns, func(m wire.Mount) bool { return m.Path == path }) {
		return true
	}
	if s.site.home == "" || !hostpath.Within(path, s.site.home) {
		return false
	}
	name := hostpath.Below(path, s.site.home)
	_, copied := s.plan.Home.Copies[name]
	return copied || slices.ContainsFunc(s.plan.Home.Caches, func(cache Cache) bool {
		return cache.Beneath != "" && hostpath.Within(name, cache.Path) || hostpath.Within(cache.Path, name)
	})
}

// modeAllows judges by owners and modes, without root's power to override them.
func (s *Session) modeAllows(holder *held, path string, wanted uint32) bool {
	if s.owner.UID != 0 {
		return unix.Faccessat2(unix.AT_FDCWD, path, wanted, unix.AT_EACCESS) == nil
	}
	for ; hostpath.Within(path, holder.source.Path); path, wanted = filepath.Dir(path), unix.X_OK {
		var stat unix.Stat_t
		if unix.Lstat(path, &stat) != nil {
			return false
		}
		switch stranger := holder.public && holder.isDir() && s.has(Namespaces); {
		case !stranger && stat.Uid == 0:
			stat.Mode >>= 6
		case !stranger && int(stat.Gid) == s.owner.GID:
			stat.Mode >>= 3
		}
		if stat.Mode&wanted == 0 {
			return false
		}
	}
	return true
}
