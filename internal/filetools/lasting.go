package filetools

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/chio-node/chio-node/internal/printable"
)

// targeted are the parameters of a tool that changes one path.
type targeted interface{ target() string }

func (p writeParams) target() string { return p.Path }
func (p editParams) target() string  { return p.Path }
func (p pathParams) target() string  { return p.Path }

// lasting has a tool say what to do about a change that would not be where its caller expects it.
func lasting[P targeted, O any](change func(P) (O, error)) func(P) (O, error) {
	return func(p P) (output O, _ error) {
		if p.target() == "~" || strings.HasPrefix(p.target(), "~/") {
			return output, errors.New("~ is not expanded; give an absolute path")
		}
		output, err := change(p)
		if !errors.Is(err, syscall.EROFS) {
			return output, err
		}
		path, _ := filepath.Abs(p.target())
		return output, fmt.Errorf("%w; %s is protected, or lies outside the roots and would be lost (to add a root: --write %s)",
			err, path, printable.Word(filepath.Dir(path)))
	}
}
