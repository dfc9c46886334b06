package toolconfig

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// maxMemos is how many answers are kept. The oldest goes first.
const maxMemos = 256

// remember returns what learn returned the last time that it was given the same
// inputs, so that unchanged settings cost a launch no process.
//
// The inputs are all that the answer depends on: the texts of files, variables,
// and a [stamp] of the program that is asked. Only their hash is stored. The
// answer is stored as JSON, and must hold no secret.
func remember[T any](u *User, inputs []string, learn func() (T, error)) (T, error) {
	if u.MemoDir == "" {
		return learn()
	}
	// Another build of chio may learn something else from the same inputs.
	key := sha256.Sum256(fmt.Appendf(nil, "%q %q", stamp("/proc/self/exe"), inputs))
	path := filepath.Join(u.MemoDir, fmt.Sprintf("%x.json", key[:16]))
	var known T
	if text, err := os.ReadFile(path); err == nil && json.Unmarshal(text, &known) == nil {
		return known, nil
	}
	learned, err := learn()
	if err != nil {
		return learned, err
	}
	// Whoever sent an inert request has chosen MemoDir too, and may not be allowed to write there.
	if text, err := json.Marshal(learned); err == nil && !u.Inert {
		keepMemo(path, text)
	}
	return learned, nil
}

// stamp returns a text that changes when a file is replaced.
func stamp(path string) string {
	info, err := os.Stat(path)
	if err != nil {
		return path
	}
	return fmt.Sprint(path, " ", info.Size(), " ", info.ModTime().UnixNano())
}

// keepMemo ignores failures. A memo that is missing or cut short is learned again.
func keepMemo(path string, text []byte) {
	dir := filepath.Dir(path)
	_ = os.Mkdir(dir, 0o700) // the state directory is not made for a memo
	_ = os.WriteFile(path, text, 0o600)
	entries, _ := os.ReadDir(dir)
	if len(entries) <= maxMemos {
		return
	}
	oldest := slices.MinFunc(entries, func(a, b os.DirEntry) int { return modified(a).Compare(modified(b)) })
	_ = os.Remove(filepath.Join(dir, oldest.Name()))
}

func modified(entry os.DirEntry) time.Time {
	info, err := entry.Info()
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}
