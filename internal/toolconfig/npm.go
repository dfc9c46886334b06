package toolconfig

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
)

func npmrcAt(path string) jsSource {
	return jsSource{tool: toolNpm, path: path, edit: editNpmrc, expands: true}
}

// carryNpm carries the user's .npmrc, the one that is built into npm, and the global one.
func (j *javaScript) carryNpm() error {
	usual := j.u.home(".npmrc")
	if chosen := j.path(toolNpm, "userconfig"); chosen != usual {
		if err := j.carryFile(npmrcAt(chosen), ""); err != nil {
			return err
		}
	}
	// Yarn reads this one even if npm is told of another.
	if err := j.carryFile(npmrcAt(usual), ".npmrc"); err != nil {
		return err
	}
	if err := j.carryFile(npmrcAt(j.installed("npm", "npmrc")), ""); err != nil {
		return err
	}
	if prefix := j.path(toolNpm, "prefix"); prefix != "" {
		j.allowRead(filepath.Join(prefix, "lib/node_modules"))
	}
	prefix := cmp.Or(j.path(toolNpm, "prefix"), j.u.Variables["PREFIX"])
	// npm will not find a file by a variable that it lacks.
	if j.path(toolNpm, "prefix") == "" && filepath.IsAbs(prefix) {
		j.s.Env["PREFIX"] = prefix
	}
	global := j.globalConfig
	if global == "" || j.path(toolNpm, "prefix") != "" {
		global = filepath.Join(prefix, "etc/npmrc")
	}
	// Yarn looks beside Node.js, wherever npm's prefix is.
	for _, path := range []string{cmp.Or(j.path(toolNpm, "globalconfig"), global), j.installed("node", "etc/npmrc")} {
		if err := j.carryFile(npmrcAt(path), ""); err != nil {
			return err
		}
	}
	j.keepNpmCache()
	return nil
}

const npmCache = ".npm/_cacache"

// keepNpmCache finds the host's cache. npm writes a URL's password into the index
// there, so a user who has one is shown only the tarballs, which a lock file can name.
func (j *javaScript) keepNpmCache() {
	host := j.u.home(npmCache)
	if cache := j.path(toolNpm, "cache"); filepath.IsAbs(cache) && !j.u.InRoot(cache) {
		host = filepath.Join(cache, "_cacache")
		j.s.Caches[npmCache] = host
	}
	hasPassword := func(setting jsSetting) bool {
		return setting.tool == toolNpm && setting.name == "registry" && WithoutPasswords(setting.value) != setting.value
	}
	if host != "" && slices.ContainsFunc(j.own, hasPassword) {
		j.s.Caches[npmCache] = os.DevNull // no directory, so nothing shows through
		j.s.Caches[npmCache+"/content-v2"] = filepath.Join(host, "content-v2")
	}
}

// get returns the value of one of the user's own settings that is for no single registry or scope.
func (j *javaScript) get(tool jsTool, name string) string {
	for _, setting := range j.own {
		if setting == (jsSetting{tool: tool, name: name, value: setting.value}) && setting.value != "" {
			return setting.value
		}
	}
	return ""
}

func (j *javaScript) path(tool jsTool, name string) string { return j.u.expandHome(j.get(tool, name)) }

// installed returns the path of a file beside the directory that really holds a program, or nothing.
func (j *javaScript) installed(program, path string) string {
	found := j.u.program(program)
	if found == "" {
		return ""
	}
	actual, err := filepath.EvalSymlinks(found)
	if err != nil {
		return ""
	}
	return filepath.Join(actual, "../..", path)
}

var nodeVariables = []string{
	"NODE_OPTIONS", "NODE_PATH", "NODE_DEBUG", "NODE_ICU_DATA", "NODE_NO_WARNINGS", "NODE_PENDING_DEPRECATION",
	"NODE_PRESERVE_SYMLINKS", "NODE_DISABLE_COLORS", "NODE_TLS_REJECT_UNAUTHORIZED", "UV_THREADPOOL_SIZE",
}

// preload matches an option that has Node.js load a script, and takes the script's absolute path.
var preload = lazyRegexp(`(?:^|\s)(?:-r|--require|--import|--(?:experimental-)?loader)[= ]+` +
	`(?:"(?:file://)?(/[^"]+)"|(?:file://)?(/\S+))`)

// carryNodeVariables passes the variables of Node.js itself, and shows the cage the files that they name.
func (j *javaScript) carryNodeVariables() {
	variables := j.u.Variables
	for _, name := range nodeVariables {
		if value, set := variables[name]; set {
			j.s.Env[name] = j.editText(&jsSource{}, name, value, nil)
		}
	}
	for _, path := range append(filepath.SplitList(variables["NODE_PATH"]), variables["NODE_ICU_DATA"]) {
		j.allowRead(path)
	}
	if options := variables["NODE_OPTIONS"]; options != "" {
		for _, match := range preload().FindAllStringSubmatch(options, -1) {
			j.allowRead(match[1] + match[2])
		}
	}
}
