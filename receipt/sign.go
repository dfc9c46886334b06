package receipt

import (
	"bytes"
	"crypto"
	"crypto/ed25519"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/chio-node/chio-node/internal/canonical"
)

// The ways in which [Receipt.Verify] fails. Its error matches each that applies.
var (
	ErrID            = errors.New("the id is not the hash of the receipt")
	ErrSignature     = errors.New("the signature is invalid")
	ErrParameterHash = errors.New("the parameter hash is not that of the parameters")
	ErrUntrusted     = errors.New("the signing key is not trusted")
)

const nonceMember = "chio_receipt_signing_nonce"

// Sign returns r with its key, id and signature. The signer must hold an
// Ed25519 key. An empty boundary class and trust level become those of the kind.
//
// If r has an id, that is taken as a provisional one and kept in the metadata,
// so that two calls which are alike in all else get different receipts.
func Sign(r Receipt, signer crypto.Signer) (Receipt, error) {
	public, ok := signer.Public().(ed25519.PublicKey)
	if !ok {
		return Receipt{}, errors.New("receipts are signed with Ed25519 keys only")
	}
	key := hex.EncodeToString(public)
	if r.KernelKey != "" && normalHex(r.KernelKey) != key {
		return Receipt{}, errors.New("the signer does not hold the receipt's kernel key")
	}
	r.KernelKey, r.Algorithm = key, ""
	if r.BoundaryClass == "" && r.TrustLevel == "" {
		r.BoundaryClass, r.TrustLevel = standings[r.Kind][0], standings[r.Kind][1]
	}
	if err := r.coherent(); err != nil {
		return Receipt{}, err
	}
	var err error
	if r.Metadata, err = withNonce(r.Metadata, strings.TrimSpace(r.ID)); err != nil {
		return Receipt{}, err
	}
	body, err := r.body()
	if err != nil {
		return Receipt{}, err
	}
	if len(body) > MaxSize-envelopeSize {
		return Receipt{}, errTooLarge
	}
	r.ID = canonical.Hash(body)
	signature, err := signer.Sign(nil, signedBytes(body, r.ID), crypto.Hash(0))
	if err != nil {
		return Receipt{}, err
	}
	r.Signature = hex.EncodeToString(signature)
	return r, nil
}

// Verify checks the receipt's coherence, id, signature and parameter hash, and
// that one of the trusted keys signed it. An incoherent receipt counts as one
// with an invalid signature.
func (r Receipt) Verify(trusted ...ed25519.PublicKey) error {
	body, err := r.body()
	if err != nil {
		return fmt.Errorf("%w: %w", ErrSignature, err)
	}
	var faults []error
	key, keyErr := ParseKey(r.KernelKey)
	if canonical.Hash(body) != r.ID {
		faults = append(faults, ErrID, ErrSignature)
	} else if err := errors.Join(r.coherent(), keyErr); err != nil {
		faults = append(faults, fmt.Errorf("%w: %w", ErrSignature, err))
	} else if !verifies(key, signedBytes(body, r.ID), r.Signature) {
		faults = append(faults, ErrSignature)
	}
	if action, err := NewAction(r.Action.Parameters); err != nil || action.ParameterHash != r.Action.ParameterHash {
		faults = append(faults, ErrParameterHash)
	}
	if !slices.ContainsFunc(trusted, func(t ed25519.PublicKey) bool { return t.Equal(key) }) {
		faults = append(faults, ErrUntrusted)
	}
	return errors.Join(faults...)
}

// ParseKey reads an Ed25519 public key from hex, in either case, with or without 0x.
func ParseKey(text string) (ed25519.PublicKey, error) {
	key, err := hex.DecodeString(normalHex(text))
	if err != nil || len(key) != ed25519.PublicKeySize {
		return nil, fmt.Errorf("%.80q is not an Ed25519 public key of 64 hex digits", text)
	}
	return key, nil
}

func verifies(key ed25519.PublicKey, message []byte, signatureHex string) bool {
	signature, err := hex.DecodeString(normalHex(signatureHex))
	return err == nil && ed25519.Verify(key, message, signature)
}

func normalHex(text string) string {
	return strings.TrimPrefix(strings.ToLower(text), "0x")
}

func (r Receipt) body() ([]byte, error) {
	r.ID, r.Algorithm, r.Signature = "", "", ""
	r.KernelKey = normalHex(r.KernelKey)
	if isNull(r.Metadata) {
		r.Metadata = nil
	}
	return r.Marshal()
}

// signedBytes is canonical as it stands: "body" sorts before "id", and id is hex.
func signedBytes(body []byte, id string) []byte {
	return slices.Concat([]byte(`{"body":`), body, []byte(`,"id":"`+id+`"}`))
}

func isNull(text json.RawMessage) bool {
	text = bytes.TrimSpace(text)
	return len(text) == 0 || string(text) == "null"
}

func withNonce(metadata json.RawMessage, nonce string) (_ json.RawMessage, err error) {
	if nonce == "" {
		return metadata, nil
	}
	members := map[string]json.RawMessage{}
	if !isNull(metadata) && json.Unmarshal(metadata, &members) != nil {
		members = map[string]json.RawMessage{"original_metadata": metadata}
	}
	if members[nonceMember], err = json.Marshal(nonce); err != nil {
		return nil, err
	}
	return canonical.Marshal(members)
}
