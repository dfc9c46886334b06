// Package config finds chio's own files, and reads its configuration.
package config

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chio-node/chio-node/cage"
	"github.com/chio-node/chio-node/client"
	"github.com/chio-node/chio-node/internal/flow"
	"github.com/chio-node/chio-node/internal/profile"
	"github.com/chio-node/chio-node/internal/store"
	"github.com/chio-node/chio-node/internal/yamlfile"
)

// file is the configuration as it is written.
type file struct {
	StateDir    string            `yaml:"state_dir"`
	Tenant      string            `yaml:"tenant"`
	Policy      string            `yaml:"policy"`
	Context     map[string]string `yaml:"context"`
	ReleaseKey  string            `yaml:"release_key"`
	Guards      []Guard           `yaml:"guards"`
	Network     Network           `yaml:"network"`
	Credentials []Credential      `yaml:"credentials"`

	Socket          string           `yaml:"socket"`
	Metrics         string           `yaml:"metrics"`
	Operators       []Principal      `yaml:"operators"`
	Callers         []Caller         `yaml:"callers"`
	Tools           []Tool           `yaml:"tools"`
	DrainTimeout    profile.Duration `yaml:"drain_timeout"`
	IdleTimeout     profile.Duration `yaml:"idle_timeout"`
	ApprovalTimeout profile.Duration `yaml:"approval_timeout"`
	OutputRetention profile.Duration `yaml:"output_retention"`

	Producers   []producer  `yaml:"producers"`
	Ingress     ingressKeys `yaml:"ingress"`
	Rules       []string    `yaml:"rules"`
	Containment []Response  `yaml:"containment"`
	AlertHook   []string    `yaml:"alert_hook"`

	Keyring keyringKeys `yaml:"keyring"`
	Archive archiveKeys `yaml:"archive"`
	Flow    flowKeys    `yaml:"flow"`
	Fleet   fleetKeys   `yaml:"fleet"`
}

// Overrides come from the command line. Each may be empty.
type Overrides struct {
	File, StateDir, SessionDB, ReceiptDB string
}

// Config is the settled configuration. Its paths are absolute.
type Config struct {
	StateDir, SessionDB, ReceiptDB string
	Tenant                         string
	// ReleaseKey is the one that chio release verify trusts, in hex.
	ReleaseKey string
	// Dir holds the user's configuration and profiles. It is empty without a home.
	Dir string
	// Policy is a file, a directory or builtin:NAME, and Context has facts for its conditions.
	Policy  string
	Context map[string]string
	Guards  []Guard

	Network     Network
	Credentials []Credential
	Node
	Detection Detection
	Keyring   Keyring
	Fleet     Fleet
	// Flow is nil if nothing has a label or a ceiling.
	Flow *flow.Policy
	// FlowHash is the same for two files with the same labels and ceilings.
	FlowHash string
	NoDecoys bool
	// StateNamed says that the state directory or a database is not the default one.
	StateNamed bool

	file, defaultStateDir string
}

// Load reads the configuration. Only the default file may be missing.
func Load(overrides Overrides) (c Config, err error) {
	c = Places()
	if c.file = overrides.File; c.file == "" && c.Dir != "" {
		c.file = filepath.Join(c.Dir, "config.yaml")
	}
	written, err := c.read(overrides.File == "")
	if err != nil {
		return c, err
	}
	named := cmp.Or(overrides.StateDir, os.Getenv("CHIO_STATE_DIR"), c.resolve(written.StateDir))
	if c.StateNamed = named+overrides.SessionDB+overrides.ReceiptDB != ""; named == "" && c.defaultStateDir == "" {
		return c, ErrNoStateDir
	}
	if err = c.place(cmp.Or(named, c.defaultStateDir), overrides); overrides.File == "" && named != c.resolve(written.StateDir) {
		c.disownKeyring()
	}
	return c, err
}

// Places returns the user's directories, and reads no file. It has no state directory without a home.
func Places() (c Config) {
	c.Dir, c.defaultStateDir = userDir("XDG_CONFIG_HOME", ".config"), userDir("XDG_STATE_HOME", ".local/state")
	c.StateDir = c.defaultStateDir
	return c
}

// ErrNoStateDir comes with a configuration that is otherwise whole.
var ErrNoStateDir = errors.New("there is no state directory, as HOME is not set; name one with --state-dir")

