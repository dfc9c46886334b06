// Package profile reads profiles: named sets of the grants that the flags of
// chio run give one by one.
package profile

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chio-node/chio-node/internal/yamlfile"
)

// defaultName is the profile on which every run builds.
const defaultName = "default"

// maxProfiles bounds how many one run composes.
const maxProfiles = 100

// A Profile is one file's content. The flags of a run make one too.
type Profile struct {
	Description string   `yaml:"description"`
	Include     []string `yaml:"include"`

	Roots      []string `yaml:"roots"`
	Write      []string `yaml:"write"`
	Read       []string `yaml:"read"`
	Toolchains []string `yaml:"toolchains"`
	Sockets    []string `yaml:"sockets"`
	Devices    []string `yaml:"devices"`

	Protect   []string `yaml:"protect"`
	Hide      []string `yaml:"hide"`
	HideFiles []string `yaml:"hide_files"`
	HideKeys  []string `yaml:"hide_keys"`
	Reveal    []string `yaml:"reveal"`

	AllowHosts  []string `yaml:"allow_hosts"`
	AllowHTTP   []string `yaml:"allow_http"`
	Credentials []string `yaml:"credentials"`
	Publish     []string `yaml:"publish"`
	Registries  []string `yaml:"registries"`

	OfflineEnv []string            `yaml:"offline_env"`
	HomeFiles  map[string]string   `yaml:"home_files"`
	Env        []string            `yaml:"env"`
	Home       string              `yaml:"home"`
	Login      map[string][]string `yaml:"login"`
	Clipboard  bool                `yaml:"clipboard"`
	Caches     []Cache             `yaml:"caches"`
	Seccomp    string              `yaml:"seccomp"`

	// SSHSettings has ssh's configuration and public keys follow the tool.
	SSHSettings bool `yaml:"ssh_settings"`
	// SignCommits lets git sign commits with the user's key, which stays outside.
	SignCommits bool `yaml:"sign_commits"`

	Timeout Duration `yaml:"timeout"`
	Memory  Size     `yaml:"memory"`
	Pids    Count    `yaml:"pids"`
	CPUs    Share    `yaml:"cpus"`

	// Name is how it was asked for. File is empty for one that is built in.
	Name string `yaml:"-"`
	File string `yaml:"-"`
}

// IsBuiltin reports whether the profile came with chio.
func (p *Profile) IsBuiltin() bool { return p.Name != "" && p.File == "" }

// A Cache is a directory in HOME that is kept for the project.
type Cache struct {
	Path string `yaml:"path"`
	Host string `yaml:"host"` // the host's cache, which shows through
}

//go:embed builtin/*.yaml
var builtin embed.FS

// A Library finds profiles by name: the user's own first, then the built-in ones.
type Library struct {
	ConfigDir string // may be empty
}

func (l Library) dir() string { return filepath.Join(l.ConfigDir, "profiles") }

// Names lists the profiles that can be asked for by name.
func (l Library) Names() (names []string) {
	entries, _ := builtin.ReadDir("builtin")
	if l.ConfigDir != "" {
		own, _ := os.ReadDir(l.dir())
		entries = append(entries, own...)
	}
	for _, entry := range entries {
		if name, ok := strings.CutSuffix(entry.Name(), ".yaml"); ok {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func isFile(reference string) bool {
	extension := strings.ToLower(filepath.Ext(reference))
	return strings.Contains(reference, "/") || extension == ".yaml" || extension == ".yml"
}

// Load reads one profile, by name or by a path that is relative to dir.
func (l Library) Load(reference, dir string) (p Profile, err error) {
	path := ""
	if isFile(reference) {
		if path = reference; !filepath.IsAbs(path) {
			path = filepath.Join(dir, path)
		}
	} else if l.ConfigDir != "" {
		own := filepath.Join(l.dir(), reference+".yaml")
		if _, err := os.Lstat(own); !errors.Is(err, fs.ErrNotExist) {
			path = own
		}
	}
	if path != "" {
		p, err = yamlfile.Read[Profile](path)
	} else if text, missing := Source(reference); missing == nil {
		p, err = yamlfile.Parse[Profile](reference, text)
	} else {
		err = fmt.Errorf("no profile is named %q; the nearest is %q", reference, yamlfile.Nearest(reference, l.Names()))
	}
	p.Name, p.File = reference, path
	return p, err
}

// Source returns the text of a built-in profile.
func Source(name string) ([]byte, error) {
	return builtin.ReadFile("builtin/" + name + ".yaml")
}

// Compose returns the default profile and those asked for, each after the ones
// that it includes, and none twice. Paths are relative to dir.
func (l Library) Compose(references []string, dir string) ([]Profile, error) {
	var composed []Profile
	finished := map[string]bool{}
	var add func(reference, dir string) error
	add = func(reference, dir string) error {
		p, err := l.Load(reference, dir)
		if err != nil {
			return err
		}
		identity := p.File
		if identity == "" {
			identity = p.Name
		}
		switch done, seen := finished[identity]; {
		case done:
			return nil
		case seen:
			return fmt.Errorf("profile %s includes itself", reference)
		case len(finished) == maxProfiles:
			return fmt.Errorf("more than %d profiles are composed", maxProfiles)
		}
		finished[identity] = false
		for _, included := range p.Include {
			if err := add(included, filepath.Dir(p.File)); err != nil {
				return fmt.Errorf("profile %s: %w", reference, err)
			}
		}
		finished[identity], composed = true, append(composed, p)
		return nil
	}
	for _, reference := range append([]string{defaultName}, references...) {
		if err := add(reference, dir); err != nil {
			return nil, err
		}
	}
	return composed, nil
}
