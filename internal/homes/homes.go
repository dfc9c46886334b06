// Package homes looks after the HOMEs that persist. Their directory holds:
//
//	NAME                        a named HOME
//	NAME@PROJECT                a project's own HOME, which shares only the login with NAME
//	.records/NAME/filled        what the user has copied into NAME, and a new project starts with
//	.records/NAME/NAME@PROJECT  the login as it was when that project last exchanged it
//
// Tools write the first two, so any name in those may be a link. No tool reaches the records.
package homes

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Separator stands between a HOME's name and a project's.
const Separator = "@"

const filledDir = "filled"

// Records returns the directory of the records about a named HOME and its projects.
func Records(dir, name string) string { return filepath.Join(dir, ".records", name) }

// Filled returns the directory that a new project's HOME starts as a copy of.
func Filled(dir, name string) string { return filepath.Join(Records(dir, name), filledDir) }

// Projects returns the directories of the projects' HOMEs under a name.
func Projects(dir, name string) (paths []string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), name+Separator) {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}

// Parts returns all that goes when a HOME is removed, as far as it exists.
func Parts(dir, home string) (paths []string) {
	name, _, isProject := strings.Cut(home, Separator)
	parts := []string{filepath.Join(dir, home), filepath.Join(Records(dir, name), home)}
	if !isProject {
		parts = append(Projects(dir, name), filepath.Join(dir, name), Records(dir, name))
	}
	for _, path := range parts {
		if _, err := os.Lstat(path); err == nil {
			paths = append(paths, path)
		}
	}
	return paths
}

// Copy puts a file or a tree at a place in a HOME. It leaves out sockets, pipes and devices.
func Copy(home *os.Root, place string, from fs.FS, source string) error {
	return fs.WalkDir(from, source, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		below, err := filepath.Rel(source, path)
		if err != nil {
			return err
		}
		return copyEntry(home, filepath.Join(place, below), from, path, entry)
	})
}

func copyEntry(home *os.Root, place string, from fs.FS, source string, entry fs.DirEntry) error {
	if entry.IsDir() {
		return home.MkdirAll(place, 0o700)
	}
	info, err := entry.Info()
	if err == nil {
		err = home.MkdirAll(filepath.Dir(place), 0o700)
	}
	if err != nil || !info.Mode().IsRegular() && info.Mode().Type() != fs.ModeSymlink {
		return err
	}
	if err := home.Remove(place); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if target, err := fs.ReadLink(from, source); err == nil {
		return home.Symlink(target, place)
	}
	original, err := from.Open(source)
	if err != nil {
		return err
	}
	defer original.Close()
	to, err := home.OpenFile(place, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(to, original)
	return errors.Join(err, to.Close())
}
