// Package custody keeps a state directory's keys with the receipt log that they sign. It makes
// the key events, and has witnesses cosign both logs. Any number of processes may do so at once.
package custody

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/chio-node/chio-node/internal/config"
	"github.com/chio-node/chio-node/internal/secret"
	"github.com/chio-node/chio-node/internal/store"
	"github.com/chio-node/chio-node/internal/vault"
	"github.com/chio-node/chio-node/keyring"
)

// A Ring is the key log with the private keys. It is safe for concurrent use.
type Ring struct {
	claim    *os.File
	keys     *store.Keys
	vault    *vault.Vault
	supplied []secret.Spec

	history atomic.Pointer[keyring.History]
	// signer is the key that was last known to be active, and could be had.
	signer atomic.Pointer[ed25519.PrivateKey]
	// catchingUp keeps an older history from replacing a newer.
	catchingUp sync.Mutex
}

// OpenRing makes the genesis on first use. It works without the private keys, so that they can be replaced.
func OpenRing(ctx context.Context, settings *config.Config) (_ *Ring, err error) {
	if err := os.MkdirAll(settings.StateDir, 0o700); err != nil {
		return nil, &store.Error{Path: settings.StateDir, Err: errors.Unwrap(err)}
	}
	r := &Ring{vault: vault.New(&settings.Keyring, settings.SecretFile()), supplied: settings.Keyring.Supplied}
	if r.claim, err = store.Claim(ctx, settings.StateDir); err != nil {
		return nil, err
	}
	if err = r.begin(ctx, settings); err == nil {
		err = r.vault.Reseal(ctx, r.keys.Secrets)
	}
	if err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

// ActiveKey opens the ring for one use of the key that signs.
func ActiveKey(ctx context.Context, settings *config.Config) (ed25519.PrivateKey, error) {
	r, err := OpenRing(ctx, settings)
	if err != nil {
		return nil, err
	}
	key, err := r.Active(ctx)
	return key, errors.Join(err, r.Close())
}

// Close releases the database.
func (r *Ring) Close() error { return r.end((*store.Keys).Close) }

func (r *Ring) end(how func(*store.Keys) error) error {
	defer r.claim.Close()
	if r.keys == nil {
		return nil
	}
	return how(r.keys)
}

// Current implements [store.Ring].
func (r *Ring) Current(ctx context.Context) (*keyring.History, error) {
	r.catchingUp.Lock()
	defer r.catchingUp.Unlock()
	history, err := r.keys.History(ctx, r.history.Load())
	if err == nil {
		r.history.Store(history)
	}
	return history, err
}

// Known returns the history as it was last read, at no cost.
func (r *Ring) Known() *keyring.History { return r.history.Load() }

// Active returns the key that signs now.
func (r *Ring) Active(ctx context.Context) (ed25519.PrivateKey, error) {
	history, err := r.Current(ctx)
	for err == nil {
		active := history.Active()
		key, missing := r.Private(ctx, active)
		if missing == nil {
			return key, nil
		}
		// Another process may have rotated since the history was read, which destroys the key.
		if history, err = r.Current(ctx); err == nil && history.Active() == active {
			return nil, missing
		}
	}
	return nil, err
}

// Signer is like [Ring.Active] at no cost, once that has succeeded. Another process may have rotated since.
func (r *Ring) Signer() ed25519.PrivateKey { return *r.signer.Load() }

// Retired returns the keys that have stopped, and are not known to be stolen.
func (r *Ring) Retired() (keys []ed25519.PublicKey) {
	for _, t := range r.Known().Tenures() {
		if t.Status == keyring.Retired {
			keys = append(keys, t.Key[:])
		}
	}
	return keys
}

// Private implements [store.Ring].
func (r *Ring) Private(ctx context.Context, key keyring.Key) (ed25519.PrivateKey, error) {
	if signer := r.signer.Load(); signer != nil && keyring.Key((*signer)[ed25519.SeedSize:]) == key {
		return *signer, nil
	}
	private, err := r.find(ctx, key)
	if err != nil {
		return nil, &store.Error{Path: r.keys.Path(), Err: err}
	}
	r.catchingUp.Lock()
	defer r.catchingUp.Unlock()
	if key == r.Known().Active() {
		r.signer.Store(&private)
	}
	return private, nil
}

func (r *Ring) find(ctx context.Context, key keyring.Key) (ed25519.PrivateKey, error) {
	all, err := r.keys.All(ctx)
	if err != nil {
		return nil, err
	} else if i := slices.IndexFunc(all, func(s store.Secret) bool { return s.Public == key && s.Role == store.Signing }); i >= 0 {
		return r.vault.Unseal(ctx, all[i])
	}
	private, err := r.findSupplied(ctx, func(k keyring.Key) bool { return k == key })
	if private == nil {
		return nil, errors.Join(fmt.Errorf("%w: %s is neither stored nor among the signing_keys", vault.ErrSealed, key), err)
	}
	return private, nil
}

// findSupplied returns the first that fits, or else why some could not be read.
func (r *Ring) findSupplied(ctx context.Context, fits func(keyring.Key) bool) (_ ed25519.PrivateKey, faults error) {
	for i := range r.supplied {
		text, err := r.supplied[i].Source(os.Environ())(ctx, false)
		var key ed25519.PrivateKey
		if err == nil {
			key, err = store.ParseKey(text)
		}
		if err != nil {
			faults = errors.Join(faults, fmt.Errorf("%w: signing key %d: %w", vault.ErrSealed, i+1, err))
		} else if fits(keyring.KeyOf(key)) {
			return key, nil
		}
	}
	return nil, faults
}

// newKey returns one that a history, which may be nil, does not have, and what is to be stored of it.
func (r *Ring) newKey(ctx context.Context, history *keyring.History) (ed25519.PrivateKey, []store.Secret, error) {
	if len(r.supplied) == 0 {
		return r.generate(ctx, store.Signing)
	}
	key, err := r.findSupplied(ctx, func(key keyring.Key) bool {
		return history == nil || !slices.ContainsFunc(history.Tenures(), func(t keyring.Tenure) bool { return t.Key == key })
	})
	if key == nil && err == nil {
		err = fmt.Errorf("%w: each of the signing_keys has been used; add a new one, and restart any node", ErrOrder)
	}
	return key, nil, err
}

func (r *Ring) generate(ctx context.Context, role store.Role) (ed25519.PrivateKey, []store.Secret, error) {
	_, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, nil, err
	}
	sealed, err := r.vault.Seal(ctx, role, key)
	return key, []store.Secret{sealed}, err
}

// submitter returns the key by which witnesses know the logs. It outlasts rotations, since
// most witnesses are slow to learn another, and no verifier believes it.
func (r *Ring) submitter(ctx context.Context) (store.Secret, error) {
	all, err := r.keys.All(ctx)
	if i := slices.IndexFunc(all, func(s store.Secret) bool { return s.Role == store.Submitting }); i >= 0 {
		return all[i], nil
	} else if err == nil {
		err = &store.Error{Path: r.keys.Path(), Err: fmt.Errorf("%w: the key by which witnesses know the logs is missing", vault.ErrSealed)}
	}
	return store.Secret{}, err
}
