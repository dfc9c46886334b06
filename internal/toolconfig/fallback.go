package toolconfig

import (
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chio-node/chio-node/internal/printable"
)

// Access is how far a session's grants take a tool at a registry.
type Access int

// The kinds of access, from the least to the most.
const (
	Refused Access = iota
	Anonymous
	LoggedIn
)

// pipStop is a URL at which pip gives up. It only warns of an index that it cannot reach, and then
// installs from another, and no setting changes that. But it does not survive a port that is no number.
const (
	pipStopSign = "an-index-is-not-granted"
	pipStop     = "https://localhost:" + pipStopSign + "/"
)

// A fallbacks is the state of [CloseFallbacks].
type fallbacks struct {
	user     *User
	settings *Settings
	access   func(*url.URL) Access
}

// CloseFallbacks is for a session with a network. Where a tool could reach only some of its indexes, or
// one only without its login, it would take a package of the same name from another. It fails instead.
//
// A file that cannot be parsed is passed over here, since its tool fails anyway.
func CloseFallbacks(u *User, s *Settings, access func(*url.URL) Access) {
	f := fallbacks{u, s, access}
	f.closePip()
	f.closeUV()
	f.closeGo()
	repositories, _ := u.mavenRepositories()
	for _, repository := range repositories {
		if f.lacksLogin(repository) {
			f.settings.explain("401 Unauthorized", shortfall(repository, "maven"))
			f.settings.explain("status code: 401", shortfall(repository, "maven"))
		}
	}
}

func (f fallbacks) reaches(r Registry) bool { return f.access(r.URL) != Refused }

// lacksLogin reports whether a registry is reached without its login. Many then say that they have no such package.
func (f fallbacks) lacksLogin(r Registry) bool {
	return f.access(r.URL) == Anonymous && r.Login != (Login{}) || f.reaches(r) && hasTokenInURL(r)
}

func hasTokenInURL(r Registry) bool { return withoutSecrets(r.URL.String()) != r.URL.String() }

func (f fallbacks) fallsShort(r Registry) bool { return !f.reaches(r) || f.lacksLogin(r) }

// shortfall returns the advice for a registry of the user's that cannot be used.
func shortfall(r Registry, toolchain string) string {
	if hasTokenInURL(r) {
		return "the URL of your registry at " + r.URL.Host + " has a secret in its path or query, " +
			"which cannot be brokered; write it as the URL's password"
	}
	return "your settings name the registry at " + r.URL.Host + ", and it or its login is not granted " +
		"(to allow it: --profile " + toolchain + "-registry)"
}

func (f fallbacks) closePip() {
	values, err := f.user.pipValues(readFile)
	if err != nil {
		return
	}
	indexes, _ := f.user.pythonRegistries(values.locations("install")...)
	own, _ := f.user.pipValues(f.user.readOwn)
	for _, index := range indexes {
		advice := shortfall(index, "pip")
		if !strings.Contains(strings.Join(own.locations("install"), " "), index.URL.Host) {
			advice = projectShortfall(index)
		}
		if f.wouldPassOver(index, indexes) {
			f.stopPip("PIP_EXTRA_INDEX_URL", advice)
		} else if f.lacksLogin(index) {
			f.settings.explain("No matching distribution", advice)
			f.settings.explain("User for "+index.URL.Host, advice)
		}
	}
	for _, path := range append(f.user.requirementFiles(), strings.Fields(values.get("install", "constraint"))...) {
		f.closeRequirements(path, indexes)
	}
}

// requirementFiles returns the project's requirements, as far as their usual names give them away.
func (u *User) requirementFiles() []string {
	var paths []string
	for _, pattern := range []string{"requirements*.txt", "*requirements.txt", "requirements/*.txt"} {
		names, _ := fs.Glob(os.DirFS(u.Dir), pattern)
		for _, name := range names {
			paths = append(paths, filepath.Join(u.Dir, name))
		}
	}
	return paths
}

