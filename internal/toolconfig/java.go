package toolconfig

import (
	"context"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
)

var javaRoles = map[string]role{
	"JAVA_TOOL_OPTIONS": roleJavaOptions, "JDK_JAVA_OPTIONS": roleJavaOptions, "_JAVA_OPTIONS": roleJavaOptions,
	"JAVA_OPTS": roleJavaOptions, "JDK_JAVAC_OPTIONS": rolePlain,
}

// javaProperty matches an option that sets a property. Its groups are the name, and the value with any quotes.
var javaProperty = lazyRegexp(`-[DP]([\w.-]+)=("[^"]*"|'[^']*'|[^\s"']*)`)

func carryJava(_ context.Context, u *User, s *Settings) error {
	s.adaptVariables(u, func(name string) (role, bool) {
		r, known := javaRoles[name]
		return r, known
	})
	return nil
}

// adaptJavaOptions may be given a whole script. It leaves all but the options as they are.
func (a adapter) adaptJavaOptions(text string) string {
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return strings.ContainsRune(" \t\n\"'=", r) }) {
		if agent, found := strings.CutPrefix(word, "-javaagent:"); found {
			a.allow(agent)
		}
		if file, found := strings.CutPrefix(word, "@"); found {
			a.showNamed(file, scriptWithoutSecrets)
		}
	}
	if !strings.Contains(text, "=") {
		return text
	}
	return javaProperty().ReplaceAllStringFunc(text, func(option string) string {
		name, quoted, _ := strings.Cut(option[2:], "=")
		value := strings.Trim(quoted, `"'`)
		adapted, keep := a.adaptJavaProperty(name, value)
		if !keep {
			return "-Dchio.left.out" // which keeps any quotes around the option from being an empty argument
		}
		return option[:2] + name + "=" + strings.Replace(quoted, value, adapted, 1)
	})
}

// adaptJavaProperty keeps a secret's property, since a build may fail or skip a step where one is absent.
func (a adapter) adaptJavaProperty(name, value string) (string, bool) {
	switch {
	case isJavaProxy(name):
		return "", false
	case strings.HasPrefix(name, "javax.net.ssl.trustStore"):
		a.settings.explain("PKIX path building failed",
			"javax.net.ssl.trustStore does not follow Java; name its certificates in chio's network.ca_file")
		return "", false
	case name == "user.home":
		return a.user.inSessionHome(""), true
	case name == "maven.repo.local":
		a.moveCache(mavenRepository, a.user.expandShellHome(value))
		return a.adapt(name, a.user.expandShellHome(value), roleScratch)
	case name == "java.io.tmpdir":
		return a.adapt(name, value, roleScratch)
	case name == "org.gradle.java.home" || name == "org.gradle.java.installations.paths":
		return a.adapt(name, value, roleInputs)
	case hasSecretName(name, value):
		return withheld, true
	}
	return withoutSecrets(value), true
}

func isJavaProxy(name string) bool {
	return hasAnyPrefix(name, []string{"http.proxy", "https.proxy", "socksProxy", "java.net.socks."})
}

// expandShellHome replaces a leading $HOME, as a shell would.
func (u *User) expandShellHome(path string) string {
	for _, spelling := range []string{"$HOME/", "${HOME}/"} {
		if rest, found := strings.CutPrefix(path, spelling); found {
			return u.home(rest)
		}
	}
	return path
}

// javaHome returns the user.home of a Java program whose launcher adds some options.
// Java takes it from the passwd entry, and not from HOME.
func (u *User) javaHome(launcherOptions string) string {
	v := u.Variables
	options := v["JAVA_TOOL_OPTIONS"] + " " + v["JDK_JAVA_OPTIONS"] + " " + launcherOptions + " " + v["_JAVA_OPTIONS"]
	if at := strings.LastIndex(options, "-Duser.home="); at >= 0 {
		value := strings.Trim(javaProperty().FindStringSubmatch(options[at:])[2], `"'`)
		return filepath.Clean(u.expandShellHome(value + "/"))
	}
	entry, err := user.LookupId(strconv.Itoa(os.Getuid()))
	if err != nil {
		return u.home("")
	}
	return filepath.Clean(entry.HomeDir)
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
