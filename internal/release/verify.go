package release

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"

	"github.com/chio-node/chio-node/internal/canonical"
	"github.com/chio-node/chio-node/keyring"
)

// errDevelopment is returned by a program that was not built as a release.
var errDevelopment = errors.New("this is a development build, which no release vouches for")

// CheckBuild fails in one.
func CheckBuild() error {
	if stamp == "" {
		return errDevelopment
	}
	return nil
}

// BinaryName is that of a program's file in a release.
func BinaryName(program, arch string) string { return program + "-linux-" + arch }

// A Check is one thing that was verified, or was not.
type Check struct {
	Name   string `json:"name"`
	Holds  bool   `json:"holds"`
	Detail string `json:"detail"`
}

func check(name, detail string, err error) Check {
	if err != nil {
		return Check{name, false, err.Error()}
	}
	return Check{name, true, detail}
}

// maxFile bounds each that is read.
const maxFile = 256 << 20

func read(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxFile+1))
	if len(text) > maxFile {
		return nil, fmt.Errorf("%s is larger than 256 MiB", path)
	}
	return text, err
}

// vouched returns a file that has the digest of the subject with a name.
func (s *statement) vouched(name, path string) ([]byte, error) {
	text, err := read(path)
	if err != nil {
		return nil, err
	}
	for _, subject := range s.Subjects {
		if subject.Name == name && subject.Digest["sha256"] == canonical.Hash(text) {
			return text, nil
		}
	}
	return nil, fmt.Errorf("its SHA-256 is %s, and that is not the signed one of %s", canonical.Hash(text), name)
}

// Verify holds the running chio, and some kinds of evidence, to the release in a directory. It fails only if it can check nothing.
func Verify(dir string, trusted keyring.Key, kinds []string) ([]Check, error) {
	if err := CheckBuild(); err != nil {
		return nil, err
	}
	text, err := read(filepath.Join(dir, ProvenanceFile))
	if err != nil {
		return nil, err
	}
	s, err := open(text, trusted)
	checks := []Check{check("signer", trusted.String(), err)}
	if err != nil {
		return checks, nil //nolint:nilerr // It is in the check, and nothing else can be believed.
	}
	source, name := s.Predicate.Definition.Source, BinaryName("chio", runtime.GOARCH)
	if _, err = s.vouched(name, "/proc/self/exe"); source.Version != stamp {
		err = fmt.Errorf("it is %s, and the release is %s", stamp, source.Version)
	}
	checks = append(checks, check("binary", fmt.Sprintf("%s of %s, commit %s", name, source.Version, source.Commit), err))
	for _, kind := range kinds {
		summary, err := s.evidence(dir, kind)
		checks = append(checks, check(kind, summary+", for "+stamp, err))
	}
	return checks, nil
}

func (s *statement) evidence(dir, kind string) (string, error) {
	text, err := s.vouched(kind+".json", filepath.Join(dir, kind+".json"))
	if err != nil {
		return "", err
	}
	of, shows, err := readEvidence(kind, text)
	if err != nil {
		return "", err
	} else if of != s.Predicate.Definition.Source || of.Version != stamp {
		return "", fmt.Errorf("it is of %s, commit %s, and this is %s", of.Version, of.Commit, stamp)
	}
	return shows()
}
