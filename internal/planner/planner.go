// Package planner turns what a user asked for, and the surroundings in which they
// asked, into the plan of a cage.
package planner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/chio-node/chio-node/broker"
	"github.com/chio-node/chio-node/cage"
	"github.com/chio-node/chio-node/internal/config"
	"github.com/chio-node/chio-node/internal/flow"
	"github.com/chio-node/chio-node/internal/gitfiles"
	"github.com/chio-node/chio-node/internal/gitsign"
	"github.com/chio-node/chio-node/internal/hostpath"
	"github.com/chio-node/chio-node/internal/profile"
	"github.com/chio-node/chio-node/internal/toolconfig"
	"github.com/chio-node/chio-node/internal/trust"
	"github.com/chio-node/chio-node/policy"
)

// A Request is the flags of a run, with the caller's surroundings.
type Request struct {
	Flags    profile.Profile // Include has the profiles that were asked for
	Without  []string
	Pins     []broker.Pin // that were verified
	Dir      string       // absolute
	Environ  []string
	Settings config.Config
	// Pipeline is nil without a policy or a capability. Sealed has their files.
	Pipeline *policy.Pipeline
	Sealed   []string
	// Inert refuses what would run a program.
	Inert bool
	// Reach is nil unless whoever sent the request may read only some of the user's files.
	Reach *Reach
	// StartSigner returns the socket of a signer that lasts as long as the session. It is nil if none can.
	StartSigner func(context.Context, gitsign.Key) (socket string, err error)
}

// A Launch is all that a run needs but its command.
type Launch struct {
	Plan cage.Plan
	// Broker is empty for a run with no network. The next two are then, too.
	Broker  broker.Plan
	Network broker.Network
	Trust   trust.Stores

	Pipeline *policy.Pipeline
	Flow     *flow.Policy // nil without labels
	// Roots are those that were asked for, by the paths that their links lead to.
	Roots []string
	// Withheld has the grants that the policy rules out, each with that for its origin.
	Withheld []cage.Grant

	Env     []string
	Dir     string // HOME if empty
	Timeout time.Duration
	Umask   *int // the engine's if nil
	// HomeName is that of the HOME which persists, if one does.
	HomeName string
	// Clipboard lets the tool write the clipboard of the caller's terminal.
	Clipboard bool
	// Notes tell the user of what was left out.
	Notes []string
	// Gaps explain the failures of steps whose settings could not follow the tool.
	Gaps []toolconfig.Gap
}

// ErrWideRoot is matched by the error for a working directory that is too much to
// hand over without being asked.
var ErrWideRoot = errors.New("it becomes a root only when --root names it")

type planner struct {
	Launch
	request   *Request
	setting   *Setting
	variables variables
	caches    []profile.Cache
	homeFiles map[string]string
	texts     Furnishings
	// gitDir is that of the repository which holds the working directory, if it is granted.
	gitDir       string
	repositories []gitfiles.Repository
	wanted       wantedNetwork
	credentials  []Credential
	// login is nil unless each project gets a HOME of its own.
	login map[string][]string
	// ownProtection tells sessions that may write all of a project from the others.
	ownProtection []string
	// ownReveals are the rules with which the user, and no built-in profile, reveals something.
	ownReveals []cage.Rule
	wantsSSH   bool
	// signingOrigin says who asked that git may sign. It is empty if nobody did.
	signingOrigin string
}

// Plan is [Compose] and [Settle] for a caller that is its own engine.
func Plan(ctx context.Context, request Request) (Launch, error) {
	d, err := Compose(ctx, request)
	if err != nil {
		return Launch{}, err
	}
	network := func() (broker.Network, error) { return request.Settings.Network.Open(d.variables.get) }
	return Settle(d, &Setting{Settings: request.Settings, Environ: request.Environ, Network: network, Pipeline: request.Pipeline})
}

