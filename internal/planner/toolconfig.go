package planner

import (
	"context"
	"maps"
	"slices"

	"github.com/chio-node/chio-node/cage"
	"github.com/chio-node/chio-node/internal/toolconfig"
)

const settingsOrigin = "your settings"

// addToolConfig has the user's settings for git and the package managers follow
// them into the cage, and allows the registries that those settings name.
func (p *planner) addToolConfig(ctx context.Context) error {
	roots := p.paths(cage.Root)
	user := &toolconfig.User{
		Variables: p.variables,
		Environ:   p.outsideEnv(),
		Dir:       p.Dir,
		InRoot:    func(path string) bool { return leadsThrough(roots, path) },
		HomeHas:   func(string) bool { return false },
		MemoDir:   p.request.Settings.MemoDir(),
		Inert:     p.request.Inert,
		Download:  p.download,
	}
	settings, err := toolconfig.Carry(ctx, user)
	if err != nil {
		return err
	}
	if err := p.addRegistries(ctx, user, settings); err != nil {
		return err
	}
	for i, cache := range p.Plan.Home.Caches {
		if moved := settings.Caches[cache.Path]; moved != "" && cache.Beneath != "" {
			p.Plan.Home.Caches[i].Beneath = moved
		}
	}
	for _, name := range slices.Sorted(maps.Keys(settings.Env)) {
		if !p.hasEnv(name) {
			p.setEnv(name, settings.Env[name])
		}
	}
	for _, path := range settings.Reads {
		p.grant(path, cage.Toolchain, settingsOrigin)
	}
	for path, text := range settings.Files {
		if _, taken := p.homeFiles[path]; !taken {
			p.homeFiles[path] = text
		}
	}
	p.standIns, p.Gaps = settings.StandIns, settings.Gaps
	return nil
}
