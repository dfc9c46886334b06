package test

import (
	"errors"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/chio-node/chio-node/internal/testhost"
	"github.com/chio-node/chio-node/internal/vectors"
)

func TestCheckWithTheCanonicalPolicy(t *testing.T) {
	canonical := vectors.Glob(t, "chio/canonical-hushspec.yaml")[0]
	d := newDesk(t)
	testhost.Write(t, d.root+"/output.json", "{}")
	const byGuards = `guard denied the request: guard "guard-pipeline" denied the request`
	for _, c := range []struct{ tool, params, root, reason, evidence, logged string }{
		{tool: "run_command", params: `{"command":"ls -la /workspace"}`},
		{"read_file", `{"path":"/workspace/.env"}`, "/workspace", byGuards, "forbidden-path", "message=guard denied"},
		{"delete_file", `{"path":"/workspace/README.md"}`, "/workspace", "requested tool delete_file on server * is not in capability scope", "", "message=capability rejected"},
		{"read_file", `{"path":"/workspace/README.md"}`, "", byGuards, "path-allowlist", "message=guard denied"},
		{tool: "read_file", params: `{"path":"/workspace/README.md"}`, root: "/workspace"},
	} {
		check := d.command(chio, "check", "--policy", canonical, "--mode", "full", "--output-fixture", "output.json", "--tool", c.tool, "--params", c.params)
		if c.root != "" {
			check.Args = append(check.Args, "--root", c.root)
		}
		var logged strings.Builder
		check.Stderr = &logged
		printed, err := check.Output()
		verdict, reason, status := "ALLOW", "", 0
		if c.reason != "" {
			verdict, reason, status = "DENY", "reason:     "+regexp.QuoteMeta(c.reason)+"\n", 2
		}
		want := regexp.MustCompile("^verdict:    " + verdict + "\ntool:       " + c.tool + "\nserver:     \\*\n" + reason +
			"receipt_id: [0-9a-f]{64}\npolicy:     89e8cd10[0-9a-f]{56}\nsource:     11e1aa04[0-9a-f]{56}\nmode:       full\nfixture:    true\n$")
		if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited || check.ProcessState.ExitCode() != status || !want.Match(printed) || !strings.Contains(logged.String(), c.logged) {
			t.Errorf("%s %s: %v\n%s%s", c.tool, c.params, err, printed, &logged)
		}
		if signed := d.output(chio, "receipt", "list", "--limit", "100"); c.evidence != "" && !strings.Contains(signed, `"guard_name":"`+c.evidence+`"`) {
			t.Errorf("no receipt has the evidence %s: %s", c.evidence, signed)
		}
	}
	d.output(chio, "receipt", "verify")
}
