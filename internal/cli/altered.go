package cli

import (
	"fmt"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/chio-node/chio-node/internal/advice"
	"github.com/chio-node/chio-node/internal/node"
)

// alteredOutput returns an error if a policy changed bytes on their way to a file or a pipe,
// where they would be taken for the tool's own.
func alteredOutput(j *node.Judgement) error {
	if j == nil {
		return nil
	}
	var streams []string
	for _, fd := range slices.Sorted(slices.Values(j.Altered)) {
		// Nothing is kept of what goes to a terminal or to /dev/null.
		var stat unix.Stat_t
		if unix.Fstat(fd, &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFCHR {
			streams = append(streams, streamName(fd))
		}
	}
	if len(streams) == 0 {
		return nil
	}
	err := fmt.Errorf("the policy altered the output on %s, by replacing secrets: %s",
		joined(streams), joined(j.Sanitized))
	return advice.With(err, advice.Denied,
		"have the tool write the file itself, as in: chio run -- sh -c 'COMMAND >FILE'")
}

func streamName(fd int) string {
	switch fd {
	case unix.Stdout:
		return "stdout"
	case unix.Stderr:
		return "stderr"
	}
	return fmt.Sprint("/dev/fd/", fd)
}
