package planner

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/chio-node/chio-node/cage"
	"github.com/chio-node/chio-node/internal/gitfiles"
	"github.com/chio-node/chio-node/internal/hostpath"
	"github.com/chio-node/chio-node/internal/toolconfig"
)

// addRepositories grants what git needs beyond the paths that were asked for.
func (p *planner) addRepositories(ctx context.Context) error {
	asked := p.paths(cage.Root, cage.Read)
	p.followPointers(asked)
	here := hostpath.Resolve(p.Dir)
	repository, found := gitfiles.Find(here)
	if !found {
		p.repositories = gitfiles.Children(here)
		return nil
	}
	if anyHolds(asked, repository.Top) {
		p.useRepository(repository)
		return nil
	}
	home := hostpath.Resolve(cmp.Or(p.variables.get("HOME"), "/"))
	if len(p.request.Flags.Roots) > 0 || hostpath.Within(home, repository.Top) {
		return nil
	}
	tracked, err := toolconfig.GitTracks(ctx, p.toolUser(), repository.GitDir, repository.Top, here)
	if err != nil {
		return fmt.Errorf("ask git about %s: %w", repository.Top, err)
	}
	if tracked {
		p.addEnclosing(repository, asked)
	}
	return nil
}

// followPointers grants the git directories of linked worktrees and submodules.
func (p *planner) followPointers(asked []string) {
	for _, grant := range slices.Clone(p.Plan.Grants) {
		if grant.Access != cage.Root && grant.Access != cage.Read {
			continue
		}
		pointer, found := gitfiles.ReadPointer(grant.Path)
		switch {
		case !found || anyHolds(asked, pointer.GitDir):
		case pointer.Store != "":
			p.grant(pointer.Store, grant.Access, "the git directory of "+grant.Path)
		default:
			p.Notes = append(p.Notes, fmt.Sprintf("%s/.git names %s, which does not point back to it and so is not granted",
				grant.Path, pointer.GitDir))
		}
	}
}

// addEnclosing grants the repository around the working directory: its files to
// read, and its git directory as the working directory is granted.
func (p *planner) addEnclosing(repository gitfiles.Repository, asked []string) {
	access := cage.Read
	if anyHolds(p.paths(cage.Root), hostpath.Resolve(p.Dir)) {
		access = cage.Root
	}
	p.anchorReveals(asked)
	const origin = "the repository around the current directory"
	p.Plan.Grants = append(p.Plan.Grants,
		cage.Grant{Path: repository.Top, Access: cage.Read, Origin: origin, Optional: true},
		cage.Grant{Path: repository.Store, Access: access, Origin: origin, Optional: true})
	p.useRepository(repository)
}

func (p *planner) useRepository(repository gitfiles.Repository) {
	p.gitDir, p.repositories = repository.GitDir, append([]gitfiles.Repository{repository}, repository.Submodules()...)
}

// anchorReveals keeps the user's relative reveal globs to some directories, so
// that "--reveal .env" does not uncover the secrets of the whole repository.
func (p *planner) anchorReveals(dirs []string) {
	var rules []cage.Rule
	for _, rule := range p.Plan.Rules {
		if !slices.Contains(p.ownReveals, rule) || strings.HasPrefix(rule.Glob, "/") {
			rules = append(rules, rule)
			continue
		}
		below := strings.TrimPrefix(rule.Glob, "./")
		if !strings.Contains(strings.TrimSuffix(rule.Glob, "/"), "/") {
			below = "**/" + below
		}
		for _, dir := range dirs {
			rule.Glob = cage.Literal(dir) + "/" + below
			rules = append(rules, rule)
		}
	}
	p.Plan.Rules = rules
}
