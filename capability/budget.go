package capability

import (
	"fmt"
	"maps"
	"sync"
	"time"
)

// A Draw asks for part of an allowance: a budget, a rate or a nonce.
type Draw struct {
	// Key names the allowance. It starts full.
	Key              string
	Amount, Capacity float64
	// Money says that these count minor units rather than calls.
	Money bool
	// PerSecond is the rate at which it fills up again.
	PerSecond float64
	// Until is when a meter may forget an allowance that does not fill up.
	Until time.Time
}

// A Level is how much of an allowance was in use at some time.
type Level struct {
	Used float64
	At   time.Time
	// Until is when the level no longer matters.
	Until time.Time
}

// maxClockError is far more than the times of calls that overlap can differ by.
const maxClockError = time.Minute

// From returns the level after the draw, and whether the allowance has room for it.
// A clock that goes back a little gives nothing back.
//
// A level from far in the future was taken by a clock that has since been put right. A
// rate starts afresh then, or it would not refill until that time came. A budget stays spent.
func (d Draw) From(before Level, now time.Time) (after Level, fits bool) {
	if d.PerSecond > 0 && before.At.Sub(now) > maxClockError {
		before = Level{}
	}
	if now.Before(before.At) {
		now = before.At
	}
	after = Level{max(before.Used-now.Sub(before.At).Seconds()*d.PerSecond, 0) + d.Amount, now, d.Until}
	if d.PerSecond > 0 {
		after.Until = moment(uint64(max(now.Unix(), 0)) + uint64(min(after.Used/d.PerSecond, lastMoment)) + 2)
	}
	return after, after.Used <= d.Capacity
}

// A Meter keeps the levels of allowances. Both methods return the keys of the
// draws that do not fit.
type Meter interface {
	// Try changes nothing.
	Try(draws []Draw, now time.Time) (short []string, err error)
	// Take makes all of the draws, or none.
	Take(draws []Draw, now time.Time) (short []string, err error)
}

// A Tally is a [Meter] in memory. The zero value is ready, and safe for concurrent use.
type Tally struct {
	mu     sync.Mutex
	levels map[string]Level
	// kept is the count of levels that the last pruning left.
	kept int
}

// Try implements [Meter].
func (t *Tally) Try(draws []Draw, now time.Time) ([]string, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	_, short := t.after(draws, now)
	return short, nil
}

// Take implements [Meter].
func (t *Tally) Take(draws []Draw, now time.Time) ([]string, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	levels, short := t.after(draws, now)
	if len(short) > 0 {
		return short, nil
	} else if t.levels == nil {
		t.levels = map[string]Level{}
	}
	if len(t.levels) > 2*t.kept {
		maps.DeleteFunc(t.levels, func(_ string, level Level) bool { return now.After(level.Until) })
		t.kept = len(t.levels)
	}
	maps.Copy(t.levels, levels)
	return nil, nil
}

func (t *Tally) after(draws []Draw, now time.Time) (levels map[string]Level, short []string) {
	levels = map[string]Level{}
	for _, draw := range draws {
		var fits bool
		if levels[draw.Key], fits = draw.From(t.levels[draw.Key], now); !fits {
			short = append(short, draw.Key)
		}
	}
	return levels, short
}

// Draws returns what a matched call takes from the token's budgets. A delegated
// token shares those of its ancestors, so the caller adds the draws of each that
// it knows.
func (t Token) Draws(m Match) (draws []Draw) {
	key := fmt.Sprintf("capability %q %q grant %d", t.Issuer.normal(), t.ID, m.Index)
	if limit := m.Grant.MaxInvocations; limit != nil {
		draws = append(draws, Draw{Key: key + " calls", Amount: 1, Capacity: float64(*limit), Until: moment(t.ExpiresAt)})
	}
	if limit := m.Grant.MaxTotalCost; limit != nil {
		draws = append(draws, Draw{
			Key: key + " cost", Amount: float64(m.Cost.Units), Capacity: float64(min(limit.Units, exactUnits)), Money: true, Until: moment(t.ExpiresAt),
		})
	}
	return draws
}

// exactUnits is the most that a meter counts without rounding.
const exactUnits = 1<<53 - 1

func (m *Match) checkCost() error {
	for _, limit := range []*Amount{m.Grant.MaxCost, m.Grant.MaxTotalCost} {
		if limit != nil && m.Cost.Units > 0 && !m.Cost.within(limit) {
			return fmt.Errorf("%w: the call costs %d %.20s, and the limit is %d %.20s", ErrBudget, m.Cost.Units, m.Cost.Currency, limit.Units, limit.Currency)
		}
	}
	return nil
}

// within reports whether the amount, of which nil is no limit, keeps to a limit.
func (a *Amount) within(limit *Amount) bool {
	return limit == nil || a != nil && a.Currency == limit.Currency && a.Units <= limit.Units
}
