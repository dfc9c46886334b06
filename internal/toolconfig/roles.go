package toolconfig

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/chio-node/chio-node/internal/redact"
)

// withheld takes the place of a secret where a tool needs the setting to exist.
const withheld = "withheld-by-chio"

// A role says what a setting's value is for, and so what becomes of it in a cage.
type role int

const (
	// rolePlain is carried as it is, without any secret in it.
	rolePlain role = iota
	// roleLeftOut has no use in a cage. The broker, for one, goes through proxies on the tool's behalf.
	roleLeftOut
	// roleScratch names a cache or a log. Unless a root holds it, the tool's default takes its place.
	roleScratch
	// roleOutput names where results go. Unless a root holds it, the write fails and is explained.
	roleOutput
	// roleInput names a file or directory that the tool reads or runs.
	roleInput
	// roleInputs names several, with spaces or commas between them.
	roleInputs
	// roleSearchPath names several, with colons between them.
	roleSearchPath
	// roleFlags holds a compiler's command or flags, some of which name inputs.
	roleFlags
	// roleAuthority names a file of certificates to trust. They join the session's bundle, which outranks the setting.
	roleAuthority
	// roleRequirements names files in the format of pip's requirements.
	roleRequirements
	// roleJavaOptions holds options of the Java runtime.
	roleJavaOptions
	// roleCargoProvider names what gives Cargo its tokens. In a cage they are placeholders in variables.
	roleCargoProvider
)

// An adapter makes the settings from one file, or from the environment, fit for a cage.
type adapter struct {
	user     *User
	settings *Settings
	// base is what relative paths start from, for a file that the cage has at another path.
	base string
	// trusted says that no tool can have written the settings, so that they may show the cage host paths.
	trusted bool
}

func (s *Settings) variableAdapter(u *User) adapter {
	return adapter{user: u, settings: s, trusted: true}
}

func (s *Settings) fileAdapter(u *User, path string) adapter {
	return adapter{user: u, settings: s, trusted: !u.InRoot(path)}
}

// adaptVariables carries the variables for which roleOf reports true.
func (s *Settings) adaptVariables(u *User, roleOf func(name string) (role, bool)) {
	for name, value := range u.Variables {
		role, wanted := roleOf(name)
		if !wanted {
			continue
		}
		// The session's bundle takes in the certificates that variables name, each for its own tool.
		if role == roleAuthority {
			role = rolePlain
		}
		if value, keep := s.variableAdapter(u).adapt(name, value, role); keep {
			s.Env[name] = value
		}
	}
}

// adapt returns the value that a setting has in the cage, if it is to be there at all.
func (a adapter) adapt(name, value string, r role) (string, bool) {
	if r == roleLeftOut || r == rolePlain && hasSecretName(name, value) {
		return "", false
	}
	if r == roleJavaOptions {
		return textWithoutSecrets(a.adaptJavaOptions(value)), true
	}
	if r == roleCargoProvider {
		return cargoTokenProvider, true
	}
	value = withoutSecrets(value)
	if r == roleScratch || r == roleOutput || r == roleInput || r == roleAuthority {
		value = a.anchor(value)
	}
	switch r {
	case roleScratch:
		path := a.user.expandHome(value)
		return value, !filepath.IsAbs(path) || a.user.InRoot(path)
	case roleInput:
		a.allow(value)
	case roleInputs:
		a.allow(strings.Fields(strings.ReplaceAll(value, ",", " "))...)
	case roleSearchPath:
		a.allow(filepath.SplitList(value)...)
	case roleFlags:
		a.allow(pathsInFlags(value)...)
	case roleAuthority:
		if path := a.locate(value); a.trusted && path != "" && !a.user.InRoot(path) {
			a.settings.Authorities = append(a.settings.Authorities, Authority{File: path})
		}
	case roleRequirements:
		for path := range strings.FieldsSeq(value) {
			a.showRequirements(a.locate(path), 0)
		}
	default:
	}
	return value, true
}

// anchor makes a relative path absolute, if the file that has it has moved.
func (a adapter) anchor(path string) string {
	if a.base == "" || path == "" || filepath.IsAbs(path) || strings.Contains(path, "://") {
		return path
	}
	return filepath.Join(a.base, path)
}

// locate returns the host path that a setting names, or nothing for a URL or a program's name.
func (a adapter) locate(path string) string {
	path = a.user.expandHome(strings.TrimPrefix(path, "file://"))
	if strings.HasPrefix(path, "../") {
		return filepath.Join(a.user.Dir, path)
	}
	if !filepath.IsAbs(path) {
		return ""
	}
	return filepath.Clean(path)
}

func (a adapter) allow(paths ...string) {
	for _, path := range paths {
		if path = a.locate(path); a.trusted && path != "" && !a.user.InRoot(path) {
			a.settings.allowRead(a.user, "", path)
		}
	}
}

// moveCache puts another host directory beneath one of the project's caches.
func (a adapter) moveCache(cache, host string) {
	if a.trusted && filepath.IsAbs(host) {
		a.settings.Caches[cache] = filepath.Clean(host)
	}
}

// inputFlags are those of compilers and linkers that name an input, in the same word or the next.
var inputFlags = []string{
	"-I", "-L", "-B", "-T", "-isystem", "-include", "--sysroot", "-fuse-ld", "--ld-path", "-toolexec",
	"linker", "native",
}

// pathsInFlags returns the inputs that a compiler's command line names. Its first word may be the program.
func pathsInFlags(text string) []string {
	var paths []string
	previous := inputFlags[0]
	separates := func(r rune) bool { return strings.ContainsRune(" \t\n\x1f\"'", r) }
	for word := range strings.FieldsFuncSeq(text, separates) {
		flag, path, isPath := strings.Cut(word, "/")
		if flag == "" {
			flag = previous
		}
		endsFlag := func(known string) bool { return strings.HasSuffix(strings.TrimSuffix(flag, "="), known) }
		if isPath && slices.ContainsFunc(inputFlags, endsFlag) {
			paths = append(paths, "/"+path)
		}
		previous = word
	}
	return paths
}

// labelEndings end the names of settings that are about a secret and are none, such as jwt.version.
var labelEndings = []string{"version", "url", "host", "projectkey", "keyid", "keyalias"}

func hasSecretName(name, value string) bool {
	isLabel := func(ending string) bool { return strings.HasSuffix(strings.ToLower(name), ending) }
	return value != "" && !IsSwitch(value) && isSecretName(name) && !slices.ContainsFunc(labelEndings, isLabel)
}

// withoutSecrets takes the logins out of a text's URLs, and redacts secrets of known forms. A setting
// is kept with what remains, since without it a tool would go to its public default.
func withoutSecrets(text string) string {
	text = withoutSecretQueries(WithoutPasswords(text))
	if !redact.HasSecret(text) {
		return text
	}
	return redact.Text(text)
}

var queryParameter = lazyRegexp(`[?&][\w.-]+=[^&#,|\s"']+`)

// withoutSecretQueries withholds the values in the queries of a text's URLs that have the names of secrets.
func withoutSecretQueries(text string) string {
	if !strings.Contains(text, "://") || !strings.Contains(text, "?") {
		return text
	}
	return queryParameter().ReplaceAllStringFunc(text, func(parameter string) string {
		name, value, _ := strings.Cut(parameter, "=")
		if !hasSecretName(name, value) || isReference(value) {
			return parameter
		}
		return name + "=" + withheld
	})
}
