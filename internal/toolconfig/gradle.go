package toolconfig

import (
	"cmp"
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

const gradleProperties = "gradle.properties"

var gradleRoles = map[string]role{
	"GRADLE_OPTS": roleJavaOptions, "GRADLE_USER_HOME": roleScratch, "GRADLE_RO_DEP_CACHE": roleInput,
}

// gradleHome returns the directory of the user's settings for Gradle.
func (u *User) gradleHome() string {
	if named := u.Variables["GRADLE_USER_HOME"]; named != "" {
		return named
	}
	return filepath.Join(u.javaHome(u.Variables["JAVA_OPTS"]+" "+u.Variables["GRADLE_OPTS"]), ".gradle")
}

func carryGradle(_ context.Context, u *User, s *Settings) error {
	s.adaptVariables(u, func(name string) (role, bool) { return gradleRoles[name], strings.HasPrefix(name, "GRADLE_") })
	for name, value := range u.Variables {
		property, isProperty := strings.CutPrefix(name, "ORG_GRADLE_PROJECT_")
		if !isProperty {
			continue
		}
		if value, keep := s.variableAdapter(u).adaptJavaProperty(property, value); keep {
			s.Env[name] = value
		}
	}
	home := u.gradleHome()
	if !filepath.IsAbs(home) || !isDir(home) || u.InRoot(home) {
		return nil
	}
	s.pointGradleHome(u)
	for _, cache := range []string{"caches", "wrapper"} {
		s.variableAdapter(u).moveCache(".gradle/"+cache, filepath.Join(home, cache))
	}
	for _, name := range append(gradleScripts(home), gradleProperties) {
		path := filepath.Join(home, name)
		text, err := s.read(path)
		if err != nil {
			return err
		}
		if text != "" {
			s.Files[".gradle/"+name] = s.fileAdapter(u, path).cleanGradleFile(name, text)
		}
	}
	return nil
}

// pointGradleHome has Gradle look in the session's HOME, where the passwd entry names another.
func (s *Settings) pointGradleHome(u *User) {
	if home := u.gradleHome(); home != u.inSessionHome(".gradle") && filepath.IsAbs(home) && !u.InRoot(home) {
		s.Env["GRADLE_USER_HOME"] = u.inSessionHome(".gradle")
	}
}

// gradleScripts returns the paths in Gradle's home that may have init scripts.
func gradleScripts(home string) []string {
	more, _ := fs.Glob(os.DirFS(home), "init.d/*.gradle*")
	return append([]string{"init.gradle", "init.gradle.kts"}, more...)
}

func (a adapter) cleanGradleFile(name, text string) string {
	if name != gradleProperties {
		a.passReferences(text, `getenv("`, `getenv('`, `env.`, `env["`, `env['`, `Variable("`, `Variable('`)
		return codeWithoutSecrets(text)
	}
	var clean strings.Builder
	for _, property := range parseProperties(text) {
		value, keep := a.adaptJavaProperty(strings.TrimPrefix(property.name, "systemProp."), property.value)
		if strings.HasSuffix(property.name, ".jvmargs") {
			value, keep = a.adapt(property.name, property.value, roleJavaOptions)
		}
		if keep {
			clean.WriteString(escapeProperty(property.name) + "=" + escapeProperty(value) + "\n")
		}
	}
	return clean.String()
}

// gradleRepositories returns the Maven repositories whose URLs are spelled out in the user's init scripts,
// or in the properties and variables that those name. A script is a program, and the others cannot be known.
func (u *User) gradleRepositories() ([]Registry, error) {
	home := u.gradleHome()
	text, err := u.readOwn(filepath.Join(home, gradleProperties))
	if err != nil || !filepath.IsAbs(home) {
		return nil, err
	}
	known := map[string]string{}
	for _, property := range parseProperties(text) {
		known[strings.TrimPrefix(property.name, "systemProp.")] = property.value
	}
	for name, value := range u.Variables {
		known[strings.TrimPrefix(name, "ORG_GRADLE_PROJECT_")] = value
	}
	var registries []Registry
	for _, name := range gradleScripts(home) {
		script, err := u.readOwn(filepath.Join(home, name))
		if err != nil {
			return nil, err
		}
		script = regexp.MustCompile(`(?m)^\s*(//.*|/\*(?s:.*?)\*/)`).ReplaceAllString(script, "")
		for _, block := range regexp.MustCompile(`\bmaven\b`).Split(withURLsKept(script), -1)[1:] {
			registries = append(registries, gradleRepository(strings.ReplaceAll(block, "\x00", "maven"), known)...)
		}
	}
	return registries, nil
}

// withURLsKept puts a zero byte in place of the word "maven" in a script's strings, where it begins no block.
func withURLsKept(script string) string {
	return regexp.MustCompile(`"[^"\n]*"|'[^'\n]*'`).ReplaceAllStringFunc(script, func(literal string) string {
		return strings.ReplaceAll(literal, "maven", "\x00")
	})
}

// gradleRepository reads what follows the word "maven" in a script.
func gradleRepository(block string, known map[string]string) []Registry {
	setting := func(keys string) string {
		// The value is a literal, or a name, or a call that is given one of those.
		const value = `[ \t=(]+((?:[\w.]+[(\[])*)(?:["']([^"'\n]*)["']|(\w+))`
		match := regexp.MustCompile(`(?:` + keys + `)` + value).FindStringSubmatch(block)
		if match == nil {
			return ""
		}
		if match[3] != "" || match[1] != "" && !strings.EqualFold(match[1], "uri(") {
			return known[match[2]+match[3]]
		}
		return os.Expand(match[2], func(name string) string { return cmp.Or(known[name], "$"+name) })
	}
	// A malformed URL is one that the script goes on to compute.
	registries, _ := parseRegistries(setting(`\burl|\bsetUrl|^`))
	name := setting(`\bname`)
	for i, registry := range registries {
		given := Login{User: setting(`\busername`), Password: setting(`\bpassword`)}
		if given.Password == "" && name != "" {
			given = Login{User: known[name+"Username"], Password: known[name+"Password"]}
		}
		registries[i].Login = cmp.Or(given, registry.Login)
	}
	return registries
}
