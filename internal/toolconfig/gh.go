package toolconfig

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	ghConfigDir = ".config/gh"
	github      = "github.com"
	// ghPlaceholder is what tools send in place of the token.
	ghPlaceholder = "chio-placeholder-gh"
	ghAdvice      = "your login for gh stays outside (to have it brokered: --profile gh)"
)

var (
	ghTokens           = []string{"GH_TOKEN", "GITHUB_TOKEN"}
	ghEnterpriseTokens = []string{"GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"}
)

// A ghHost is an entry in gh's hosts.yml.
type ghHost struct {
	User        string `yaml:"user,omitempty"`
	Token       string `yaml:"oauth_token,omitempty"`
	GitProtocol string `yaml:"git_protocol,omitempty"`
	// Users has the accounts, without which a newer gh would set about migrating the file.
	Users map[string]struct{} `yaml:"users,omitempty"`
}

func (u *User) ghFile(name string) string {
	if dir := u.Variables["GH_CONFIG_DIR"]; filepath.IsAbs(dir) {
		return filepath.Join(dir, name)
	}
	return u.configHome(filepath.Join("gh", name))
}

// carryGh carries gh's variables and its config.yml, which has the aliases.
func carryGh(_ context.Context, u *User, s *Settings) error {
	s.passVariables(u, "GH_")
	delete(s.Env, "GH_CONFIG_DIR")
	s.explain("run:  gh auth login", ghAdvice)
	s.explain("set the GH_TOKEN environment variable", ghAdvice)
	path := u.ghFile("config.yml")
	text, err := s.read(path)
	if err != nil || text == "" {
		return err
	}
	edited, err := editYAML(text, func(keys []string, value string) (string, bool) {
		value = WithoutPasswords(value)
		if keys[0] == "aliases" {
			return value, !IsSecret("", value)
		}
		return value, !IsSecret(keys[len(keys)-1], value)
	})
	if err != nil {
		edited = invalidYAML
		advice := fmt.Sprintf("the settings in %s cannot be read: %v", path, err)
		s.explain("config.yml", advice)
	}
	s.Files[ghConfigDir+"/config.yml"] = edited
	return nil
}

// ghRegistries returns the hosts that the user is logged in to with gh. Unlike a
// package registry's login, the token serves every request.
func ghRegistries(ctx context.Context, u *User, s *Settings) ([]Registry, error) {
	s.Gaps = slices.DeleteFunc(s.Gaps, func(gap Gap) bool { return gap.Advice == ghAdvice })
	hosts, err := readGhHosts(u, s)
	if err != nil {
		return nil, err
	}
	for _, name := range []string{github, strings.ToLower(u.Variables["GH_HOST"])} {
		if _, known := hosts[name]; !known && name != "" {
			hosts[name] = ghHost{}
		}
	}
	var registries []Registry
	for _, name := range slices.Sorted(maps.Keys(hosts)) {
		host := hosts[name]
		token := ghToken(ctx, u, s, name, host)
		if token == "" {
			delete(hosts, name)
			continue
		}
		host.Token = ghPlaceholder
		hosts[name] = host
		registries = append(registries, ghDestinations(name, token)...)
	}
	if len(hosts) == 0 {
		return nil, errors.New("gh has no token: run 'gh auth login', or set GH_TOKEN")
	}
	text, err := yaml.Marshal(hosts)
	s.Files[ghConfigDir+"/hosts.yml"] = string(text)
	if config := ghConfigDir + "/config.yml"; s.Files[config] == "" {
		s.Files[config] = "version: \"1\"\n" // so that gh does not migrate files which it has only just been given
	}
	return registries, err
}

func readGhHosts(u *User, s *Settings) (map[string]ghHost, error) {
	path := u.ghFile("hosts.yml")
	if path != "" && u.InRoot(path) && !u.InRoot(u.home(".")) {
		return nil, fmt.Errorf("%s is in a root, where a tool could choose the hosts that get your token", path)
	}
	text, err := s.read(path)
	if err != nil {
		return nil, err
	}
	var hosts map[string]ghHost
	if yaml.Unmarshal([]byte(text), &hosts) != nil {
		return nil, fmt.Errorf("%s is not as gh writes it", path) // the parser's error could quote a token
	}
	if hosts == nil {
		hosts = map[string]ghHost{}
	}
	return hosts, nil
}

// isGitHubs reports whether GitHub itself runs a host, which then has its API under another name.
func isGitHubs(host string) bool { return host == github || strings.HasSuffix(host, ".ghe.com") }

// ghToken returns the token that gh would use for a host, or nothing. If that is
// in a variable, the cage has a placeholder there, for scripts that read it.
func ghToken(ctx context.Context, u *User, s *Settings, name string, host ghHost) string {
	variables := ghEnterpriseTokens
	if isGitHubs(name) {
		variables = ghTokens
	}
	token := ""
	for _, variable := range variables {
		if u.Variables[variable] != "" {
			token, s.Env[variable] = cmp.Or(token, u.Variables[variable]), ghPlaceholder
		}
	}
	if token = cmp.Or(token, host.Token); token != "" {
		return strings.TrimSpace(token)
	}
	// The token may be in the keyring. gh fails if it is not.
	output, _ := u.ask(ctx, "gh", "auth", "token", "--hostname", name)
	return strings.TrimSpace(string(output))
}

// ghDestinations returns the places of a host's API, and then those of git, which wants basic authentication.
func ghDestinations(host, token string) []Registry {
	at := func(name string) *url.URL { return &url.URL{Scheme: "https", Host: name} }
	api, git, all := Login{Prefix: "token ", Token: token}, Login{User: "x-access-token", Password: token}, []Use{{}}
	if !isGitHubs(host) {
		return []Registry{
			{URL: at(host), Login: api, Uses: []Use{{Paths: []string{"/api/**"}}}},
			{URL: at(host), Login: git, Uses: all},
		}
	}
	return []Registry{
		{URL: at("api." + host), Login: api, Uses: all},
		{URL: at("uploads." + host), Login: api, Uses: all},
		{URL: at(host), Login: git, Uses: all},
	}
}
