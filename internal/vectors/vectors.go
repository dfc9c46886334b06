// Package vectors gives tests the published test vectors, which are kept
// outside this repository in the directory that CHIO_VECTORS names.
package vectors

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"
)

// Glob returns the files that match, and fails if there are none. It skips the test
// if CHIO_VECTORS is unset.
func Glob(t *testing.T, pattern string) []string {
	t.Helper()
	dir := os.Getenv("CHIO_VECTORS")
	if dir == "" {
		t.Skip("CHIO_VECTORS is not set")
	}
	paths, _ := filepath.Glob(filepath.Join(dir, pattern))
	if len(paths) == 0 {
		t.Fatalf("%s has no %s", dir, pattern)
	}
	return paths
}

// Load decodes the named JSON file.
func Load[T any](t *testing.T, name string) (file T) {
	t.Helper()
	text, err := os.ReadFile(Glob(t, name)[0])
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
