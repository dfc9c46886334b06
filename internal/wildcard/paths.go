package wildcard

import (
	"path"
	"regexp"
	"strings"
	"sync"

	"github.com/chio-node/chio-node/internal/hostpath"
)

// Paths is a list of globs for files. One that begins with / or ** is matched
// against the whole path, and any other from the top of each root.
type Paths struct{ whole, rooted *Set }

// Allowing compiles a list in which a match gives something.
func Allowing(globs []string) Paths { return newPaths(globs, false) }

// Denying compiles a list in which a match takes something away. Where a glob can be
// read in two ways, it has both: * and ? cross directories, [ab] is also any one
// character, and ~/ any directory.
func Denying(globs []string) Paths {
	readings := globs[:len(globs):len(globs)]
	for _, glob := range globs {
		other := glob
		if rest, inHome := strings.CutPrefix(glob, "~/"); inHome {
			other = "**/" + rest
		}
		if strings.Contains(other, "[") {
			other = class().ReplaceAllString(other, "?")
		}
		if other != glob {
			readings = append(readings, other)
		}
	}
	return newPaths(readings, true)
}

var class = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\[[^]/]+]`) })

func newPaths(globs []string, greedy bool) Paths {
	var whole, rooted []string
	for _, glob := range globs {
		if strings.HasSuffix(glob, "/") {
			glob += "**"
		}
		switch clean := Clean(glob); {
		case strings.HasPrefix(glob, "/"), strings.HasPrefix(glob, "**"), greedy && strings.HasPrefix(glob, "*"):
			whole = append(whole, clean)
		case clean == ".":
			rooted = append(rooted, "")
		default:
			rooted = append(rooted, clean)
		}
	}
	return Paths{NewSet(whole, '/', greedy), NewSet(rooted, '/', greedy)}
}

// Clean turns backslashes into slashes, and folds //, . and .. away.
func Clean(text string) string { return path.Clean(strings.ReplaceAll(text, `\`, "/")) }

// Trace follows a clean path through the globs. A relative one is taken to start at a root.
func (p Paths) Trace(name string, dir bool, roots []string) Trace {
	t := p.whole.Trace(name, dir)
	if len(p.rooted.words) == 0 {
		return t
	} else if !path.IsAbs(name) && !hostpath.Within(name, "..") {
		return t.or(p.rooted.Trace(name, dir))
	}
	for _, root := range roots {
		if hostpath.Within(name, root) {
			t = t.or(p.rooted.Trace(hostpath.Below(name, root), dir))
		}
	}
	return t
}

func (t Trace) or(u Trace) Trace {
	return Trace{t.Match || u.Match, t.Above || u.Above, t.Some || u.Some, t.All || u.All}
}