// Compose adds up the profiles and flags. Of single values, the last one given
// counts, and the flags come last.
func Compose(ctx context.Context, request Request) (*Draft, error) {
	p := planner{request: &request, variables: parseEnviron(request.Environ), homeFiles: map[string]string{}}
	p.Plan = cage.Plan{ProtectRepositories: true, Sealed: append(request.Settings.Sealed(), request.Sealed...)}
	p.Plan.GuardWrites, p.Plan.KeepIn = true, request.Settings.MovedDir()
	for _, layer := range request.Without {
		p.Plan.Without = append(p.Plan.Without, cage.Layer(layer))
	}
	profiles, err := profile.Library{ConfigDir: request.Settings.Dir}.Compose(request.Flags.Include, request.Dir)
	if err != nil {
		return nil, err
	}
	for i := range profiles {
		if err := p.add(&profiles[i]); err != nil {
			return nil, fmt.Errorf("profile %s: %w", profiles[i].Name, err)
		}
	}
	if err := p.add(&request.Flags); err != nil {
		return nil, err
	}
	for _, used := range profiles {
		// A tool that could edit a profile would choose its own grants for the next run.
		if used.File != "" {
			p.Plan.Rules = append(p.Plan.Rules, cage.Rule{Glob: cage.Literal(used.File), Effect: cage.Protect, Origin: "the protection of profiles in use"})
		}
	}
	if err := p.settleRoots(); err != nil {
		return nil, err
	}
	if err := p.settleHome(); err != nil {
		return nil, err
	}
	if err := p.addRepositories(ctx); err != nil {
		return nil, err
	}
	p.addPath()
	if err := p.addToolConfig(ctx); err != nil {
		return nil, err
	}
	p.addSearchPaths()
	p.addSwitches()
	p.addCredentials()
	p.addAccount(ctx)
	d := p.draft()
	d.Pins = p.Broker.Pins
	if d.OfflineEnv, err = p.offlineEnv(); err != nil {
		return nil, err
	}
	return d, d.Plan.Validate()
}

func (p *planner) draft() *Draft {
	return &Draft{
		Plan: p.Plan, HomeFiles: p.homeFiles, HomeName: p.HomeName, Rules: p.Broker.Rules, Published: p.Broker.Published, Credentials: p.credentials,
		Env: p.Env, Dir: p.Dir, Timeout: p.Timeout, Notes: p.Notes, variables: p.variables,
		Furnishings: p.texts, Gaps: p.Gaps, Clipboard: p.Clipboard, GitDir: p.gitDir,
	}
}

// add takes in a profile, or the flags, which have no name.
func (p *planner) add(from *profile.Profile) error {
	if err := errors.Join(p.addGrants(from), p.addRules(from), p.addEnv(from, from.Env), p.addNetwork(from)); err != nil {
		return err
	}
	p.caches = append(p.caches, from.Caches...)
	maps.Copy(p.homeFiles, from.HomeFiles)
	p.wantsSSH = p.wantsSSH || from.SSHSettings
	if from.SignCommits {
		p.signingOrigin = origin(from, "")
	}
	p.addHome(from)
	p.Clipboard = p.Clipboard || from.Clipboard
	p.Timeout = cmp.Or(time.Duration(from.Timeout), p.Timeout)
	p.Plan.Seccomp = cmp.Or(from.Seccomp, p.Plan.Seccomp)
	limits := &p.Plan.Limits
	*limits = cage.Limits{
		Memory: cmp.Or(int64(from.Memory), limits.Memory), Pids: cmp.Or(int(from.Pids), limits.Pids), CPUs: cmp.Or(float64(from.CPUs), limits.CPUs),
	}
	return nil
}

func origin(from *profile.Profile, flag string) string {
	if from.Name == "" {
		return flag
	}
	return "profile " + from.Name
}

func (p *planner) addGrants(from *profile.Profile) error {
	dir := p.request.Dir
	if from.File != "" {
		dir = filepath.Dir(from.File)
	}
	for _, list := range []struct {
		paths  []string
		access cage.Access
		flag   string
	}{
		{from.Roots, cage.Root, "--root"}, {from.Write, cage.Root, "--write"},
		{from.Read, cage.Read, "--read"}, {from.Toolchains, cage.Toolchain, ""},
		{from.Sockets, cage.Socket, "--socket"}, {from.Devices, cage.Device, "--device"},
	} {
		for _, written := range list.paths {
			path, err := p.variables.expandPath(written, from.Name != "")
			if err != nil && list.access != cage.Toolchain {
				return fmt.Errorf("%s %q: %w", list.access, written, err)
			} else if err == nil {
				p.grant(absolute(dir, path), list.access, origin(from, list.flag))
			}
		}
	}
	return nil
}

