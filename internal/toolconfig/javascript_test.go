package toolconfig

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/chio-node/chio-node/internal/hostpath"
	"github.com/chio-node/chio-node/internal/testhost"
)

// jsUser has some files in their home, and works in the root ~/work/app. Only ~/bin is on their PATH.
func jsUser(t *testing.T, files map[string]string, variables ...string) *User {
	t.Helper()
	home := t.TempDir()
	for path, text := range files {
		testhost.Must(t, os.MkdirAll(filepath.Dir(filepath.Join(home, path)), 0o755))
		testhost.Must(t, os.WriteFile(filepath.Join(home, path), []byte(text), 0o755))
	}
	u := &User{
		Variables: map[string]string{"HOME": home}, Environ: []string{"PATH=" + home + "/bin"}, Dir: home + "/work/app",
		Shows:  func(string) bool { return false },
		InRoot: func(path string) bool { return hostpath.Within(path, home+"/work/app") },
	}
	for _, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		u.Variables[name] = value
	}
	return u
}

func carriedJavaScript(t *testing.T, u *User) *Settings {
	t.Helper()
	s := newSettings()
	testhost.Must(t, carryJavaScript(t.Context(), u, s))
	return s
}

func TestJavaScriptSecretsStayOutside(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ file, text string }{
		{".npmrc", "//a.test/:_authToken=SECRET1"},
		{".npmrc", "\uFEFF\"//a.test/:_authToken\" = 'SECRET1'\r"},
		{".npmrc", "[section]\n_auth=SECRET1"},
		{".npmrc", "SECRET1\n# SECRET1\nfund=false # SECRET1"},
		{".npmrc", "_\x00a\x00u\x00t\x00h\x00=SECRET1"},
		{".npmrc", "registry=https://SECRET1@a.test/\nproxy=http://user:SECRET1@b.test"},
		{".npmrc", "registry=https://user:SECRET1#more@a.test/"},
		{".npmrc", "registry=https://user:SECRET1/more@a.test/"},
		{".npmrc", "registry=https://a.test/${MY_TOKEN}/\ntag=${UNSET:-${MY_TOKEN}}"},
		{".npmrc", "registry=${MIRROR}"},
		{".npmrc", "//user:SECRET1@a.test/:_authToken=other\n//user:SECRET1@a.test/:always-auth=true"},
		{".npmrc", "sentry_auth_token=SECRET1\notp=SECRET1\nkey[]=SECRET1"},
		{".yarnrc", "_authToken SECRET1\n\"//a.test/:_password\" \"SECRET1\"\n_auth=SECRET1\nfund false # SECRET1"},
		{".yarnrc", "--registry \"https://user:SECRET1@a.test\"\nregistry: 'https://user:SECRET1@a.test'"},
		{".yarnrc.yml", "npmScopes: {a: &a {npmAuthIdent: 'user:SECRET1'}, b: *a} # SECRET1"},
		{".yarnrc.yml", "npmAuthToken: |\n  SECRET1\nnpmAuthIdent: ${UNSET-SECRET1}"},
		{".yarnrc.yml", "npmAuthToken: *SECRET1"},
		{".yarnrc.yml", "npmAuthToken SECRET1"},
		{".config/pnpm/config.yaml", "registries: {'https://user:SECRET1@a.test/': {scopes: ['@a']}}"},
		{"work/.npmrc", "; _authToken=SECRET1"},
		{"work/.npmrc", "tag=${MY_TOKEN}\nmessage=${PLAIN}"},
		{"work/app/.npmrc", "_authToken=${MY_TOKEN}\ntag=${PLAIN}"},
	} {
		u := jsUser(t, map[string]string{c.file: c.text + "\n"},
			"MY_TOKEN=SECRET1", "PLAIN=SECRET1", "MIRROR=https://user:SECRET1@a.test/", "COREPACK_NPM_PASSWORD=SECRET1",
			`pnpm_config__auth={"https://a.test/": {"@": {"authToken": "SECRET1"}}}`, "PNPM_CONFIG__AUTH={SECRET1",
			"npm_config_//a.test/:_authToken=SECRET1", "YARN_NPM_REGISTRY_SERVER=https://user:SECRET1@a.test/")
		s := carriedJavaScript(t, u)
		offline := fmt.Sprint(*s)
		_, err := npmRegistries(t.Context(), u, s)
		if all := fmt.Sprint(offline, *s, err); strings.Contains(all, "SECRET1") {
			t.Errorf("%s with %q gives %s", c.file, c.text, all)
		}
	}
}

func TestJavaScriptSettingsThatStay(t *testing.T) {
	t.Parallel()
	for file, text := range map[string]string{
		".npmrc": "auth-type=web\n@token:registry=https://a.test/\n" +
			"tag=${UNSET}\nmessage=\\${HOME}\nshell=zsh\n",
		".yarnrc": "script-shell \"bash\"\nyarn-offline-mirror false\n--install.check-files true\n",
		".yarnrc.yml": "packageExtensions:\n    cookie@*:\n" +
			"        dependencies:\n            token: \"1\"\n",
		".config/pnpm/config.yaml": "overrides:\n    cookie: 1.0.0\n    key: 2.0.0\n",
	} {
		u := jsUser(t, map[string]string{file: text})
		u.Inert = true
		if got := carriedJavaScript(t, u).Files[file]; !strings.HasSuffix(got, text) {
			t.Errorf("%s has become %q", file, got)
		}
	}
}

