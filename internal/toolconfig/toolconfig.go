// Package toolconfig carries the user's settings for git, ssh and the package
// managers into a cage, so that each tool does there what it does outside.
// Secrets are left behind, or handed to the broker.
//
// Each tool has a file here, with a function that [carriers] lists. One that
// downloads packages has a second function, in [registryFinders].
package toolconfig

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chio-node/chio-node/internal/gitfiles"
	"github.com/chio-node/chio-node/internal/hostpath"
)

// A User is the person whose settings are carried.
type User struct {
	// Variables is the user's environment.
	Variables map[string]string
	// Environ is the environment of the programs that are asked about their
	// settings. They run unconfined, so its PATH leads through no root.
	Environ []string
	// Dir is the tool's working directory. Many tools look for settings above it.
	Dir string
	// InRoot reports whether a root holds a path, or a link on the way to it.
	InRoot func(path string) bool
	// HomeHas reports whether the session's HOME has a file of its own at a relative path.
	HomeHas func(path string) bool
	// MemoDir keeps what has been learned from the user's files. It may be empty.
	MemoDir string
	// Inert forbids running a program that the user chose, and reading a secret.
	Inert bool
	// Shows reports whether the cage shows a path already.
	Shows func(path string) bool
	// HomeMoves says that the session's HOME is at another path than the user's.
	HomeMoves bool
	// Repositories are those in which the tool is likely to run git, the working directory's first.
	Repositories []gitfiles.Repository
	// SSH asks for ssh's settings, which tell where the user can log in.
	SSH bool
	// Download gets a small file from a registry, outside the cage. It may be nil.
	Download func(ctx context.Context, file Registry) ([]byte, error)
}

// Settings are what a cage needs for tools to behave as they do outside.
type Settings struct {
	// Files go into the session's HOME, by relative path.
	Files map[string]string `json:"files,omitempty"`
	// StandIns are read-only files, by absolute path.
	StandIns map[string]string `json:"stand_ins,omitempty"`
	// Fallbacks are like StandIns, for paths that the cage turns out not to show.
	Fallbacks map[string]string `json:"fallbacks,omitempty"`
	// Notes are for the summary of every run. They are for a setting whose loss fails no step.
	Notes []string `json:"notes,omitempty"`
	// Env holds variables, by name. Profiles and flags outrank them.
	Env map[string]string `json:"env,omitempty"`
	// Reads are the host paths that the settings name, such as a directory of hooks.
	Reads []string `json:"reads,omitempty"`
	// MixedReads are like Reads, for directories that may hold the user's secrets too.
	MixedReads []string `json:"mixed_reads,omitempty"`
	// Caches are the host directories that lie beneath the project's caches, by
	// the cache's path in HOME, where a setting has moved them or calls for another.
	Caches map[string]string `json:"caches,omitempty"`
	// Authorities are trusted in the cage, beside those of the system.
	Authorities []Authority `json:"authorities,omitempty"`
	// Gaps explain what could not be carried.
	Gaps []Gap `json:"gaps,omitempty"`
	// Sources are the files that the settings were read from, by the paths that their links led to.
	Sources []string `json:"sources,omitempty"`

	// inRoot is [User.InRoot]. It may be nil.
	inRoot func(path string) bool
	// signsWithSSH says that git does. sshSigner is the program that it is told to use.
	signsWithSSH bool
	sshSigner    string
}

// A Gap is a setting that could not follow the tool. The step that needs the
// setting fails, and the summary of the run then gives the advice.
type Gap struct {
	// Sign is a text that the failing tool prints. It begins with a line break if it must begin a line.
	Sign string `json:"sign"`
	// Has and Lacks, if they are set, are paths that the host must have and lack after the run.
	Has   string `json:"has,omitempty"`
	Lacks string `json:"lacks,omitempty"`
	// Advice names the cause, and the flag that mends it.
	Advice string `json:"advice"`
}

// explain adds a gap, unless it is there already.
func (s *Settings) explain(sign, advice string) {
	gap := Gap{Sign: sign, Advice: advice}
	if !slices.Contains(s.Gaps, gap) {
		s.Gaps = append(s.Gaps, gap)
	}
}

// A carrier adds one tool's settings. It runs at every launch, so whatever is
// slower than reading a few small files belongs in [remember].
type carrier func(ctx context.Context, u *User, s *Settings) error

var carriers = []carrier{
	carryGit, carrySSH, carryTerminal, carryGh, carryJavaScript,
	carryC, carryPython, carryPip, carryUV, carryGo, carryCargo, carryJava, carryMaven, carryGradle,
}

// Carry returns the settings of all the tools. An error names the file at fault.
func Carry(ctx context.Context, u *User) (*Settings, error) {
	s := newSettings()
	s.inRoot = u.InRoot
	for _, carry := range carriers {
		if err := carry(ctx, u, s); err != nil {
			return nil, err
		}
	}
	for _, authority := range s.Authorities {
		if authority.File != "" {
			s.Sources = append(s.Sources, hostpath.Resolve(authority.File))
		}
	}
	return s, nil
}

func newSettings() *Settings {
	return &Settings{
		Files: map[string]string{}, StandIns: map[string]string{}, Env: map[string]string{}, Caches: map[string]string{},
		Fallbacks: map[string]string{},
	}
}

// home returns the path of something in the user's home, or nothing if they have no home.
func (u *User) home(path string) string {
	if !filepath.IsAbs(u.Variables["HOME"]) {
		return ""
	}
	return filepath.Join(u.Variables["HOME"], path)
}

// configHome is like home, for XDG_CONFIG_HOME.
func (u *User) configHome(path string) string {
	if dir := u.Variables["XDG_CONFIG_HOME"]; filepath.IsAbs(dir) {
		return filepath.Join(dir, path)
	}
	return u.home(filepath.Join(".config", path))
}

// expandHome replaces a leading "~". The session's HOME may be at another path than the user's.
func (u *User) expandHome(path string) string {
	if path != "~" && !strings.HasPrefix(path, "~/") {
		return path
	}
	return u.home(path[1:])
}

// program returns the path of a program on the user's PATH, outside the roots, or nothing.
func (u *User) program(name string) string {
	for _, variable := range u.Environ {
		search, isPath := strings.CutPrefix(variable, "PATH=")
		if !isPath {
			continue
		}
		for _, dir := range filepath.SplitList(search) {
			path := filepath.Join(dir, name)
			info, err := os.Stat(path)
			if err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0 && !u.InRoot(path) {
				return path
			}
		}
	}
	return ""
}

// passVariables passes the user's variables that begin with one of the prefixes.
// It leaves out secrets, and takes the password out of a URL.
func (s *Settings) passVariables(u *User, prefixes ...string) {
	for name, value := range u.Variables {
		if !hasAnyPrefix(name, prefixes) {
			continue
		}
		if value = WithoutPasswords(value); !IsSecret(name, value) {
			s.Env[name] = value
		}
	}
}

func hasAnyPrefix(text string, prefixes []string) bool {
	for _, prefix := range prefixes {
		if strings.HasPrefix(text, prefix) {
			return true
		}
	}
	return false
}

// allowRead shows the cage a host path that a setting names. source is the file
// with the setting, and is empty for a variable. A file that a tool could have
// edited grants nothing.
func (s *Settings) allowRead(u *User, source, path string) {
	if filepath.IsAbs(path) && (source == "" || !u.InRoot(source)) {
		s.Reads = append(s.Reads, filepath.Clean(path))
	}
}
