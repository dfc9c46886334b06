package cage_test

import (
	"errors"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/chio-node/chio-node/cage"
	"github.com/chio-node/chio-node/internal/testhost"
)

func TestToolsRunAsTheOwnerAndRootIsNoDeputy(t *testing.T) {
	testhost.NeedRoot(t)
	base := testhost.Dir(t)
	testhost.Write(t, base+"/private/inner/file", "secret")
	testhost.Must(t, errors.Join(os.Chmod(base+"/private", 0o700), os.Mkdir(base+"/root", 0o700), os.Chown(base+"/root", 4242, 4243)))
	options := cage.Options{Owner: &cage.Owner{UID: 4242, GID: 4243, Groups: []int{4244}}}

	session := open(t, rooted(base+"/root"), options)
	got := shell(t, session, base+"/root", "touch made ~/made /tmp/made && echo $(id -u) $(id -G) >/dev/stdout")
	expect(t, "the tool's ids", got, "4242 4243 4244\n")
	var made unix.Stat_t
	testhost.Must(t, unix.Stat(base+"/root/made", &made))
	expect(t, "the file's owner", made.Uid, 4242)

	if _, err := cage.Open(t.Context(), rooted(base+"/private/inner"), options); !errors.Is(err, os.ErrPermission) {
		t.Errorf("a root that the owner cannot reach: got %v", err)
	}
}

// inOwnMounts runs the test again in a mount namespace of its own, and reports
// whether this is that run.
func inOwnMounts(t *testing.T) bool {
	t.Helper()
	if testhost.NeedRoot(t); os.Getenv("CHIO_TEST_OWN_MOUNTS") != "" {
		return true
	}
	again := exec.CommandContext(t.Context(), "/proc/self/exe", "-test.run=^"+t.Name()+"$", "-test.v")
	again.Env, again.SysProcAttr = append(os.Environ(), "CHIO_TEST_OWN_MOUNTS=1"), &syscall.SysProcAttr{Unshareflags: unix.CLONE_NEWNS}
	if output, err := again.CombinedOutput(); err != nil || !strings.Contains(string(output), "--- PASS") {
		t.Errorf("%v: %s", err, strings.ReplaceAll(string(output), "\n", "\n| "))
	}
	return false
}

func mountAt(t *testing.T, kind, dir string) {
	t.Helper()
	testhost.Must(t, errors.Join(os.MkdirAll(dir, 0o755), unix.Mount("test", dir, kind, 0, "mode=755")))
	t.Cleanup(func() { testhost.Must(t, unix.Unmount(dir, unix.MNT_DETACH)) })
}

func TestAMaskStaysOffASharedMount(t *testing.T) {
	if !inOwnMounts(t) {
		return
	}
	root := testhost.Dir(t) + "/root"
	mountAt(t, "tmpfs", root)
	mountAt(t, "tmpfs", root+"/inner")
	testhost.Must(t, unix.Mount("", root, "", unix.MS_SHARED|unix.MS_REC, ""))
	secrets := []string{testhost.Write(t, root+"/.env", "secret"), testhost.Write(t, root+"/inner/.env", "secret")}
	testhost.Write(t, root+"/inner/plain", "plain")
	before, _ := os.ReadFile("/proc/self/mountinfo")
	for _, options := range []cage.Options{{}, {SingleCall: true}} {
		session := open(t, rooted(root, cage.Rule{Glob: ".env", Effect: cage.Hide}), options)
		during, _ := os.ReadFile("/proc/self/mountinfo")
		expect(t, "the host's mounts", string(during), string(before))
		for _, path := range secrets {
			content, _ := os.ReadFile(path)
			expect(t, "the host's file", string(content), "secret")
		}
		expect(t, "the tool's reading", shell(t, session, root, "cat .env inner/.env inner/plain"), "plain")
	}
}

// ramfs cannot be idmapped, so there the files must be masked one by one.
func TestRootReadsAToolchainAsAStrangerWould(t *testing.T) {
	if !inOwnMounts(t) {
		return
	}
	base := testhost.Dir(t)
	mountAt(t, "ramfs", base+"/masked")
	for _, dir := range []string{base + "/idmapped", base + "/masked"} {
		testhost.Write(t, dir+"/public", "public")
		testhost.Write(t, dir+"/closed/file", "secret")
		testhost.Must(t, errors.Join(os.Chmod(testhost.Write(t, dir+"/private", "secret"), 0o640), os.Chmod(dir+"/closed", 0o750)))
		session := open(t, cage.Plan{Grants: []cage.Grant{{Path: dir, Access: cage.Toolchain}}}, cage.Options{})
		expect(t, dir, shell(t, session, dir, "cat private closed/file public"), "public")
	}
}

func TestRootReadsProcAsAStrangerWould(t *testing.T) {
	testhost.NeedRoot(t)
	const script = `find /proc -path '/proc/[0-9]*' -prune -o -path /proc/sys/net -prune -o -type f \( -writable -o -readable ! -perm -004 \) -print
		test -r /proc/meminfo && echo readable`
	expect(t, "what root alone may use", shell(t, open(t, cage.Plan{}, cage.Options{}), "", script), "readable\n")
}
