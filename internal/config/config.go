// Package config finds chio's own files, and reads its configuration.
package config

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/chio-node/chio-node/internal/store"
	"github.com/chio-node/chio-node/internal/yamlfile"
)

// file is the configuration as it is written.
type file struct {
	StateDir    string            `yaml:"state_dir"`
	Tenant      string            `yaml:"tenant"`
	Policy      string            `yaml:"policy"`
	Context     map[string]string `yaml:"context"`
	Network     Network           `yaml:"network"`
	Credentials []Credential      `yaml:"credentials"`
}

// Overrides come from the command line. Each may be empty.
type Overrides struct {
	File, StateDir, SessionDB, ReceiptDB string
}

// Config is the settled configuration. Its paths are absolute.
type Config struct {
	StateDir, SessionDB, ReceiptDB string
	Tenant                         string
	// Dir holds the user's configuration and profiles. It is empty without a home.
	Dir string
	// Policy is a file, a directory or builtin:NAME, and Context has facts for its conditions.
	Policy  string
	Context map[string]string

	Network     Network
	Credentials []Credential

	file, defaultStateDir string
}

// Load reads the configuration. Only the default file may be missing.
func Load(overrides Overrides) (c Config, err error) {
	c.Dir, c.defaultStateDir = userDir("XDG_CONFIG_HOME", ".config"), userDir("XDG_STATE_HOME", ".local/state")
	if c.file = overrides.File; c.file == "" && c.Dir != "" {
		c.file = filepath.Join(c.Dir, "config.yaml")
	}
	var written file
	if c.file != "" {
		if c.file, err = filepath.Abs(c.file); err != nil {
			return c, err
		}
		if written, err = yamlfile.Read[file](c.file); err != nil && (overrides.File != "" || !errors.Is(err, fs.ErrNotExist)) {
			return c, err
		}
	}
	c.Tenant, c.Network, c.Credentials = written.Tenant, written.Network, written.Credentials
	if c.Policy, c.Context = written.Policy, written.Context; !strings.HasPrefix(c.Policy, "builtin:") && !strings.HasPrefix(c.Policy, "hushspec:") {
		c.Policy = c.resolve(c.Policy)
	}
	if err := errors.Join(c.settleNetwork(), c.settleCredentials()); err != nil {
		return c, &yamlfile.Error{Name: c.file, Err: err}
	}
	if c.StateDir = cmp.Or(overrides.StateDir, os.Getenv("CHIO_STATE_DIR"), c.resolve(written.StateDir), c.defaultStateDir); c.StateDir == "" {
		return c, errors.New("there is no state directory, as HOME is not set; name one with --state-dir")
	}
	c.SessionDB = cmp.Or(overrides.SessionDB, filepath.Join(c.StateDir, "sessions.db"))
	c.ReceiptDB = cmp.Or(overrides.ReceiptDB, filepath.Join(c.StateDir, "receipts.db"))
	for _, path := range []*string{&c.StateDir, &c.SessionDB, &c.ReceiptDB} {
		if *path, err = filepath.Abs(*path); err != nil {
			return c, err
		}
	}
	return c, nil
}

func userDir(variable, inHome string) string {
	if dir := os.Getenv(variable); filepath.IsAbs(dir) {
		return filepath.Join(dir, "chio")
	}
	if home := os.Getenv("HOME"); filepath.IsAbs(home) {
		return filepath.Join(home, inHome, "chio")
	}
	return ""
}

// resolve makes a path in the file relative to that file.
func (c Config) resolve(path string) string {
	if inHome, ok := strings.CutPrefix(path, "~/"); ok {
		return filepath.Join(os.Getenv("HOME"), inHome)
	}
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(c.file), path)
}

// KeyFile holds the signing key.
func (c Config) KeyFile() string { return filepath.Join(c.StateDir, "signing.key") }

// HomesDir holds a directory for each named HOME.
func (c Config) HomesDir() string { return filepath.Join(c.StateDir, "homes") }

// CachesDir holds a directory of caches for each project.
func (c Config) CachesDir() string { return filepath.Join(c.StateDir, "caches") }

// LooseDatabases lists those that are outside the state directory.
func (c Config) LooseDatabases() (paths []string) {
	for _, path := range []string{c.SessionDB, c.ReceiptDB} {
		if filepath.Dir(path) != c.StateDir {
			paths = append(paths, path)
		}
	}
	return paths
}

// Sealed lists what no tool may reach: this run's files, and those that a run
// with other options would use.
func (c Config) Sealed() []string {
	paths := []string{c.StateDir, "/etc/chio", "/var/lib/chio", "/run/chio"}
	for _, path := range []string{c.Dir, c.file, c.defaultStateDir} {
		if path != "" && path != c.StateDir {
			paths = append(paths, path)
		}
	}
	for i := range c.Credentials {
		if path := c.Credentials[i].Source.Path(); path != "" {
			paths = append(paths, path)
		}
	}
	for _, path := range c.LooseDatabases() {
		paths = append(paths, store.Files(path)...)
	}
	return paths
}
