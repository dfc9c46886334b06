package toolconfig

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// uvLoginSign is what uv prints when an index refuses it.
const uvLoginSign = "lack of valid authentication credentials"

var (
	uvVariableRoles = map[string]role{
		"UV_CACHE_DIR": roleScratch, "UV_PYTHON_CACHE_DIR": roleScratch, "UV_CREDENTIALS_DIR": roleLeftOut,
		"UV_PYTHON": roleInput,
		"UV_INDEX":  roleInputs, "UV_DEFAULT_INDEX": roleInputs, "UV_INDEX_URL": roleInputs,
		"UV_EXTRA_INDEX_URL": roleInputs, "UV_FIND_LINKS": roleInputs,
		"UV_CONSTRAINT": roleRequirements, "UV_BUILD_CONSTRAINT": roleRequirements,
		"UV_OVERRIDE": roleRequirements, "UV_EXCLUDE": roleRequirements,
	}
	// uvRoles are by the last key of a setting.
	uvRoles = map[string]role{
		"cache-dir": roleScratch, "http-proxy": roleLeftOut, "https-proxy": roleLeftOut,
		"url": roleInput, "index-url": roleInput, "extra-index-url": roleInput, "find-links": roleInput,
	}
)

func carryUV(_ context.Context, u *User, s *Settings) error {
	s.adaptVariables(u, func(name string) (role, bool) {
		if strings.HasPrefix(name, "UV_INDEX_") && strings.HasSuffix(name, "_PASSWORD") {
			s.explain(uvLoginSign, name+loginAdvice("pip"))
		}
		// The name of a user may be a token.
		return uvVariableRoles[name], strings.HasPrefix(name, "UV_") && !strings.HasSuffix(name, "_USERNAME")
	})
	variables := s.variableAdapter(u)
	if dir := u.Variables["XDG_DATA_HOME"]; filepath.IsAbs(dir) && s.Env["UV_PYTHON_INSTALL_DIR"] == "" {
		pythons := filepath.Join(dir, "uv/python")
		if _, err := os.Stat(pythons); err == nil {
			s.Env["UV_PYTHON_INSTALL_DIR"], _ = variables.adapt("", pythons, roleInput)
		}
	}
	named := variables.locate(u.Variables["UV_CONFIG_FILE"])
	variables.showNamed(named, func(text string) string { return cleanTOML(named, text, variables.editUV) })
	for _, path := range u.uvSystemFiles() {
		text, err := s.read(path)
		if err != nil {
			return err
		}
		if text != "" {
			s.replaceAt(u, path, text, cleanTOML(path, text, s.fileAdapter(u, path).editUV))
			s.passVariables(u, "XDG_CONFIG_DIRS")
		}
	}
	if err := s.carryUVUserFiles(u); err != nil {
		return err
	}
	s.showUVAbove(u)
	return nil
}

// loginAdvice ends a sentence that begins with the name of a secret.
func loginAdvice(toolchain string) string {
	return " stays outside the cage; --profile " + toolchain + "-registry sends it to a registry that " +
		"your own settings name, and --credential to one that a project names"
}

func (u *User) uvSystemFiles() []string {
	return append(u.inConfigDirs("uv/uv.toml"), "/etc/uv/uv.toml")
}

func (s *Settings) carryUVUserFiles(u *User) error {
	path := u.configHome("uv/uv.toml")
	text, err := s.read(path)
	if err != nil {
		return err
	}
	if text != "" {
		a := s.fileAdapter(u, path)
		a.base = filepath.Dir(path)
		s.Files[".config/uv/uv.toml"] = cleanTOML(path, text, a.editUV)
	}
	version, err := s.read(u.configHome("uv/.python-version"))
	if version != "" {
		s.Files[".config/uv/.python-version"] = textWithoutSecrets(version)
	}
	return err
}

// showUVAbove shows the settings of a workspace, or of a directory of projects, that holds the working directory.
func (s *Settings) showUVAbove(u *User) {
	untrusted := adapter{user: u, settings: s}
	for path := range u.filesAbove("uv.toml") {
		text, err := s.readAbove(path)
		if err != nil {
			s.showAt(u, path, unreadable(err))
			continue
		}
		s.showAt(u, path, cleanTOML(path, text, untrusted.editUV))
	}
	s.showAbove(u, "[tool.uv", "pyproject.toml")
}

func (a adapter) editUV(keys []string, value string) (string, bool) {
	name := keys[len(keys)-1]
	if slices.Contains(keys, "exclude-newer-package") || slices.Contains(keys, "extra-build-dependencies") {
		name = "" // the key is a package's name
	}
	if name == "cache-dir" {
		a.base = "" // uv takes this one from the working directory
	}
	return a.adapt(name, value, uvRoles[name])
}

// uvConfig is what a uv.toml says of indexes.
type uvConfig struct {
	uvIndexes
	Pip uvIndexes `toml:"pip"`
}

type uvIndexes struct {
	Index     []uvIndex `toml:"index"`
	IndexURL  string    `toml:"index-url"`
	Extra     []string  `toml:"extra-index-url"`
	FindLinks []string  `toml:"find-links"`
	Keyring   string    `toml:"keyring-provider"`
}

