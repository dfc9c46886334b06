package keyring

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"maps"
	"slices"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/chio-node/chio-node/receipt"
)

// A History is a key log that has been verified. It never changes.
type History struct {
	events []Event
	hashes []tlog.Hash // as tlog stores them
	// origins has those of the two logs after each event.
	origins []Origins

	tenures []Tenure
	places  map[Key]int
	// active and pending are places among the tenures. The latter is 0 if there is none.
	active, pending int
	recovering      bool
	recovery        *Recovery
	committed       Head
}

// Origins name the two logs to witnesses.
type Origins struct{ Receipts, Keys string }

// NewGenesis returns the first event of a history, unsigned. The receipt log may have one of its own.
func NewGenesis(key Key, receiptOrigin string) Event {
	if receiptOrigin == "" {
		receiptOrigin = "chio-node/" + key.digest()
	}
	return Event{Schema: Schema, Seq: 1, Kind: Genesis, Key: key, Receipts: Head{Origin: receiptOrigin, Root: emptyRoot}}
}

// Verify checks that the events are all of a history that begins with a key, in their order.
func Verify(genesis Key, events []Event) (*History, error) {
	if len(events) == 0 {
		return nil, fmt.Errorf("%w: the key log is empty", ErrOmitted)
	}
	h := &History{places: map[Key]int{}}
	for i, e := range events {
		due := int64(i + 1)
		if e.Seq > due && slices.ContainsFunc(events[i:], func(later Event) bool { return later.Seq == due }) {
			return nil, fmt.Errorf("%w: key event %d comes before %d", ErrReordered, e.Seq, due)
		} else if e.Seq == 1 && i == 0 && e.Key != genesis {
			return nil, fmt.Errorf("%w: the key log begins with %s", ErrGenesis, e.Key)
		} else if err := h.add(e); err != nil {
			return nil, err
		}
	}
	return h, nil
}

// Draft returns the next event, unsigned. The receipt log's head is that of [Event.Receipts].
func (h *History) Draft(kind Kind, key Key, receipts Head) Event {
	receipts.Origin = h.Origins().Receipts
	return Event{Schema: Schema, Seq: h.size() + 1, Previous: h.lastLeaf(), Kind: kind, Key: key, Receipts: receipts}
}

// Append returns the history with one more event.
func (h *History) Append(e Event) (*History, error) {
	next := *h
	next.events, next.hashes, next.origins = slices.Clip(h.events), slices.Clip(h.hashes), slices.Clip(h.origins)
	next.tenures, next.places = slices.Clone(h.tenures), maps.Clone(h.places)
	if err := next.add(e); err != nil {
		return nil, err
	}
	return &next, nil
}

func (h *History) add(e Event) error {
	switch due := h.size() + 1; {
	case e.Seq > due:
		return fmt.Errorf("%w: key event %d is missing", ErrOmitted, due)
	case e.Seq < due:
		return fmt.Errorf("%w: key event %d comes where %d is due", ErrReordered, e.Seq, due)
	case e.Previous != h.lastLeaf():
		return fmt.Errorf("%w: key event %d follows another than the one before it", ErrSplitView, e.Seq)
	}
	leaf, err := e.Marshal()
	if err == nil {
		err = h.admit(&e)
	}
	if err != nil {
		return fmt.Errorf("key event %d: %w", e.Seq, err)
	}
	stored, err := tlog.StoredHashes(h.size(), leaf, tlog.HashReaderFunc(h.readHashes))
	h.apply(&e)
	h.events, h.hashes = append(h.events, e), append(h.hashes, stored...)
	return err
}

func (h *History) size() int64 { return int64(len(h.events)) }

func (h *History) lastLeaf() tlog.Hash {
	if h.size() == 0 {
		return tlog.Hash{}
	}
	return h.hashes[tlog.StoredHashIndex(0, h.size()-1)]
}

func (h *History) readHashes(indexes []int64) (hashes []tlog.Hash, _ error) {
	for _, i := range indexes {
		hashes = append(hashes, h.hashes[i])
	}
	return hashes, nil
}

// Head returns that of the key log.
func (h *History) Head() Head { return h.headAt(h.size()) }

func (h *History) headAt(size int64) Head {
	root, _ := tlog.TreeHash(size, tlog.HashReaderFunc(h.readHashes)) // all are at hand
	return Head{h.origins[size-1].Keys, size, root}
}

