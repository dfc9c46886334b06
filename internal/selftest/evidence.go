package selftest

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/chio-node/chio-node/internal/canonical"
)

// Evidence is the files that describe a run, by name.
type Evidence map[string]string

// Add puts in a suite's log and exit status.
func (e Evidence) Add(report Report) {
	var log strings.Builder
	for _, pin := range report.Pins {
		fmt.Fprintf(&log, "inventory %s: %d cases, digest %s\n", pin.Inventory, pin.Count, pin.Digest)
	}
	for _, outcome := range report.Outcomes {
		fmt.Fprintf(&log, "\n%s: %s/%s\n", outcome.Status, outcome.Inventory, outcome.Name)
		for _, line := range outcome.Log {
			fmt.Fprintf(&log, "    %s\n", line)
		}
	}
	e[report.Suite+".log"], e[report.Suite+".status"] = log.String(), "1\n"
	if report.Status() == Pass {
		e[report.Suite+".status"] = "0\n"
	}
}

// Sums returns the digest of each file, in the form that sha256sum checks.
func (e Evidence) Sums() string {
	var sums strings.Builder
	for _, name := range slices.Sorted(maps.Keys(e)) {
		fmt.Fprintf(&sums, "%s  %s\n", canonical.Hash([]byte(e[name])), name)
	}
	return sums.String()
}

// Write puts the files into dir, with a SHA256SUMS.
func (e Evidence) Write(dir *os.Root) error {
	for name, content := range e {
		if err := dir.WriteFile(name, []byte(content), 0o644); err != nil {
			return err
		}
	}
	return dir.WriteFile("SHA256SUMS", []byte(e.Sums()), 0o644)
}
