package capability

import (
	"crypto"
	"crypto/rand"
	"fmt"
	"time"

	"github.com/chio-node/chio-node/internal/canonical"
)

const proofSchema = "chio.dpop_proof.v1"

// A proof is fresh for this long, and may be this far ahead of the clock, in seconds.
const (
	proofLife = 300
	proofSkew = 30
)

// A Proof shows that one call comes from the holder of a token's key.
type Proof struct {
	Body      ProofBody `json:"body"`
	Signature string    `json:"signature"`
}

// A ProofBody is what a [Proof] signs.
type ProofBody struct {
	Schema       string `json:"schema"`
	CapabilityID string `json:"capability_id"`
	Server       string `json:"tool_server"`
	Tool         string `json:"tool_name"`
	ActionHash   string `json:"action_hash"`
	Nonce        string `json:"nonce"`
	IssuedAt     uint64 `json:"issued_at"`
	AgentKey     Key    `json:"agent_key"`
}

func (t Token) proofBody(call *Call, nonce string, issuedAt uint64) (ProofBody, error) {
	text, err := canonical.Marshal(call.Arguments)
	return ProofBody{proofSchema, t.ID, call.Server, call.Tool, canonical.Hash(text), nonce, issuedAt, t.Subject.normal()}, err
}

// Prove signs a call with the key of the token's subject.
func (t Token) Prove(holder crypto.Signer, call Call, now time.Time) (p Proof, err error) {
	if p.Body, err = t.proofBody(&call, rand.Text(), uint64(max(now.Unix(), 0))); err != nil {
		return p, err
	}
	p.Signature, err = sign(holder, p.Body)
	return p, err
}

// CheckProof returns [ErrProof] unless the proof is the subject's, fresh, and for
// this very call. The draw is its nonce: a proof whose draw does not fit is a replay.
func (t Token) CheckProof(p *Proof, call Call, now time.Time) (Draw, error) {
	if p == nil {
		return Draw{}, fmt.Errorf("%w: the grant requires one, and the call has none", ErrProof)
	}
	given, at := p.Body, uint64(max(now.Unix(), 0))
	given.AgentKey = given.AgentKey.normal()
	switch wanted, err := t.proofBody(&call, given.Nonce, given.IssuedAt); {
	case err != nil || given != wanted:
		return Draw{}, fmt.Errorf("%w: it is for another call, token or key", ErrProof)
	case !signedBy(t.Subject, given, p.Signature):
		return Draw{}, fmt.Errorf("%w: the capability's subject did not sign it", ErrProof)
	case given.IssuedAt > at+proofSkew || given.IssuedAt+proofLife < at:
		return Draw{}, fmt.Errorf("%w: it is not fresh", ErrProof)
	}
	key := "nonce " + canonical.Hash(fmt.Appendf(nil, "%q %q", t.ID, given.Nonce))
	return Draw{Key: key, Amount: 1, Capacity: 1, Until: moment(given.IssuedAt + proofLife + 1)}, nil
}