type uvIndex struct {
	Name string `toml:"name"`
	URL  string `toml:"url"`
	// Default is asked last. Explicit is asked only for the packages that a project ties to it.
	Default  bool `toml:"default"`
	Explicit bool `toml:"explicit"`
}

// uvIndexes returns the indexes of the user's variables and files, and whether uv asks the keyring.
func (u *User) uvIndexes() (indexes []uvIndex, keyring bool, err error) {
	for _, name := range []string{"UV_INDEX", "UV_EXTRA_INDEX_URL", "UV_DEFAULT_INDEX", "UV_INDEX_URL"} {
		for word := range strings.FieldsSeq(u.Variables[name]) {
			index := uvIndex{URL: word, Default: name == "UV_DEFAULT_INDEX" || name == "UV_INDEX_URL"}
			if name, address, named := strings.Cut(word, "="); named && !strings.Contains(name, ":") {
				index.Name, index.URL = name, address
			}
			indexes = append(indexes, index)
		}
	}
	for link := range strings.SplitSeq(u.Variables["UV_FIND_LINKS"], ",") {
		indexes = append(indexes, uvIndex{URL: link})
	}
	provider := u.Variables["UV_KEYRING_PROVIDER"]
	for _, path := range u.uvFiles() {
		text, err := u.readOwn(path)
		if err != nil {
			return nil, false, err
		}
		var config uvConfig
		if err := decodeTOML(path, text, &config); err != nil {
			return nil, false, err
		}
		for _, part := range []uvIndexes{config.uvIndexes, config.Pip} {
			provider = cmp.Or(provider, part.Keyring)
			indexes = append(append(indexes, part.Index...), uvIndex{URL: part.IndexURL, Default: true})
			for _, address := range slices.Concat(part.Extra, part.FindLinks) {
				indexes = append(indexes, uvIndex{URL: address})
			}
		}
	}
	indexes = slices.DeleteFunc(indexes, func(index uvIndex) bool { return index.URL == "" })
	return indexes, provider == "subprocess", nil
}

// uvFiles returns the files that uv reads besides a project's, the highest in rank first.
func (u *User) uvFiles() []string {
	if named := u.Variables["UV_CONFIG_FILE"]; filepath.IsAbs(named) {
		return []string{named}
	}
	off := slices.Contains([]string{"1", "true", "yes", "on"}, strings.ToLower(u.Variables["UV_NO_CONFIG"]))
	if off || u.Variables["UV_CONFIG_FILE"] != "" {
		return nil
	}
	return append([]string{u.configHome("uv/uv.toml")}, u.uvSystemFiles()...)
}

// variable returns the name of the variable that has a part of the index's login.
func (i uvIndex) variable(part string) string {
	return "UV_INDEX_" + strings.ToUpper(strings.NewReplacer("-", "_", ".", "_").Replace(i.Name)) + "_" + part
}

// uvRegistry returns an index with its login, or nothing for a directory.
func (u *User) uvRegistry(index uvIndex) ([]Registry, error) {
	registries, err := u.pythonRegistries(index.URL)
	if len(registries) == 0 || err != nil {
		return nil, err
	}
	given := Login{User: u.Variables[index.variable("USERNAME")], Password: u.Variables[index.variable("PASSWORD")]}
	stored, err := u.uvStoredLogin(registries[0].URL.String())
	registries[0].Login = cmp.Or(given, registries[0].Login, stored)
	return registries, err
}

// uvStoredLogin returns what "uv auth login" has stored for a URL.
func (u *User) uvStoredLogin(address string) (Login, error) {
	data := cmp.Or(u.Variables["XDG_DATA_HOME"], u.home(".local/share"))
	path := filepath.Join(cmp.Or(u.Variables["UV_CREDENTIALS_DIR"], data+"/uv/credentials"), "credentials.toml")
	text, err := u.readOwn(path)
	if err != nil {
		return Login{}, err
	}
	var store struct {
		Credential []struct{ Service, Username, Password, Token string }
	}
	if err := decodeTOML(path, text, &store); err != nil {
		return Login{}, err
	}
	for _, stored := range store.Credential {
		if !strings.HasPrefix(address+"/", strings.TrimSuffix(stored.Service, "/")+"/") {
			continue
		}
		if stored.Token != "" {
			return Login{Prefix: "Bearer ", Token: stored.Token}, nil
		}
		return Login{User: stored.Username, Password: stored.Password}, nil
	}
	return Login{}, nil
}

func uvRegistries(ctx context.Context, u *User, s *Settings) ([]Registry, error) {
	indexes, keyring, err := u.uvIndexes()
	if err != nil {
		return nil, err
	}
	var registries []Registry
	for _, index := range indexes {
		found, err := u.uvRegistry(index)
		if err != nil {
			return nil, err
		}
		// For an index with authenticate = "always", uv sends nothing without a login.
		if index.Name != "" && len(found) > 0 && found[0].Login != (Login{}) {
			s.Env[index.variable("USERNAME")], s.Env[index.variable("PASSWORD")] = withheld, withheld
		}
		registries = append(registries, found...)
	}
	if keyring {
		return registries, u.askKeyring(ctx, registries)
	}
	return registries, nil
}
