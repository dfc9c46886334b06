package gitfiles

import (
	"os"
	"path/filepath"
)

// A Repository is a checkout, with the directories in which git keeps it.
type Repository struct {
	Top string
	// GitDir has the checkout's index.
	GitDir string
	// Store has the objects, hooks and configuration. It is GitDir, or holds it.
	Store string
}

// Find returns the nearest repository whose checkout holds a directory. It does not
// count one that somebody else laid out, or whose ".git" leads elsewhere with no way back.
func Find(dir string) (Repository, bool) {
	for top := dir; top != "/"; top = filepath.Dir(top) {
		info, err := os.Lstat(top + "/.git")
		if err != nil {
			continue
		}
		if info.IsDir() {
			return Repository{top, top + "/.git", top + "/.git"}, isOwnRepository(top+"/.git", dir)
		}
		pointer, _ := ReadPointer(top)
		return Repository{top, pointer.GitDir, pointer.Store}, pointer.Store != "" && isOwnRepository(pointer.Store, dir)
	}
	return Repository{}, false
}
