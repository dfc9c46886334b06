package gitfiles

import (
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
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

// maxNeighbours bounds the names that are looked at for repositories in one directory.
const maxNeighbours = 200

func names(dir string) []string {
	file, err := os.OpenFile(dir, unix.O_DIRECTORY, 0)
	if err != nil {
		return nil
	}
	defer file.Close()
	names, _ := file.Readdirnames(maxNeighbours)
	slices.Sort(names)
	return names
}

// Children returns the repositories whose checkouts lie right in a directory.
func Children(dir string) (children []Repository) {
	for _, name := range names(dir) {
		top := filepath.Join(dir, name)
		if isPlainDir(top+"/.git") && isPlainDir(top) {
			children = append(children, Repository{top, top + "/.git", top + "/.git"})
		}
	}
	return children
}

// Submodules returns the repositories that a repository keeps for its submodules. They have no Top.
func (r Repository) Submodules() (submodules []Repository) {
	// A submodule's name may have slashes in it.
	queue := []string{r.GitDir + "/modules"}
	for i := 0; i < len(queue) && i < maxNeighbours; i++ {
		dir := queue[i]
		switch {
		case !isPlainDir(dir):
		case isPlainDir(dir + "/objects"):
			submodules = append(submodules, Repository{GitDir: dir, Store: dir})
			queue = append(queue, dir+"/modules")
		default:
			for _, name := range names(dir) {
				queue = append(queue, dir+"/"+name)
			}
		}
	}
	return submodules
}

func isPlainDir(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.IsDir()
}
