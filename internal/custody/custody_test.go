package custody

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/chio-node/chio-node/client"
	"github.com/chio-node/chio-node/internal/audit"
	"github.com/chio-node/chio-node/internal/config"
	"github.com/chio-node/chio-node/internal/merkle"
	"github.com/chio-node/chio-node/internal/secret"
	"github.com/chio-node/chio-node/internal/store"
	"github.com/chio-node/chio-node/internal/testhost"
	"github.com/chio-node/chio-node/internal/vault"
	"github.com/chio-node/chio-node/keyring"
	"github.com/chio-node/chio-node/receipt"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func settingsIn(dir string) config.Config {
	return config.Config{StateDir: dir, ReceiptDB: dir + "/receipts.db"}
}

var signedReceipts atomic.Int64

func sample(key ed25519.PrivateKey) *receipt.Receipt {
	return new(must(receipt.Sign(receipt.Receipt{
		Kind: receipt.MediatedDecision, ToolName: "run_command", Action: must(receipt.NewAction(fmt.Append(nil, signedReceipts.Add(1)))),
		Decision: &receipt.Decision{Verdict: receipt.Allow}, ToolOrigin: receipt.CallerExecuted, RedactionMode: receipt.NotRedacted,
	}, key)))
}

// onDisk reports whether any file of a directory has a private key, bare or in hex.
func onDisk(dir string, key ed25519.PrivateKey) bool {
	for _, path := range must(filepath.Glob(dir + "/*")) {
		if text, _ := os.ReadFile(path); bytes.Contains(text, key.Seed()) || bytes.Contains(text, fmt.Appendf(nil, "%x", key.Seed())) {
			return true
		}
	}
	return false
}

// firstFormat writes a state directory with a bare key, and a log at schema version 1.
func firstFormat(t *testing.T, receipts int) (dir string, _ ed25519.PrivateKey) {
	dir = t.TempDir()
	key, db := must(store.CreateKey(dir+"/signing.key")), must(sql.Open("sqlite", dir+"/receipts.db"))
	defer db.Close()
	must(db.ExecContext(t.Context(), `PRAGMA journal_mode = WAL; PRAGMA application_id = 0x43485231; PRAGMA user_version = 1;
		CREATE TABLE receipts (seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, call_id TEXT UNIQUE, receipt TEXT NOT NULL, hashes BLOB NOT NULL);
		CREATE TABLE checkpoint (note TEXT NOT NULL)`))
	var tree merkle.Frontier
	for seq := range receipts {
		r := sample(key)
		leaf := must(r.Marshal())
		must(db.ExecContext(t.Context(), "INSERT INTO receipts VALUES (?, ?, ?2, ?, ?)", seq, r.ID, string(leaf), tree.Append(0, tlog.RecordHash(leaf))))
	}
	must(db.ExecContext(t.Context(), "INSERT INTO checkpoint VALUES (?)", string(must(keyring.Head{Origin: "chio-node/first", Size: tree.Size(), Root: tree.Root()}.Sign(key)))))
	return dir, key
}

func TestABareKeyBecomesTheGenesis(t *testing.T) {
	dir, key := firstFormat(t, 5)
	settings, terms := settingsIn(dir), audit.Terms{Genesis: keyring.KeyOf(key)}
	if report, err := audit.Directory(t.Context(), &settings, terms); err != nil || report.Verified != 5 {
		t.Fatalf("before: %+v, %v", report, err)
	}
	var rivals sync.WaitGroup
	for range 4 {
		rivals.Go(func() {
			k := must(Open(t.Context(), settings))
			defer k.Close()
			if r := sample(must(k.Active(t.Context()))); r.KernelKey != terms.Genesis.String() || k.Log.Append(t.Context(), r.ID, r) != nil {
				t.Errorf("it signs with %s", r.KernelKey)
			}
		})
	}
	if rivals.Wait(); onDisk(dir, key) {
		t.Error("the key is still bare")
	}
	k := must(Open(t.Context(), settings))
	defer k.Close()
	must(k.ChangeKeys(t.Context(), client.KeyOrder{Kind: keyring.Rotate}))
	if report, err := audit.Directory(t.Context(), &settings, terms); err != nil || report.Verified != 9 || report.Origin != "chio-node/first" || report.Events != 3 {
		t.Errorf("after: %+v, %v", report, err)
	}
}

func TestAKeyThatDidNotSignTheLogIsNotAdopted(t *testing.T) {
	dir, _ := firstFormat(t, 1)
	testhost.Must(t, os.Remove(dir+"/signing.key"))
	other := must(store.CreateKey(dir + "/signing.key"))
	if _, err := Open(t.Context(), settingsIn(dir)); !errors.Is(err, store.ErrCorrupt) || !onDisk(dir, other) {
		t.Errorf("got %v", err)
	}
}

