package toolconfig

import (
	"cmp"
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

var pythonRoles = map[string]role{
	"PYTHONHOME": roleSearchPath, "PYTHONTZPATH": roleSearchPath, "PYTHONSTARTUP": roleInput,
	"PYTHONPYCACHEPREFIX": roleScratch, "PYTHON_HISTORY": roleScratch,
}

// carryPython sees that the interpreter imports what it imports outside.
func carryPython(_ context.Context, u *User, s *Settings) error {
	s.adaptVariables(u, func(name string) (role, bool) { return pythonRoles[name], strings.HasPrefix(name, "PYTHON") })
	userBase := cmp.Or(u.Variables["PYTHONUSERBASE"], u.home(".local"))
	userSites, _ := fs.Glob(os.DirFS(userBase), "lib/python*")
	for _, site := range userSites {
		s.variableAdapter(u).allow(filepath.Join(userBase, site))
	}
	s.showAbove(u, "", ".python-version")
	return nil
}
