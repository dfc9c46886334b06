package planner

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/chio-node/chio-node/cage"
	"github.com/chio-node/chio-node/internal/hostpath"
	"github.com/chio-node/chio-node/internal/toolconfig"
)

const settingsOrigin = "your settings"

// toolUser describes the caller, and the plan so far, to the code that reads their settings.
func (p *planner) toolUser() *toolconfig.User {
	// Tools write the HOMEs and caches in the state directory too. A repository's
	// own files count as a tool's work even where this session may only read them.
	writable := p.paths(cage.Root)
	if state := p.request.Settings.StateDir; state != "" {
		writable = append(writable, hostpath.Resolve(state))
	}
	for _, repository := range p.repositories {
		writable = append(writable, repository.Store)
	}
	home := p.Plan.Home
	home.Files = p.homeFiles
	shown := sync.OnceValue(func() []string { return p.paths(cage.Root, cage.Read, cage.Toolchain) })
	return &toolconfig.User{
		Variables:    p.variables,
		Environ:      p.outsideEnv(),
		Dir:          p.Dir,
		Repositories: p.repositories,
		InRoot:       func(path string) bool { return leadsThrough(writable, path) },
		Shows:        func(path string) bool { return shows(shown(), path) },
		HomeHas:      home.HasOwn,
		HomeMoves:    anyHolds(p.paths(cage.Root, cage.Read), hostpath.Resolve(home.Path)),
		MemoDir:      p.request.Settings.MemoDir(),
		Inert:        p.request.Inert,
		SSH:          p.wantsSSH,
		Download:     p.download,
	}
}

// A Reach is what the sender of a request may have read. Its variables could
// otherwise name any file as one of settings, and have it copied into the cage.
type Reach struct {
	// Paths may be read whole.
	Paths []string
	// Home is the user's. Its settings are carried wherever they lie.
	Home string
}

// carry reads the user's settings. If the sender's variables lead beyond its reach,
// it reads those that the user has without any variable.
func (p *planner) carry(ctx context.Context, user *toolconfig.User) (*toolconfig.Settings, error) {
	settings, err := toolconfig.Carry(ctx, user)
	reach := p.request.Reach
	if reach == nil {
		return settings, err
	}
	isBeyond := func(source string) bool { return !cage.InSystem(source, cage.Read) && !anyHolds(reach.Paths, source) }
	if err == nil && !slices.ContainsFunc(settings.Sources, isBeyond) {
		return settings, nil
	}
	user.Variables = map[string]string{"HOME": reach.Home}
	return toolconfig.Carry(ctx, user)
}

// shows reports whether the grants or the system directories hold a path, and each link on the way to it.
func shows(grants []string, path string) bool {
	isHidden := func(path string) bool { return !cage.InSystem(path, cage.Read) && !anyHolds(grants, path) }
	actual, links, err := hostpath.Trace(path)
	return err == nil && !isHidden(actual) &&
		!slices.ContainsFunc(links, func(link hostpath.Link) bool { return isHidden(link.Path) })
}

// addToolConfig has the user's settings for git and the package managers follow
// them into the cage, and allows the registries that those settings name.
func (p *planner) addToolConfig(ctx context.Context) error {
	user := p.toolUser()
	settings, err := p.carry(ctx, user)
	if err != nil {
		return err
	}
	if err := p.addRegistries(ctx, user, settings); err != nil {
		return err
	}
	if err := p.addSigning(ctx, user, settings); err != nil {
		return err
	}
	p.closeFallbacks(user, settings)
	p.addStores(settings.Caches)
	given := parseEnviron(p.Env)
	for _, name := range slices.Sorted(maps.Keys(settings.Env)) {
		if _, has := given[name]; !has {
			p.Env = append(p.Env, name+"="+settings.Env[name])
		}
	}
	for _, path := range settings.Reads {
		p.grantWhole(path, user)
	}
	for _, dir := range settings.MixedReads {
		p.grantMixed(dir, settingsOrigin)
	}
	p.texts = Furnishings{Copies: settings.Files, StandIns: settings.StandIns, Fallbacks: settings.Fallbacks}
	p.Gaps, p.Notes = settings.Gaps, append(p.Notes, settings.Notes...)
	p.leaveOwnFiles(user)
	// A policy may yet give the session a network.
	if p.Networked() || len(p.wanted.credentials)+len(p.request.Pins) > 0 || p.request.Pipeline != nil {
		p.texts.Authorities, err = settings.Certificates()
	}
	return err
}

// grantWhole grants a path that a setting names. A program gets what it needs in order to run.
func (p *planner) grantWhole(path string, user *toolconfig.User) {
	info, err := os.Stat(path)
	if err != nil {
		return
	}
	p.grant(path, cage.Toolchain, settingsOrigin)
	if !info.Mode().IsRegular() || info.Mode()&0o111 == 0 || user.InRoot(path) {
		return
	}
	for _, needed := range Needs(path, p.Plan.Home.Path) {
		if !user.Shows(needed) && !user.InRoot(needed) {
			p.grant(needed, cage.Toolchain, settingsOrigin)
		}
	}
}

// leaveOwnFiles drops each copy of a setting for which the session's HOME has a file of its own, and says so.
func (p *planner) leaveOwnFiles(user *toolconfig.User) {
	for _, path := range slices.Sorted(maps.Keys(p.texts.Copies)) {
		if !user.HomeHas(path) {
			continue
		}
		delete(p.texts.Copies, path)
		if _, fromProfile := p.homeFiles[path]; !fromProfile {
			p.Notes = append(p.Notes, fmt.Sprintf("this HOME has its own %s, which is used in place of yours (to use yours: remove %s)",
				path, filepath.Join(p.Plan.Home.Storage, path)))
		}
	}
}
