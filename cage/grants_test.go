package cage_test

import (
	"errors"
	"os"
	"testing"

	"github.com/chio-node/chio-node/cage"
	"github.com/chio-node/chio-node/internal/testhost"
)

func TestTheKernelsDirectoriesAreNoGrants(t *testing.T) {
	open(t, cage.Plan{Grants: []cage.Grant{{Path: "/sys/kernel", Access: cage.Read}}}, cage.Options{})
	for _, grant := range []cage.Grant{{Path: "/sys/kernel", Access: cage.Root}, {Path: "/proc/sys", Access: cage.Read}, {Path: "/dev", Access: cage.Root}} {
		session, err := cage.Open(t.Context(), cage.Plan{Grants: []cage.Grant{grant}}, cage.Options{})
		if err == nil {
			t.Errorf("%+v was granted; closing: %v", grant, session.Close())
		} else if _, refused := errors.AsType[*cage.GrantError](err); !refused {
			t.Errorf("%+v: %v", grant, err)
		}
	}
}

func TestTheNarrowerOfTwoGrantsHolds(t *testing.T) {
	root := testhost.Dir(t)
	testhost.Write(t, root+"/file", "old")
	plan := rooted(root)
	plan.Grants = append(plan.Grants, cage.Grant{Path: root, Access: cage.Read})
	expect(t, "the file", shell(t, open(t, plan, cage.Options{}), root, "echo new >file; cat file"), "old")
}

func TestAToolchainIsNeitherTheHomeNorChosenByATool(t *testing.T) {
	base := testhost.Dir(t)
	for _, dir := range []string{"home", "home/tools", "linked", "lured", "root"} {
		testhost.Write(t, base+"/"+dir+"/file", dir+" ")
	}
	testhost.Must(t, errors.Join(os.Symlink(base+"/linked", base+"/link"), os.Symlink(base+"/lured", base+"/root/link")))
	plan := rooted(base + "/root")
	plan.Home.Path = base + "/home"
	for _, path := range []string{"home", "home/tools", "link", "root/link"} {
		plan.Grants = append(plan.Grants, cage.Grant{Path: base + "/" + path, Access: cage.Toolchain})
	}
	got := shell(t, open(t, plan, cage.Options{}), base+"/root", "cd ..; cat home/file home/tools/file linked/file lured/file")
	expect(t, "what can be read", got, "home/tools linked ")
}

func TestALinkToASealedPathStays(t *testing.T) {
	base := testhost.Dir(t)
	root := base + "/root"
	testhost.Write(t, base+"/state/key", "secret")
	testhost.Must(t, errors.Join(os.Mkdir(root, 0o755), os.Symlink("../state", root+"/sealed"), os.Symlink("../state", root+"/plain")))
	plan := rooted(root)
	plan.Sealed = []string{root + "/sealed"}
	shell(t, open(t, plan, cage.Options{}), root, "for link in sealed plain; do rm $link; ln -sn planted $link; done")
	for link, want := range map[string]string{"sealed": "../state", "plain": "planted"} {
		target, _ := os.Readlink(root + "/" + link)
		expect(t, link, target, want)
	}
}

// Landlock is waived, since it would hide a mount that can be written.
func TestWhatHoldsTheGrantsTogetherIsReadOnly(t *testing.T) {
	root := testhost.Dir(t)
	testhost.Write(t, root+"/hidden/revealed", "")
	plan := rooted(root, cage.Rule{Glob: "hidden", Effect: cage.Hide}, cage.Rule{Glob: "hidden/revealed", Effect: cage.Reveal})
	plan.Without = []cage.Layer{cage.Landlock}
	got := shell(t, open(t, plan, cage.Options{}), root, "chmod 700 hidden; for path in /made hidden/made hidden/revealed; do touch $path && echo $path; done")
	expect(t, "what can be written", got, "hidden/revealed\n")
}

func TestTheOwnersKeysAreNotListed(t *testing.T) {
	got := shell(t, open(t, cage.Plan{}, cage.Options{}), "/", "for name in keys version; do cat /proc/$name >/dev/null && echo $name; done")
	expect(t, "what can be read", got, "version\n")
}
