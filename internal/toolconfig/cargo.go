package toolconfig

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chio-node/chio-node/internal/hostpath"
	"github.com/chio-node/chio-node/internal/printable"
)

const (
	cargoConfigFile    = ".cargo/config.toml"
	cargoTokenProvider = "cargo:token"
)

var rustPrefixes = []string{"CARGO_", "RUST_", "RUSTC", "RUSTDOC", "RUSTFLAGS", "RUSTFMT", "RUSTUP_"}

var rustFilesAbove = []string{
	"rust-toolchain", "rust-toolchain.toml", "rustfmt.toml", ".rustfmt.toml", "clippy.toml", ".clippy.toml",
}

// cargoRoles are by the end of a variable's name. Each setting in a file has a variable too.
var cargoRoles = []struct {
	suffix string
	role   role
}{
	{"CARGO_HOME", roleScratch}, {"CARGO_HTTP_PROXY", roleLeftOut}, {"CARGO_MAKEFLAGS", roleLeftOut},
	{"_CREDENTIAL_PROVIDER", roleCargoProvider}, {"_CREDENTIAL_PROVIDERS", roleCargoProvider},
	{"_TARGET_DIR", roleOutput}, {"_BUILD_DIR", roleOutput}, {"_INSTALL_ROOT", roleOutput}, {"CARGO_PATHS", roleOutput},
	{"_CAINFO", roleAuthority}, {"_DIRECTORY", roleInput}, {"_LOCAL_REGISTRY", roleInput}, {"_INDEX", roleInput},
	{"RUSTC", roleFlags}, {"RUSTDOC", roleFlags}, {"_WRAPPER", roleFlags}, {"_LINKER", roleFlags},
	{"_RUNNER", roleFlags}, {"FLAGS", roleFlags}, {"RUST_TARGET_PATH", roleSearchPath},
}

func cargoRole(variable string) role {
	for _, known := range cargoRoles {
		if strings.HasSuffix(variable, known.suffix) {
			return known.role
		}
	}
	return rolePlain
}

// cargoVariable returns the name of the variable for a setting.
func cargoVariable(keys ...string) string {
	return "CARGO_" + strings.ToUpper(strings.NewReplacer("-", "_", ".", "_").Replace(strings.Join(keys, "_")))
}

func (u *User) cargoHome() string { return cmp.Or(u.Variables["CARGO_HOME"], u.home(".cargo")) }

// cargoFile returns the file of a name that Cargo reads in a directory. It prefers the old name, without ".toml".
func cargoFile(dir, name string) string {
	path := filepath.Join(dir, name)
	if _, err := os.Stat(path); err == nil {
		return path
	}
	return path + ".toml"
}

func carryCargo(_ context.Context, u *User, s *Settings) error {
	s.adaptVariables(u, func(name string) (role, bool) { return cargoRole(name), hasAnyPrefix(name, rustPrefixes) })
	for _, sign := range []string{"no token found", "authenticated registries require a credential-provider"} {
		s.explain(sign, "Cargo's token"+loginAdvice("cargo"))
	}
	if err := s.carryCargoConfigs(u); err != nil {
		return err
	}
	format, err := s.read(u.configHome("rustfmt/rustfmt.toml"))
	if err != nil {
		return err
	}
	if format != "" {
		s.Files[".config/rustfmt/rustfmt.toml"] = textWithoutSecrets(format)
	}
	s.showAbove(u, "", rustFilesAbove...)
	s.showCargoWorkspace(u)
	return nil
}

// showCargoWorkspace shows the manifest of the workspace that holds the working directory, so that
// Cargo does not build without it. A build reads all of its members, and writes at its top.
func (s *Settings) showCargoWorkspace(u *User) {
	manifest := s.showAbove(u, "[workspace", "Cargo.toml")
	if manifest == "" {
		return
	}
	s.explain("manifest for workspace member",
		"Cargo builds in the whole workspace (to allow it: --root "+printable.Word(filepath.Dir(manifest))+")")
}

