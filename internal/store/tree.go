package store

import (
	"fmt"
	"math/bits"

	"golang.org/x/mod/sumdb/tlog"
)

// A frontier is the right edge of an RFC 6962 tree: the roots of its complete
// subtrees, largest first. That is all it takes to append and to find the root.
type frontier struct {
	size  int64
	peaks []tlog.Hash
}

// append adds a leaf, and returns the hashes to store with it: the leaf's own,
// then that of each subtree which it completes.
func (f *frontier) append(leaf []byte) []byte {
	hash := tlog.RecordHash(leaf)
	stored := append([]byte(nil), hash[:]...)
	for range bits.TrailingZeros64(uint64(f.size + 1)) {
		last := len(f.peaks) - 1
		hash, f.peaks = tlog.NodeHash(f.peaks[last], hash), f.peaks[:last]
		stored = append(stored, hash[:]...)
	}
	f.size++
	f.peaks = append(f.peaks, hash)
	return stored
}

func (f *frontier) root() tlog.Hash {
	if f.size == 0 {
		return emptyRoot
	}
	root := f.peaks[len(f.peaks)-1]
	for i := len(f.peaks) - 2; i >= 0; i-- {
		root = tlog.NodeHash(f.peaks[i], root)
	}
	return root
}

// loadFrontier rebuilds the frontier of a tree from what was stored with its
// leaves. Each peak is the last hash stored with the last leaf beneath it.
func loadFrontier(size int64, storedWith func(leaf int64) ([]byte, error)) (frontier, error) {
	var f frontier
	for f.size < size {
		f.size += 1 << (bits.Len64(uint64(size-f.size)) - 1)
		stored, err := storedWith(f.size - 1)
		if err != nil {
			return frontier{}, err
		}
		if len(stored) < tlog.HashSize {
			return frontier{}, fmt.Errorf("%w: receipt %d is missing from the log", ErrCorrupt, f.size)
		}
		f.peaks = append(f.peaks, tlog.Hash(stored[len(stored)-tlog.HashSize:]))
	}
	return f, nil
}
