// Package audit verifies receipts in bulk, in a store, a bundle or a plain file, and writes bundles.
// It uses all cores, and its memory does not grow with the receipts.
package audit

import (
	"cmp"
	"crypto/ed25519"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/chio-node/chio-node/client"
	"github.com/chio-node/chio-node/keyring"
)

// Terms are what an auditor believes, and asks.
type Terms struct {
	// Genesis is the key that the key log must begin with. Keys, if there are any, are the only ones that may sign.
	Genesis keyring.Key
	Keys    []keyring.Key
	Quorum  keyring.Quorum
	// Unwitnessed lets a bundle have receipts that the quorum has not seen.
	Unwitnessed bool
	// Known has heads of either log, from elsewhere.
	Known []keyring.Head
	// Progress, if not nil, is told now and then how far the log has been read.
	Progress func(position, size int64)
}

// History verifies key events against the terms.
func (t *Terms) History(events []keyring.Event) (*keyring.History, error) {
	genesis := t.Genesis
	if genesis == (keyring.Key{}) && len(t.Keys) > 0 && len(events) > 0 {
		genesis = events[0].Key
	}
	return keyring.Verify(genesis, events)
}

// signers returns the keys whose signatures are worth a look, the newest first. The history may be nil.
func (t *Terms) signers(history *keyring.History) (keys []ed25519.PublicKey) {
	for _, key := range t.Keys {
		keys = append(keys, key[:])
	}
	if len(keys) == 0 && history != nil {
		return history.Keys()
	}
	return keys
}

// open returns the head that a checkpoint signs. The history may be nil.
func (t *Terms) open(history *keyring.History, checkpoint []byte) (head keyring.Head, err error) {
	if history == nil || len(t.Keys) > 0 {
		head, err = keyring.OpenCheckpoint(checkpoint, t.Keys...)
	}
	if err != nil || history == nil {
		return head, err
	}
	return history.OpenCheckpoint(checkpoint)
}

// A mark is a head that the receipt log must have had, and who says so.
type mark struct {
	keyring.Head
	by string
}

// marks returns them by size, and checks what is known of the key log. The history may be nil.
func marks(history *keyring.History, origin string, known []keyring.Head) (all []mark, _ error) {
	for _, head := range known {
		if head.Origin == origin || history != nil && history.Keeps(head.Origin) {
			all = append(all, mark{head, "the given checkpoint"})
		} else if history == nil || head.Origin != history.Origins().Keys {
			return nil, fmt.Errorf("%w: the given checkpoint is of another log, %.200q", keyring.ErrSplitView, head.Origin)
		} else if err := history.Extends(head); err != nil {
			return nil, err
		}
	}
	if history != nil {
		for _, event := range history.Events() {
			all = append(all, mark{event.Receipts, fmt.Sprint("key event ", event.Seq)})
		}
	}
	slices.SortStableFunc(all, func(a, b mark) int { return cmp.Compare(a.Size, b.Size) })
	return all, nil
}

// witnessed says nothing of the key log, and has no time, for an anchor that lacks the quorum.
func witnessed(history *keyring.History, anchor *keyring.Anchor, quorum keyring.Quorum) (keyring.Attestation, error) {
	seen, err := history.Witnessed(*anchor, quorum)
	if errors.Is(err, keyring.ErrQuorum) {
		return keyring.Attestation{Receipts: seen.Receipts}, nil
	}
	return seen, err
}

// maxListed bounds each list of a report.
const maxListed = 1000

// extended returns ranges with one more, which is joined to the last if they touch.
func extended(ranges []client.Range, first, last int64) []client.Range {
	if end := len(ranges) - 1; end >= 0 && ranges[end].Last+1 == first {
		ranges[end].Last = last
	} else if len(ranges) < maxListed {
		return append(ranges, client.Range{First: first, Last: last})
	}
	return ranges
}

// Spell returns the first few of some ranges in words.
func Spell(ranges []client.Range) string {
	const most = 20
	var words []string
	for _, r := range ranges[:min(len(ranges), most)] {
		if r.First == r.Last {
			words = append(words, fmt.Sprint(r.First))
		} else {
			words = append(words, fmt.Sprint(r.First, "-", r.Last))
		}
	}
	if len(ranges) > most {
		words = append(words, "...")
	}
	return strings.Join(words, ", ")
}
