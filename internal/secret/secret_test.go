package secret

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/chio-node/chio-node/internal/testhost"
)

func TestFileAsItIsSaved(t *testing.T) {
	for _, saved := range []string{"pass", "pass\n", "\ufeffpass\r\n\r\n", " pass\t", "\xff\xfep\x00a\x00s\x00s\x00\r\x00\n\x00"} {
		if got, err := readFile(testhost.Write(t, t.TempDir()+"/secret", saved)); got != "pass" {
			t.Errorf("%q reads as %q, %v", saved, got, err)
		}
	}
}

func TestFileIsRotatedAndRevoked(t *testing.T) {
	f := &file{path: testhost.Write(t, t.TempDir()+"/secret", "first")}
	want := func(secret string) {
		t.Helper()
		if got, err := f.read(t.Context(), false); got != secret || (err != nil) != (secret == "") {
			t.Fatalf("got %q, %v, not %q", got, err, secret)
		}
	}
	time.Sleep(coarsestTick + 10*time.Millisecond)
	want("first")
	want("first")
	for _, secret := range []string{"again", "third"} {
		testhost.Write(t, f.path, secret)
		want(secret)
	}
	testhost.Must(t, os.Remove(f.path))
	f.readAt = time.Now().Add(time.Hour) // well within the grace
	want("third")
	f.readAt = time.Now().Add(-2 * grace)
	want("")
}

func TestCommandExpiresAsItStates(t *testing.T) {
	expiry := time.Now().Add(3 * time.Minute).Truncate(time.Second)
	c := &command{argv: []string{"echo", `{"Expiration": "` + expiry.Format(time.RFC3339) + `"}`}, dir: "/", ttl: time.Hour}
	if _, err := c.read(t.Context(), false); err != nil || c.expires.After(expiry) || c.expires.Before(expiry.Add(-2*margin)) {
		t.Errorf("it expires at %v, %v", c.expires, err)
	}
	endless := &command{argv: []string{"yes"}, dir: "/"}
	if _, err := endless.read(t.Context(), false); err == nil || !strings.Contains(err.Error(), "more than 1 MiB") {
		t.Errorf("got %v", err)
	}
}
