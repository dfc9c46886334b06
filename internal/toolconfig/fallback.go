package toolconfig

import (
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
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
			s.Gaps = append(s.Gaps, Gap{Sign: "401", Advice: shortfall(repository, "maven")})
		}
	}
}

func (f fallbacks) reaches(r Registry) bool { return f.access(r.URL) != Refused }

// lacksLogin reports whether a registry is reached without its login. Many then say that they have no such package.
func (f fallbacks) lacksLogin(r Registry) bool {
	tokenInURL := withoutSecrets(r.URL.String()) != r.URL.String()
	return f.access(r.URL) == Anonymous && r.Login != (Login{}) || f.reaches(r) && tokenInURL
}

func (f fallbacks) fallsShort(r Registry) bool { return !f.reaches(r) || f.lacksLogin(r) }

// shortfall returns the advice for a registry of the user's that cannot be used.
func shortfall(r Registry, toolchain string) string {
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
		isOther := func(other Registry) bool { return *other.URL != *index.URL && f.reaches(other) }
		advice := shortfall(index, "pip")
		if !slices.ContainsFunc(own.locations("install"), func(l string) bool { return strings.Contains(l, index.URL.Host) }) {
			advice = projectShortfall(index)
		}
		if f.fallsShort(index) && slices.ContainsFunc(indexes, isOther) {
			f.stopPip("PIP_EXTRA_INDEX_URL", advice)
		} else if f.lacksLogin(index) {
			f.settings.Gaps = append(f.settings.Gaps, Gap{Sign: "Looking in indexes", Advice: advice})
		}
	}
	f.closeRequirements(indexes, values.get("install", "constraint"))
}

// closeRequirements sees to the extra indexes in the project's requirements, and in the user's constraints.
func (f fallbacks) closeRequirements(indexes []Registry, constraints string) {
	paths := strings.Fields(constraints)
	for _, pattern := range []string{"requirements*.txt", "requirements/*.txt"} {
		found, _ := fs.Glob(os.DirFS(f.user.Dir), pattern)
		for _, name := range found {
			paths = append(paths, filepath.Join(f.user.Dir, name))
		}
	}
	for _, path := range paths {
		text, _ := f.settings.readUnlinked(f.user, path)
		extras, _ := f.user.pythonRegistries(requirementOptions(text, "--extra-index-url")...)
		others, variable := indexes, "PIP_EXTRA_INDEX_URL"
		// A file that names the main index does away with the extra ones of pip's settings, but not with its links.
		if main := requirementOptions(text, "-i", "--index-url"); main != nil {
			others, _ = parseRegistries(main...)
			variable = "PIP_FIND_LINKS"
		}
		for _, extra := range extras {
			// A login that is written in the project's own file gets through.
			hasLogin := f.user.InRoot(path) && strings.Contains(text, "@"+extra.URL.Host)
			if (!f.reaches(extra) || f.lacksLogin(extra) && !hasLogin) && slices.ContainsFunc(others, f.reaches) {
				f.stopPip(variable, projectShortfall(extra))
			}
		}
	}
}

// projectShortfall returns the advice for an index that no profile allows, since a tool could have named it.
func projectShortfall(r Registry) string {
	if r.Login != (Login{}) {
		return "the project names the index at " + r.URL.Host + ", which needs a login; give it a credential"
	}
	return "the project names the index at " + r.URL.Host + " (to allow it: --allow-host " + forShell(r.URL.Host) + ")"
}

func (f fallbacks) stopPip(variable, advice string) {
	f.settings.Env[variable] = pipStop
	f.settings.Gaps = append(f.settings.Gaps, Gap{Sign: pipStopSign, Advice: advice})
}

// closeUV has only logins to see to, since uv fails at an index that it cannot reach.
func (f fallbacks) closeUV() {
	indexes, _, _ := f.user.uvIndexes()
	for _, index := range indexes {
		found, _ := f.user.uvRegistry(index)
		if len(found) == 0 || !f.lacksLogin(found[0]) {
			continue
		}
		sign := "lack of valid authentication credentials"
		if !index.Default && !index.Explicit {
			f.settings.Env["UV_OFFLINE"], sign = "1", "network was disabled"
		}
		f.settings.Gaps = append(f.settings.Gaps, Gap{Sign: sign, Advice: shortfall(found[0], "pip")})
	}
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
			f.settings.Gaps = append(f.settings.Gaps, Gap{Sign: found[0].URL.Host + "/", Advice: shortfall(found[0], "go")})
			return
		}
		list += proxy.separator
	}
}
