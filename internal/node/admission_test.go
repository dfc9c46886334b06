package node

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"errors"
	"testing"
	"time"

	"github.com/chio-node/chio-node/capability"
	"github.com/chio-node/chio-node/internal/config"
	"github.com/chio-node/chio-node/internal/planner"
	"github.com/chio-node/chio-node/internal/testhost"
	"github.com/chio-node/chio-node/receipt"
)

// A willingServer accepts anything, and counts its calls.
type willingServer struct{ calls int }

func (*willingServer) Terms(string) (capability.Tier, *capability.Amount) { return "", nil }

func (s *willingServer) Invoke(context.Context, *Invocation) (json.RawMessage, error) {
	s.calls++
	return []byte("{}"), nil
}

func TestACapabilityHoldsToItsServerAndTool(t *testing.T) {
	state := testhost.Dir(t)
	r := rig{settings: config.Config{StateDir: state, SessionDB: state + "/sessions.db", ReceiptDB: state + "/receipts.db"}}
	engine := r.start(t)
	defer engine.Close()
	pipeline, err := engine.Pipeline(t.Context(), &Terms{Tokens: true})
	testhost.Must(t, err)
	var one, other willingServer
	session := OpenCheck(planner.Launch{Pipeline: pipeline}, "full", map[string]ToolServer{"one": &one, "other": &other})
	grant := capability.Grant{Server: "one", Tool: "alpha", Operations: []capability.Operation{capability.Invoke}}
	token, err := engine.Issue(t.Context(), "", capability.Scope{Grants: []capability.Grant{grant}}, time.Hour)
	testhost.Must(t, err)

	key, err := hex.DecodeString(string(token.Issuer))
	testhost.Must(t, err)

	try := func(server, tool, rule string) {
		t.Helper()
		call := Call{Server: server, Tool: tool, Params: []byte("{}")}
		testhost.Must(t, engine.Present(t.Context(), &call, token, nil))
		reply, err := engine.Dispatch(t.Context(), session, call)
		if denial, denied := errors.AsType[*Denial](err); denied != (rule != "") || denied && denial.Rule != rule || !denied && err != nil {
			t.Errorf("%s/%s: %v", server, tool, err)
		}
		if signed := reply.Receipt; signed.Verify(key) != nil || signed.CapabilityID != token.ID || (signed.Decision.Verdict == receipt.Deny) != (rule != "") {
			t.Errorf("%s/%s: the receipt is %+v", server, tool, signed)
		}
		if one.calls != 1 || other.calls != 0 {
			t.Errorf("after %s/%s, the servers count %d and %d calls", server, tool, one.calls, other.calls)
		}
	}
	try("one", "alpha", "")
	try("one", "beta", "capability.scope")
	try("other", "alpha", "capability.scope")
	testhost.Must(t, engine.Revoke(t.Context(), token.ID))
	try("one", "alpha", "capability.revoked")
	if got := r.verdicts(t); got != "allow deny deny deny " {
		t.Errorf("the log holds %q", got)
	}
}
