package grant

import (
	"bytes"
	"crypto/ed25519"
	"encoding/json"
	"math/rand/v2"
	"testing"

	"github.com/chio-node/chio-node/broker"
	"github.com/chio-node/chio-node/internal/testhost"
)

var pin = broker.Pin{ID: "grant-1", Method: "POST", URL: "https://a.test/x?a=1&b=2", BodySHA256: "00", Credential: "api", Uses: 1, ExpiresAt: 1800000000}

func signed(t testing.TB) ([]byte, ed25519.PublicKey) {
	t.Helper()
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	g, err := Sign(pin, key)
	testhost.Must(t, err)
	text, err := json.MarshalIndent(g, "", "  ")
	testhost.Must(t, err)
	return text, key.Public().(ed25519.PublicKey)
}

func TestNoEditChangesWhatIsGranted(t *testing.T) {
	text, key := signed(t)
	path := testhost.Write(t, t.TempDir()+"/grant", "\ufeff"+string(bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n"))))
	if got, err := Read(path, key); got != pin {
		t.Fatalf("got %+v, %v", got, err)
	}
	random := rand.New(rand.NewPCG(5, 6))
	for range 2000 {
		edited := bytes.Clone(text)
		edited[random.IntN(len(edited))] = byte(' ' + random.IntN(95))
		if got, err := Parse(edited, key); err == nil && got != pin {
			t.Fatalf("%s grants %+v", edited, got)
		}
	}
	for _, member := range []string{`"uses": 9,`, `"Uses": 9,`, `"headers": {},`} {
		if _, err := Parse(append([]byte("{"+member), text[1:]...), key); err == nil {
			t.Errorf("%s went unnoticed", member)
		}
	}
}

func FuzzParse(f *testing.F) {
	text, key := signed(f)
	f.Add(text)
	f.Fuzz(func(t *testing.T, text []byte) {
		if got, err := Parse(text, key); err == nil && got != pin {
			t.Errorf("%s grants %+v", text, got)
		}
	})
}
