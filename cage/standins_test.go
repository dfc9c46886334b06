package cage_test

import (
	"bytes"
	"os"
	"testing"

	"github.com/chio-node/chio-node/cage"
	"github.com/chio-node/chio-node/internal/testhost"
)

func TestStandIns(t *testing.T) {
	base := testhost.Dir(t)
	root, shown := base+"/root", base+"/shown"
	plan := rooted(root)
	plan.Grants, plan.StandIns = append(plan.Grants, cage.Grant{Path: shown, Access: cage.Read}), map[string]string{}
	for _, path := range []string{root + "/file", shown + "/file", base + "/unseen/target"} {
		testhost.Write(t, path, "host ")
	}
	// A resolv.conf is often a link to where no grant reaches.
	testhost.Link(t, "../unseen/target", shown+"/link")
	for _, path := range []string{root + "/file", shown + "/file", shown + "/link", shown + "/absent", "/made/up"} {
		plan.StandIns[path] = "ours "
	}
	var output bytes.Buffer
	script := "cat root/file shown/file shown/link /made/up; test -e shown/absent && echo present; echo >shown/file && echo written"
	_, err := open(t, plan, cage.Options{}).Run(t.Context(), cage.Call{Argv: []string{"/bin/sh", "-c", script}, Dir: base, Stdout: &output})
	testhost.Must(t, err)
	if outside, _ := os.ReadFile(shown + "/file"); output.String() != "host ours ours ours " || string(outside) != "host " {
		t.Errorf("the tool found %q, and the host has %q", &output, outside)
	}
}
