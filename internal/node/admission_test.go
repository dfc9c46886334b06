package node

import (
	"context"
	"crypto/ed25519"
	"encoding/hex"
	"encoding/json"
	"errors"
	"testing"
	"time"

	"github.com/chio-node/chio-node/capability"
	"github.com/chio-node/chio-node/client"
	"github.com/chio-node/chio-node/internal/config"
	"github.com/chio-node/chio-node/internal/planner"
	"github.com/chio-node/chio-node/internal/testhost"
	"github.com/chio-node/chio-node/keyring"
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

func TestTokensOutliveARotationButNoRevocation(t *testing.T) {
	state := testhost.Dir(t)
	engine := rig{settings: config.Config{StateDir: state, SessionDB: state + "/sessions.db", ReceiptDB: state + "/receipts.db"}}.start(t)
	defer engine.Close()
	old, scope := engine.keeper.Signer(), capability.Scope{Grants: []capability.Grant{{Server: "one", Tool: "alpha", Operations: []capability.Operation{capability.Invoke, capability.Delegating}}}}
	_, holder, _ := ed25519.GenerateKey(nil)
	issued, err := engine.Issue(t.Context(), capability.KeyOf(holder), scope, time.Hour)
	testhost.Must(t, err)
	minted, err := capability.Issue(old, capability.KeyOf(holder), scope, time.Now(), time.Now().Add(time.Hour))
	testhost.Must(t, err)
	verifier, err := engine.Verifier(t.Context())
	testhost.Must(t, err)
	expect := func(when string, want ...bool) {
		t.Helper()
		for i, token := range []capability.Token{issued, minted} {
			if err := verifier.Verify(token, token.Subject, time.Now()); (err == nil) != want[i] || err != nil && !errors.Is(err, capability.ErrUntrusted) {
				t.Errorf("%s, token %d: %v", when, i+1, err)
			}
		}
	}
	_, err = engine.keeper.ChangeKeys(t.Context(), client.KeyOrder{Kind: keyring.Rotate})
	testhost.Must(t, err)
	expect("just after the rotation", true, true)
	heir, err := engine.Delegate(t.Context(), issued, holder, capability.Delegation{To: capability.KeyOf(holder), Scope: scope})
	if err != nil || heir.Issuer != capability.KeyOf(engine.keeper.Signer()) {
		t.Errorf("its heir is issued by %s, %v", heir.Issuer, err)
	}
	engine.now = func() time.Time { return time.Now().Add(lentFor) }
	expect("later", true, false)
	_, err = engine.keeper.ChangeKeys(t.Context(), client.KeyOrder{Kind: keyring.Revoke, Key: keyring.KeyOf(old)})
	testhost.Must(t, err)
	expect("after the revocation", false, false)
}
