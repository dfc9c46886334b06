package cli

import (
	"io"
	"os"
	"slices"

	"github.com/chio-node/chio-node/internal/terminal"
)

// screens puts a filter before each terminal that a tool's output reaches.
type screens struct {
	clipboard bool // the tool may write it
	filters   []*terminal.Filter
}

func (s *screens) filter(screen io.Writer) io.Writer {
	f := terminal.NewFilter(screen, s.clipboard)
	s.filters = append(s.filters, f)
	return f
}

// writerFor leaves a file or a pipe as it is, since those must get the tool's very bytes.
func (s *screens) writerFor(file *os.File) io.Writer {
	if !terminal.Is(file) {
		return file
	}
	return s.filter(file)
}

// finish returns the kinds of sequence that were dropped.
func (s *screens) finish() (dropped []terminal.Kind) {
	for _, f := range s.filters {
		dropped = append(dropped, f.Finish()...)
	}
	slices.Sort(dropped)
	return slices.Compact(dropped)
}

func (s *summary) droppedSequences() (lines []string) {
	for _, kind := range s.dropped {
		advice := ", which no flag allows"
		if kind == terminal.ClipboardWrite {
			advice = " (to allow it: --clipboard)"
		}
		lines = append(lines, "kept from the terminal: "+string(kind)+advice)
	}
	return lines
}

// serverLog returns the stderr for an MCP server, which is a terminal if its client's is.
func serverLog() io.Writer { return new(screens).writerFor(os.Stderr) }
