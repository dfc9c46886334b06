package store

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/chio-node/chio-node/capability"
	"github.com/chio-node/chio-node/internal/testhost"
)

// Through any draws and restarts, the stored allowances are those of a meter in memory.
func TestLevelsFollowTheTally(t *testing.T) {
	random, path, now := rand.New(rand.NewPCG(9, 10)), t.TempDir()+"/sessions.db", time.Unix(1_800_000_000, 0)
	var model capability.Tally
	refusals := 0
	for range 5 {
		captures, err := OpenCaptures(t.Context(), path)
		testhost.Must(t, err)
		for range 40 {
			now = now.Add(time.Duration(random.IntN(3)) * time.Second)
			var draws []capability.Draw
			for _, key := range random.Perm(4)[:1+random.IntN(2)] {
				draws = append(draws, capability.Draw{Key: fmt.Sprint(key), Amount: float64(1 + random.IntN(4)), Capacity: 8, PerSecond: float64(key) / 4, Until: now.Add(time.Hour)})
			}
			ask, take := model.Take, random.IntN(4) > 0
			if !take {
				ask = model.Try
			}
			want, err := ask(draws, now)
			testhost.Must(t, err)
			got, err := captures.Draw(t.Context(), draws, now, take)
			if refusals += min(len(want), 1); err != nil || !slices.Equal(got, want) {
				t.Fatalf("%+v: %q fall short, not %q: %v", draws, got, want, err)
			}
		}
		testhost.Must(t, captures.Close())
	}
	if refusals < 20 || refusals > 180 {
		t.Errorf("the cases are one-sided: %d refusals", refusals)
	}
}
