package capability

import (
	"crypto"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Schema names the format of tokens.
const Schema = "chio.capability.v1"

// A Token lets its subject use a scope from IssuedAt until just before ExpiresAt,
// which are Unix seconds.
type Token struct {
	Schema    string `json:"schema,omitempty"`
	ID        string `json:"id"`
	Issuer    Key    `json:"issuer"`
	Subject   Key    `json:"subject"`
	Scope     Scope  `json:"scope"`
	IssuedAt  uint64 `json:"issued_at"`
	ExpiresAt uint64 `json:"expires_at"`
	// Chain has a link for each ancestor, from the first.
	Chain []Link `json:"delegation_chain,omitempty"`

	Attenuations []Attenuation `json:"scope_attenuations,omitempty"`
	SubsetProof  *SubsetProof  `json:"attenuation_proof,omitempty"`

	// These are read so that the signature can be checked. No token that has one is admitted.
	AggregateBudget json.RawMessage   `json:"aggregate_invocation_budget,omitempty"`
	Caveats         []json.RawMessage `json:"caveats,omitempty"`
	BudgetShare     *uint16           `json:"budget_share_bps,omitempty"`

	Algorithm string `json:"algorithm,omitempty"` // a hint, never signed
	Signature string `json:"signature,omitempty"`
}

// Issue returns a token with a new id.
func Issue(issuer crypto.Signer, subject Key, scope Scope, from, until time.Time) (Token, error) {
	if from.Unix() < 0 || until.Unix() <= from.Unix() {
		return Token{}, errors.New("a token must be valid for a second at least")
	}
	return seal(issuer, Token{Subject: subject, Scope: scope, IssuedAt: uint64(from.Unix()), ExpiresAt: uint64(until.Unix())})
}

func seal(issuer crypto.Signer, t Token) (_ Token, err error) {
	t.Schema, t.ID, t.Issuer = Schema, "cap-"+strings.ToLower(rand.Text()), KeyOf(issuer)
	if t.Subject, err = ParseKey(string(t.Subject)); err != nil {
		return Token{}, fmt.Errorf("subject: %w", err)
	} else if err := t.Scope.Validate(); err != nil {
		return Token{}, err
	}
	t.Signature, err = sign(issuer, t)
	return t, err
}

// Parse reads a token from JSON. It does not verify it.
func Parse(text []byte) (Token, error) {
	t, err := parse[Token](text)
	if err == nil && (t.ID == "" || t.Signature == "") {
		err = errors.New("it lacks an id or a signature")
	}
	if err != nil {
		return Token{}, fmt.Errorf("not a capability token: %w", err)
	}
	return t, nil
}

// Lineage returns the ids of the token's ancestors, from the first, and then its own.
func (t Token) Lineage() (ids []string) {
	for _, link := range t.Chain {
		ids = append(ids, link.CapabilityID)
	}
	return append(ids, t.ID)
}

// CheckSignature returns [ErrSignature] unless the token's issuer signed it.
func (t Token) CheckSignature() error {
	body := t
	body.Schema, body.Algorithm, body.Signature = Schema, "", ""
	body.Issuer, body.Subject, body.Chain = t.Issuer.normal(), t.Subject.normal(), slices.Clone(t.Chain)
	for i := range body.Chain {
		body.Chain[i] = body.Chain[i].normal()
	}
	if t.Schema != "" && t.Schema != Schema {
		return fmt.Errorf("%w: its schema is %.80q", ErrSignature, t.Schema)
	} else if signedBy(t.Issuer, body, t.Signature) {
		return nil
	}
	// Tokens from before the schema was signed have none of the later features.
	if body.Schema = ""; t.unsupported() == "" && t.SubsetProof == nil && t.Attenuations == nil && signedBy(t.Issuer, body, t.Signature) {
		return nil
	}
	return ErrSignature
}

// CheckTime returns [ErrNotYetValid] or [ErrExpired] outside the token's life.
func (t Token) CheckTime(now time.Time) error {
	switch at := uint64(max(now.Unix(), 0)); {
	case at < t.IssuedAt:
		return fmt.Errorf("%w: it begins at %s", ErrNotYetValid, moment(t.IssuedAt).Format(time.RFC3339))
	case at >= t.ExpiresAt:
		return fmt.Errorf("%w: it ended at %s", ErrExpired, moment(t.ExpiresAt).Format(time.RFC3339))
	}
	return nil
}

// lastMoment is the end of the year 9999.
const lastMoment = 253402300799

func moment(seconds uint64) time.Time { return time.Unix(int64(min(seconds, lastMoment)), 0).UTC() }

func (t Token) unsupported() string {
	switch {
	case len(t.Caveats) > 0:
		return "caveats"
	case t.BudgetShare != nil:
		return "a budget share"
	case t.AggregateBudget != nil || slices.ContainsFunc(t.Chain, func(l Link) bool { return l.AggregateBudget != nil || l.CumulativeApproval != nil }):
		return "an aggregate budget or a cumulative approval"
	}
	return ""
}
