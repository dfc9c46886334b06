package toolconfig

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// The default index of pip and uv keeps its files on another host.
const (
	pypiIndex = "https://pypi.org/simple"
	pypiFiles = "https://files.pythonhosted.org"
)

// pipValues are pip's settings from all its files and variables, by SECTION.NAME.
type pipValues map[string]string

// pipValues reads pip's files in the order of their rank.
func (u *User) pipValues(read func(path string) (string, error)) (pipValues, error) {
	named := u.Variables["PIP_CONFIG_FILE"]
	if named != "" && !filepath.IsAbs(named) {
		named = filepath.Join(u.Dir, named)
	}
	paths := u.pipGlobalFiles()
	if _, err := os.Stat(named); err != nil {
		paths = append(paths, u.home(".pip/pip.conf"), u.configHome("pip/pip.conf"))
	}
	site := u.pipSiteFiles()
	if python := u.program("python3"); site == nil && python != "" {
		site = []string{filepath.Join(python, "../../pip.conf")}
	}
	if paths = append(append(paths, site...), named); named == os.DevNull {
		paths = nil
	}
	values := pipValues{}
	for _, path := range paths {
		text, err := read(path)
		if err != nil {
			return nil, err
		}
		conf, err := parsePipConf(path, text)
		if err != nil {
			return nil, err
		}
		conf.addTo(values)
	}
	for name, value := range u.Variables {
		if key, isPips := strings.CutPrefix(name, "PIP_"); isPips {
			values[":env:."+pipName(key)] = value
		}
	}
	return values, nil
}

func (v pipValues) get(command, name string) string {
	return cmp.Or(v[":env:."+name], v[command+"."+name], v["global."+name])
}

// locations returns where some of pip's commands look for packages.
func (v pipValues) locations(commands ...string) []string {
	var locations []string
	for _, command := range commands {
		locations = append(locations, strings.Fields(v.get(command, "find-links"))...)
		if slices.Contains([]string{"1", "y", "yes", "t", "true", "on"}, strings.ToLower(v.get(command, "no-index"))) {
			continue
		}
		index := cmp.Or(v.get(command, "index-url"), v.get(command, "pypi-url"))
		if index == "" && command == "install" {
			index = pypiIndex
		}
		locations = append(locations, strings.Fields(index+" "+v.get(command, "extra-index-url"))...)
	}
	slices.Sort(locations)
	return slices.Compact(locations)
}

// pipRegistries returns the indexes of pip and of uv. It changes neither's choice of index.
func pipRegistries(ctx context.Context, u *User, s *Settings) ([]Registry, error) {
	values, err := u.pipValues(u.readOwn)
	if err != nil {
		return nil, err
	}
	registries, err := u.pythonRegistries(values.locations("install", "download", "wheel", "index", "list", "lock")...)
	if err != nil {
		return nil, err
	}
	if provider := values.get("install", "keyring-provider"); provider == "import" || provider == "subprocess" {
		if err := u.askKeyring(ctx, registries); err != nil {
			return nil, err
		}
	}
	forUV, err := uvRegistries(ctx, u, s)
	if err != nil {
		return nil, err
	}
	registries = append(registries, forUV...)
	if slices.ContainsFunc(registries, isPyPI) {
		files, _ := parseRegistries(pypiFiles)
		return append(apportionLogins(registries), files...), nil
	}
	s.explain("Failed to fetch: `"+pypiIndex,
		"uv does not read pip's settings, and went to the public index; name yours in ~/.config/uv/uv.toml")
	return apportionLogins(registries), nil
}

func isPyPI(r Registry) bool { return strings.TrimSuffix(r.URL.String(), "/") == pypiIndex }

// pythonRegistries is parseRegistries with the logins of .netrc for URLs that have no password.
func (u *User) pythonRegistries(locations ...string) ([]Registry, error) {
	registries, err := parseRegistries(locations...)
	if err != nil {
		return nil, err
	}
	logins, err := u.netrc()
	for i, registry := range registries {
		stored := cmp.Or(logins.login(registry.URL), logins[netrcDefault])
		fits := registry.Login.User == "" || registry.Login.User == stored.User
		if registry.Login.Password == "" && fits && !isPyPI(registry) {
			registries[i].Login = stored
		}
	}
	return registries, err
}

// askKeyring gives the registries that have only a user the password that Python's keyring has for them.
func (u *User) askKeyring(ctx context.Context, registries []Registry) error {
	for i, registry := range registries {
		if registry.Login.User == "" || registry.Login.Password != "" {
			continue
		}
		password, err := u.ask(ctx, "keyring", "get", "--", registry.URL.String(), registry.Login.User)
		if err != nil {
			password, err = u.ask(ctx, "keyring", "get", "--", registry.URL.Host, registry.Login.User)
		}
		if err != nil {
			return fmt.Errorf("get the password for %s: %w", registry.URL.Host, err)
		}
		registries[i].Login.Password = strings.TrimRight(string(password), "\r\n")
	}
	return nil
}
