package toolconfig

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/chio-node/chio-node/cage"
	"github.com/chio-node/chio-node/internal/hostpath"
)

// maxIncludeDepth is how far files that include others are followed.
const maxIncludeDepth = 8

// showAt has the cage find a text at a host path.
func (s *Settings) showAt(u *User, path, text string) {
	for _, home := range []string{u.home(""), hostpath.Resolve(u.home(""))} {
		inHome, found := strings.CutPrefix(path, home+"/")
		// A stand-in would leave an empty file behind in a HOME that persists.
		if found && home != "" && !u.Shows(path) {
			s.Files[inHome] = text
			return
		}
	}
	s.StandIns[path] = text
}

// replaceAt is showAt for a file that the cage may show already. That needs no stand-in if cleaning changed no word.
func (s *Settings) replaceAt(u *User, path, text, cleaned string) {
	if !u.InRoot(path) && (!slices.Equal(strings.Fields(text), strings.Fields(cleaned)) || !u.Shows(path)) {
		s.showAt(u, path, cleaned)
	}
}

// inSessionHome returns the path that the cage has for something in its HOME.
func (u *User) inSessionHome(path string) string {
	if u.home("") == "" || u.HomeMoves && !u.InRoot(u.home("")) {
		return filepath.Join(cage.SpareHome, path)
	}
	return u.home(path)
}

// showNamed is showAt for a file that a setting names, which may be any of the user's.
// clean returns its text as the cage is to have it.
func (a adapter) showNamed(path string, clean func(text string) string) {
	if !a.trusted || !filepath.IsAbs(path) || a.user.InRoot(path) {
		return
	}
	text, err := a.settings.read(path)
	if err != nil {
		a.settings.showAt(a.user, path, unreadable(err))
		return
	}
	if _, err := os.Stat(path); err != nil {
		return
	}
	// A draft is JSON, which would alter a text in another encoding.
	if cleaned := clean(text); utf8.ValidString(cleaned) {
		a.settings.replaceAt(a.user, path, text, cleaned)
		return
	}
	a.settings.showAt(a.user, path, unreadable(fmt.Errorf("%s is not UTF-8", path)))
}

// unreadable returns the text of a file that takes the place of one that cannot be carried. No
// tool can parse it, so the file's own tool fails and quotes it, and all other tools work.
func unreadable(cause error) string {
	return fmt.Sprintf("chio cannot carry these settings: %v\n", cause)
}

// readOwn is readFile for the settings that choose registries. A file that a tool could have edited has no text.
func (u *User) readOwn(path string) (string, error) {
	text, err := readFile(path)
	if text != "" && u.InRoot(path) {
		return "", nil
	}
	return text, err
}

// namesPlaceInRoot reports whether a variable names a place in a root. The cage then uses that place itself.
func (u *User) namesPlaceInRoot(variable string) bool {
	path := u.Variables[variable]
	return path != "" && (!filepath.IsAbs(path) || u.InRoot(path))
}
