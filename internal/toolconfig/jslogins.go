package toolconfig

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
)

// This file works out which requests to a JavaScript registry get which login.

// A jsLoginPlace is a login with the part of a host that it is for.
type jsLoginPlace struct {
	Registry
	// scope limits the login to one scope's packages.
	scope string
}

// logins returns each login with its place, those for the narrowest places first.
func (j *javaScript) logins(ctx context.Context, named []jsRegistry) ([]jsLoginPlace, error) {
	var logins, general []jsLoginPlace
	var seen []jsSetting
	for _, setting := range j.own {
		owner := jsSetting{tool: setting.tool, address: setting.address, scope: setting.scope}
		if setting.kind() != jsLogin || slices.Contains(seen, owner) {
			continue
		}
		seen = append(seen, owner)
		login, err := j.login(ctx, owner)
		if err != nil {
			return nil, err
		}
		if login == (Login{}) {
			continue
		}
		for _, address := range j.loginAddresses(setting, named) {
			place := jsLoginPlace{Registry{URL: address, Login: login}, owner.scope}
			if owner.address+owner.scope == "" {
				general = append(general, place)
			} else {
				logins = append(logins, place)
			}
		}
	}
	for _, registry := range named {
		if registry.Login != (Login{}) {
			logins = append(logins, jsLoginPlace{Registry: registry.Registry})
		}
	}
	logins = append(logins, general...)
	logins = append(logins, j.yarnAliasLogins(logins)...)
	slices.SortStableFunc(logins, func(a, b jsLoginPlace) int {
		return cmp.Or(len(basePath(b.URL))-len(basePath(a.URL)), len(b.scope)-len(a.scope))
	})
	return logins, nil
}

// yarnAliasLogins gives Yarn's default registry the login of npm's, of which it is an alias.
func (j *javaScript) yarnAliasLogins(logins []jsLoginPlace) (aliases []jsLoginPlace) {
	public, err := url.Parse(j.public)
	if err != nil || j.public == "" || j.get(toolYarn, "npmregistryserver") != yarnRegistry {
		return nil
	}
	for _, login := range logins {
		if login.URL.Host == public.Host {
			login.URL, _ = url.Parse(yarnRegistry)
			aliases = append(aliases, login)
		}
	}
	return aliases
}

// login puts together the parts of a login that share a tool, an address and a scope.
func (j *javaScript) login(ctx context.Context, owner jsSetting) (Login, error) {
	part := func(names ...string) string {
		for _, setting := range j.own {
			owner.name, owner.value = setting.name, setting.value
			if setting == owner && slices.Contains(names, setting.name) && !strings.Contains(setting.value, "${") {
				return setting.value
			}
		}
		return ""
	}
	if helper := part("tokenhelper"); helper != "" {
		return j.runTokenHelper(ctx, helper)
	}
	if token := part("authtoken", "npmauthtoken", "npmtoken"); token != "" {
		return Login{Prefix: "Bearer ", Token: token}, nil
	}
	if pair := part("auth", "npmauthident"); pair != "" {
		if user, password, isPlain := strings.Cut(pair, ":"); isPlain {
			return Login{User: user, Password: password}, nil
		}
		return Login{Prefix: "Basic ", Token: pair}, nil
	}
	decoded, _ := base64.RawStdEncoding.DecodeString(strings.TrimRight(part("password"), "="))
	user, password := part("username", "npmusername"), cmp.Or(string(decoded), part("npmpassword"))
	if user == "" || password == "" {
		return Login{}, nil
	}
	return Login{User: user, Password: password}, nil
}

// runTokenHelper runs the program that prints a login for pnpm.
func (j *javaScript) runTokenHelper(ctx context.Context, helper string) (Login, error) {
	argv := strings.Fields(helper)
	if len(argv) == 0 || !filepath.IsAbs(argv[0]) {
		return Login{}, errors.New("pnpm's tokenHelper must be an absolute path outside the roots")
	}
	output, err := j.u.askHelper(ctx, argv...)
	if err != nil {
		return Login{}, fmt.Errorf("pnpm's tokenHelper: %w", err)
	}
	scheme, token, hasScheme := strings.Cut(strings.TrimSpace(string(output)), " ")
	if !hasScheme {
		scheme, token = "Bearer", scheme
	}
	return Login{Prefix: scheme + " ", Token: token}, nil
}

