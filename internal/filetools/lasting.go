package filetools

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/chio-node/chio-node/internal/hostpath"
	"github.com/chio-node/chio-node/internal/printable"
)

// targeted are the parameters of a tool that changes one path.
type targeted interface{ target() string }

func (p writeParams) target() string { return p.Path }
func (p editParams) target() string  { return p.Path }
func (p pathParams) target() string  { return p.Path }

// lasting has a tool refuse a change that would not be where its caller expects it, and say what to do.
//
// The cage refuses most of those. It lets programs keep files such as .bash_history at the
// top of fleetingHome, but whoever writes one with a file tool means the user's own.
func lasting[P targeted, O any](change func(P) (O, error), fleetingHome string) func(P) (O, error) {
	return func(p P) (output O, _ error) {
		if p.target() == "~" || strings.HasPrefix(p.target(), "~/") {
			return output, errors.New("~ is not expanded; give an absolute path")
		}
		path, err := filepath.Abs(p.target())
		if err != nil {
			return output, err
		}
		dir := filepath.Dir(hostpath.Resolve(path))
		if dir == fleetingHome {
			return output, fmt.Errorf("%s would be lost, as this HOME ends with the session (to write the user's own: --write %s)",
				path, printable.Word(dir))
		}
		output, err = change(p)
		if errors.Is(err, syscall.EROFS) {
			err = fmt.Errorf("%w; %s is protected, or lies outside the roots (to add a root: --write %s)", err, path, printable.Word(dir))
		}
		return output, err
	}
}
