package store

import (
	"crypto/ed25519"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// ReadKey reads the signing key: the 64 hex digits of an Ed25519 seed.
func ReadKey(path string) (ed25519.PrivateKey, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, &Error{path, errors.Unwrap(err)}
	}
	seed, err := hex.DecodeString(strings.TrimSpace(string(text)))
	if err != nil || len(seed) != ed25519.SeedSize {
		return nil, &Error{path, fmt.Errorf("%w: it does not hold 64 hex digits", ErrCorrupt)}
	}
	return ed25519.NewKeyFromSeed(seed), nil
}

// CreateKey makes a signing key at path unless one is there, and returns
// whichever is. Of several processes that race, all get the same key.
func CreateKey(path string) (ed25519.PrivateKey, error) {
	if err := publishSeed(path); err != nil {
		return nil, &Error{path, err}
	}
	return ReadKey(path)
}

func publishSeed(path string) error {
	draft, err := os.CreateTemp(filepath.Dir(path), ".key-*")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	seed := make([]byte, ed25519.SeedSize)
	rand.Read(seed)
	_, err = fmt.Fprintf(draft, "%x\n", seed)
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	// Unlike a rename, a link never replaces a rival's key.
	if err := os.Link(draft.Name(), path); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