// Each keeper stands for a process. They go on signing with whichever key they last saw.
func TestNoReceiptIsLostInARotation(t *testing.T) {
	const writers, each = 4, 40
	settings := settingsIn(t.TempDir())
	var writing sync.WaitGroup
	for range writers {
		writing.Go(func() {
			k := must(Open(t.Context(), settings))
			defer k.Close()
			must(k.Active(t.Context()))
			for i := range each {
				r := sample(k.Signer())
				if i%10 == 0 {
					must(k.ChangeKeys(t.Context(), client.KeyOrder{Kind: keyring.Rotate}))
				}
				if err := k.Log.Append(t.Context(), r.ID, r); err != nil || len(must(k.Log.Reader().Find(t.Context(), r.ID))) != 1 {
					t.Errorf("the log does not have the receipt that its caller has: %v", err)
				}
			}
		})
	}
	writing.Wait()
	if report, err := audit.Directory(t.Context(), &settings, audit.Terms{}); err != nil || report.Verified != writers*each || report.Events != 1+2*writers*each/10 {
		t.Errorf("%+v, %v", report, err)
	}
}

// An interlude lets something happen just before the first query that could be cancelled.
type interlude struct {
	context.Context //nolint:containedctx // It is one.
	once            func()
}

func (i interlude) Done() <-chan struct{} {
	i.once()
	return i.Context.Done()
}

func TestAKeyThatEndsWhileItIsFetchedGivesWayToTheNext(t *testing.T) {
	settings := settingsIn(t.TempDir())
	rival, starting := must(Open(t.Context(), settings)), must(OpenRing(t.Context(), &settings))
	defer rival.Close()
	defer starting.Close()
	first := rival.Known().Active()
	key, err := starting.Active(interlude{t.Context(), sync.OnceFunc(func() {
		must(rival.ChangeKeys(t.Context(), client.KeyOrder{Kind: keyring.Rotate}))
	})})
	testhost.Must(t, err)
	if next := rival.Known().Active(); next == first || keyring.KeyOf(key) != next || !starting.Signer().Equal(key) {
		t.Errorf("it signs with %s, after a rotation from %s to %s", keyring.KeyOf(key), first, next)
	}
}

func TestSecrets(t *testing.T) {
	dir, vaults := t.TempDir(), t.TempDir()
	source := func(name, text string) *secret.Spec {
		testhost.Write(t, vaults+"/"+name, text)
		return &secret.Spec{File: vaults + "/" + name}
	}
	a, b := source("a", "first secret, which is long enough for this\r\n"), source("b", "second secret, which is long enough for this")
	with := func(ring config.Keyring) (ed25519.PrivateKey, error) {
		settings := settingsIn(dir)
		settings.Keyring = ring
		return ActiveKey(t.Context(), &settings)
	}
	key := must(with(config.Keyring{}))
	for i, step := range []struct {
		config.Keyring
		opens bool
	}{
		{config.Keyring{Secret: &secret.Spec{File: vaults + "/missing"}}, false},
		{config.Keyring{Secret: source("short", "hunter2")}, false},
		{config.Keyring{}, true},
		{config.Keyring{Secret: a}, true},
		{config.Keyring{}, false},
		{config.Keyring{Secret: b}, false},
		{config.Keyring{Secret: b, Previous: a}, true},
		{config.Keyring{Secret: a}, false},
		{config.Keyring{Secret: b}, true},
		{config.Keyring{Previous: b}, true},
		{config.Keyring{}, true},
	} {
		if got, err := with(step.Keyring); step.opens && !key.Equal(got) || !step.opens && !errors.Is(err, vault.ErrSealed) || onDisk(dir, key) {
			t.Fatalf("step %d: %v", i+1, err)
		}
	}
}

func TestSuppliedKeysAreNotStored(t *testing.T) {
	settings, vaults := settingsIn(t.TempDir()), t.TempDir()
	first, second := must(store.CreateKey(vaults+"/1")), must(store.CreateKey(vaults+"/2"))
	settings.Keyring.Supplied = []secret.Spec{{File: vaults + "/1"}, {File: vaults + "/2"}}
	k := must(Open(t.Context(), settings))
	defer k.Close()
	for _, want := range []ed25519.PrivateKey{first, second} {
		if !want.Equal(must(k.Active(t.Context()))) || len(must(k.keys.All(t.Context()))) != 1 {
			t.Fatalf("%s is not active, or is stored", keyring.KeyOf(want))
		} else if _, err := k.ChangeKeys(t.Context(), client.KeyOrder{Kind: keyring.Rotate}); errors.Is(err, ErrOrder) != want.Equal(second) {
			t.Fatalf("a rotation: %v", err)
		}
	}
}
