package cage

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/chio-node/chio-node/internal/canonical"
)

// This file keeps the [Home.Copies] in a stored HOME up to date.

const (
	// copyList is the file in a stored HOME that has the hash of each copy as it was written.
	copyList = ".chio-copies.json"
	// maxCopySize bounds what is read of a file in a stored HOME. A larger one is no copy.
	maxCopySize = 16 << 20
)

// A storedHome is a HOME's storage. Tools have written it, so no link may lead out of it.
type storedHome struct {
	root   *os.Root
	hashes map[string]string
}

func openStoredHome(dir string) (*storedHome, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	h := &storedHome{root: root}
	list, _ := h.read(copyList)
	_ = json.Unmarshal(list, &h.hashes) // without the list, each file counts as the HOME's own
	return h, nil
}

func (h *storedHome) read(path string) ([]byte, error) {
	file, err := h.root.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, maxCopySize))
}

// hasOwn reports whether a path holds anything but an unchanged copy.
func (h *storedHome) hasOwn(path string) bool {
	text, err := h.read(path)
	if err != nil {
		return !errors.Is(err, fs.ErrNotExist)
	}
	return len(text) > 0 && canonical.Hash(text) != h.hashes[path]
}

// write replaces a file in one step, since another session may be reading it.
func (h *storedHome) write(path string, text []byte) error {
	if err := h.root.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	temporary := path + ".chio-" + rand.Text()
	if err := h.root.WriteFile(temporary, text, 0o600); err != nil {
		return errors.Join(err, h.root.Remove(temporary))
	}
	return h.root.Rename(temporary, path)
}

// refresh writes the copies, and removes those that are no longer wanted.
func (h *storedHome) refresh(copies map[string]string) error {
	hashes := map[string]string{}
	for path, text := range copies {
		present, err := h.read(path)
		if err != nil || string(present) != text {
			if h.hasOwn(path) {
				continue
			}
			if err := h.write(path, []byte(text)); err != nil {
				return err
			}
		}
		hashes[path] = canonical.Hash([]byte(text))
	}
	for path := range h.hashes {
		if _, wanted := copies[path]; !wanted && !h.hasOwn(path) {
			_ = h.root.Remove(path)
		}
	}
	if maps.Equal(hashes, h.hashes) {
		return nil
	}
	list, err := json.Marshal(hashes)
	if err != nil {
		return err
	}
	return h.write(copyList, list)
}

func refreshCopies(dir string, copies map[string]string) error {
	h, err := openStoredHome(dir)
	if err != nil {
		return err
	}
	defer h.root.Close()
	return h.refresh(copies)
}

// HasOwn reports whether the HOME has a file at a relative path that keeps one of
// its [Home.Copies] out: one of its Files, or one that a tool or the user has put in its storage.
func (h Home) HasOwn(path string) bool {
	if _, given := h.Files[path]; given || h.Storage == "" {
		return given
	}
	stored, err := openStoredHome(h.Storage)
	if err != nil {
		return false
	}
	defer stored.root.Close()
	return stored.hasOwn(path)
}
