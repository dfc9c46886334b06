package planner

import (
	"errors"
	"maps"
	"path/filepath"
	"slices"

	"github.com/chio-node/chio-node/cage"
	"github.com/chio-node/chio-node/internal/gitfiles"
	"github.com/chio-node/chio-node/internal/profile"
	"github.com/chio-node/chio-node/internal/toolconfig"
)

// ForTool returns the draft of an operator's tool in a session. The tool has the session's
// files and limits, and then its own grants. The caller has no say in its variables,
// HOME or network, or could put those grants to other uses.
func ForTool(session *Draft, executable string, grants *profile.Profile) (*Draft, error) {
	from := &session.Plan
	p := planner{request: &Request{Dir: "/"}, variables: variables{"HOME": from.Home.Path}, homeFiles: gitIdentity(session)}
	p.Plan = cage.Plan{Rules: slices.Clone(from.Rules), Sealed: from.Sealed, ProtectRepositories: from.ProtectRepositories, Limits: from.Limits, Without: from.Without}
	p.Plan.GuardWrites, p.Plan.KeepIn = from.GuardWrites, from.KeepIn
	p.Plan.Home.Path, p.Dir, p.Timeout = toolHome, session.Dir, session.Timeout
	for _, grant := range from.Grants {
		if grant.Access == cage.Root || grant.Access == cage.Read {
			p.Plan.Grants = append(p.Plan.Grants, grant)
		}
	}
	p.Env = []string{"PATH=/usr/local/bin:/usr/bin:/bin", "LANG=C.UTF-8"}
	p.grant(executable, cage.Toolchain, grants.Name)
	profiles, err := profile.Library{}.Compose(grants.Include, filepath.Dir(grants.File))
	if err != nil {
		return nil, err
	}
	// The session's rules stand in for those of the default profile.
	base, _ := profile.Library{}.Compose(nil, "/")
	for _, each := range append(profiles[len(base):], *grants) {
		if each.Home != "" || len(each.Caches)+len(each.Registries) > 0 {
			return nil, errors.New("a tool's grants can have no home, caches or registries")
		} else if err := p.add(&each); err != nil {
			return nil, err
		}
	}
	d := p.draft()
	d.Umask = session.Umask
	for _, name := range p.wanted.credentials {
		d.Credentials = append(d.Credentials, Credential{Name: name})
	}
	return d, errors.Join(d.Plan.Validate(), p.Broker.Validate())
}

const toolHome = "/.chio/home"

// gitIdentity returns the files that give git the caller's name and habits, and none of their commands.
func gitIdentity(session *Draft) map[string]string {
	home, texts := session.Plan.Home.Path, map[string]string{}
	maps.Copy(texts, session.Furnishings.StandIns)
	for path, text := range session.Furnishings.Copies {
		texts[filepath.Join(home, path)] = text
	}
	config := toolconfig.SpareGitConfig
	if texts[config] == "" {
		config = filepath.Join(home, toolconfig.GitConfigFile)
	}
	return gitfiles.Identity(texts, config, home, session.GitDir)
}
