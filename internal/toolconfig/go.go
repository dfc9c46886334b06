package toolconfig

import (
	"cmp"
	"context"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chio-node/chio-node/internal/hostpath"
	"github.com/chio-node/chio-node/internal/printable"
)

const (
	goEnvFile     = ".config/go/env"
	goModuleCache = "go/pkg/mod"
)

var goRoles = map[string]role{
	"GOCACHE": roleScratch, "GOMODCACHE": roleScratch, "GOTMPDIR": roleScratch,
	"GOCACHEPROG": roleLeftOut, "GOAUTH": roleLeftOut, "GOENV": roleLeftOut,
	"GOROOT": roleInput, "GOFLAGS": roleFlags, "GCCGO": roleFlags,
	"CGO_CFLAGS": roleFlags, "CGO_CPPFLAGS": roleFlags, "CGO_CXXFLAGS": roleFlags, "CGO_LDFLAGS": roleFlags,
}

// isGoVariable tells Go's variables from those of other programs, such as GOOGLE_CLOUD_PROJECT.
func isGoVariable(name string) bool {
	return strings.HasPrefix(name, "GO") && !strings.Contains(name, "_") ||
		hasAnyPrefix(name, []string{"CGO_", "GO_EXTLINK_"}) || name == "GCCGO"
}

// goEnvPath returns the file that "go env -w" writes, or nothing.
func (u *User) goEnvPath() string {
	if u.Variables["GOENV"] == "off" {
		return ""
	}
	return cmp.Or(u.Variables["GOENV"], u.configHome("go/env"))
}

// parseGoEnv trims nothing, since Go does not.
func parseGoEnv(text string) map[string]string {
	stored := map[string]string{}
	for line := range strings.SplitSeq(text, "\n") {
		name, value, assigned := strings.Cut(line, "=")
		if _, isCompilers := cRoles[name]; assigned && (isGoVariable(name) || isCompilers) {
			stored[name] = value
		}
	}
	return stored
}

func carryGo(_ context.Context, u *User, s *Settings) error {
	s.adaptVariables(u, func(name string) (role, bool) { return goRoles[name], isGoVariable(name) })
	if u.namesPlaceInRoot("GOENV") {
		s.Env["GOENV"] = u.Variables["GOENV"]
	}
	text, err := s.read(u.goEnvPath())
	if err != nil {
		return err
	}
	stored := parseGoEnv(text)
	a := s.variableAdapter(u)
	if text != "" {
		a = s.fileAdapter(u, u.goEnvPath())
	}
	for _, name := range slices.Sorted(maps.Keys(stored)) {
		if value, keep := a.adapt(name, stored[name], cmp.Or(goRoles[name], cRoles[name])); keep {
			s.Files[goEnvFile] += name + "=" + value + "\n"
		}
	}
	setting := func(name string) string { return cmp.Or(u.Variables[name], stored[name]) }
	a.placeGoModules(setting("GOPATH"), setting("GOMODCACHE"))
	for _, proxy := range splitGoProxy(setting("GOPROXY")) {
		a.allow(proxy.location)
	}
	a.showNamed(setting("GOWORK"), textWithoutSecrets)
	s.showGoWork(u, setting("GOWORK"))
	return nil
}

// placeGoModules has Go use the project's module cache, with the host's beneath it.
func (a adapter) placeGoModules(gopath, cache string) {
	first, _, _ := strings.Cut(gopath, ":")
	if cache == "" && first != "" {
		cache = filepath.Join(first, "pkg/mod")
	}
	if cache == "" || a.user.InRoot(cache) {
		return
	}
	a.moveCache(goModuleCache, cache)
	if first != "" && filepath.Clean(first) != a.user.inSessionHome("go") {
		a.settings.Env["GOMODCACHE"] = a.user.inSessionHome(goModuleCache)
	}
}

// showGoWork shows the workspace that holds the working directory, so that Go does
// not build without it. Its other modules are other projects, and need a grant.
func (s *Settings) showGoWork(u *User, named string) {
	for path := range u.filesAbove("go.work") {
		named = cmp.Or(named, path)
	}
	if !filepath.IsAbs(named) || u.InRoot(named) {
		return
	}
	advice := "the workspace has modules outside the cage (to allow it: --read " + printable.Word(filepath.Dir(named)) + ")"
	s.explain("listed in go.work file", advice)
	s.showAbove(u, "", "go.work", "go.work.sum")
}

