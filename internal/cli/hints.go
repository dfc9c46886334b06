package cli

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chio-node/chio-node/cage"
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
	absentComplaints = []string{"no such file", "not found", "enoent", "not exist", "n't exist", "cannot find", "can't open", "cannot open"}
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

// pathHints explains, from what the tool printed, where the cage may have been in its way.
func (s *summary) pathHints() (lines []string) {
	result := &s.reply.Result
	if result.Ending == "" || result.Cause != nil {
		return nil
	}
	failed := node.ExitStatus(result) != 0
	candidates := slices.Concat([]string{s.checkoutHint()}, s.writeHints(failed), s.gapHints(),
		[]string{s.repositoryHint(), s.hoistedHint()}, s.mentionHints(failed), s.variableHints(failed))
	if failed {
		candidates = append(candidates, s.programHint(findOnHost(s.launch, s.argv[0])))
		candidates = append(candidates, s.socketHints()...)
	}
	// Two lines with the same flags would say the same.
	seen := map[string]bool{"": true}
	for _, line := range candidates {
		_, flags, _ := strings.Cut(line, "(to ")
		if key := cmp.Or(flags, line); !seen[key] && len(lines) < maxSummaryLines {
			seen[key], lines = true, append(lines, line)
		}
	}
	return lines
}

func (s *summary) mentionHints(failed bool) (lines []string) {
	text := s.output
	if failed {
		text = strings.Join(s.argv[1:], " ") + "\n" + text
	}
	mentioned := mentions(text, failed)
	if len(mentioned) == 0 {
		return nil
	}
	covered := s.view.Covered()
	for _, m := range mentioned {
		for _, path := range s.readings(m.word, covered) {
			sight, err := s.view.Explain(path)
			if err != nil || !sight.Final && !mayWiden(s.launch, &sight) {
				continue
			}
			line := s.hint(m, &sight, covered)
			if m.absent || line != "" && sight.Grant.Path == "" {
				line = cmp.Or(s.programHint(path), line)
			}
			lines = append(lines, line)
		}
	}
	return lines
}

// readings returns the paths that a word may stand for. A relative one may be
// relative to a directory that the tool went into.
func (s *summary) readings(word string, covered []cage.Sight) []string {
	if inHome, found := strings.CutPrefix(word, "~/"); found {
		word = os.Getenv("HOME") + "/" + inHome
	}
	if filepath.IsAbs(word) {
		// The word may have ended a sentence.
		return slices.Compact([]string{word, strings.TrimRight(word, ".!")})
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

// hint explains one path that the tool has mentioned, or returns nothing.
func (s *summary) hint(m mention, sight *cage.Sight, covered []cage.Sight) string {
	inCover := slices.IndexFunc(covered, func(c cage.Sight) bool { return hostpath.Within(sight.Path, c.Path) && c.Rule == sight.Rule })
	isReadOnly := sight.Grant.Access == cage.Read || sight.Grant.Access == cage.Toolchain && !cage.InSystem(sight.Path, cage.Read)
	switch {
	case inCover >= 0 && !sight.Final && (sight.Rule.Effect == cage.Hide || sight.Rule.Effect == cage.Protect && !m.absent):
		return coverHint(&covered[inCover], covered)
	case sight.Final && strings.Contains(sight.Rule.Origin, "policy") && (m.write || m.denied) && inCover >= 0 && (m.write || strings.ContainsAny(m.word, "./")):
		return sight.Path + " is " + explain(sight)
	case sight.Final && isSocket(sight.Path) && strings.Contains(sight.Rule.Origin, "sockets"):
		return fmt.Sprintf("%s is hidden, as the host listens on it (to allow it: %s)", sight.Path, allowing(sight))
	case isReadOnly && m.write && exists(sight.Path) && mayWrite(s.launch, nearestDir(sight.Path)):
		return fmt.Sprintf("%s is read-only (to allow it: %s)", sight.Path, writeFlag(sight))
	case sight.Grant.Path == "" && !m.write && !s.isNearWrite(sight.Path):
		return s.ungrantedHint(sight)
	}
	return ""
}

func coverHint(c *cage.Sight, covered []cage.Sight) string {
	flag := "--reveal " + revealWord(c, covered)
	switch {
	case c.Rule.Effect == cage.Protect:
		return fmt.Sprintf("%s is protected (to allow it: %s)", c.Path, flag)
	case c.Rule.Origin != planner.SecretsOrigin:
		return fmt.Sprintf("%s is hidden (to allow it: %s)", c.Path, flag)
	}
	return fmt.Sprintf("%s is hidden, as it may hold a secret; %s (to show it all the same: %s)", c.Path, inPlaceOf(c.Path), flag)
}

// inPlaceOf says how a tool can do its work without reading a secret file.
func inPlaceOf(secret string) string {
	switch name := filepath.Base(secret); {
	case strings.Contains(secret+"/", "/.ssh/") || strings.HasPrefix(name, "id_") || strings.HasSuffix(name, "_key"):
		return "--profile ssh lets a tool log in through your agent"
	case strings.Contains(secret+"/", "/.gnupg/"):
		return "--profile git-sign lets git sign commits"
	case strings.HasPrefix(name, ".env"):
		return "--env passes one setting, and --credential lets a tool use a secret unseen"
	}
	return "--credential lets a tool use a secret unseen"
}

// ungrantedHint explains a path that exists on the host alone.
func (s *summary) ungrantedHint(sight *cage.Sight) string {
	path := sight.Path
	info, err := os.Lstat(path)
	switch {
	case err != nil || sight.Furnished || strings.Count(path, "/") < 2 || hostpath.Within(path, "/proc"):
		return ""
	case hostpath.Within(os.Getenv("HOME"), path) || hostpath.Within(s.launch.Dir, path):
		return "" // the cage has such a directory too
	case sight.Private && (path == "/var/tmp" || hostpath.Within(path, "/dev")):
		return ""
	case hostpath.Within(path, "/dev") && info.Mode().Type()&os.ModeDevice == 0, info.Mode().Type() == os.ModeNamedPipe:
		return ""
	case sight.Secret && strings.HasSuffix(path, ".pub"):
		return "" // it is of no use without its private half
	case sight.Secret && !isSocket(path):
		return fmt.Sprintf("%s is not granted, and may hold a secret; %s", path, inPlaceOf(path))
	}
	return fmt.Sprintf("%s is not granted (to allow it: %s)", path, allowing(sight))
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func isSocket(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().Type() == os.ModeSocket
}

// writeFlag returns the flag that makes a path writable.
func writeFlag(sight *cage.Sight) string {
	dir := nearestDir(sight.Path)
	if sight.Grant.Origin == "--read" && hostpath.Resolve(sight.Grant.Path) == dir {
		return "--write " + printable.Word(dir) + ", in place of its --read"
	}
	return "--write " + printable.Word(dir)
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
func revealWord(sight *cage.Sight, covered []cage.Sight) string {
	path, grant := sight.Path, hostpath.Resolve(sight.Grant.Path)
	// A relative glob reveals nothing in a grant that was inferred.
	if path == grant || !hostpath.Within(path, grant) || sight.Grant.Optional || sight.Grant.Access == cage.Toolchain {
		return printable.Word(cage.Literal(path))
	}
	glob := hostpath.Below(path, grant)
	namesake := func(c cage.Sight) bool { return c.Path != path && filepath.Base(c.Path) == glob }
	if slices.ContainsFunc(covered, namesake) || strings.ContainsAny(glob[:1], "-!~") {
		glob = "./" + glob
	}
	return printable.Word(cage.Literal(glob))
}
