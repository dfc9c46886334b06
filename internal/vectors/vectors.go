// Package vectors gives tests the published test vectors, which are kept
// outside this repository in the directory that CHIO_VECTORS names.
package vectors

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"
)

// Load decodes the named JSON file. It skips the test if CHIO_VECTORS is unset.
func Load[T any](t *testing.T, name string) (file T) {
	t.Helper()
	dir := os.Getenv("CHIO_VECTORS")
	if dir == "" {
		t.Skip("CHIO_VECTORS is not set")
	}
	text, err := os.ReadFile(filepath.Join(dir, name))
	if err != nil {
		t.Fatal(err)
	}
	if err := json.Unmarshal(text, &file); err != nil {
		t.Fatal(err)
	}
	return file
}

// Each runs check on every case, and fails if there are none.
func Each[C any](t *testing.T, cases []C, check func(C)) {
	t.Helper()
	if len(cases) == 0 {
		t.Fatal("the vector file has no cases")
	}
	for _, c := range cases {
		check(c)
	}
}
