package toolconfig

import (
	"fmt"
	"iter"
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
	text, err := a.read(path)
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

// filesAbove yields the files of some names above the working directory that the cage lacks, nearest first.
// A tool with a wider root may have written them, so they must grant nothing.
func (u *User) filesAbove(names ...string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for dir := u.Dir; filepath.IsAbs(dir) && dir != "/"; {
			dir = filepath.Dir(dir)
			for _, name := range names {
				path := filepath.Join(dir, name)
				info, err := os.Stat(path)
				if err != nil || !info.Mode().IsRegular() || u.InRoot(path) || u.Shows(path) {
					continue
				}
				// A link to a file of another kind would show the cage whatever its writer chose.
				if filepath.Ext(hostpath.Resolve(path)) == filepath.Ext(path) && !yield(path) {
					return
				}
			}
		}
	}
}

// showAbove shows the cage the files of some names above the working directory. If
// there is a mark, only the files that have it in their text are shown.
func (s *Settings) showAbove(u *User, mark string, names ...string) error {
	for path := range u.filesAbove(names...) {
		text, err := s.readUnlinked(u, path)
		if err != nil {
			return err
		}
		if strings.Contains(text, mark) && filepath.Base(hostpath.Resolve(path)) == filepath.Base(path) {
			s.showAt(u, path, textWithoutSecrets(strings.ToValidUTF8(text, "?")))
		}
	}
	return nil
}

// readUnlinked is read for a file that goes into the cage whole. It has no text
// if a link in a root leads to it, since a tool could have aimed that at any secret.
func (s *Settings) readUnlinked(u *User, path string) (string, error) {
	text, err := s.read(path)
	if text == "" {
		return "", err
	}
	_, links, err := hostpath.Trace(path)
	if slices.ContainsFunc(links, func(link hostpath.Link) bool { return u.InRoot(filepath.Dir(link.Path)) }) {
		return "", err
	}
	return text, err
}

func (a adapter) read(path string) (string, error) { return a.settings.readUnlinked(a.user, path) }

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
