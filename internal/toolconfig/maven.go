package toolconfig

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chio-node/chio-node/internal/hostpath"
)

const (
	mavenRepository = ".m2/repository"
	mavenRC         = ".mavenrc"
)

var mavenRoles = map[string]role{
	"MAVEN_OPTS": roleJavaOptions, "MAVEN_ARGS": roleJavaOptions, "MAVEN_CONFIG": roleJavaOptions,
	"MAVEN_HOME": roleInput, "M2_HOME": roleInput, "MAVEN_USER_HOME": roleScratch, "MVNW_USERNAME": roleLeftOut,
}

// mavenHome returns what Maven takes for the user's home.
func (u *User) mavenHome() string {
	script, _ := u.readOwn(u.home(mavenRC))
	return u.javaHome(u.Variables["MAVEN_OPTS"] + " " + script)
}

func carryMaven(_ context.Context, u *User, s *Settings) error {
	s.adaptVariables(u, func(name string) (role, bool) {
		return mavenRoles[name], name == "M2_HOME" || hasAnyPrefix(name, []string{"MAVEN_", "MVNW_"})
	})
	if err := s.carryMavenRC(u); err != nil {
		return err
	}
	if home := u.mavenHome(); isDir(home + "/.m2") {
		if err := s.carryM2(u, home); err != nil {
			return err
		}
	}
	variables := s.variableAdapter(u)
	for _, path := range u.mavenArguments("-s", "--settings", "-gs", "--global-settings", "-t", "--toolchains") {
		variables.showNamed(path, func(text string) string { return variables.cleanMavenXML(path, text) })
	}
	// The installation's file is in the cage already. As it is shipped, it has nothing but comments to change.
	global := u.mavenGlobalFile()
	text, err := readFile(global)
	if err != nil {
		return err
	}
	if hasAnyElement(text, "<server>", "<proxy>", "<profile>", "<localRepository>", "@", "${") && !u.InRoot(global) {
		s.Sources = append(s.Sources, hostpath.Resolve(global))
		s.StandIns[global] = s.fileAdapter(u, global).cleanMavenXML(global, text)
	}
	s.showAbove(u, "", ".mvn/maven.config", ".mvn/jvm.config", ".mvn/extensions.xml")
	return nil
}

// hasAnyElement reports whether XML has one of some texts outside its comments.
func hasAnyElement(text string, wanted ...string) bool {
	for text != "" {
		live, comment, _ := strings.Cut(text, "<!--")
		if slices.ContainsFunc(wanted, func(part string) bool { return strings.Contains(live, part) }) {
			return true
		}
		_, text, _ = strings.Cut(comment, "-->")
	}
	return false
}

// mavenGlobalFile returns the settings of the installation on the user's PATH, or nothing.
func (u *User) mavenGlobalFile() string {
	program := u.program("mvn")
	if program == "" {
		return ""
	}
	return filepath.Join(hostpath.Resolve(program), "../../conf/settings.xml")
}

// mavenArguments returns the values that Maven's variables give to some of its options.
func (u *User) mavenArguments(options ...string) []string {
	var values []string
	words := strings.Fields(strings.ReplaceAll(u.Variables["MAVEN_ARGS"]+" "+u.Variables["MAVEN_CONFIG"], "=", " "))
	for i, word := range words {
		if i > 0 && slices.Contains(options, words[i-1]) {
			values = append(values, word)
		}
	}
	return values
}

// carryMavenRC copies the script that mvn's launcher runs.
func (s *Settings) carryMavenRC(u *User) error {
	script, err := s.read(u.home(mavenRC))
	if script == "" {
		return err
	}
	a := s.fileAdapter(u, u.home(mavenRC))
	for line := range strings.Lines(script) {
		command := strings.TrimPrefix(strings.TrimSpace(line), "export ")
		if jdk, found := strings.CutPrefix(command, "JAVA_HOME="); found {
			a.allow(u.expandShellHome(strings.Trim(jdk, `"'`)))
		}
		words := strings.Fields(command)
		if at := max(slices.Index(words, "."), slices.Index(words, "source")); at >= 0 && at+1 < len(words) {
			a.showNamed(a.locate(u.expandShellHome(strings.Trim(words[at+1], `"';`))), a.cleanLauncher)
		}
	}
	s.Files[mavenRC] = a.cleanLauncher(script)
	a.passReferences(s.Files[mavenRC], "$", "${")
	return nil
}

