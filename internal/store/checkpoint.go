package store

import (
	"crypto"
	"crypto/ed25519"
	"crypto/sha256"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

// A Head is the size and root of the receipt log, which a C2SP checkpoint signs.
type Head struct {
	Origin string    `json:"origin"`
	Size   int64     `json:"size"`
	Root   tlog.Hash `json:"root"`
}

var emptyRoot = tlog.Hash(sha256.Sum256(nil))

func (h Head) text() string {
	return fmt.Sprintf("%s\n%d\n%s\n", h.Origin, h.Size, h.Root)
}

func noteVerifier(origin string, key ed25519.PublicKey) (note.Verifier, error) {
	encoded, err := note.NewEd25519VerifierKey(origin, key)
	if err != nil {
		return nil, err
	}
	return note.NewVerifier(encoded)
}

// noteSigner signs notes with a key that may live elsewhere.
type noteSigner struct {
	note.Verifier
	key crypto.Signer
}

func (s noteSigner) Sign(text []byte) ([]byte, error) {
	return s.key.Sign(nil, text, crypto.Hash(0))
}

func signCheckpoint(head Head, signer crypto.Signer) ([]byte, error) {
	verifier, err := noteVerifier(head.Origin, PublicKey(signer))
	if err != nil {
		return nil, err
	}
	return note.Sign(&note.Note{Text: head.text()}, noteSigner{verifier, signer})
}

// PublicKey returns nil for a signer of another algorithm, which nothing accepts.
func PublicKey(signer crypto.Signer) ed25519.PublicKey {
	key, _ := signer.Public().(ed25519.PublicKey)
	return key
}

// openCheckpoint returns the head that one of the trusted keys signed.
func openCheckpoint(checkpoint []byte, trusted []ed25519.PublicKey) (Head, error) {
	origin, _, _ := strings.Cut(string(checkpoint), "\n")
	var verifiers []note.Verifier
	for _, key := range trusted {
		verifier, err := noteVerifier(origin, key)
		if err != nil {
			return Head{}, errors.New("its checkpoint is malformed")
		}
		verifiers = append(verifiers, verifier)
	}
	signed, err := note.Open(checkpoint, note.VerifierList(verifiers...))
	if err != nil {
		return Head{}, errors.New("its checkpoint was changed, or was signed by another key")
	}
	if lines := strings.Split(signed.Text, "\n"); len(lines) == 4 {
		size, sizeErr := strconv.ParseInt(lines[1], 10, 64)
		root, rootErr := tlog.ParseHash(lines[2])
		if head := (Head{origin, size, root}); sizeErr == nil && rootErr == nil && size >= 0 && head.text() == signed.Text {
			return head, nil
		}
	}
	return Head{}, errors.New("its checkpoint is malformed")
}
