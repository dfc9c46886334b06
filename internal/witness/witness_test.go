package witness

import (
	"bytes"
	"crypto/ed25519"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/chio-node/chio-node/internal/canonical"
	"github.com/chio-node/chio-node/internal/config"
	"github.com/chio-node/chio-node/internal/testhost"
	"github.com/chio-node/chio-node/keyring"
)

const origin = "example.test/log"

var logKey = ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))

// A tree has the hashes of a hundred leaves.
type tree []tlog.Hash

func (t tree) ReadHashes(indexes []int64) (hashes []tlog.Hash, _ error) {
	for _, i := range indexes {
		hashes = append(hashes, t[i])
	}
	return hashes, nil
}

// forked has the same first five leaves for any name.
func forked(name string) (t tree) {
	for i := range int64(100) {
		hashes, _ := tlog.StoredHashes(i, fmt.Append(nil, i, name[:min(int(i/5), 1)]), t)
		t = append(t, hashes...)
	}
	return t
}

func (t tree) request(old, size int64) string {
	head := keyring.Head{Origin: origin, Size: size}
	head.Root, _ = tlog.TreeHash(size, t)
	proof, _ := tlog.ProveTree(size, old, t)
	checkpoint, _ := head.Sign(logKey)
	body := fmt.Sprintln("old", old)
	for _, hash := range proof {
		body += hash.String() + "\n"
	}
	return body + "\n" + string(checkpoint)
}

func open(t testing.TB, dir string) *Witness {
	w, err := Open(t.Context(), &config.Config{StateDir: dir}, "", slog.New(slog.DiscardHandler))
	testhost.Must(t, err)
	t.Cleanup(func() { w.Close() })
	logs := Logs{}
	testhost.Must(t, logs.Add("# a comment\r\n\r\n"+keyring.KeyOf(logKey).VerifierKey(origin)+"\r\n"))
	w.Know(logs)
	return w
}

func post(t testing.TB, w *Witness, body string) *httptest.ResponseRecorder {
	out := httptest.NewRecorder()
	w.serveAdd(out, httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/add-checkpoint", strings.NewReader(body)))
	return out
}

func last(t testing.TB, w *Witness) keyring.Head {
	checkpoint, err := w.seen.Last(t.Context(), canonical.Hash([]byte(origin)))
	testhost.Must(t, err)
	head, _ := keyring.ParseCheckpoint(checkpoint)
	return head
}

func TestStatuses(t *testing.T) {
	dir, a, b := t.TempDir(), forked("a"), forked("b")
	first := open(t, dir)
	emptyWithRoot, _ := keyring.Head{Origin: origin}.Sign(logKey)
	for _, body := range []string{"old 0\n\n" + string(emptyWithRoot), strings.Replace(a.request(3, 7), "old 3", "old 0", 1)} {
		if got := post(t, first, body); got.Code != http.StatusUnprocessableEntity {
			t.Errorf("%q: %d", body, got.Code)
		}
	}
	if post(t, first, a.request(0, 0)).Code != http.StatusOK || post(t, first, a.request(0, 7)).Code != http.StatusOK {
		t.Fatal("the first checkpoints are refused")
	}
	testhost.Must(t, first.Close())

	w := open(t, dir)
	byStranger, _ := keyring.Head{Origin: origin, Size: 9}.Sign(w.key)
	for name, c := range map[string]struct {
		body   string
		status int
	}{
		"unknown log":      {strings.ReplaceAll(a.request(7, 9), origin, "other"), http.StatusNotFound},
		"another key":      {"old 7\n\n" + string(byStranger), http.StatusForbidden},
		"edited":           {strings.Replace(a.request(7, 9), "\n9\n", "\n10\n", 1), http.StatusForbidden},
		"shrinking":        {a.request(7, 6), http.StatusBadRequest},
		"forgotten":        {a.request(0, 3), http.StatusConflict},
		"stale":            {a.request(6, 9), http.StatusConflict},
		"fork, as long":    {b.request(7, 7), http.StatusUnprocessableEntity},
		"fork, longer":     {b.request(7, 9), http.StatusUnprocessableEntity},
		"no proof":         {strings.Replace(a.request(0, 9), "old 0", "old 7", 1), http.StatusUnprocessableEntity},
		"a leading zero":   {strings.Replace(a.request(7, 9), "old 7", "old 07", 1), http.StatusBadRequest},
		"too long a proof": {strings.Replace(a.request(7, 9), "\n", strings.Repeat("\n"+a[0].String(), 64)+"\n", 1), http.StatusBadRequest},
		"too large":        {a.request(7, 9) + strings.Repeat("x", 1<<20), http.StatusRequestEntityTooLarge},
		"empty":            {"", http.StatusBadRequest},
		"the same again":   {a.request(7, 7), http.StatusOK},
	} {
		got := post(t, w, c.body)
		if got.Code != c.status || c.status == http.StatusConflict && (got.Body.String() != "7\n" || got.Header().Get("Content-Type") != "text/x.tlog.size") {
			t.Errorf("%s: %d %q", name, got.Code, got.Body)
		} else if root, _ := tlog.TreeHash(7, a); last(t, w).Root != root {
			t.Fatalf("%s: it has moved to %+v", name, last(t, w))
		}
	}
	if got := post(t, w, a.request(7, 9)); got.Code != http.StatusOK || w.Witness != first.Witness || !bytes.HasPrefix(got.Body.Bytes(), []byte("— "+w.Name+" ")) {
		t.Errorf("the honest neighbour: %d %q", got.Code, got.Body)
	}
}

// Two handles stand for two processes.
func TestOfRacingRequestsOneWins(t *testing.T) {
	dir, log := t.TempDir(), forked("a")
	witnesses := []*Witness{open(t, dir), open(t, dir)}
	for old := int64(0); old < 90; old = last(t, witnesses[0]).Size {
		var racers sync.WaitGroup
		winners := make(chan int64, 8)
		for i := range int64(cap(winners)) {
			body := log.request(old, old+1+i)
			racers.Go(func() {
				if post(t, witnesses[i%2], body).Code == http.StatusOK {
					winners <- old + 1 + i
				}
			})
		}
		if racers.Wait(); len(winners) != 1 || <-winners != last(t, witnesses[1]).Size {
			t.Fatalf("from %d, %d more have won, and it stands at %d", old, len(winners), last(t, witnesses[1]).Size)
		}
	}
}

func FuzzRequest(f *testing.F) {
	f.Add(forked("a").request(3, 7))
	f.Fuzz(func(t *testing.T, body string) {
		r, err := parseRequest([]byte(body))
		again := fmt.Sprintln("old", r.old)
		for _, hash := range r.proof {
			again += hash.String() + "\n"
		}
		if err == nil && (again+"\n"+string(r.checkpoint) != body || len(r.proof) > maxProof) {
			t.Fatalf("%q is read as %+v", body, r)
		}
	})
}
