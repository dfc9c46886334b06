// Package witness cosigns the checkpoints of logs that only grow (c2sp.org/tlog-witness).
package witness

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/chio-node/chio-node/internal/config"
	"github.com/chio-node/chio-node/internal/merkle"
	"github.com/chio-node/chio-node/internal/store"
	"github.com/chio-node/chio-node/internal/vault"
	"github.com/chio-node/chio-node/keyring"
)

// A Witness is safe for concurrent use, also by several processes.
type Witness struct {
	keyring.Witness
	key  ed25519.PrivateKey
	seen *store.Cosigned
	log  *slog.Logger
	logs atomic.Pointer[Logs]
}

// Open makes the state directory's witness on first use. Without a name it has one that is made of its key.
func Open(ctx context.Context, settings *config.Config, name string, log *slog.Logger) (_ *Witness, err error) {
	if err := os.MkdirAll(settings.StateDir, 0o700); err != nil {
		return nil, err
	}
	w := &Witness{log: log}
	if w.seen, err = store.OpenCosigned(ctx, filepath.Join(settings.StateDir, "witness.db")); err != nil {
		return nil, err
	} else if w.key, err = ownKey(ctx, w.seen, vault.New(&settings.Keyring, filepath.Join(settings.StateDir, "witness.secret"))); err != nil {
		return nil, errors.Join(err, w.Close())
	}
	if w.Key, w.Name = keyring.KeyOf(w.key), name; name == "" {
		w.Name = fmt.Sprintf("chio-witness/%.8s", w.Key)
	}
	if new(keyring.Witness).UnmarshalText([]byte(w.String())) != nil {
		return nil, errors.Join(fmt.Errorf("the name %.200q has a space or a plus, or more than 255 bytes", name), w.Close())
	}
	w.Know(Logs{})
	return w, nil
}

func ownKey(ctx context.Context, seen *store.Cosigned, v *vault.Vault) (ed25519.PrivateKey, error) {
	err := v.Reseal(ctx, seen.Secrets)
	var sealed store.Secret
	if err == nil {
		err = seen.Change(ctx, func(all []store.Secret) (_ []store.Secret, err error) {
			if len(all) > 0 {
				sealed = all[0]
			} else if _, key, keyErr := ed25519.GenerateKey(nil); keyErr != nil {
				return nil, keyErr
			} else {
				sealed, err = v.Seal(ctx, store.Cosigning, key)
			}
			return []store.Secret{sealed}, err
		})
	}
	if err != nil {
		return nil, err
	}
	return v.Unseal(ctx, sealed)
}

// Close releases the database.
func (w *Witness) Close() error { return w.seen.Close() }

// Know replaces the logs that it cosigns. It forgets nothing of what it has seen.
func (w *Witness) Know(logs Logs) { w.logs.Store(&logs) }

// The ways in which a checkpoint is refused, besides [keyring.ErrMalformed] and a [conflict].
var (
	errUnknown   = errors.New("this witness does not know the log")
	errSignature = errors.New("no key of the log has signed the checkpoint")
	errProof     = errors.New("the proof does not join the checkpoint to the last")
)

// A conflict has the size that was last cosigned.
type conflict int64

func (c conflict) Error() string { return fmt.Sprint(int64(c)) }

// add returns the cosignature's line once the checkpoint is on disk.
func (w *Witness) add(ctx context.Context, r *request) (line []byte, _ error) {
	keys := (*w.logs.Load())[r.head.Origin]
	if len(keys) == 0 {
		return nil, errUnknown
	}
	signed, err := note.Open(r.checkpoint, note.VerifierList(keys...))
	if err != nil {
		return nil, errSignature
	} else if r.old > r.head.Size {
		return nil, fmt.Errorf("%w: the old size is above the checkpoint's", keyring.ErrMalformed)
	}
	// What nobody it knows has signed is not kept.
	checkpoint, err := note.Sign(&note.Note{Text: signed.Text, Sigs: signed.Sigs})
	if err != nil {
		return nil, err
	}
	err = w.seen.Advance(ctx, r.head.Origin, func(last []byte) (_ []byte, err error) {
		if err := w.joins(last, r); err != nil {
			return nil, err
		}
		line, err = keyring.Cosign(checkpoint, w.Name, w.key, time.Now())
		return append(checkpoint, line...), err
	})
	if err != nil {
		return nil, err
	}
	return line, nil
}

func (w *Witness) joins(checkpoint []byte, r *request) (err error) {
	last := keyring.Head{Root: new(merkle.Frontier).Root()}
	if checkpoint != nil {
		if last, err = keyring.ParseCheckpoint(checkpoint); err != nil {
			return store.ErrCorrupt
		}
	}
	switch {
	case r.old != last.Size:
		return conflict(last.Size)
	case r.old == 0 && len(r.proof) == 0 && (r.head.Size > 0 || r.head.Root == last.Root):
		return nil
	case r.old == 0:
		return errProof
	case tlog.CheckTree(r.proof, r.head.Size, r.head.Root, last.Size, last.Root) == nil:
		return nil
	}
	w.log.Warn("a log has signed a checkpoint that does not join its last", "last", string(checkpoint), "checkpoint", string(r.checkpoint))
	return errProof
}