// Prove returns the proof that the key log extends itself at an earlier size.
func (h *History) Prove(old int64) (tlog.TreeProof, error) {
	return tlog.ProveTree(h.size(), old, tlog.HashReaderFunc(h.readHashes))
}

// Extends returns nil if the key log has had a head.
func (h *History) Extends(known Head) error {
	if known.Size > h.size() {
		return fmt.Errorf("%w: the key log has %d events, and has been seen with %d", ErrRollback, h.size(), known.Size)
	} else if known.Size < 1 || h.headAt(known.Size) != known {
		return fmt.Errorf("%w: the key log has been seen with other events up to %d", ErrSplitView, known.Size)
	}
	return nil
}

// Events returns them, oldest first. They must not be changed.
func (h *History) Events() []Event { return slices.Clip(h.events) }

// Tenures returns one for each key, the genesis key's first.
func (h *History) Tenures() []Tenure { return slices.Clone(h.tenures) }

// Keys returns all that it names, the newest first. [History.Judge] says whether one's signature counts.
func (h *History) Keys() (keys []ed25519.PublicKey) {
	for _, t := range slices.Backward(h.tenures) {
		keys = append(keys, t.Key[:])
	}
	return keys
}

// Tenure returns a key's.
func (h *History) Tenure(key Key) (_ Tenure, known bool) {
	if place, known := h.places[key]; known {
		return h.tenures[place], true
	}
	return Tenure{}, false
}

// Active returns the key that signs.
func (h *History) Active() Key { return h.tenures[h.active].Key }

// Pending returns the key that is to be next, and whether a recovery brought it.
func (h *History) Pending() (_ Key, recovering, found bool) {
	if h.pending == 0 {
		return Key{}, false, false
	}
	return h.tenures[h.pending].Key, h.recovering, true
}

// Recovery returns the keys in force, or nil. They must not be changed.
func (h *History) Recovery() *Recovery { return h.recovery }

// Origins returns those in force.
func (h *History) Origins() Origins { return h.origins[len(h.origins)-1] }

// Committed returns the largest head of the receipt log that an event has.
func (h *History) Committed() Head { return h.committed }

// Keeps reports whether the receipt log has, or once had, an origin.
func (h *History) Keeps(origin string) bool {
	return slices.ContainsFunc(h.origins, func(o Origins) bool { return o.Receipts == origin })
}

// Judge returns nil if a key's signature counts on the receipt at a position, from 1.
// A key that the history lacks gets [receipt.ErrUntrusted].
func (h *History) Judge(key Key, position int64) error {
	switch t, known := h.Tenure(key); {
	case !known:
		return fmt.Errorf("%w: the key log does not have %s", receipt.ErrUntrusted, key)
	case t.Status == Pending || t.Status == Aborted || position <= t.From:
		return fmt.Errorf("%w: %s had not become active", ErrPending, key)
	case t.Status == Active:
		return nil
	case position > t.To:
		return fmt.Errorf("%w: %s had stopped at receipt %d", ErrBackdated, key, t.To)
	case position > t.Honest:
		return fmt.Errorf("%w: %s counts up to receipt %d", ErrRevoked, key, t.Honest)
	}
	return nil
}

// OpenCheckpoint returns the head of the receipt log that a key signed within its tenure.
func (h *History) OpenCheckpoint(checkpoint []byte) (Head, error) {
	head, err := ParseCheckpoint(checkpoint)
	if err != nil {
		return head, err
	} else if !h.Keeps(head.Origin) {
		return head, fmt.Errorf("%w: the checkpoint is of %.200q, which the key log does not name", ErrSplitView, head.Origin)
	}
	for _, t := range slices.Backward(h.tenures) {
		if _, err := OpenCheckpoint(checkpoint, t.Key); err != nil {
			continue
		}
		// A key signs the head at which it starts too.
		position := head.Size
		if position == t.From && (t.Status == Active || t.Status == Retired || t.Status == Revoked) {
			return head, nil
		} else if err := h.Judge(t.Key, position); err != nil && !errors.Is(err, ErrRevoked) {
			return head, fmt.Errorf("the checkpoint of %d receipts: %w", head.Size, err)
		}
		return head, nil
	}
	return head, errCheckpointKey
}
