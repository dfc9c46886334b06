package cli

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chio-node/chio-node/cage"
	"github.com/chio-node/chio-node/internal/advice"
	"github.com/chio-node/chio-node/internal/hostpath"
	"github.com/chio-node/chio-node/internal/node"
	"github.com/chio-node/chio-node/internal/planner"
	"github.com/chio-node/chio-node/internal/printable"
)

// The kernel tells nobody when a mount or Landlock refuses a path. But a tool
// usually complains, so the paths in its complaints are held against the grants.

var (
	writeComplaints  = []string{"read-only file system", "resource busy", "erofs", "ebusy"}
	deniedComplaints = []string{"permission denied", "eacces"}
	absentComplaints = []string{"no such file", "not found", "enoent", "not exist", "cannot find", "can't open", "cannot open"}
)

// maxMentions bounds the paths that are looked up.
const maxMentions = 200

// A mention is a word of the tool's that may be a path, with what its line complains of.
type mention struct {
	word                  string
	write, denied, absent bool
}

// mentions takes the words of complaints. Once the tool has failed it takes all,
// as it may complain in another language, or not at all.
func mentions(output string, failed bool) (found []mention) {
	var others []mention
	seen := map[mention]bool{}
	for _, line := range slices.Backward(strings.Split(output, "\n")) {
		lower := strings.ToLower(line)
		has := func(phrases []string) bool {
			return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(lower, phrase) })
		}
		m := mention{write: has(writeComplaints), denied: has(deniedComplaints), absent: has(absentComplaints)}
		list := &found
		if m == (mention{}) {
			if list = &others; !failed {
				continue
			}
		}
		// Splitting at quotes and colons alone keeps a path with spaces whole.
		for _, separators := range []string{"'\"`‘’:\r", "'\"`‘’:\r \t,;()[]<>="} {
			for word := range strings.FieldsFuncSeq(line, func(r rune) bool { return strings.ContainsRune(separators, r) }) {
				if m.word = strings.TrimSpace(word); m.word != "" && !seen[m] && (list == &found || strings.ContainsAny(m.word, "./")) {
					seen[m], *list = true, append(*list, m)
				}
			}
		}
	}
	found = append(found, others...)
	return found[:min(len(found), maxMentions)]
}

func (s *summary) pathHints() (lines []string) {
	result := &s.reply.Result
	if result.Ending == "" || result.Cause != nil {
		return nil
	}
	for _, gap := range s.launch.Gaps {
		if strings.Contains(s.output, gap.Sign) && !slices.Contains(lines, gap.Advice) {
			lines = append(lines, gap.Advice)
		}
	}
	failed, text := node.ExitStatus(result) != 0, s.output
	if failed {
		text = strings.Join(s.argv[1:], " ") + "\n" + text
	}
	mentioned := mentions(text, failed)
	if len(mentioned) == 0 {
		return lines
	}
	covered := s.view.Covered()
	for _, m := range mentioned {
		for _, path := range s.readings(m.word, covered) {
			sight, err := s.view.Explain(path)
			if err != nil || !sight.Final && !mayWiden(s.launch, &sight) {
				continue
			}
			if line := hint(m, &sight, covered); line != "" && !slices.Contains(lines, line) && len(lines) < maxSummaryLines {
				lines = append(lines, line)
			}
		}
	}
	return lines
}

// readings returns the paths that a word may stand for. A relative one may be
// relative to a directory that the tool went into.
func (s *summary) readings(word string, covered []cage.Sight) []string {
	if filepath.IsAbs(word) {
		return []string{word}
	}
	direct := filepath.Join(s.launch.Dir, word)
	var elsewhere []string
	for _, c := range covered {
		if hostpath.Within(direct, c.Path) {
			return []string{direct}
		}
		if strings.HasSuffix(c.Path, "/"+word) && strings.ContainsAny(word, "./") {
			elsewhere = append(elsewhere, c.Path)
		}
	}
	return append(elsewhere[:min(len(elsewhere), 2)], direct)
}

