// Package testhost skips the tests that this host cannot run. CI fails if a test
// is skipped on every host and guest.
package testhost

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"testing"

	"github.com/chio-node/chio-node/internal/cgroup"
	"github.com/chio-node/chio-node/internal/hostpath"
)

// NeedCage skips a test that makes a cage, if it runs inside one.
func NeedCage(t testing.TB) {
	t.Helper()
	if os.Getenv("CHIO_CAGE") != "" {
		t.Skip("no cage can be made within a cage")
	}
}

// NeedPrograms skips a test unless all of them are installed.
func NeedPrograms(t testing.TB, programs ...string) {
	t.Helper()
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			t.Skip(err)
		}
	}
}

// NeedRoot skips a test unless it has root's capabilities.
func NeedRoot(t testing.TB) {
	t.Helper()
	if NeedCage(t); os.Geteuid() != 0 {
		t.Skip("it needs root")
	}
}

// CanLimit reports whether a systemd runs for this user, with the cgroup v2 controllers.
// An ordinary user has one only when logged in, and not under su or in a service.
func CanLimit() bool {
	manager := "/run/systemd/system"
	if uid := os.Geteuid(); uid != 0 {
		manager = fmt.Sprintf("/run/user/%d/bus", uid)
	}
	available, _ := cgroup.Available()
	_, err := os.Stat(manager)
	return err == nil && slices.Contains(available, "memory") && slices.Contains(available, "pids")
}

// Dir returns a temporary directory that any user may enter, with no link in its
// path. It is removed whatever modes the test leaves in it.
func Dir(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "chio-test-") //nolint:usetesting // t.TempDir is private, and too long for sockets.
	Must(t, err)
	t.Cleanup(func() { Must(t, hostpath.RemoveAll(dir)) })
	Must(t, os.Chmod(dir, 0o755))
	resolved, _, err := hostpath.Trace(dir)
	Must(t, err)
	return resolved
}

// Must ends the test if err is not nil.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// FreePort returns one of loopback's on which nothing listened a moment ago.
func FreePort(t testing.TB) uint16 {
	t.Helper()
	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	Must(t, err)
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).AddrPort().Port()
}
