package capability

import (
	"crypto"
	"encoding/json"
	"errors"
	"fmt"
)

// ManifestSchema names the format of manifests.
const ManifestSchema = "chio.manifest.v1"

// A Manifest is a tool server's account of itself. What it leaves unset is signed as null.
type Manifest struct {
	Schema      string       `json:"schema"`
	Server      string       `json:"server_id"`
	Name        string       `json:"name"`
	Description *string      `json:"description"`
	Version     string       `json:"version"`
	Tools       []Tool       `json:"tools"`
	ServerTools []string     `json:"server_tools,omitempty"`
	Permissions *Permissions `json:"required_permissions"`
	PublicKey   Key          `json:"public_key"`
}

// A Tool is one of a [Manifest].
type Tool struct {
	Name           string          `json:"name"`
	Description    string          `json:"description"`
	InputSchema    json.RawMessage `json:"input_schema"`
	OutputSchema   json.RawMessage `json:"output_schema,omitempty"`
	Pricing        *Pricing        `json:"pricing,omitempty"`
	HasSideEffects bool            `json:"has_side_effects"`
	LatencyHint    *string         `json:"latency_hint"` // instant, fast, moderate or slow
}

// Pricing is what a [Tool] charges.
type Pricing struct {
	Model       string  `json:"pricing_model"` // flat, per_invocation, per_unit or hybrid
	BasePrice   *Amount `json:"base_price,omitempty"`
	UnitPrice   *Amount `json:"unit_price,omitempty"`
	BillingUnit string  `json:"billing_unit,omitempty"`
}

// Permissions are what a server says that it needs.
type Permissions struct {
	ReadPaths  []string `json:"read_paths"`
	WritePaths []string `json:"write_paths"`
	Hosts      []string `json:"network_hosts"`
	Variables  []string `json:"environment_variables"`
}

// A SignedManifest is a manifest with its signature.
type SignedManifest struct {
	Manifest  Manifest `json:"manifest"`
	Signature string   `json:"signature"`
	Signer    Key      `json:"signer_key"`
}

// The ways, besides [ErrSignature], in which [SignedManifest.Verify] fails.
var (
	ErrManifest    = errors.New("the manifest is malformed")
	ErrManifestKey = errors.New("the manifest names another key than its signer's")
	ErrSigner      = errors.New("the manifest's signer is not trusted")
)

// SignManifest fills in the manifest's schema and key, and signs it.
func SignManifest(m Manifest, signer crypto.Signer) (SignedManifest, error) {
	m.Schema, m.PublicKey = ManifestSchema, KeyOf(signer)
	if err := m.check(); err != nil {
		return SignedManifest{}, err
	}
	signature, err := sign(signer, m)
	return SignedManifest{m, signature, m.PublicKey}, err
}

// ParseManifest reads a signed manifest from JSON. It does not verify it.
func ParseManifest(text []byte) (SignedManifest, error) {
	signed, err := parse[SignedManifest](text)
	if err != nil {
		return SignedManifest{}, fmt.Errorf("not a signed manifest: %w", err)
	}
	return signed, nil
}

// Verify returns nil if the manifest is well formed, and the trusted key is both its
// own and its signer's. The error matches each fault that applies.
func (s SignedManifest) Verify(trusted Key) error {
	faults := []error{s.Manifest.check()}
	if !signedBy(s.Signer, s.Manifest, s.Signature) {
		faults = append(faults, ErrSignature)
	}
	if !s.Signer.is(s.Manifest.PublicKey) {
		faults = append(faults, ErrManifestKey)
	}
	if !s.Signer.is(trusted) {
		faults = append(faults, ErrSigner)
	}
	return errors.Join(faults...)
}

func (m *Manifest) check() error {
	if m.Schema != ManifestSchema || len(m.Tools) == 0 {
		return fmt.Errorf("%w: it needs the schema %s and a tool", ErrManifest, ManifestSchema)
	}
	seen := map[string]bool{}
	for _, tool := range m.Tools {
		if seen[tool.Name] {
			return fmt.Errorf("%w: two tools are named %.80q", ErrManifest, tool.Name)
		}
		seen[tool.Name] = true
	}
	return nil
}
