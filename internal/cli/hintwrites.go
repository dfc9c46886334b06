package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/chio-node/chio-node/cage"
	"github.com/chio-node/chio-node/internal/hostpath"
	"github.com/chio-node/chio-node/internal/planner"
	"github.com/chio-node/chio-node/internal/printable"
)

// keptFiles says where the files are that would have ended with the run.
func (s *summary) keptFiles() (lines []string) {
	all := s.reply.Result.Kept
	for _, kept := range all[:min(len(all), maxSummaryLines)] {
		if kept.From != "" {
			lines = append(lines, fmt.Sprintf("%s was moved to %s, which is not the host's; it is kept as %s", kept.From, kept.To, kept.Copy))
			continue
		}
		lines = append(lines, fmt.Sprintf("%s lies outside the roots; it is kept as %s (to allow it: --write %s)",
			kept.To, kept.Copy, printable.Word(nearestDir(kept.To))))
	}
	if more := len(all) - len(lines); more > 0 {
		lines = append(lines, fmt.Sprintf("%d more are kept in %s", more, filepath.Dir(filepath.Dir(all[0].Copy))))
	}
	return lines
}

// hasStrays reports whether the tool wrote where it may not, and was not told.
func hasStrays(result *cage.Result) bool {
	return slices.ContainsFunc(result.Kept, func(kept cage.Kept) bool { return kept.From == "" })
}

// writeHints explains the writes outside the roots. Tools try many that they can do
// without, such as a cache beside a library, so only those that mattered are named.
func (s *summary) writeHints() (lines []string) {
	for _, write := range s.reply.Result.Writes {
		if !write.Refused && !s.mentions(filepath.Base(write.Path)) {
			continue
		}
		sight, err := s.view.Explain(write.Path)
		if err != nil || sight.Rule.Effect == cage.Hide || sight.Rule.Effect == cage.Protect {
			continue
		}
		if dir := nearestDir(sight.Path); !write.Refused && !isWorthGranting(dir, sight.Path) {
			continue
		}
		line := sight.Path + " lies outside the roots"
		if sight.Grant.Path != "" {
			line = sight.Path + " is read-only"
		}
		if mayWrite(s.launch, nearestDir(sight.Path)) {
			line += " (to allow it: " + writeFlag(&sight) + ")"
		}
		lines = append(lines, line)
	}
	return lines
}

// isWorthGranting reports whether a write that the kernel refused would work with a directory granted.
func isWorthGranting(dir, path string) bool {
	inHome := hostpath.Within(dir, os.Getenv("HOME")) && dir != os.Getenv("HOME")
	return dir != "/" && !cage.InSystem(dir, cage.Read) && (dir == path || dir == filepath.Dir(path) || inHome)
}

// isNearWrite reports whether the tool tried to write at a path, or above or beneath it.
func (s *summary) isNearWrite(path string) bool {
	return slices.ContainsFunc(s.reply.Result.Writes, func(write cage.Write) bool {
		return hostpath.Within(path, write.Path) || hostpath.Within(write.Path, path)
	})
}

// mayWrite reports whether the policy leaves room for a flag to make a directory writable.
func mayWrite(launch *planner.Launch, dir string) bool {
	return launch.Plan.Ceiling == nil || launch.Plan.Ceiling(dir, true, false).Effect == ""
}
