package planner

import (
	"bytes"
	"debug/elf"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/chio-node/chio-node/internal/hostpath"
)

// maxNeeds bounds the files that are examined for one program.
const maxNeeds = 32

// Needs returns the paths that must be readable for a program to run: the program, its
// interpreter, the directories of its libraries, and the installation of each. None
// lies within another, and none holds the user's home.
func Needs(program, home string) []string {
	home = hostpath.Resolve(home)
	var needs []string
	for queue := []string{program}; len(queue) > 0 && len(needs) < maxNeeds; queue = queue[1:] {
		path := filepath.Clean(queue[0])
		actual := hostpath.Resolve(path)
		if _, err := os.Stat(path); err != nil || slices.Contains(needs, path) || hostpath.Within(home, actual) {
			continue
		}
		needs = append(needs, path)
		// Each link on the way is needed too, and a grant of the first shows them all.
		if target, err := os.Readlink(path); err == nil {
			queue = append(queue, absolute(hostpath.Resolve(filepath.Dir(path)), target))
		}
		queue = append(queue, loadedBy(actual)...)
		// A virtual environment's interpreter is a link, and finds its packages from where that lies.
		if bin := hostpath.Resolve(filepath.Dir(path)); isBin(bin) && !hostpath.Within(home, filepath.Dir(bin)) {
			queue = append(queue, installation(filepath.Dir(bin), home)...)
		}
	}
	return slices.DeleteFunc(slices.Clone(needs), func(path string) bool {
		return slices.ContainsFunc(needs, func(other string) bool { return other != path && hostpath.Within(path, other) })
	})
}

// loadedBy returns a script's interpreter, or a binary's loader and the directories that it names for libraries.
func loadedBy(program string) []string {
	file, err := os.OpenFile(program, os.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY, 0)
	if err != nil {
		return nil
	}
	defer file.Close()
	if interpreter := Interpreter(file); interpreter != "" {
		return []string{interpreter}
	}
	binary, err := elf.NewFile(file)
	if err != nil {
		return nil
	}
	var paths []string
	for _, segment := range binary.Progs {
		if segment.Type == elf.PT_INTERP {
			loader, _ := io.ReadAll(io.LimitReader(segment.Open(), unix.PathMax))
			paths = append(paths, strings.TrimRight(string(loader), "\x00"))
		}
	}
	for _, tag := range []elf.DynTag{elf.DT_RUNPATH, elf.DT_RPATH} {
		lists, _ := binary.DynString(tag)
		origin := strings.NewReplacer("${ORIGIN}", filepath.Dir(program), "$ORIGIN", filepath.Dir(program))
		paths = append(paths, filepath.SplitList(origin.Replace(strings.Join(lists, ":")))...)
	}
	return slices.DeleteFunc(paths, func(path string) bool { return !filepath.IsAbs(path) })
}

// Interpreter returns the program that the first line of a script names, or nothing.
func Interpreter(script io.ReaderAt) string {
	start, _ := io.ReadAll(io.NewSectionReader(script, 0, 256))
	line, _, _ := bytes.Cut(start, []byte("\n"))
	rest, isScript := bytes.CutPrefix(line, []byte("#!"))
	path, _, _ := strings.Cut(strings.TrimLeft(string(rest), " \t"), " ")
	if !isScript || !filepath.IsAbs(path) {
		return ""
	}
	return path
}
