package receipt

import (
	"cmp"
	"crypto/ed25519"
	"encoding/hex"
	"encoding/json"
	"errors"
	"testing"

	"github.com/chio-node/chio-node/internal/canonical"
	"github.com/chio-node/chio-node/internal/vectors"
)

func keyFromSeed(t *testing.T, seedHex string) ed25519.PrivateKey {
	t.Helper()
	seed, err := hex.DecodeString(seedHex)
	if err != nil {
		t.Fatal(err)
	}
	return ed25519.NewKeyFromSeed(seed)
}

func TestSigningVectors(t *testing.T) {
	type vector struct {
		ID        string
		JSON      string `json:"input_json"`
		Text      string `json:"input_utf8"`
		Key       string `json:"public_key_hex"`
		Signature string `json:"signature_hex"`
		Seed      string `json:"signing_key_seed_hex"`
		Valid     bool   `json:"expected_verify"`
	}
	file := vectors.Load[struct {
		Seed string   `json:"signing_key_seed_hex"`
		JSON []vector `json:"json_cases"`
		Text []vector `json:"utf8_cases"`
	}](t, "chio/signing/v1.json")
	vectors.Each(t, append(file.JSON, file.Text...), func(v vector) {
		key, err := ParseKey(v.Key)
		message := []byte(v.Text)
		if err == nil && v.JSON != "" {
			message, err = canonical.Transform([]byte(v.JSON))
		}
		if err != nil {
			t.Fatalf("%s: %v", v.ID, err)
		}
		if got := verifies(key, message, v.Signature); got != v.Valid {
			t.Errorf("%s: verifies = %v", v.ID, got)
		}
		ours := hex.EncodeToString(ed25519.Sign(keyFromSeed(t, cmp.Or(v.Seed, file.Seed)), message))
		if v.Valid && ours != v.Signature {
			t.Errorf("%s: signed %s, want %s", v.ID, ours, v.Signature)
		}
	})
}

func TestReceiptVectors(t *testing.T) {
	type vector struct {
		ID       string
		Receipt  json.RawMessage
		Unsigned string `json:"receipt_body_canonical_json"`
		Expected struct {
			ID            bool `json:"receipt_id_valid"`
			Signature     bool `json:"signature_valid"`
			ParameterHash bool `json:"parameter_hash_valid"`
			Trusted       bool `json:"signer_trusted"`
		}
	}
	file := vectors.Load[struct {
		Seed  string `json:"signing_key_seed_hex"`
		Cases []vector
	}](t, "chio/receipt/v1.json")
	key := keyFromSeed(t, file.Seed)
	vectors.Each(t, file.Cases, func(v vector) {
		r, err := Parse(v.Receipt)
		if err != nil {
			t.Fatalf("%s: %v", v.ID, err)
		}
		err = r.Verify()
		for fault, holds := range map[error]bool{
			ErrID: v.Expected.ID, ErrSignature: v.Expected.Signature,
			ErrParameterHash: v.Expected.ParameterHash, ErrUntrusted: v.Expected.Trusted,
		} {
			if errors.Is(err, fault) == holds {
				t.Errorf("%s: %q should be %v in: %v", v.ID, fault, !holds, err)
			}
		}

		blank := r
		blank.Signature = ""
		if got, _ := blank.Marshal(); string(got) != v.Unsigned {
			t.Errorf("%s: encoded\n%s\nwant\n%s", v.ID, got, v.Unsigned)
		}
		blank.ID = ""
		signed, err := Sign(blank, key)
		if v.Expected.Signature && (signed.ID != r.ID || signed.Signature != r.Signature) {
			t.Errorf("%s: signing again gave %s, %s, %v", v.ID, signed.ID, signed.Signature, err)
		}
		if v.Expected.ID && !v.Expected.Signature && err == nil {
			t.Errorf("%s: an incoherent receipt was signed", v.ID)
		}
	})
}