// cleanLauncher is for a shell script that sets the options of Java.
func (a adapter) cleanLauncher(text string) string {
	return scriptWithoutSecrets(a.adaptJavaOptions(text))
}

// carryM2 copies the files in the .m2 of Maven's home to that of the session's HOME.
func (s *Settings) carryM2(u *User, home string) error {
	if u.InRoot(home + "/.m2") {
		return nil
	}
	if s.Caches[mavenRepository] == "" {
		s.variableAdapter(u).moveCache(mavenRepository, filepath.Join(home, mavenRepository))
	}
	s.pointMavenHome(u)
	for _, name := range []string{".m2/settings.xml", ".m2/toolchains.xml", ".m2/extensions.xml"} {
		path := filepath.Join(home, name)
		text, err := s.read(path)
		if err != nil {
			return err
		}
		if text != "" {
			s.Files[name] = s.fileAdapter(u, path).cleanMavenXML(path, text)
		}
	}
	return nil
}

// pointMavenHome has Maven look in the session's HOME, where the passwd entry names another.
func (s *Settings) pointMavenHome(u *User) {
	const line = "\nMAVEN_OPTS=\"$MAVEN_OPTS -Duser.home=$HOME\"\n"
	if u.mavenHome() != u.inSessionHome("") && !strings.HasSuffix(s.Files[mavenRC], line) {
		s.Files[mavenRC] += line
	}
}

func (a adapter) cleanMavenXML(path, text string) string {
	root, err := parseXML(path, text)
	if err != nil {
		return unreadable(err)
	}
	root.edit(nil, a.editMaven)
	text = root.String()
	a.passReferences(text, "env.")
	return text
}

func (a adapter) editMaven(names []string, e *element) (keep bool) {
	name := names[len(names)-1]
	for i, attribute := range e.Attributes {
		e.Attributes[i].Value, _ = a.adaptJavaProperty(attribute.Name.Local, attribute.Value)
	}
	switch {
	case name == "proxies" && len(names) == 1:
		return false
	case e.Text == "":
	case names[0] == "servers" && (name == "username" || name == "value"):
		e.Text = withheld // either may be a token
	case name == "localRepository" && len(names) == 1:
		e.Text, keep = a.adaptJavaProperty("maven.repo.local", a.user.expandMaven(e.Text))
		return keep
	case name == "jdkHome" || name == "url" && strings.HasPrefix(e.Text, "file:"):
		a.allow(strings.TrimPrefix(strings.TrimPrefix(a.user.expandMaven(e.Text), "file:"), "//"))
	case name == "exists" || name == "missing":
		a.showPresence(a.user.expandMaven(e.Text))
	default:
		e.Text, keep = a.adaptJavaProperty(name, e.Text)
		return keep
	}
	return true
}

// showPresence is for a file whose presence turns a profile on or off. The cage gets an empty one.
func (a adapter) showPresence(path string) {
	if _, err := os.Stat(path); err == nil && a.trusted && filepath.IsAbs(path) && !isDir(path) {
		a.settings.Fallbacks[path] = ""
	}
}

// expandMaven replaces ${env.NAME} and ${user.home}, and leaves other references as they are.
func (u *User) expandMaven(text string) string {
	before, rest, found := strings.Cut(text, "${")
	reference, after, closed := strings.Cut(rest, "}")
	if !found || !closed {
		return text
	}
	value := ""
	if name, isVariable := strings.CutPrefix(reference, "env."); isVariable {
		value = u.Variables[name]
	} else if reference == "user.home" {
		value = u.mavenHome()
	}
	return before + cmp.Or(value, "${"+reference+"}") + u.expandMaven(after)
}