func TestJavaScriptRegistries(t *testing.T) {
	t.Parallel()
	const corepack = "var DEFAULT_NPM_REGISTRY_URL = `https://public.test`;"
	public := []string{"https://public.test", yarnRegistry, yarnReleases}
	for _, c := range []struct {
		name  string
		files map[string]string
		want  []string
	}{
		{"no settings", nil, public},
		{"a mirror shuts out the public ones",
			map[string]string{".npmrc": "registry=https://a.test\nregistry=https://b.test"},
			[]string{"https://b.test"}},
		{"the files of projects grant nothing", map[string]string{
			"work/app/.npmrc": "registry=https://a.test", "work/.yarnrc.yml": "npmRegistryServer: https://b.test",
		}, public},
		{"a token grants its host",
			map[string]string{".npmrc": "//a.test/:_authToken=token\n//b.test/:_authToken=${UNSET}"},
			append(public, "https://a.test/ token")},
		{"Yarn's alias gets the public token", map[string]string{".npmrc": "//public.test/:_authToken=token"},
			append(public, "https://public.test/ token", yarnRegistry+" token")},
		{"a mirror's token stays with it",
			map[string]string{".npmrc": "_authToken=token", ".yarnrc": `registry "https://a.test"`},
			[]string{"https://public.test", yarnReleases, "https://a.test", "https://a.test token"}},
	} {
		files := map[string]string{"bin/corepack": "", "dist/lib/corepack.cjs": corepack}
		for path, text := range c.files {
			files[path] = text
		}
		registries, err := npmRegistries(t.Context(), jsUser(t, files), newSettings())
		testhost.Must(t, err)
		var got []string
		for _, registry := range registries {
			got = append(got, strings.TrimSpace(registry.URL.String()+" "+registry.Login.Token))
		}
		got = slices.Compact(slices.Sorted(slices.Values(got)))
		if !slices.Equal(got, slices.Sorted(slices.Values(c.want))) {
			t.Errorf("%s: the registries are %q", c.name, got)
		}
	}
}

func TestAUserConfigInARootNamesNoDefaultRegistry(t *testing.T) {
	t.Parallel()
	testhost.NeedPrograms(t, "npm", "node")
	u := jsUser(t, map[string]string{"work/app/.npmrc": "registry=https://project.test/\n"})
	u.Variables["NPM_CONFIG_USERCONFIG"] = u.Dir + "/.npmrc"
	u.Environ = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + u.home("."), "NPM_CONFIG_USERCONFIG=" + u.Dir + "/.npmrc",
		"npm_config_update_notifier=false",
	}
	registries, err := npmRegistries(t.Context(), u, newSettings())
	testhost.Must(t, err)
	isProjects := func(r Registry) bool { return r.URL.Host == "project.test" }
	if len(registries) == 0 || slices.ContainsFunc(registries, isProjects) {
		t.Errorf("the registries are %v", registries)
	}
}

// parseWithNpm prints what npm's own parser makes of each text in a JSON list.
const parseWithNpm = `
const ini = require("module").createRequire(require("fs").realpathSync(process.argv[1]))("ini");
console.log(JSON.stringify(JSON.parse(require("fs").readFileSync(0, "utf8")).map(text => ({...ini.parse(text)}))))`

// A value means to us what it means to npm, and so does its line, whether that is kept or written anew.
func TestNpmrcAgreesWithNpm(t *testing.T) {
	t.Parallel()
	testhost.NeedPrograms(t, "npm", "node")
	npm, _ := exec.LookPath("npm")
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"a", "b c", " ", "\t", `"`, "'", `\`, ";", "#", "=", "é", `\n`, "${X}", "\uFEFF", "/"}
	var texts, values []string
	for range 2000 {
		line := "name = "
		for range 2 + random.IntN(5) {
			line += pieces[random.IntN(len(pieces))]
		}
		if trimSpaceAndMark(line[len("name = "):]) == "'" {
			continue // npm takes this for a pair of quotes
		}
		kept, _ := editNpmrc(line+"\r\n", func(_ []string, value string) (string, bool) {
			values = append(values, value)
			return value, true
		})
		texts = append(texts, line, kept, "name="+iniQuote(values[len(values)-1]))
	}
	input, _ := json.Marshal(texts)
	command := exec.CommandContext(t.Context(), "node", "-e", parseWithNpm, npm)
	command.Stdin = strings.NewReader(string(input))
	output, err := command.Output()
	testhost.Must(t, err)
	var parsed []map[string]string
	testhost.Must(t, json.Unmarshal(output, &parsed))
	for i, text := range texts {
		if want := map[string]string{"name": values[i/3]}; !reflect.DeepEqual(parsed[i], want) {
			t.Errorf("npm reads %q as %q, not %q", text, parsed[i], want)
		}
	}
}

// An edited file has the settings that the editor kept, and no others.
func FuzzJavaScriptFiles(f *testing.F) {
	f.Add("a=1\n[s]\n'b' = \"x\" ; c\nbare\n")
	f.Add("a \"1\" # c\nenv:\n  B 2\n\"//h/:c\" x\n")
	f.Add("a: &x {b: [1, '2']}\nc: *x\n")
	f.Add("a: &x [*x, *x]")
	f.Fuzz(func(t *testing.T, text string) {
		for _, edit := range []func(string, editor) (string, error){editNpmrc, editYarnrc, editYAML} {
			edited, err := edit(text, func([]string, string) (string, bool) { return "replaced", true })
			if err != nil {
				continue
			}
			_, err = edit(edited, func(keys []string, value string) (string, bool) {
				if value != "replaced" {
					t.Errorf("%q became %q, where %q is %q", text, edited, keys, value)
				}
				return value, true
			})
			if err != nil {
				t.Errorf("%q became %q: %v", text, edited, err)
			}
		}
	})
}
