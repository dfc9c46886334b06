// Package secret reads the secrets of credentials from where the user keeps them.
package secret

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/chio-node/chio-node/broker"
	"github.com/chio-node/chio-node/internal/profile"
)

// A Spec is a source as the configuration has it. Exactly one of its places is set.
type Spec struct {
	File    string `yaml:"file"`
	Env     string `yaml:"env"`
	Systemd string `yaml:"systemd"`
	Command Argv   `yaml:"command"`
	// TTL is how long a command's output is kept.
	TTL profile.Duration `yaml:"ttl"`
	// Dir is where a command runs.
	Dir string `yaml:"-"`
}

// Validate checks the spec without reading the secret.
func (s *Spec) Validate() error {
	places := 0
	for _, given := range []bool{s.File != "", s.Env != "", s.Systemd != "", len(s.Command) > 0} {
		if given {
			places++
		}
	}
	switch {
	case places != 1:
		return errors.New("its source needs exactly one of file, env, systemd and command")
	case s.TTL != 0 && len(s.Command) == 0:
		return errors.New("ttl is for a command alone")
	case strings.Contains(s.Systemd, "/"):
		return errors.New("the name of a systemd credential has no slash")
	}
	return nil
}

// Path returns the file that holds the secret, if one does.
func (s *Spec) Path() string {
	if dir := os.Getenv("CREDENTIALS_DIRECTORY"); s.Systemd != "" && filepath.IsAbs(dir) {
		return filepath.Join(dir, s.Systemd)
	}
	return s.File
}

// Source returns the spec's source. Env is for a command, and to look a variable up in.
func (s *Spec) Source(env []string) broker.Source {
	switch {
	case s.Path() != "":
		return (&file{path: s.Path()}).read
	case len(s.Command) > 0:
		return (&command{argv: s.Command, dir: cmp.Or(s.Dir, "/"), env: env, ttl: cmp.Or(time.Duration(s.TTL), defaultTTL)}).read
	case s.Systemd != "":
		return Fixed("", fmt.Errorf("systemd has passed no credential %s: CREDENTIALS_DIRECTORY is not set", s.Systemd))
	}
	for _, variable := range env {
		if value, ok := strings.CutPrefix(variable, s.Env+"="); ok && strings.TrimSpace(value) != "" {
			return Fixed(strings.TrimSpace(value), nil)
		}
	}
	return Fixed("", fmt.Errorf("the variable %s is not set", s.Env))
}

// Fixed returns a source that always gives the same answer.
func Fixed(secret string, err error) broker.Source {
	return func(context.Context, bool) (string, error) { return secret, err }
}

// text returns a secret without the byte order mark and white space around it.
func text(saved []byte) string {
	decoded, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), saved)
	return strings.TrimSpace(string(decoded))
}

const (
	// grace bridges the moment in which a file is being rewritten. After it, a file
	// that is gone or empty has revoked its secret.
	grace        = 2 * time.Second
	coarsestTick = time.Second
	// maxFileSize is above any secret that the broker takes.
	maxFileSize = 64 << 10
)

// A file is looked at for each use, so a new secret takes effect at once.
type file struct {
	path string

	mu     sync.Mutex
	last   string
	readAt time.Time
	// unchanged is the state in which the file was last read, if any change would alter that.
	unchanged stamp
}

type stamp struct {
	device, inode uint64
	changed       unix.Timespec
}

func (f *file) read(context.Context, bool) (string, error) {
	var stat unix.Stat_t
	statErr := unix.Stat(f.path, &stat)
	now, state := time.Now(), stamp{stat.Dev, stat.Ino, stat.Ctim}
	f.mu.Lock()
	defer f.mu.Unlock()
	if statErr == nil && state == f.unchanged {
		f.readAt = now
		return f.last, nil
	}
	secret, err := readFile(f.path)
	if f.unchanged = (stamp{}); err == nil {
		// Two changes within one tick of the file system's clock look alike.
		if f.last, f.readAt = secret, now; now.Sub(time.Unix(stat.Ctim.Unix())) > coarsestTick {
			f.unchanged = state
		}
	} else if time.Since(f.readAt) > grace {
		return "", err
	}
	return f.last, nil
}

func readFile(path string) (string, error) {
	opened, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer opened.Close()
	saved, err := io.ReadAll(io.LimitReader(opened, maxFileSize))
	if secret := text(saved); err != nil || secret != "" {
		return secret, err
	}
	return "", fmt.Errorf("%s is empty", path)
}
