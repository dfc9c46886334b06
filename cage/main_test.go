package cage_test

import (
	"bytes"
	"os"
	"testing"

	"github.com/chio-node/chio-node/cage"
	"github.com/chio-node/chio-node/internal/selftest/probe"
	"github.com/chio-node/chio-node/internal/testhost"
)

func TestMain(m *testing.M) {
	probe.Main()
	os.Exit(m.Run())
}

func rooted(root string, rules ...cage.Rule) cage.Plan {
	return cage.Plan{Grants: []cage.Grant{{Path: root, Access: cage.Root}}, Rules: rules}
}

func open(t testing.TB, plan cage.Plan, options cage.Options) *cage.Session {
	t.Helper()
	testhost.NeedCage(t)
	session, err := cage.Open(t.Context(), plan, options)
	testhost.Must(t, err)
	t.Cleanup(func() { testhost.Must(t, session.Close()) })
	return session
}

// shell runs a script in dir, and returns its stdout.
func shell(t testing.TB, session *cage.Session, dir, script string) string {
	t.Helper()
	var output bytes.Buffer
	_, err := session.Run(t.Context(), cage.Call{Argv: []string{"sh", "-c", script}, Dir: dir, Stdout: &output})
	testhost.Must(t, err)
	return output.String()
}

func expect[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %#v, want %#v", what, got, want)
	}
}