// closeRequirements sees to a file that names indexes beside the main one. own are those of pip's settings.
func (f fallbacks) closeRequirements(path string, own []Registry) {
	if !filepath.IsAbs(path) {
		path = filepath.Join(f.user.Dir, path)
	}
	text, _ := readFile(path)
	named := func(options ...string) (indexes []Registry) {
		for _, location := range requirementOptions(text, options...) {
			// The project's own file is read as it is, so a token in a query gets through.
			address, _, _ := strings.Cut(WithoutPasswords(location), "?")
			found, _ := f.user.pythonRegistries(address)
			// A login that is spelled out in the project gets through. One in variables, or in the user's file, does not.
			if len(found) > 0 && location != WithoutPasswords(location) {
				found[0].Login = Login{}
				if strings.Contains(location, "${") || !f.user.InRoot(path) {
					found[0].Login.Password = withheld
				}
			}
			indexes = append(indexes, found...)
		}
		return indexes
	}
	indexes, variable := named("--extra-index-url", "-f", "--find-links"), "PIP_EXTRA_INDEX_URL"
	if len(indexes) == 0 {
		return
	}
	// A file that names the main index does away with the indexes of pip's settings, but not with their links.
	if main := named("-i", "--index-url"); main != nil {
		indexes, own, variable = append(indexes, main...), nil, "PIP_FIND_LINKS"
	}
	all := slices.Concat(indexes, own)
	for i, index := range all {
		if isPyPI(index) || !f.wouldPassOver(index, all) {
			continue
		}
		advice := projectShortfall(index)
		if i >= len(indexes) {
			advice = shortfall(index, "pip")
		}
		f.stopPip(variable, advice)
	}
}

// wouldPassOver reports whether a tool would find that it cannot use an index, and could go on with another.
func (f fallbacks) wouldPassOver(index Registry, all []Registry) bool {
	isOther := func(other Registry) bool { return *other.URL != *index.URL && f.reaches(other) }
	return f.fallsShort(index) && slices.ContainsFunc(all, isOther)
}

// projectShortfall returns the advice for an index that no profile allows, since a tool could have named it.
func projectShortfall(r Registry) string {
	if r.Login != (Login{}) {
		return "the project names the index at " + r.URL.Host + ", which needs a login; give it a credential"
	}
	return "the project names the index at " + r.URL.Host + " (to allow it: --allow-host " + printable.Word(r.URL.Host) + ")"
}

func (f fallbacks) stopPip(variable, advice string) {
	f.settings.Env[variable] = pipStop
	f.settings.explain(pipStopSign, advice)
}

// closeUV has only logins to see to, since uv fails at an index that it cannot reach.
func (f fallbacks) closeUV() {
	own, _, _ := f.user.uvIndexes()
	for i, index := range append(own, f.user.uvProjectIndexes()...) {
		found, _ := f.user.uvRegistry(index)
		if len(found) == 0 || !f.lacksLogin(found[0]) {
			continue
		}
		sign, advice := uvLoginSign, shortfall(found[0], "pip")
		if i >= len(own) {
			advice = projectShortfall(found[0])
		}
		if !index.Default && !index.Explicit {
			f.settings.Env["UV_OFFLINE"], sign = "1", "network was disabled"
		}
		f.settings.explain(sign, advice)
	}
}

// uvProjectIndexes returns the project's indexes, but for those whose login is in their URL and so gets through.
func (u *User) uvProjectIndexes() []uvIndex {
	var project struct {
		uvIndexes
		Tool struct{ UV uvIndexes }
	}
	for _, name := range []string{"pyproject.toml", "uv.toml"} {
		text, _ := readFile(filepath.Join(u.Dir, name))
		_ = decodeTOML(name, text, &project)
	}
	hasLogin := func(index uvIndex) bool { return index.URL != WithoutPasswords(index.URL) }
	return slices.DeleteFunc(append(project.Index, project.Tool.UV.Index...), hasLogin)
}

// closeGo ends GOPROXY at the first proxy from which Go would go on for a reason that it has only in the cage.
func (f fallbacks) closeGo() {
	settings, _ := f.user.goSettings()
	list := ""
	for _, proxy := range splitGoProxy(settings["GOPROXY"]) {
		list += withoutSecrets(proxy.location)
		found, _ := f.user.goLogins(settings["GOAUTH"], proxy.location)
		if len(found) > 0 && (f.lacksLogin(found[0]) || proxy.separator == "|" && !f.reaches(found[0])) {
			f.settings.Env["GOPROXY"] = list
			f.settings.explain(found[0].URL.Host+"/", shortfall(found[0], "go"))
			return
		}
		list += proxy.separator
	}
}