func hint(m mention, sight *cage.Sight, covered []cage.Sight) string {
	inCover := slices.IndexFunc(covered, func(c cage.Sight) bool { return hostpath.Within(sight.Path, c.Path) && c.Rule == sight.Rule })
	switch {
	case inCover >= 0 && !sight.Final && (sight.Rule.Effect == cage.Hide || sight.Rule.Effect == cage.Protect && !m.absent):
		state := map[cage.Effect]string{cage.Hide: "hidden", cage.Protect: "protected"}[sight.Rule.Effect]
		c := covered[inCover]
		return fmt.Sprintf("%s is %s (to allow it: --reveal %s)", c.Path, state, revealWord(c.Path, c.Grant.Path, covered))
	case sight.Final && strings.Contains(sight.Rule.Origin, "policy") && (m.write || m.denied) && inCover >= 0 && (m.write || strings.ContainsAny(m.word, "./")):
		return sight.Path + " is " + explain(sight)
	case sight.Grant.Access == cage.Read && m.write && filepath.Dir(sight.Path) != "/":
		return fmt.Sprintf("%s is read-only (to allow it: --root %s)", sight.Path, printable.Word(nearestDir(sight.Path)))
	case sight.Grant.Path == "" && (m.absent || m.denied) && isGrantable(sight.Path):
		return fmt.Sprintf("%s is not granted (to allow it: --read %s)", sight.Path, printable.Word(sight.Path))
	}
	return ""
}

func isGrantable(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && strings.Count(path, "/") > 1 && info.Mode().Type()&^(os.ModeDir|os.ModeSymlink) == 0 &&
		!hostpath.Within(path, "/proc") && !hostpath.Within(path, "/dev") && !hostpath.Within(os.Getenv("HOME"), path)
}

func nearestDir(path string) string {
	for ; path != "/"; path = filepath.Dir(path) {
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			break
		}
	}
	return path
}

// revealWord returns the shortest argument of --reveal that uncovers only this path.
func revealWord(path, grant string, covered []cage.Sight) string {
	if grant, _, _ = hostpath.Trace(grant); path == grant || !hostpath.Within(path, grant) {
		return printable.Word(cage.Literal(path))
	}
	glob := hostpath.Below(path, grant)
	namesake := func(c cage.Sight) bool { return c.Path != path && filepath.Base(c.Path) == glob }
	if slices.ContainsFunc(covered, namesake) || strings.ContainsAny(glob[:1], "-!~") {
		glob = "./" + glob
	}
	return printable.Word(cage.Literal(glob))
}

// startError says why a tool did not start, and names what the cage lacks.
func startError(view node.View, launch *planner.Launch, command string, result *cage.Result) error {
	failure := &advice.Error{Err: fmt.Errorf("cannot run %s: %w", command, result.Cause), Code: advice.IO, Fix: "check that it is a program which you may execute"}
	if result.Ending == cage.NotFound {
		failure.Err, failure.Fix = fmt.Errorf("%s: command not found", command), "check its spelling, and that it is on your PATH"
	}
	program := findOnHost(launch, command)
	for _, path := range []string{program, interpreterOf(program)} {
		if path == "" {
			continue
		}
		sight, err := view.Explain(path)
		_, missing := os.Stat(path)
		switch {
		case err != nil || sight.ByMode:
			continue
		case missing != nil:
			failure.Err, failure.Fix = fmt.Errorf("cannot run %s: its interpreter %s does not exist", command, path), "correct the first line of "+program
		case sight.Readable:
			continue
		default:
			failure.Err, failure.Fix = fmt.Errorf("cannot run %s: %s is %s", command, sight.Path, explain(&sight)), "pass "+allowing(&sight)
			if sight.Final || !mayWiden(launch, &sight) {
				failure.Fix = "keep the program in a place that tools may read"
			}
		}
		break
	}
	return failure
}

func findOnHost(launch *planner.Launch, command string) string {
	dirs := []string{""}
	for _, variable := range launch.Env {
		if search, ok := strings.CutPrefix(variable, "PATH="); ok && !strings.Contains(command, "/") {
			dirs = filepath.SplitList(search)
		}
	}
	for _, dir := range dirs {
		path := filepath.Join(dir, command)
		if !filepath.IsAbs(path) {
			path = filepath.Join(launch.Dir, path)
		}
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			return path
		}
	}
	return ""
}

func interpreterOf(script string) string {
	file, err := os.Open(cmp.Or(script, os.DevNull))
	if err != nil {
		return ""
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, 256))
	line, _, _ := bytes.Cut(start, []byte("\n"))
	rest, isScript := bytes.CutPrefix(line, []byte("#!"))
	path, _, _ := strings.Cut(strings.TrimLeft(string(rest), " \t"), " ")
	if !isScript || !filepath.IsAbs(path) {
		return ""
	}
	return path
}
