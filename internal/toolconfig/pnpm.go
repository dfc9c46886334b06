package toolconfig

import (
	"cmp"
	"encoding/json"
	"maps"
	"path/filepath"
	"slices"

	"go.yaml.in/yaml/v3"
)

const (
	pnpmConfigDir = ".config/pnpm"
	pnpmCache     = ".cache/pnpm"
	usualPnpmHome = ".local/share/pnpm"
)

// pnpmHome returns the directory with pnpm's store, its global packages and its other versions.
func (j *javaScript) pnpmHome() string {
	return cmp.Or(j.u.Variables["PNPM_HOME"], j.beneath("XDG_DATA_HOME", "pnpm"), j.u.home(usualPnpmHome))
}

// keepPnpmHome has pnpm's own directory persist for the project.
func (j *javaScript) keepPnpmHome() {
	home := j.pnpmHome()
	if !filepath.IsAbs(home) || !j.isUsed(toolPnpm, home) {
		return
	}
	if !j.keepStore(toolPnpm, home) {
		j.allowRead(home)
		j.s.Caches[usualPnpmHome] = ""
		j.pnpmStore = "~/" + usualPnpmHome + "/store"
		return
	}
	if home != j.u.home(usualPnpmHome) || j.u.Variables["PNPM_HOME"] != "" {
		j.s.Env["PNPM_HOME"] = home
	}
	if inHome, err := filepath.Rel(j.u.home("."), home); err == nil && !j.u.InRoot(home) {
		j.pnpmStore = "~/" + inHome + "/store"
	}
}

// carryPnpm carries config.yaml and auth.ini, and the rc of pnpm 10 and older.
func (j *javaScript) carryPnpm() error {
	dir := cmp.Or(j.path(toolPnpm, "home"), j.u.configHome("pnpm"))
	for _, file := range []jsSource{
		{path: "config.yaml", edit: editYAML}, {path: "auth.ini", edit: editNpmrc}, {path: "rc", edit: editNpmrc},
	} {
		from := jsSource{tool: toolPnpm, path: filepath.Join(dir, file.path), edit: file.edit, expands: true}
		if err := j.carryFile(from, filepath.Join(pnpmConfigDir, file.path)); err != nil {
			return err
		}
	}
	j.pinPnpmStore()
	// Without the packages' metadata, pnpm cannot check a lock file offline.
	cache := cmp.Or(j.path(toolPnpm, "cachedir"), j.beneath("XDG_CACHE_HOME", "pnpm"), j.u.home(pnpmCache))
	j.showCache(pnpmCache, cache)
	chosen := cmp.Or(j.path(toolPnpm, "npmrcauthfile"), j.path(toolPnpm, "userconfig"))
	if chosen == j.u.home(".npmrc") {
		return nil
	}
	return j.carryFile(npmrcAt(chosen), "")
}

// pinPnpmStore names the default store in the files of the lowest rank. In a cage the
// project and HOME are on two mounts, and pnpm would choose a store on the project's.
// It would then refuse a node_modules that was made outside, and the other way round.
func (j *javaScript) pinPnpmStore() {
	if j.pnpmStore == "" {
		return
	}
	rc, config := pnpmConfigDir+"/rc", pnpmConfigDir+"/config.yaml"
	j.files[rc] = "store-dir=" + iniQuote(j.pnpmStore) + "\n" + j.files[rc]
	var carried struct {
		StoreDir yaml.Node `yaml:"storeDir"`
	}
	if yaml.Unmarshal([]byte(j.files[config]), &carried) == nil && carried.StoreDir.IsZero() {
		j.files[config] += "storeDir: " + jsonQuote(j.pnpmStore) + "\n"
	}
}

// editJSON is [javaScript.edit] for a variable that holds a JSON object, such as pnpm_config__auth.
func (j *javaScript) editJSON(keys []string, value json.RawMessage) json.RawMessage {
	var text string
	if value[0] == '"' && json.Unmarshal(value, &text) == nil {
		text, _ = j.edit(&jsSource{tool: toolPnpm, expands: true}, keys, text)
		return []byte(jsonQuote(text))
	}
	var members map[string]json.RawMessage
	if value[0] != '{' || json.Unmarshal(value, &members) != nil {
		if value[0] == '{' || WithoutPasswords(string(value)) != string(value) {
			return []byte(jsonQuote(leftOut))
		}
		return value
	}
	edited := map[string]json.RawMessage{}
	for _, key := range slices.Sorted(maps.Keys(members)) {
		edited[WithoutPasswords(key)] = j.editJSON(append(slices.Clip(keys), key), members[key])
	}
	object, _ := json.Marshal(edited) // each member is JSON already
	return object
}