// loginAddresses returns the registries that a login is for, given one of its parts.
func (j *javaScript) loginAddresses(part jsSetting, named []jsRegistry) []*url.URL {
	if part.address != "" {
		return parseLoginAddress(part.address, named)
	}
	find := func(tool jsTool, name string, scopes func(string) bool) (addresses []*url.URL) {
		for _, registry := range named {
			if setting := registry.setting; setting.tool == tool && setting.name == name && scopes(setting.scope) {
				addresses = append(addresses, registry.URL)
			}
		}
		return addresses
	}
	unscoped := func(scope string) bool { return scope == "" }
	if part.tool == toolCorepack {
		return find(toolCorepack, "npmregistry", unscoped)
	}
	if strings.HasPrefix(part.name, "npmauth") {
		// Berry sends a scope's login to that scope's registry, and its general one to all.
		served := func(scope string) bool { return part.scope == "" || scope == part.scope }
		if scoped := find(toolYarn, "npmregistryserver", served); len(scoped) > 0 {
			return scoped
		}
		return find(toolYarn, "npmregistryserver", unscoped)
	}
	// A login without an address is an old form, for the default registry. A mirror's must not go to the public one.
	tools := []jsTool{part.tool, toolNpm}
	if j.public != "" && part.tool == toolNpm {
		tools = []jsTool{toolYarn, toolPnpm, toolNpm}
	}
	for _, tool := range tools {
		if addresses := find(tool, "registry", unscoped); len(addresses) > 0 {
			return addresses
		}
	}
	return nil
}

// parseLoginAddress returns the URL for an address such as //host/path/. A login
// travels without TLS only to loopback, or to a registry that the user has named so.
func parseLoginAddress(text string, named []jsRegistry) []*url.URL {
	address, err := url.Parse(text)
	if err != nil || address.Host == "" {
		return nil
	}
	address.User = nil
	if address.Scheme != "" {
		return []*url.URL{address}
	}
	address.Scheme = "https"
	ip, _ := netip.ParseAddr(address.Hostname())
	isPlain := func(known jsRegistry) bool { return known.URL.Host == address.Host && known.URL.Scheme == "http" }
	isLocal := ip.IsLoopback() || address.Hostname() == "localhost"
	if slices.ContainsFunc(named, isPlain) || isLocal && address.Port() != "" {
		address.Scheme = "http"
	}
	return []*url.URL{address}
}

// ownPathLogins has each login serve the downloads and audits beneath its own path.
func ownPathLogins(logins []jsLoginPlace, named []jsRegistry) (registries []Registry) {
	for _, login := range logins {
		base := globLiteral(basePath(login.URL))
		if login.scope != "" {
			// The slash after a scope is often escaped.
			login.Uses = []Use{Downloads(base + "/**/" + globLiteral(login.scope) + "{/**,%2[fF]*,%2[fF]*/**}")}
			registries = append(registries, login.Registry)
			continue
		}
		audits := Use{Methods: []string{"POST"}, Paths: []string{base + auditPaths}}
		for _, registry := range named {
			if login.holds(registry.URL) && basePath(registry.URL) != basePath(login.URL) {
				audits.Paths = append(audits.Paths, globLiteral(basePath(registry.URL))+auditPaths)
			}
		}
		login.Uses = []Use{Downloads(base + "/**"), audits}
		registries = append(registries, login.Registry)
	}
	return registries
}

const auditPaths = "/-/npm/v1/security/{advisories/bulk,audits,audits/quick}"

// tarballLogins lets a registry keep its tarballs elsewhere on its host, as GitLab
// and Azure do. A tarball with a scope in its path gets the login of that scope's
// registry, and any other that of the default registry.
func tarballLogins(logins []jsLoginPlace, named []jsRegistry) []Registry {
	var scoped, usual, others []Registry
	for _, registry := range named {
		scope := registry.setting.scope
		i := slices.IndexFunc(logins, func(login jsLoginPlace) bool {
			return login.holds(registry.URL) && (login.scope == "" || login.scope == scope)
		})
		if i < 0 || basePath(logins[i].URL) == "" {
			continue
		}
		tarballs := logins[i].Registry
		tarballs.Uses = []Use{Downloads("/**/*.tgz")}
		if scope == "" {
			usual = append(usual, tarballs)
			continue
		}
		if logins[i].scope == "" {
			others = append(others, tarballs)
		}
		tarballs.Uses = []Use{Downloads("/**/" + globLiteral(scope) + "/**/*.tgz")}
		scoped = append(scoped, tarballs)
	}
	return slices.Concat(scoped, usual, others)
}

// holds reports whether a registry lies within the place of a login.
func (l jsLoginPlace) holds(registry *url.URL) bool {
	return l.URL.Host == registry.Host && strings.HasPrefix(basePath(registry)+"/", basePath(l.URL)+"/")
}

// basePath returns a registry's path without a final slash.
func basePath(address *url.URL) string { return strings.TrimRight(address.Path, "/") }

var globSpecials = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "]", `\]`, "{", `\{`, "}", `\}`)

func globLiteral(text string) string { return globSpecials.Replace(text) }
