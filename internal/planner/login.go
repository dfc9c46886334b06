package planner

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/chio-node/chio-node/cage"
	"github.com/chio-node/chio-node/internal/homes"
	"github.com/chio-node/chio-node/internal/hostpath"
	"github.com/chio-node/chio-node/internal/profile"
)

// addHome takes in a profile's HOME. Naming one undoes the login of the profiles before it,
// so that --home NAME is always that one HOME.
func (p *planner) addHome(from *profile.Profile) {
	if from.Home != "" {
		p.HomeName, p.login = from.Home, nil
	}
	if from.Login != nil && p.login == nil {
		p.login = map[string][]string{}
	}
	maps.Copy(p.login, from.Login)
}

// separateProject gives the project a HOME of its own, if a profile says what the login is.
func (p *planner) separateProject() error {
	if p.login == nil {
		return nil
	}
	name, dir, home := p.HomeName, p.request.Settings.HomesDir(), &p.Plan.Home
	if name == "" || strings.Contains(name, homes.Separator) {
		return errors.New("a profile with 'login' needs 'home' to name the HOME that keeps it")
	}
	home.Login = &cage.Login{Storage: home.Storage, Records: homes.Records(dir, name), Files: p.login}
	p.HomeName = name + homes.Separator + p.projectHomeName()
	home.Storage = filepath.Join(dir, p.HomeName)
	_, err := os.Lstat(home.Storage)
	if err != nil && p.holdsMoreThanLogin(home.Login.Storage, homes.Filled(dir, name)) {
		p.Notes = append(p.Notes, fmt.Sprintf("this project has a new HOME, which shares only the login "+
			"with the HOME %s (to use all that is in that one: --home %[1]s)", name))
	}
	return nil
}

// projectHomeName goes by the innermost root that holds the working directory. Further grants do
// not change it, so an agent keeps its history when it is given one.
func (p *planner) projectHomeName() string {
	here, project := hostpath.Resolve(p.Dir), ""
	for _, root := range p.paths(cage.Root) {
		if hostpath.Within(here, root) && len(root) > len(project) {
			project = root
		}
	}
	if project == "" {
		// A run that cannot write the project must not leave commands for one that can.
		return storageName(filepath.Base(here), "read-only "+here)
	}
	return storageName(filepath.Base(project), project)
}

// holdsMoreThanLogin reports whether a named HOME has a file that a new project will not get.
func (p *planner) holdsMoreThanLogin(named, filled string) (found bool) {
	_ = fs.WalkDir(os.DirFS(named), ".", func(path string, entry fs.DirEntry, err error) error {
		if _, isLogin := p.login[path]; err != nil || entry.IsDir() || isLogin {
			return nil //nolint:nilerr // This only decides about a note.
		}
		if _, err := os.Lstat(filepath.Join(filled, path)); err != nil {
			found = true
			return fs.SkipAll
		}
		return nil
	})
	return found
}
