// Package embedded reads the directories that the binary carries for its users.
package embedded

import (
	"embed"
	"io/fs"
	"strings"
)

// Files returns all that are beneath a directory, by their paths within it.
func Files(all embed.FS, dir string) (map[string][]byte, error) {
	files := map[string][]byte{}
	return files, fs.WalkDir(all, dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[strings.TrimPrefix(path, dir+"/")], err = all.ReadFile(path)
		}
		return err
	})
}
