package capability

import (
	"cmp"
	"encoding/json"
	"errors"
	"testing"
	"time"

	"github.com/chio-node/chio-node/internal/canonical"
	"github.com/chio-node/chio-node/internal/vectors"
)

func TestTokenVectors(t *testing.T) {
	type findings struct {
		Chain     bool   `json:"delegation_chain_valid"`
		Signature bool   `json:"signature_valid"`
		Time      bool   `json:"time_valid"`
		Status    string `json:"time_status"`
	}
	type vector struct {
		ID         string
		Capability json.RawMessage
		Body       string `json:"capability_body_canonical_json"`
		At         int64  `json:"verify_at"`
		Expected   findings
		Depth      int       `json:"max_delegation_depth"`
		AtDepth    *findings `json:"expected_with_max_delegation_depth"`
	}
	vectors.Each(t, vectors.Load[struct{ Cases []vector }](t, "chio/capability/v1.json").Cases, func(v vector) {
		token, err := Parse(v.Capability)
		if err != nil {
			t.Fatalf("%s: %v", v.ID, err)
		}
		examine := func(depth int) findings {
			life := token.CheckTime(time.Unix(v.At, 0))
			status := map[error]string{nil: "valid", ErrExpired: "expired", ErrNotYetValid: "not_yet_valid"}[errors.Unwrap(life)]
			return findings{token.CheckChain(depth) == nil, token.CheckSignature() == nil, life == nil, status}
		}
		if got := examine(100); got != v.Expected {
			t.Errorf("%s: got %+v, want %+v", v.ID, got, v.Expected)
		}
		if got := examine(cmp.Or(v.Depth, 100)); v.AtDepth != nil && got != *v.AtDepth {
			t.Errorf("%s at depth %d: got %+v", v.ID, v.Depth, got)
		}
		token.Signature = ""
		if body, _ := canonical.Marshal(token); string(body) != v.Body {
			t.Errorf("%s: the body is %s", v.ID, body)
		}
	})
}

func TestManifestVectors(t *testing.T) {
	type findings struct {
		Matches   bool `json:"embedded_public_key_matches_signer"`
		KeyValid  bool `json:"embedded_public_key_valid"`
		Signature bool `json:"signature_valid"`
		Structure bool `json:"structure_valid"`
	}
	type vector struct {
		ID       string
		Signed   json.RawMessage `json:"signed_manifest"`
		Body     string          `json:"manifest_body_canonical_json"`
		Expected findings
	}
	vectors.Each(t, vectors.Load[struct{ Cases []vector }](t, "chio/manifest/v1.json").Cases, func(v vector) {
		signed, err := ParseManifest(v.Signed)
		if err != nil {
			t.Fatalf("%s: %v", v.ID, err)
		}
		_, keyErr := ParseKey(string(signed.Manifest.PublicKey))
		err = signed.Verify(signed.Signer)
		if got := (findings{!errors.Is(err, ErrManifestKey), keyErr == nil, !errors.Is(err, ErrSignature), !errors.Is(err, ErrManifest)}); got != v.Expected {
			t.Errorf("%s: got %+v, want %+v", v.ID, got, v.Expected)
		}
		if body, _ := canonical.Marshal(signed.Manifest); string(body) != v.Body {
			t.Errorf("%s: the body is %s", v.ID, body)
		}
	})
}