// carryCargoConfigs shows the files above the working directory where they are, and CARGO_HOME's in ~/.cargo.
func (s *Settings) carryCargoConfigs(u *User) error {
	var homes []string // which all come to lie in ~/.cargo, the lowest in rank first
	if !u.namesPlaceInRoot("CARGO_HOME") {
		homes = append(homes, cargoFile(u.cargoHome(), "config"))
	}
	for path := range u.filesAbove(".cargo/config", cargoConfigFile) {
		dir := filepath.Dir(path)
		switch {
		case path != cargoFile(dir, "config") || hostpath.SameFile(dir, u.cargoHome()):
		case hostpath.SameFile(dir, u.home(".cargo")):
			homes = append(homes, path)
		default:
			s.showAt(u, path, adapter{user: u, settings: s}.cargoAbove(path))
		}
	}
	edit := func(path string, table tomlTable) {
		a := s.fileAdapter(u, path)
		a.base = filepath.Dir(filepath.Dir(path))
		editTOML(table, a.editCargo(table))
	}
	merged := tomlTable{}
	for _, path := range homes {
		loader := cargoLoader{read: s.read, edit: edit, mayInclude: u.mayInclude(path)}
		table, err := loader.load(path, 0)
		if err != nil {
			s.Files[cargoConfigFile] = unreadable(err)
			return nil // Cargo reports it, and other tools work
		}
		mergeTOML(merged, table)
	}
	if len(merged) > 0 {
		s.Files[cargoConfigFile] = encodeTOML(merged)
	}
	return nil
}

// cargoAbove returns the text that the cage has for a file above the working directory.
func (a adapter) cargoAbove(path string) string {
	beside := func(included string) bool { return liesBeside(included, path) }
	edit := func(_ string, table tomlTable) { editTOML(table, a.editCargo(table)) }
	table, err := cargoLoader{read: a.settings.readAbove, edit: edit, mayInclude: beside}.load(path, 0)
	if err != nil {
		return unreadable(err)
	}
	return encodeTOML(table)
}

// liesBeside reports whether a path leads into the directory of a file.
func liesBeside(path, file string) bool {
	return hostpath.Within(hostpath.Resolve(path), hostpath.Resolve(filepath.Dir(file)))
}

// mayInclude returns the test for the files that one of the user's may bring into the cage.
func (u *User) mayInclude(path string) func(string) bool {
	return func(included string) bool {
		return liesBeside(included, path) || !u.InRoot(path) && !u.InRoot(included)
	}
}

// editCargo returns the edit for the strings of a table.
func (a adapter) editCargo(table tomlTable) tomlEdit {
	// A variable's value may be in a table, which Cargo refuses without it.
	if variables, found := table["env"].(tomlTable); found {
		for name, value := range variables {
			if detailed, isTable := value.(tomlTable); isTable && hasSecretName(name, withheld) {
				detailed["value"] = withheld
			}
		}
	}
	return func(keys []string, value string) (string, bool) {
		name, r := keys[len(keys)-1], cargoRole(cargoVariable(keys...))
		switch {
		case keys[0] == "credential-alias":
			return "", false
		case keys[0] == "alias":
			name, r = "", rolePlain
		case keys[0] == "env" && name == "value":
			r = rolePlain
			if isRelative(table, keys[1]) {
				r = roleOutput
			}
		case keys[0] == "env":
			r = cRoles[name]
		case keys[0] == "patch" && name == "path":
			r = roleOutput // another project's sources, which need a grant
		case r == roleFlags && !strings.HasSuffix(name, "flags") && isRelativeProgram(value):
			value = a.anchor(value)
		case strings.HasPrefix(value, "{"):
			r = rolePlain // a template, such as {workspace-root}/build
		}
		return a.adapt(name, value, r)
	}
}

func isRelative(table tomlTable, variable string) bool {
	variables, _ := table["env"].(tomlTable)
	detailed, _ := variables[variable].(tomlTable)
	return detailed["relative"] == true
}

// isRelativeProgram reports whether a command's first word is a path, which Cargo takes from the file's place.
func isRelativeProgram(command string) bool {
	program, _, _ := strings.Cut(command, " ")
	return strings.Contains(program, "/") && !slices.Contains([]byte{'-', '/'}, program[0])
}
