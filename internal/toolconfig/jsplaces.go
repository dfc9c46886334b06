package toolconfig

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chio-node/chio-node/internal/hostpath"
	"github.com/chio-node/chio-node/internal/printable"
)

// This file sees to the files and directories that the JavaScript tools' settings name.

// besideFile are the settings in which Yarn takes a relative path to begin at the settings' file.
var besideFile = []string{
	"yarnpath", "yarnofflinemirror", "cachefolder", "globalfolder", "plugins", "httpscafilepath", "cafilepath",
}

// place returns the path that a setting names. It is relative if it is in the project, or is a program's name.
func (j *javaScript) place(from *jsSource, setting jsSetting) string {
	path := j.u.expandHome(setting.value)
	if filepath.IsAbs(path) || from.path == "" || !slices.Contains(besideFile, setting.name) {
		return path
	}
	// A plugin has its origin and checksum beside its path.
	if strings.ContainsAny(path, "$:") || setting.name == "plugins" && !strings.HasSuffix(path, "js") {
		return path
	}
	return filepath.Join(filepath.Dir(from.path), path)
}

func (j *javaScript) editPlace(from *jsSource, setting jsSetting) (string, bool) {
	path := j.place(from, setting)
	if from.foreign || !filepath.IsAbs(path) {
		return WithoutPasswords(setting.value), true
	}
	if j.u.InRoot(path) {
		// pnpm's settings are copied to their usual directory, wherever they were.
		return path, setting.tool != toolPnpm || setting.name != "home"
	}
	switch setting.kind() {
	case jsRead:
		j.allowRead(path)
		return path, true
	case jsStore:
		return path, j.keepStore(from.tool, path)
	default:
		return "", false
	}
}

// allowRead shows the cage a path that one of the user's own settings names.
func (j *javaScript) allowRead(path string) {
	if filepath.IsAbs(path) && !j.isShared(path) {
		j.s.allowRead(j.u, "", path)
	}
}

// isShared reports whether a directory holds much more than one tool's files.
func (j *javaScript) isShared(dir string) bool {
	dir = filepath.Clean(dir)
	return slices.ContainsFunc([]string{".cache", ".config", ".local/share"}, func(shared string) bool {
		return hostpath.Within(cmp.Or(j.u.home(shared), "/home"), dir)
	})
}

// keepStore makes a directory of the home one of the project's caches, over the
// host's. A project that was installed outside then finds its packages where they
// were. It reports whether the tool can use the directory.
func (j *javaScript) keepStore(tool jsTool, path string) bool {
	home := j.u.home(".")
	if j.u.InRoot(path) {
		return true
	}
	inHome, _ := filepath.Rel(home, path)
	if home == "" || j.isShared(path) {
		return false
	}
	if !hostpath.Within(path, home) {
		if tool == toolYarn {
			j.allowRead(path) // Plug'n'Play loads packages from there
		}
		j.gap(fmt.Sprintf("the store %s is outside your home, so pnpm used another (to allow it: --root . --root %s)",
			path, printable.Word(path)), "ERR_PNPM_UNEXPECTED_STORE")
		return false
	}
	for kept, host := range j.s.Caches {
		if hostpath.Within(inHome, kept) && host == j.u.home(kept) {
			return true
		}
	}
	j.s.Caches[inHome] = filepath.Clean(path)
	return true
}

// isUsed reports whether a package manager is installed, has a directory, or is the one that the project names.
func (j *javaScript) isUsed(tool jsTool, dir string) bool {
	if _, err := os.Stat(dir); err == nil || j.u.program(string(tool)) != "" {
		return true
	}
	manifest, _ := readFile(filepath.Join(j.u.Dir, "package.json"))
	return strings.Contains(manifest, `"`+string(tool)+"@")
}

// showCache lays a cache of the project's over one of the host's, if there is one.
func (j *javaScript) showCache(inHome, host string) {
	if _, err := os.Stat(host); err == nil && filepath.IsAbs(host) && !j.isShared(host) && !j.u.InRoot(host) {
		j.s.Caches[inHome] = host
	}
}

// beneath returns the path of something in the directory that a variable names, or nothing if that is not set.
func (j *javaScript) beneath(variable, path string) string {
	if dir := j.u.Variables[variable]; filepath.IsAbs(dir) {
		return filepath.Join(dir, path)
	}
	return ""
}
