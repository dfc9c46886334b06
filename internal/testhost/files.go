package testhost

import (
	"os"
	"path/filepath"
	"testing"
)

// Write makes a file, with the directories above it, and returns its path.
func Write(t testing.TB, path, content string) string {
	t.Helper()
	Must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	Must(t, os.WriteFile(path, []byte(content), 0o644))
	return path
}

// Link makes a symbolic link, with the directories above it.
func Link(t testing.TB, target, path string) {
	t.Helper()
	Must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	Must(t, os.Symlink(target, path))
}
