// Package grant signs and reads the files that carry the authority for one pinned request.
package grant

import (
	"bytes"
	"crypto/ed25519"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/chio-node/chio-node/broker"
	"github.com/chio-node/chio-node/internal/canonical"
	"github.com/chio-node/chio-node/receipt"
)

// Schema is signed with the rest, so that no other signed document passes for a grant.
const Schema = "chio-node.broker-grant.v1"

// maxSize bounds a grant's file.
const maxSize = 64 << 10

// A Grant is a pin with its signature, which covers the canonical JSON of all else.
type Grant struct {
	Schema string `json:"schema"`
	broker.Pin
	Key       string `json:"key"`
	Signature string `json:"signature,omitempty"`
}

// Sign returns the grant for a pin.
func Sign(pin broker.Pin, key ed25519.PrivateKey) (Grant, error) {
	g := Grant{Schema: Schema, Pin: pin, Key: hex.EncodeToString(key.Public().(ed25519.PublicKey))}
	body, err := canonical.Marshal(g)
	if err != nil {
		return Grant{}, err
	} else if len(body) > maxSize/2 {
		return Grant{}, errors.New("the grant would be larger than 32 KiB")
	}
	g.Signature = hex.EncodeToString(ed25519.Sign(key, body))
	return g, nil
}

// Read returns the pin of a file that the trusted key has signed.
func Read(path string, trusted ed25519.PublicKey) (broker.Pin, error) {
	file, err := os.Open(path)
	if err != nil {
		return broker.Pin{}, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxSize+1))
	if err != nil {
		return broker.Pin{}, err
	}
	pin, err := Parse(text, trusted)
	if err != nil {
		return pin, fmt.Errorf("grant %s: %w", path, err)
	}
	return pin, nil
}

// Parse is like [Read] for a file that is in memory.
func Parse(text []byte, trusted ed25519.PublicKey) (broker.Pin, error) {
	if len(text) > maxSize {
		return broker.Pin{}, errors.New("it is larger than 64 KiB")
	}
	var g Grant
	given, err := canonical.Transform(text)
	if err == nil {
		err = json.Unmarshal(given, &g)
	}
	if err != nil {
		return broker.Pin{}, fmt.Errorf("it is not the JSON of a grant: %w", err)
	}
	if whole, err := canonical.Marshal(g); err != nil || g.Schema != Schema || !bytes.Equal(whole, given) {
		return broker.Pin{}, errors.New("its members are not those of " + Schema)
	}
	if key, err := receipt.ParseKey(g.Key); err != nil || !key.Equal(trusted) {
		return broker.Pin{}, errors.New("it was not signed with this state directory's key")
	}
	signature, _ := hex.DecodeString(g.Signature)
	g.Signature = ""
	if body, err := canonical.Marshal(g); err != nil || !ed25519.Verify(trusted, body, signature) {
		return broker.Pin{}, errors.New("its signature is invalid, so it was changed after it was signed")
	}
	return g.Pin, nil
}
