package hostpath

import (
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

func TestTraceAgreesWithTheKernel(t *testing.T) {
	base := t.TempDir()
	if err := errors.Join(os.MkdirAll(base+"/a/a/a", 0o755), os.Symlink("a/a", base+"/b"), os.Symlink("..", base+"/a/b"),
		os.Symlink(base+"/b", base+"/a/a/b"), os.Symlink("c", base+"/c")); err != nil {
		t.Fatal(err)
	}
	random := rand.New(rand.NewPCG(1, 1))
	for range 1000 {
		path := base
		for range random.IntN(6) {
			path += "/" + []string{"a", "b", "..", ".", ""}[random.IntN(5)]
		}
		fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
		if err != nil {
			continue
		}
		want, _ := os.Readlink(OfDescriptor(fd))
		_ = unix.Close(fd)
		if got, _, err := Trace(path); err != nil || got != want {
			t.Fatalf("%s: got %s, want %s: %v", path, got, want, err)
		}
	}
	if _, _, err := Trace(filepath.Join(base, "c")); !errors.Is(err, unix.ELOOP) {
		t.Errorf("a loop: got %v", err)
	}
}
