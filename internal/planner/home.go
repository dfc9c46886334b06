package planner

import (
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chio-node/chio-node/cage"
	"github.com/chio-node/chio-node/internal/canonical"
	"github.com/chio-node/chio-node/internal/config"
	"github.com/chio-node/chio-node/internal/homes"
)

const maxNameSize = 100

// CheckName refuses a name that would not make a plain directory name.
func CheckName(name string) error {
	home, project, isProject := strings.Cut(name, homes.Separator)
	if !isPlain(home) || isProject && !isPlain(project) {
		return fmt.Errorf("%.120q is not a name: use up to %d letters, digits, dots, dashes and underscores", name, maxNameSize)
	}
	return nil
}

func isPlain(name string) bool {
	return name != "" && len(name) <= maxNameSize && name[0] != '.' && name[0] != '-' &&
		!strings.ContainsFunc(name, isOdd)
}

func isOdd(r rune) bool {
	return !strings.ContainsRune("._-", r) && (r < '0' || r > '9') && (r < 'a' || r > 'z') && (r < 'A' || r > 'Z')
}

func (p *planner) settleHome() error {
	home := &p.Plan.Home
	if path := p.variables.get("HOME"); filepath.IsAbs(path) {
		home.Path = filepath.Clean(path)
	}
	switch {
	case p.request.Settings.StateDir == "" && p.HomeName == "":
		return nil
	case p.request.Settings.StateDir == "":
		return config.ErrNoStateDir
	case p.HomeName != "":
		if err := CheckName(p.HomeName); err != nil {
			return fmt.Errorf("home: %w", err)
		}
		home.Storage = filepath.Join(p.request.Settings.HomesDir(), p.HomeName)
	}
	if err := p.separateProject(); err != nil {
		return err
	}
	project := filepath.Join(p.request.Settings.CachesDir(), p.projectName())
	for _, wanted := range p.caches {
		cache := cage.Cache{Path: filepath.Clean(strings.TrimPrefix(wanted.Path, "~/"))}
		cache.Storage = filepath.Join(project, url.PathEscape(cache.Path))
		if host, err := p.variables.expandPath(wanted.Host, true); err == nil && filepath.IsAbs(host) {
			cache.Beneath = filepath.Clean(host)
		}
		home.Caches = append(slices.DeleteFunc(home.Caches, func(earlier cage.Cache) bool { return earlier.Path == cache.Path }), cache)
	}
	return nil
}

// projectName is the same for sessions that may write the same files. Such tools
// can already choose what each other builds, so a shared cache gives them no more.
func (p *planner) projectName() string {
	roots := p.paths(cage.Root)
	label := filepath.Base(p.Dir)
	if len(roots) == 0 {
		roots = []string{"read-only " + p.Dir}
	} else {
		label = filepath.Base(slices.Min(roots))
	}
	slices.Sort(roots)
	identity := strings.Join(slices.Concat(slices.Compact(roots), []string{""}, p.ownProtection), "\x00")
	return storageName(label, identity)
}

// storageName makes a directory's name that a person can recognise, and no other identity has.
func storageName(label, identity string) string {
	label = strings.TrimLeft(strings.Join(strings.FieldsFunc(label, isOdd), "-"), ".-")
	return strings.TrimPrefix(fmt.Sprintf("%.40s-%.20s", label, canonical.Hash([]byte(identity))), "-")
}