// A goProxy is an entry of GOPROXY.
type goProxy struct {
	location string
	// separator follows it. After a comma Go goes on if a module is not found, and after a bar on any error.
	separator string
}

func splitGoProxy(list string) []goProxy {
	var proxies []goProxy
	for list != "" {
		end := strings.IndexAny(list+",", ",|")
		next := min(end+1, len(list))
		proxy := goProxy{location: strings.TrimSpace(list[:end]), separator: list[end:next]}
		if strings.ContainsAny(proxy.location, ".:/") && !strings.Contains(proxy.location, ":/") &&
			!filepath.IsAbs(proxy.location) {
			proxy.location = "https://" + proxy.location
		}
		proxies, list = append(proxies, proxy), list[next:]
	}
	return proxies
}

// goSettings returns the user's own settings, without Go's defaults.
func (u *User) goSettings() (map[string]string, error) {
	text, err := u.readOwn(u.goEnvPath())
	settings := parseGoEnv(text)
	for name, value := range u.Variables {
		if isGoVariable(name) && value != "" {
			settings[name] = value
		}
	}
	return settings, err
}

// goDefaults asks Go for the proxy and the checksum database that it has if the user sets none.
func (u *User) goDefaults(ctx context.Context) (map[string]string, error) {
	program := hostpath.Resolve(u.program("go"))
	goroot := cmp.Or(u.Variables["GOROOT"], filepath.Join(program, "../.."))
	inputs := []string{"go defaults", stamp(program), stamp(goroot + "/go.env")}
	return remember(u, inputs, func() (map[string]string, error) {
		defaults, err := u.askTexts(ctx, "env", "GOTOOLCHAIN=local", "GOENV=off", "GOPROXY=", "GOSUMDB=",
			"go", "env", "-json", "GOPROXY", "GOSUMDB")
		for name, value := range defaults {
			defaults[name] = WithoutPasswords(value)
		}
		return defaults, err
	})
}

func goRegistries(ctx context.Context, u *User, s *Settings) ([]Registry, error) {
	settings, err := u.goSettings()
	if err != nil {
		return nil, err
	}
	proxies, database := settings["GOPROXY"], settings["GOSUMDB"]
	if proxies == "" || database == "" {
		defaults, err := u.goDefaults(ctx)
		if err != nil {
			return nil, err
		}
		proxies, database = cmp.Or(proxies, defaults["GOPROXY"]), cmp.Or(database, defaults["GOSUMDB"])
	}
	var locations []string
	for _, proxy := range splitGoProxy(proxies) {
		locations = append(locations, proxy.location)
	}
	// The checksum database is NAME[+KEY] [URL].
	name, _, _ := strings.Cut(database, "+")
	if fields := strings.Fields(database); len(fields) == 2 {
		locations = append(locations, fields[1])
	} else if name != "off" && name != "" {
		locations = append(locations, "https://"+name)
	}
	// Go keeps what it knows of the database in GOPATH, and fails if it cannot write there.
	gopath, _, _ := strings.Cut(settings["GOPATH"], ":")
	if name != "off" && gopath != "" && filepath.Clean(gopath) != u.inSessionHome("go") && !u.InRoot(gopath) {
		s.Env["GOPATH"], s.Env["GOBIN"] = u.inSessionHome("go"), cmp.Or(settings["GOBIN"], filepath.Join(gopath, "bin"))
	}
	registries, err := u.goLogins(settings["GOAUTH"], locations...)
	return apportionLogins(registries), err
}

// goLogins is parseRegistries with the logins of .netrc, which Go sends only over TLS.
func (u *User) goLogins(goauth string, locations ...string) ([]Registry, error) {
	registries, err := parseRegistries(locations...)
	if err != nil || goauth != "" && !strings.Contains(goauth, "netrc") {
		return registries, err
	}
	logins, err := u.netrc()
	for i, registry := range registries {
		if registry.URL.Scheme == "https" {
			registries[i].Login = cmp.Or(registry.Login, logins.login(registry.URL))
		}
	}
	return registries, err
}
