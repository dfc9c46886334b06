package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chio-node/chio-node/cage"
	"github.com/chio-node/chio-node/internal/gitfiles"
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

// writeHints explains the writes outside the roots.
func (s *summary) writeHints(failed bool) (lines []string) {
	for _, write := range s.reply.Result.Writes {
		if hostpath.Within(write.Path, cage.SpareHome) {
			write.Path = filepath.Join(os.Getenv("HOME"), hostpath.Below(write.Path, cage.SpareHome))
		}
		lines = append(lines, s.writeHint(write, failed))
	}
	return lines
}

func (s *summary) writeHint(write cage.Write, failed bool) string {
	if write.Fate == cage.Fleeting {
		return write.Path + " was written in the cage's own HOME, which ends with the run; yours is as it was"
	}
	// Tools try many writes that they can do without, such as a cache beside a library.
	mentioned := s.mentions(filepath.Base(write.Path))
	if write.Fate == cage.Failed && !mentioned && !failed {
		return ""
	}
	sight, err := s.view.Explain(write.Path)
	if err != nil || sight.Rule.Effect == cage.Hide || sight.Rule.Effect == cage.Protect {
		return ""
	}
	if write.Fate == cage.Failed && !isWorthGranting(nearestDir(sight.Path), sight.Path) {
		return ""
	}
	// Git writes all over a bare repository, and does not say where it failed.
	inBareRepository := sight.Grant.Access == cage.Read && exists(sight.Grant.Path+"/HEAD")
	if write.Fate == cage.Failed && !mentioned && !inBareRepository {
		return ""
	}
	if inBareRepository {
		sight.Path = sight.Grant.Path
	}
	line := sight.Path + " lies outside the roots"
	if sight.Grant.Path != "" {
		line = sight.Path + " is read-only"
	}
	if !mayWrite(s.launch, nearestDir(sight.Path)) {
		return line
	}
	if nearestDir(sight.Path) == hostpath.Resolve(os.Getenv("HOME")) {
		line += "; rather than grant your whole home, make a directory for it and grant that"
	}
	return line + " (to allow it: " + writeFlag(&sight) + ")"
}

// halfCheckout returns the top of the repository if git could not change some of
// its files, which the cage shows read-only. Git moves HEAD all the same, and succeeds.
func (s *summary) halfCheckout() string {
	isComplaint := func(line string) bool {
		return strings.Contains(line, "Read-only file system") &&
			(strings.Contains(line, ": unable to unlink ") || strings.Contains(line, "error: unable to create "))
	}
	if s.view == nil || !slices.ContainsFunc(strings.Split(s.output, "\n"), isComplaint) {
		return ""
	}
	repository, found := gitfiles.Find(hostpath.Resolve(s.launch.Dir))
	if !found {
		return ""
	}
	if sight, err := s.view.Explain(repository.Top); err != nil || !sight.Grant.Optional {
		return ""
	}
	return repository.Top
}

// checkoutHint explains a [summary.halfCheckout].
func (s *summary) checkoutHint() string {
	top := s.halfCheckout()
	if top == "" {
		return ""
	}
	return fmt.Sprintf("git could not change the files outside the current directory, so 'git status' shows those as changed "+
		"(to allow it: --write %s)", printable.Word(top))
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