func (c *Config) read(optional bool) (written file, err error) {
	if c.file != "" {
		if c.file, err = filepath.Abs(c.file); err != nil {
			return written, err
		}
		if written, err = yamlfile.Read[file](c.file); err != nil && (!optional || !errors.Is(err, fs.ErrNotExist)) {
			return written, err
		}
	}
	c.ReleaseKey, c.Tenant, c.Network, c.Credentials = written.ReleaseKey, written.Tenant, written.Network, written.Credentials
	if c.Policy, c.Context = written.Policy, written.Context; !strings.HasPrefix(c.Policy, "builtin:") && !strings.HasPrefix(c.Policy, "hushspec:") {
		c.Policy = c.resolve(c.Policy)
	}
	if err := errors.Join(c.settleGuards(written.Guards), c.settleNetwork(), c.settleCredentials(), c.settleNode(&written), c.settleDetection(&written), c.settleKeyring(&written), c.settleFlow(&written.Flow), c.settleFleet(&written.Fleet)); err != nil {
		return written, &yamlfile.Error{Name: c.file, Err: err}
	}
	return written, nil
}

func (c *Config) place(stateDir string, overrides Overrides) (err error) {
	c.StateDir = stateDir
	c.SessionDB = cmp.Or(overrides.SessionDB, filepath.Join(c.StateDir, "sessions.db"))
	c.ReceiptDB = cmp.Or(overrides.ReceiptDB, c.KeptLog())
	for _, path := range []*string{&c.StateDir, &c.SessionDB, &c.ReceiptDB} {
		if *path, err = filepath.Abs(*path); err != nil {
			return err
		}
	}
	return nil
}

// File is the one that was read, or would have been.
func (c Config) File() string { return c.file }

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

// HomesDir holds a directory for each named HOME.
func (c Config) HomesDir() string { return filepath.Join(c.StateDir, "homes") }

// CachesDir holds a directory of caches for each project.
func (c Config) CachesDir() string { return filepath.Join(c.StateDir, "caches") }

// MovedDir keeps what tools have moved out of a root. It is empty without a state directory.
func (c Config) MovedDir() string {
	if c.StateDir == "" {
		return ""
	}
	return filepath.Join(c.StateDir, "moved")
}

// MemoDir keeps what has been learned from the settings of the user's tools. It is empty without a state directory.
func (c Config) MemoDir() string {
	if c.StateDir == "" {
		return ""
	}
	return filepath.Join(c.StateDir, "memos")
}

// LooseDatabases lists those that are outside the state directory.
func (c Config) LooseDatabases() (paths []string) {
	for _, path := range []string{c.SessionDB, c.ReceiptDB} {
		if path != "" && filepath.Dir(path) != c.StateDir {
			paths = append(paths, path)
		}
	}
	return paths
}

// Sealed lists what no tool may reach: this run's files, and those that a run
// with other options would use.
func (c Config) Sealed() []string {
	paths := []string{cmp.Or(c.StateDir, nodeStateDir), "/etc/chio", nodeStateDir, "/run/chio"}
	for _, path := range []string{c.Dir, c.file, c.defaultStateDir, c.Socket, c.Keyring.archiveDir, c.Fleet.Credentials, c.Fleet.KeyFile} {
		if path != "" && path != c.StateDir && path != client.DefaultSocket {
			paths = append(paths, path)
		}
	}
	for i := range c.Credentials {
		if path := c.Credentials[i].Source.Path(); path != "" {
			paths = append(paths, path)
		}
	}
	for _, source := range c.Keyring.Sources() {
		if path := source.Path(); path != "" {
			paths = append(paths, path)
		}
	}
	for _, path := range slices.Concat(c.Detection.Rules, c.Detection.AlertHook[:min(1, len(c.Detection.AlertHook))]) {
		if filepath.IsAbs(path) && !cage.InSystem(path, cage.Read) {
			paths = append(paths, path)
		}
	}
	for _, g := range c.Guards {
		if !cage.InSystem(g.File, cage.Read) {
			paths = append(paths, g.File)
		}
	}
	for _, path := range c.LooseDatabases() {
		paths = append(paths, store.Files(path)...)
	}
	return paths
}
