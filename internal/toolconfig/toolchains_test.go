package toolconfig

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/chio-node/chio-node/internal/hostpath"
)

// toolchainUser returns a user whose home has some files, and whose root is ~/app.
func toolchainUser(t *testing.T, files map[string]string, variables ...string) *User {
	t.Helper()
	home := hostpath.Resolve(t.TempDir())
	inRoot := func(path string) bool { return hostpath.Within(hostpath.Resolve(path), home+"/app") }
	u := &User{
		Variables: map[string]string{"HOME": home, "JAVA_TOOL_OPTIONS": "-Duser.home=" + home},
		Dir:       home + "/app", InRoot: inRoot, Shows: inRoot, HomeHas: func(string) bool { return false },
	}
	for _, variable := range variables {
		name, value, _ := strings.Cut(strings.ReplaceAll(variable, "~", home), "=")
		u.Variables[name] = value
	}
	for name, text := range files {
		path := filepath.Join(home, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return u
}

func carryToolchains(t *testing.T, u *User) *Settings {
	t.Helper()
	s := newSettings()
	s.inRoot = u.InRoot
	for _, carry := range []carrier{carryPip, carryUV, carryGo, carryCargo, carryJava, carryMaven, carryGradle} {
		if err := carry(t.Context(), u, s); err != nil {
			t.Fatal(err)
		}
	}
	return s
}

// jumble returns a text of random pieces.
func jumble(random *rand.Rand, count int, pieces ...string) string {
	var text strings.Builder
	for range random.IntN(count) {
		text.WriteString(pieces[random.IntN(len(pieces))])
	}
	return text.String()
}

func TestPipConfReadsAsInPython(t *testing.T) {
	const program = `
import configparser, io, json, sys
def read(text):
    parser = configparser.RawConfigParser(strict=False)
    try:
        parser.read_file(io.StringIO(text, newline=None))
    except (configparser.Error, AttributeError):
        return None
    return {s + "." + k: " ".join(v.split()) for s in parser.sections() for k, v in parser.items(s)}
json.dump([read(text) for text in json.load(sys.stdin)], sys.stdout)`
	if _, err := exec.LookPath("python3"); err != nil {
		t.Skip("no python3")
	}
	random := rand.New(rand.NewPCG(1, 2))
	texts := make([]string, 3000)
	for i := range texts {
		texts[i] = "[global]\n" + jumble(random, 12,
			"\n", "\r\n", "\n  ", "\n\t", "a = 1", "B: x=y", "c=", " word",
			"\n# no\n", ";", "\n[install]\n", "\n[DEFAULT]\n")
	}
	input, _ := json.Marshal(texts)
	command := exec.CommandContext(t.Context(), "python3", "-c", program)
	command.Stdin = strings.NewReader(string(input))
	output, err := command.Output()
	var wanted []map[string]string
	if err != nil || json.Unmarshal(output, &wanted) != nil {
		t.Fatal(err, string(output))
	}
	for i, text := range texts {
		conf, err := parsePipConf("pip.conf", text)
		if (err != nil) != (wanted[i] == nil) {
			t.Fatalf("%q: got %v, and Python %v", text, err, wanted[i])
		}
		got := map[string]string{}
		conf.addTo(got)
		maps.DeleteFunc(got, func(name, _ string) bool { return strings.HasPrefix(name, "DEFAULT.") })
		sameWords := func(a, b string) bool { return strings.Join(strings.Fields(a), " ") == b }
		if !maps.EqualFunc(got, wanted[i], sameWords) {
			t.Fatalf("%q: got %q, and Python %q", text, got, wanted[i])
		}
	}
}

func FuzzPipConf(f *testing.F) {
	f.Add("[global]\r\nfind-links =\n  a\n  b\n; no\n[install]\nuser: 1\n")
	f.Fuzz(func(t *testing.T, text string) {
		conf, err := parsePipConf("pip.conf", text)
		if err != nil {
			return
		}
		if again, err := parsePipConf("pip.conf", conf.String()); err != nil || len(again) != len(conf) {
			t.Errorf("%q became %q: %v", text, conf, err)
		}
	})
}

func FuzzProperties(f *testing.F) {
	f.Add("a\\ b : c\\\n  d\\u00e9\\t\r\n! no\nempty\n\xe9=\\")
	f.Fuzz(func(t *testing.T, text string) {
		for _, p := range parseProperties(text) {
			again := parseProperties(escapeProperty(p.name) + "=" + escapeProperty(p.value))
			if !slices.Equal(again, []property{p}) {
				t.Errorf("%q became %q", p, again)
			}
		}
	})
}

func TestProperties(t *testing.T) {
	got := parseProperties("a\\ b : c\\\r\n  d\\u00e9\\t\r\n ! no\\\nempty\n\xe9 1=2\nlast=\\\\")
	if want := []property{{"a b", "cdé\t"}, {"empty", ""}, {"é", "1=2"}, {"last", `\`}}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func FuzzNetrc(f *testing.F) {
	f.Add("machine a login \"b\\\" c\" password d\nmacdef x\ny\n\ndefault login e password f # g")
	f.Fuzz(func(t *testing.T, text string) {
		for machine, login := range parseNetrc(text) {
			if login.Password == "" {
				t.Errorf("%q has no password", machine)
			}
		}
	})
}

func TestNetrc(t *testing.T) {
	got := parseNetrc("\ufeff# machine no login no password no\r\nmachine A login \"b\\\" c\" password #d\r\n" +
		"macdef x\r\nmachine no password no\r\n\r\nmachine a login later password later default login e password f")
	want := netrc{"a": {User: `b" c`, Password: "#d"}, netrcDefault: {User: "e", Password: "f"}}
	if !maps.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func FuzzScripts(f *testing.F) {
	f.Add("export A_TOKEN=x\nmaven { url 'https://u:p@h/'; password = p ?: \"${a}\" }")
	f.Fuzz(func(t *testing.T, text string) {
		gradleRepository(text, nil)
		clean := scriptWithoutSecrets(text + "\n\npassword = 'canary'")
		if strings.Contains(clean, "canary") && !strings.Contains(text, "canary") {
			t.Errorf("after %q a password is kept", text)
		}
	})
}

func TestScriptsLoseOnlyTheirSecrets(t *testing.T) {
	for text, want := range map[string]string{
		`password 'S'; username "me"`:                `password 'W'; username "me"`,
		`extra["signingKey"] = "S"`:                  `extra["signingKey"] = "W"`,
		`System.setProperty("sonar.token", "S")`:     `System.setProperty("sonar.token", "W")`,
		`value = "Bearer S"`:                         `value = "W"`,
		`url "https://me:S@host/path"`:               `url "https://host/path"`,
		`x = "ghp_` + strings.Repeat("a", 36) + `"`:  `x = "W"`,
		`password=findProperty('companyPassword')`:   "",
		`password = "${secret}"; jwtVersion = "1.2"`: "",
	} {
		if want = strings.ReplaceAll(want, `W`, withheld); want == "" {
			want = text
		}
		if got := codeWithoutSecrets(text); got != want {
			t.Errorf("%s became %s", text, got)
		}
	}
}

// savedSettings name one registry with one login for each toolchain.
var savedSettings = map[string]string{
	".config/uv/uv.toml":      "[[index]]\nurl = 'https://uv.example.test/'\n",
	".config/pip/pip.conf":    "[global]\nindex-url =\n  https://pip.example.test/\n",
	".netrc":                  "machine pip.example.test\nlogin me\npassword canary\nmachine uv.example.test\npassword canary\n",
	".cargo/config.toml":      "include = ['more.toml']\n[source.crates-io]\nreplace-with = 'own'\n",
	".cargo/more.toml":        "[registries.own]\nindex = 'sparse+https://cargo.example.test/'\n",
	".cargo/credentials.toml": "[registries.own]\ntoken = 'canary'\n",
	".m2/settings.xml": "<settings>\n<mirrors><mirror><id>m</id><mirrorOf>*</mirrorOf>\n<url>\nhttps://maven.example.test/\n</url>" +
		"</mirror></mirrors>\n<servers><server><id>m</id><password>canary</password></server></servers></settings>\n",
	".gradle/init.gradle.kts":   "repositories {\n maven(\"https://gradle.example.test/maven\") {\n name = \"own\"\n }\n}\n",
	".gradle/gradle.properties": "# mine\nownUsername=me\nownPassword=canary\n",
}

func TestSettingsAsPeopleSaveThem(t *testing.T) {
	for name, save := range map[string]func(name, text string) string{
		"plain": func(_, text string) string { return text },
		"CRLF":  func(_, text string) string { return strings.ReplaceAll(text, "\n", "\r\n") },
		"blank": func(_, text string) string { return "\n\n" + strings.ReplaceAll(text, "\n", "\n\n") },
		"BOM": func(name, text string) string {
			if strings.HasSuffix(name, "pip.conf") { // which pip refuses
				return text
			}
			return "\ufeff" + text
		},
	} {
		files := map[string]string{}
		for path, text := range savedSettings {
			files[path] = save(path, text)
		}
		u := toolchainUser(t, files)
		s, hosts := carryToolchains(t, u), map[string]bool{}
		for _, find := range []registryFinder{pipRegistries, cargoRegistries, mavenRegistries} {
			registries, err := find(t.Context(), u, s)
			if err != nil {
				t.Fatal(name, err)
			}
			for _, r := range registries {
				hosts[r.URL.Host] = true
				// The host's own settings may name more.
				if strings.HasSuffix(r.URL.Host, ".example.test") && r.Login.Password+r.Login.Token != "canary" {
					t.Errorf("%s: %s has the login %q", name, r.URL, r.Login)
				}
			}
		}
		if found := fmt.Sprint(hosts); strings.Count(found, ".example.test") != 5 {
			t.Errorf("%s: found %s", name, found)
		}
		carried := fmt.Sprint(*s)
		if strings.Contains(carried, "canary") || strings.Count(fmt.Sprint(s.Files), ".example.test") != 5 {
			t.Errorf("%s: carried %s", name, carried)
		}
	}
}

// A node holds its callers to the sources, so each file that is copied must be among them.
func TestInertPlansHaveTheSettingsAndTheirSources(t *testing.T) {
	u := toolchainUser(t, map[string]string{
		".config/pip/pip.conf": "[install]\nrequire-hashes = true\n", "pins": "leaf==1\n",
	}, "PIP_CONSTRAINT=~/pins")
	u.Inert = true
	s := carryToolchains(t, u)
	if s.Files["pins"] != "leaf==1\n" || !strings.Contains(s.Files[".config/pip/pip.conf"], "require-hashes = true") {
		t.Errorf("carried %q", s.Files)
	}
	if !slices.Contains(s.Sources, u.home("pins")) {
		t.Errorf("the sources are %q", s.Sources)
	}
}

func TestAProjectChoosesNoRegistryAndRunsNoHelper(t *testing.T) {
	files := map[string]string{
		"app/go.env":   "GOPROXY=https://go.example.test\n",
		"app/token.sh": "#!/bin/sh\necho canary\n", "token.sh": "#!/bin/sh\necho canary\n",
	}
	for path, text := range savedSettings {
		files["app/"+path] = text
	}
	u := toolchainUser(t, files, "MAVEN_ARGS=-s .m2/settings.xml", "CARGO_HOME=.cargo", "GOENV=go.env", "NETRC=.netrc")
	t.Chdir(u.Dir)
	maven, _ := u.mavenRepositories()
	cargo, _ := u.cargoValues()
	goSettings, _ := u.goSettings()
	logins, _ := u.netrc()
	for _, registry := range maven {
		cargo["maven"] += registry.URL.Host
	}
	if found := fmt.Sprint(cargo, goSettings, logins); strings.Contains(found, ".example.test") {
		t.Errorf("relative paths gave %s", found)
	}
	for script, want := range map[string]string{"token.sh": "canary", "app/token.sh": ""} {
		values := cargoValues{"CREDENTIAL_PROVIDER": "cargo:token-from-stdout sh " + u.home(script)}
		if token, err := u.cargoToken(t.Context(), values, ""); token != want {
			t.Errorf("%s gave %q, %v", script, token, err)
		}
	}
}

func TestALinkAboveTheProjectShowsOnlyItsOwnKind(t *testing.T) {
	for link, target := range map[string]string{
		".npmrc": ".yarnrc.yml", "uv.toml": "private.toml", ".cargo/config.toml": "other/config.toml",
		".cargo/config": "work/.cargo/config.toml", ".yarnrc": "dotfiles/yarnrc", "rustfmt.toml": "team/rustfmt.toml",
	} {
		wanted := strings.Contains(target, "/") && target != "other/config.toml"
		u := toolchainUser(t, map[string]string{target: "value = 'canary'\n", "work/.cargo/.keep": ""})
		u.Dir, u.Variables["HOME"] = u.home("work/app"), u.home("elsewhere")
		if err := os.Symlink(filepath.Join(u.Dir, "../..", target), filepath.Join(u.Dir, "..", link)); err != nil {
			t.Fatal(err)
		}
		s, err := Carry(t.Context(), u)
		if err != nil || strings.Contains(fmt.Sprint(s.StandIns), "canary") != wanted {
			t.Errorf("%s -> %s gives %v, %v", link, target, s, err)
		}
	}
}

func TestFilesAboveAndCertificatesAreSources(t *testing.T) {
	u := toolchainUser(t, map[string]string{
		"work/.npmrc": "fund=false\n", "ca.pem": "", "work/pyproject.toml": strings.Repeat("#", maxFileSize+1),
	}, "npm_config_cafile=~/ca.pem")
	u.Dir, u.Inert = u.home("work/app"), true
	s, err := Carry(t.Context(), u)
	if err != nil {
		t.Fatal(err)
	}
	if !slices.Contains(s.Sources, u.home("work/.npmrc")) || !slices.Contains(s.Sources, u.home("ca.pem")) {
		t.Errorf("the sources are %q", s.Sources)
	}
}

func TestATokenInAQueryStaysOutside(t *testing.T) {
	u := toolchainUser(t, nil, "PIP_FIND_LINKS=https://a.test/?page=2&private_token=canary https://b.test/?v=1")
	want := "https://a.test/?page=2&private_token=" + withheld + " https://b.test/?v=1"
	if got := carryToolchains(t, u).Env["PIP_FIND_LINKS"]; got != want {
		t.Errorf("got %s", got)
	}
}

func TestEachRegistryOfAHostGetsItsOwnLogin(t *testing.T) {
	registries, _ := parseRegistries("https://a:1@h/x/deep", "https://b:2@h/x", "https://h/open", "https://other/")
	var got []string
	for _, r := range apportionLogins(registries) {
		got = append(got, fmt.Sprint(r.URL.Host, r.Uses, r.Login.User))
	}
	want := []string{"h[{[GET HEAD] [/x/deep/**]}]a", "h[{[GET HEAD] [/x/**]}]b", "h[]a", "other[]"}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestPathsInFlags(t *testing.T) {
	got := pathsInFlags("/bin/cc -I/a -isystem /b -L native=/c -Clink-arg=-fuse-ld=/d -o /no -trimpath=/no -Irelative/no")
	if want := []string{"/bin/cc", "/a", "/b", "/c", "/d"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestAnIndexOpensNoPrivateHostButItsNeighbours(t *testing.T) {
	indexes, _ := parseRegistries("https://index.company.test/")
	indexes[0].Login.Token = "token"
	for downloads, want := range map[string]string{
		"https://files.company.test/{crate}": "files.company.test false token",
		"http://files.company.test/":         "files.company.test false ",
		"https://bucket.other.test/a?b":      "bucket.other.test true token",
		"http://127.0.0.1:8080/":             "",
		"http://LOCALHOST.:8080/":            "",
	} {
		u := User{Download: func(context.Context, Registry) ([]byte, error) {
			return json.Marshal(cargoIndexConfig{Downloads: downloads, AuthRequired: true})
		}}
		got := ""
		for _, r := range u.cargoDownloads(t.Context(), indexes[0]) {
			got += fmt.Sprint(r.URL.Host, " ", r.Public, " ", r.Login.Token)
		}
		if got != want {
			t.Errorf("%s: got %q", downloads, got)
		}
	}
}
