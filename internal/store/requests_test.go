package store

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chio-node/chio-node/internal/testhost"
)

func admissions(t *testing.T, path string) *Captures {
	t.Helper()
	c, err := OpenCaptures(t.Context(), path)
	testhost.Must(t, err)
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func TestAVersion1DatabaseOpensWhole(t *testing.T) {
	path, first := t.TempDir()+"/sessions.db", capturesSchema
	first.version, first.upgrades = 1, nil
	db, err := openDatabase(t.Context(), path, first)
	testhost.Must(t, err)
	_, err = db.sql.ExecContext(t.Context(), `INSERT INTO captures VALUES (7, 'call-a', 1, '{}'); INSERT INTO revocations VALUES ('token'); INSERT INTO uses VALUES ('grant', 'call-a', 1)`)
	testhost.Must(t, errors.Join(err, db.sql.Close()))

	var rivals sync.WaitGroup
	for range 4 {
		rivals.Go(func() {
			if c, err := OpenCaptures(t.Context(), path); err != nil || c.Close() != nil {
				t.Error(err)
			}
		})
	}
	rivals.Wait()
	c := admissions(t, path)
	abandoned, err := c.Abandoned(t.Context())
	revoked, revokedErr := c.Revoked(t.Context(), "token")
	_, spent := c.AddUse(t.Context(), "call-b", nil, "grant", 1)
	_, addErr := c.AddRequest(t.Context(), Request{ID: "a", CallID: "call-c"}, []byte("{}"))
	if err := errors.Join(err, revokedErr, addErr); err != nil || len(abandoned) != 1 || !revoked || !errors.Is(spent, ErrSpent) {
		t.Errorf("%v: %d captures, revoked %v, %v", err, len(abandoned), revoked, spent)
	}
}

func TestOfRivalsForARequestIDOneIsCaptured(t *testing.T) {
	path := t.TempDir() + "/sessions.db"
	handles := []*Captures{admissions(t, path), admissions(t, path)}
	var won atomic.Int32
	var rivals sync.WaitGroup
	for i := range 20 {
		rivals.Go(func() {
			if _, err := handles[i%2].AddRequest(t.Context(), Request{UID: i % 5, ID: "a", CallID: fmt.Sprint(i)}, []byte("{}")); err == nil {
				won.Add(1)
			} else if !errors.Is(err, errRepeated) {
				t.Error(err)
			}
		})
	}
	rivals.Wait()
	testhost.Must(t, errors.Join(handles[0].Close(), handles[1].Close()))
	if captured, err := admissions(t, path).Abandoned(t.Context()); err != nil || won.Load() != 5 || len(captured) != 5 {
		t.Errorf("%d won and %d were captured, of 5 users: %v", won.Load(), len(captured), err)
	}
}

func TestOutputsGoByAgeOrByUser(t *testing.T) {
	c, now := admissions(t, t.TempDir()+"/sessions.db"), time.Now()
	for i, age := range []time.Duration{time.Hour, 0, 0} {
		testhost.Must(t, c.KeepOutput(t.Context(), Request{UID: i, CallID: fmt.Sprint(i)}, []byte("{}"), now.Add(-age)))
	}
	old, oldErr := c.DropOutputsBefore(t.Context(), now.Add(-time.Minute))
	own, ownErr := c.DropOldestOutputs(t.Context(), 2)
	left, err := c.OutputSizes(t.Context())
	if got := fmt.Sprint(old, own, left); got != "map[0:2] map[2:2] map[1:2]" {
		t.Error(got, oldErr, ownErr, err)
	}
}
