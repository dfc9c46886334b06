package test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chio-node/chio-node/internal/selftest/receiver"
	"github.com/chio-node/chio-node/internal/testhost"
)

// standIn does what a coding agent does: it logs in once, and then takes orders at a prompt.
const standIn = `
if [ ! -e ~/.claude/login ]; then
	read -rp 'code? ' code
	curl -fsS -d "$code" "$API/login" >~/.claude/login
fi
echo "logged in: $(cat ~/.claude/login)"
while read -rp 'agent> ' order; do
	case $order in
	ask) curl -fsS -H "x-api-key: $ANTHROPIC_API_KEY" -d question "$API/v1/messages" ;;
	install) npm install --no-audit --no-progress leaf >/dev/null && node -p 'require("leaf")' ;;
	serve) node -e 'http.createServer((_, w) => w.end("dev page")).listen(3000, "localhost", () => console.log("serving"))' & ;;
	esac
done
`

func TestInteractiveAgent(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	testhost.NeedPrograms(t, "/usr/bin/npm", "/usr/bin/curl")
	authority, err := receiver.NewAuthority("*.example.test")
	testhost.Must(t, err)
	server, err := receiver.Start(receiver.Options{Authority: authority}, site(d.base).ServeHTTP)
	testhost.Must(t, err)
	defer server.Close()
	api, port := fmt.Sprint("https://api.example.test:", server.Port), testhost.FreePort(t)
	mirror := strings.Replace(api, "api", "mirror", 1) + "/files/"
	for path, text := range map[string]string{
		"home/.config/chio/ca.pem": string(authority.PEM),
		"home/.config/chio/key":    "the-real-key",
		"home/.config/chio/config.yaml": fmt.Sprintf(`network: {ca_file: ca.pem, hosts: {api.example.test: 127.0.0.1, mirror.example.test: 127.0.0.1}}
credentials: [{name: anthropic, source: {file: key}, env: ANTHROPIC_API_KEY, inject: {type: header, name: x-api-key}, destinations: [{host: api.example.test, port: %d}]}]`, server.Port),
		"home/.npmrc":          "registry=" + mirror,
		"package/package.json": `{"name": "leaf", "version": "1.0.0"}`,
		"package/index.js":     `module.exports = "leaf is installed"`,
		"served/leaf":          `{"name": "leaf", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": {"version": "1.0.0", "dist": {"tarball": "` + mirror + `leaf.tgz"}}}}`,
		"w/package.json":       "{}",
		"w/agent":              standIn,
	} {
		testhost.Write(t, d.base+"/"+path, text)
	}
	d.output("tar", "-C", d.base, "-czf", d.base+"/served/leaf.tgz", "package")

	c := newConsole(d, []string{chio, "run", "--profile", "claude", "--profile", "npm-registry", "--env", "API=" + api, "--publish", fmt.Sprint(port, ":3000"), "--"})
	c.press("$R bash agent\n", "code? ")
	c.press("1234\n", "logged in: hello", "agent> ")
	c.press("ask\n", "hello", "agent> ")
	c.press("install\n", "leaf is installed", "agent> ")
	c.press("serve\n", "serving")
	if page := d.output("curl", "-fsS", fmt.Sprint("http://127.0.0.1:", port)); page != "dev page" {
		t.Errorf("the dev server answered %q", page)
	}
	c.press("\x04", prompt)
	c.press("$R bash agent\n", "logged in: hello", "agent> ")
	c.press("\x04", prompt)
	if got := server.Requests(); got[0].Body != "1234" || got[1].Target != "/v1/messages" || got[1].Header.Get("X-Api-Key") != "the-real-key" {
		t.Errorf("the API got %+v", got)
	}
}