// absolute leaves ".." in place: where it leads depends on the links before it.
func absolute(dir, path string) string {
	if !filepath.IsAbs(path) {
		path = dir + "/" + path
	}
	if slices.Contains(splitPath(path), "..") {
		return hostpath.Resolve(path)
	}
	return filepath.Clean(path)
}

func (p *planner) grant(path string, access cage.Access, origin string) {
	if !slices.ContainsFunc(p.Plan.Grants, func(known cage.Grant) bool { return known.Path == path && known.Access == access }) {
		p.Plan.Grants = append(p.Plan.Grants, cage.Grant{Path: path, Access: access, Origin: origin})
	}
}

func (p *planner) addRules(from *profile.Profile) error {
	p.ownProtection = append(p.ownProtection, from.Protect...)
	for _, list := range []struct {
		globs  []string
		effect cage.Effect
		only   cage.Kind
	}{
		{from.Protect, cage.Protect, ""}, {from.Hide, cage.Hide, ""}, {from.HideFiles, cage.Hide, cage.Files},
		{from.HideKeys, cage.Hide, cage.PrivateKeys}, {from.Reveal, cage.Reveal, ""},
	} {
		for _, written := range list.globs {
			glob, err := p.variables.expandGlob(written)
			if err != nil && from.IsBuiltin() {
				continue // with no home, a built-in glob has nothing to hide in it
			} else if err != nil {
				return fmt.Errorf("glob %q: %w", written, err)
			}
			rule := cage.Rule{Glob: glob, Effect: list.effect, Only: list.only, Origin: origin(from, "--"+string(list.effect))}
			p.Plan.Rules = append(p.Plan.Rules, rule)
			if rule.Effect == cage.Reveal && !from.IsBuiltin() {
				p.ownReveals = append(p.ownReveals, rule)
			}
		}
	}
	return nil
}

// paths returns the real paths of the grants of some kinds.
func (p *planner) paths(kinds ...cage.Access) (paths []string) {
	for _, grant := range p.Plan.Grants {
		if slices.Contains(kinds, grant.Access) {
			paths = append(paths, hostpath.Resolve(grant.Path))
		}
	}
	return paths
}

func anyHolds(dirs []string, path string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return hostpath.Within(path, dir) })
}

// settleRoots supplies the default root, and picks the working directory.
func (p *planner) settleRoots() error {
	p.Dir = p.request.Dir
	here := hostpath.Resolve(p.Dir)
	if len(p.request.Flags.Roots) == 0 && !slices.Contains(p.paths(cage.Root, cage.Read), here) {
		if home := p.variables.get("HOME"); here == "/" || filepath.IsAbs(home) && hostpath.Within(hostpath.Resolve(home), here) {
			if len(p.paths(cage.Root)) == 0 {
				return fmt.Errorf("the current directory %s holds your whole home: %w", here, ErrWideRoot)
			}
		} else {
			p.Plan.Grants = slices.Insert(p.Plan.Grants, 0, cage.Grant{Path: p.Dir, Access: cage.Root, Origin: "the current directory"})
		}
	}
	if !anyHolds(p.paths(cage.Root, cage.Read), here) {
		p.Dir = p.Plan.Grants[slices.IndexFunc(p.Plan.Grants, func(g cage.Grant) bool { return g.Access == cage.Root })].Path
	}
	// The caller's spelling of the directory works inside only if a grant has it too.
	if !slices.ContainsFunc(p.Plan.Grants, func(g cage.Grant) bool { return g.Path == p.Dir }) {
		p.Dir = here
	}
	p.setEnv("PWD", p.Dir)
	return nil
}
