package capability

import (
	"crypto"
	"crypto/ed25519"
	"encoding/hex"
	"encoding/json"
	"errors"
	"strings"

	"github.com/chio-node/chio-node/internal/canonical"
	"github.com/chio-node/chio-node/receipt"
)

// MaxSize is the largest token or manifest, in bytes of JSON, that is signed or parsed.
const MaxSize = 1 << 20

var errTooLarge = errors.New("it is larger than 1 MiB")

// A Key is an Ed25519 public key in hex. Upper case and a leading 0x make no difference.
type Key string

// KeyOf returns the public half of a signer's key, or nothing if that is not Ed25519.
func KeyOf(signer crypto.Signer) Key {
	public, _ := signer.Public().(ed25519.PublicKey)
	return Key(hex.EncodeToString(public))
}

// ParseKey reads a key from hex.
func ParseKey(text string) (Key, error) {
	public, err := receipt.ParseKey(text)
	return Key(hex.EncodeToString(public)), err
}

func (k Key) normal() Key { return Key(strings.TrimPrefix(strings.ToLower(string(k)), "0x")) }

func (k Key) is(other Key) bool { return k != "" && k.normal() == other.normal() }

func sign[T any](signer crypto.Signer, body T) (signature string, _ error) {
	if KeyOf(signer) == "" {
		return "", errors.New("only Ed25519 keys can sign")
	}
	message, err := canonical.Marshal(body)
	if err != nil {
		return "", err
	} else if len(message) > MaxSize/2 {
		return "", errors.New("it would be larger than 512 KiB")
	}
	raw, err := signer.Sign(nil, message, crypto.Hash(0))
	return hex.EncodeToString(raw), err
}

func signedBy[T any](key Key, body T, signature string) bool {
	public, keyErr := receipt.ParseKey(string(key))
	message, bodyErr := canonical.Marshal(body)
	raw, hexErr := hex.DecodeString(string(Key(signature).normal()))
	return errors.Join(keyErr, bodyErr, hexErr) == nil && ed25519.Verify(public, message, raw)
}

func parse[T any](text []byte) (value T, err error) {
	if len(text) > MaxSize {
		return value, errTooLarge
	}
	if text, err = canonical.Transform(text); err != nil {
		return value, err
	}
	if err := json.Unmarshal(text, &value); err != nil {
		return value, err
	}
	return value, canonical.Exact(text, value)
}
