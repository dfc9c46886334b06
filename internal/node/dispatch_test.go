package node

import (
	"context"
	"encoding/json"
	"os"
	"testing"

	"github.com/chio-node/chio-node/cage"
	"github.com/chio-node/chio-node/internal/config"
	"github.com/chio-node/chio-node/internal/planner"
	"github.com/chio-node/chio-node/internal/store"
	"github.com/chio-node/chio-node/internal/testhost"
	"github.com/chio-node/chio-node/receipt"
)

type rig struct {
	settings config.Config
	root     string
	session  *Session
}

func newRig(t *testing.T) rig {
	t.Helper()
	testhost.NeedCage(t)
	state, root := testhost.Dir(t), testhost.Dir(t)
	launch := planner.Launch{Plan: cage.Plan{Grants: []cage.Grant{{Path: root, Access: cage.Root}}}, Dir: root}
	session := OpenSession(t.Context(), launch, cage.Options{})
	t.Cleanup(func() { testhost.Must(t, session.Close()) })
	return rig{config.Config{StateDir: state, SessionDB: state + "/sessions.db", ReceiptDB: state + "/receipts.db"}, root, session}
}

func (r rig) start(t *testing.T) *Engine {
	t.Helper()
	engine, err := Start(t.Context(), r.settings)
	testhost.Must(t, err)
	testhost.Must(t, engine.Ready())
	return engine
}

func (r rig) verdicts(t *testing.T) (verdicts string) {
	t.Helper()
	log, err := store.OpenReader(t.Context(), r.settings.ReceiptDB)
	testhost.Must(t, err)
	defer log.Close()
	entries, err := log.After(t.Context(), 0)
	testhost.Must(t, err)
	for _, entry := range entries {
		var signed receipt.Receipt
		testhost.Must(t, json.Unmarshal(entry.Text, &signed))
		verdicts += string(signed.Decision.Verdict) + " "
	}
	return verdicts
}

// onOutput is a writer that acts when the tool first prints.
type onOutput func()

func (act onOutput) Write(data []byte) (int, error) {
	act()
	return len(data), nil
}

func TestNothingRunsWithoutItsCapture(t *testing.T) {
	r := newRig(t)
	engine := r.start(t)
	_, err := engine.Dispatch(t.Context(), r.session, r.session.Command(cage.Call{Argv: []string{"touch", "first"}}, nil))
	testhost.Must(t, err)
	testhost.Must(t, engine.Close())
	_, err = engine.Dispatch(t.Context(), r.session, r.session.Command(cage.Call{Argv: []string{"touch", "second"}}, nil))
	if made, _ := os.ReadDir(r.root); err == nil || len(made) != 1 || r.verdicts(t) != "allow " {
		t.Fatalf("the root holds %v, and the log %q: %v", made, r.verdicts(t), err)
	}
}

func TestALostReceiptIsClosedOnceAsIncomplete(t *testing.T) {
	r := newRig(t)
	engine := r.start(t)
	reply, err := engine.Dispatch(t.Context(), r.session, r.session.Command(cage.Call{Argv: []string{"echo"}, Stdout: onOutput(func() { _ = engine.Close() })}, nil))
	if err == nil || reply.Receipt.ID != "" {
		t.Fatalf("the reply has receipt %q: %v", reply.Receipt.ID, err)
	}
	for range 2 {
		testhost.Must(t, r.start(t).Close())
	}
	if got := r.verdicts(t); got != "incomplete " {
		t.Fatalf("the log holds %q", got)
	}
}

func TestACancelledCallIsSigned(t *testing.T) {
	r := newRig(t)
	engine := r.start(t)
	defer engine.Close()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := engine.Dispatch(ctx, r.session, r.session.Command(cage.Call{Argv: []string{"sh", "-c", "echo; sleep 170"}, Stdout: onOutput(cancel)}, nil))
	if got := r.verdicts(t); err != nil || got != "cancelled " {
		t.Fatalf("the log holds %q: %v", got, err)
	}
}
