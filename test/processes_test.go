package test

import (
	"os"
	"testing"

	"github.com/chio-node/chio-node/internal/testhost"
)

// TestProcesses covers a tool's processes, streams and account, without a node and with one.
func TestProcesses(t *testing.T) {
	t.Run("caged", func(t *testing.T) { runScripts(t, "processes", embedded) })
	t.Run("hosted", func(t *testing.T) { runScripts(t, "processes", hosted) })
}

// TestAUserOfADirectoryService has systemd's service know a user, by records in a /run that only the test sees.
func TestAUserOfADirectoryService(t *testing.T) {
	d := newDesk(t)
	testhost.NeedPrograms(t, "unshare", "setpriv", "getent")
	if os.Geteuid() != 0 {
		t.Skip("it takes root to become another user")
	}
	const asMember = `
		mount -t tmpfs none /run && mkdir /run/userdb && chmod 755 .. && chown 61005 . ../home || exit
		echo '{"userName": "member", "uid": 61005, "gid": 61006, "realName": "A Member"}' >/run/userdb/61005.user
		echo '{"groupName": "members", "gid": 61006}' >/run/userdb/61006.group
		exec setpriv --reuid 61005 --regid 61006 --clear-groups "$@"`
	run := func(argv ...string) string {
		return d.output(append([]string{"unshare", "--mount", "sh", "-c", asMember, "sh"}, argv...)...)
	}
	const lookUp = "id -un; id -gn; getent passwd 61005 | cut -d: -f5"
	outside := run("sh", "-c", lookUp)
	if outside != "member\nmembers\nA Member\n" {
		t.Skipf("this host does not ask systemd for users: %s", outside)
	}
	if inside := run(chio, "run", "--", "sh", "-c", lookUp+"; id -u daemon"); inside != outside+"1\n" {
		t.Errorf("the tool finds %q", inside)
	}
	if inside := run(chio, "run", "--policy", "builtin:strict", "--", "sh", "-c", lookUp); inside != outside {
		t.Errorf("under a policy, the tool finds %q", inside)
	}
}
