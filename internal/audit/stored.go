package audit

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"

	"github.com/chio-node/chio-node/client"
	"github.com/chio-node/chio-node/internal/config"
	"github.com/chio-node/chio-node/internal/store"
	"github.com/chio-node/chio-node/keyring"
)

// ErrNoKey is matched by the error for a state directory that has no key to trust.
var ErrNoKey = errors.New("no key is trusted")

// Directory verifies the log that the settings name. Unless the terms have keys that are trusted outright, it
// goes by the state directory's key log, and by the configured witnesses if the terms have none. With
// [keyring.ErrRevoked] the report is whole.
func Directory(ctx context.Context, settings *config.Config, terms Terms) (_ client.Audit, err error) {
	var r Records
	if len(terms.Quorum.Witnesses) == 0 {
		terms.Quorum = settings.Keyring.Quorum
	}
	if len(terms.Keys) == 0 || terms.Genesis != (keyring.Key{}) {
		if r.Keys, terms.Keys, err = OpenKeys(ctx, settings, terms.Keys); err != nil {
			return client.Audit{}, err
		} else if r.Keys != nil {
			defer r.Keys.Close()
		}
	}
	if r.Log, err = store.OpenReader(ctx, settings.ReceiptDB); err != nil {
		return client.Audit{}, err
	}
	defer r.Log.Close()
	var report client.Audit
	err = r.stand(ctx, func(s *standing) error {
		return r.Log.Snapshot(ctx, func(view store.View) (err error) {
			report, err = r.verify(ctx, view, *s, terms, settings.ReceiptDB != settings.KeptLog())
			if _, named := errors.AsType[*store.Error](err); err == nil || named || ctx.Err() != nil || errors.Is(err, errOvertaken) ||
				errors.Is(err, keyring.ErrRevoked) || errors.Is(err, keyring.ErrGenesis) {
				return err
			}
			return &store.Error{Path: settings.ReceiptDB, Err: fmt.Errorf("%w: %w", store.ErrCorrupt, err)}
		})
	})
	return report, err
}

// OpenKeys returns a state directory's key log. For one from before there were any, it adds the one key to those that are trusted.
func OpenKeys(ctx context.Context, settings *config.Config, trusted []keyring.Key) (*store.Keys, []keyring.Key, error) {
	keys, err := store.OpenKeys(ctx, settings.KeysDB(), false)
	if !errors.Is(err, fs.ErrNotExist) {
		return keys, trusted, err
	} else if bare, bareErr := store.ReadKey(settings.BareKeyFile()); bareErr == nil {
		return nil, append(trusted, keyring.KeyOf(bare)), nil
	}
	return nil, nil, fmt.Errorf("%w: %w", ErrNoKey, err)
}

func (r Records) verify(ctx context.Context, view store.View, s standing, terms Terms, side bool) (client.Audit, error) {
	checkpoint, err := r.checkpoint(ctx, view, &s)
	if err != nil {
		return client.Audit{}, err
	}
	if err := terms.beginsWith(s.history); err != nil {
		return client.Audit{}, err
	}
	// No key event bounds a side log, so a key that was stolen vouches for none of it.
	if claimed, _ := keyring.ParseCheckpoint(checkpoint); side && s.history != nil && !s.history.Keeps(claimed.Origin) {
		terms.Keys, s = unrevoked(s.history), standing{}
	}
	w, err := startWalk(&terms, s.history, checkpoint)
	if err != nil {
		return client.Audit{}, err
	} else if err := w.reaches(&mark{keyring.Head{Size: s.last.Size}, "a witnessed checkpoint"}); err != nil {
		return client.Audit{}, err
	}
	pruned, err := prunedOnRecord(ctx, view)
	if err != nil {
		return client.Audit{}, err
	}
	var sizes []int64
	for _, m := range w.marks {
		sizes = append(sizes, m.Size)
	}
	if err := inOrder(terms.signers(s.history), func(emit func(step) error) error {
		l := r.layout(view, &s, sizes, emit)
		if err := l.advance(ctx, pruned); err != nil {
			return err
		} else if err := view.Each(ctx, func(e store.Entry) error {
			if e.Position != l.size+1 {
				return fmt.Errorf("receipt %d: it is missing", l.size+1)
			}
			return l.add(ctx, e)
		}); err != nil {
			return err
		}
		return l.advance(ctx, l.size)
	}, w.take); err != nil {
		return client.Audit{}, err
	}
	return w.finish()
}

func (t *Terms) beginsWith(history *keyring.History) error {
	first := keyring.Key{}
	if history != nil {
		first = history.Tenures()[0].Key
	} else if len(t.Keys) > 0 {
		first = t.Keys[len(t.Keys)-1]
	}
	if t.Genesis != (keyring.Key{}) && t.Genesis != first {
		return fmt.Errorf("%w: the key log begins with %s", keyring.ErrGenesis, first)
	}
	return nil
}

// unrevoked returns the keys that have signed, and are not known to be stolen.
func unrevoked(history *keyring.History) (keys []keyring.Key) {
	for _, t := range history.Tenures() {
		if t.Status == keyring.Active || t.Status == keyring.Retired {
			keys = append(keys, t.Key)
		}
	}
	return keys
}

// prunedOnRecord counts the receipts that were pruned. One that is left, and so is verified, must say that they were archived.
func prunedOnRecord(ctx context.Context, view store.View) (int64, error) {
	pruned, err := view.Pruned(ctx)
	if err != nil || pruned == 0 {
		return 0, err
	}
	text, archived, err := view.LastArchive(ctx)
	var record struct {
		Metadata struct {
			Nonce string `json:"chio_receipt_signing_nonce"`
		} `json:"metadata"`
	}
	if err == nil && (json.Unmarshal(text, &record) != nil || record.Metadata.Nonce != store.ArchiveCall(archived) || archived < pruned) {
		err = fmt.Errorf("its first %d receipts are gone, and none says that they were archived", pruned)
	}
	return pruned, err
}
