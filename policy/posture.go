package policy

import (
	"math"
	"slices"
	"strconv"
	"time"
)

// Valid reports whether anything counts against the budget.
func (b Budget) Valid() bool {
	return b != "" && slices.ContainsFunc(kinds, func(k kind) bool { return k.budget == b })
}

func (j *judgement) lacks(capability string) bool {
	posture := j.document.Extensions.Posture
	return posture != nil && !slices.Contains(posture.States[j.state].Capabilities, capability)
}

// permit lets the actions on a desktop, which no capability names, pass in a state that has any.
func (j *judgement) permit(t ActionType) {
	posture, wanted := j.document.Extensions.Posture, t.kind().capability
	if posture != nil && (wanted != "" && j.lacks(wanted) || len(posture.States[j.state].Capabilities) == 0) {
		j.fire(Deny, postureGuard, "extensions.posture.states."+j.state+".capabilities", "the state %.60s does not permit %s", j.state, t)
	}
}

func (j *judgement) afford(budget Budget, spent map[Budget]uint64) {
	check := func(budgets map[Budget]uint64, guard, under string) {
		if limit, capped := budgets[budget]; capped && budget != "" && spent[budget] >= limit {
			j.fire(Deny, guard, under+"budgets."+string(budget), "the session has spent its %d %s", limit, budget).signal = BudgetExhausted
		}
	}
	if posture := j.document.Extensions.Posture; posture != nil {
		check(posture.States[j.state].Budgets, postureGuard, "extensions.posture.states."+j.state+".")
	}
	if j.profile != nil {
		check(j.profile.Budgets, originGuard, j.profile.under)
	}
}

// transition returns the one that a signal makes in a state, or nil.
func (p *Posture) transition(state string, signal Signal) *Transition {
	if p == nil {
		return nil
	}
	for _, from := range []string{state, "*"} {
		if i := slices.IndexFunc(p.Transitions, func(t Transition) bool { return t.From == from && t.On == signal }); i >= 0 {
			return &p.Transitions[i]
		}
	}
	return nil
}

func (p *Posture) next(state string, signal Signal) string {
	if t := p.transition(state, signal); t != nil {
		return t.To
	}
	return state
}

func (t *Transition) wait() (_ time.Duration, valid bool) {
	if t.After == "" {
		return 0, false
	}
	last := len(t.After) - 1
	unit := map[byte]time.Duration{'s': time.Second, 'm': time.Minute, 'h': time.Hour, 'd': 24 * time.Hour}[t.After[last]]
	count, err := strconv.ParseUint(t.After[:last], 10, 63)
	if err != nil || unit == 0 {
		return 0, false
	}
	return time.Duration(min(int64(count), math.MaxInt64/int64(unit))) * unit, true
}

// A stance is a session's place in one policy's posture.
type stance struct {
	posture *Posture
	state   string
	since   time.Time
	// These say what the session's cage was built to allow, and that its destinations are the policy's.
	reads, writes, offered bool
}

// signal makes the transition of the first signal that has one.
func (s *stance) signal(now time.Time, signals ...Signal) {
	for _, signal := range signals {
		if t := s.posture.transition(s.state, signal); t != nil {
			s.state, s.since = t.To, now
			return
		}
	}
}

// advance makes the timeouts that have fallen due. Where those go round in a circle,
// it skips the whole rounds.
func (s *stance) advance(now time.Time) {
	var entered map[string]time.Time
	for t := s.posture.transition(s.state, Timeout); t != nil; t = s.posture.transition(s.state, Timeout) {
		if first, again := entered[s.state]; again && s.since.Equal(first) {
			return
		} else if again {
			s.since, entered = s.since.Add(now.Sub(s.since).Truncate(s.since.Sub(first))), nil
		}
		wait, _ := t.wait()
		if now.Sub(s.since) < wait {
			return
		} else if entered == nil {
			entered = map[string]time.Time{}
		}
		entered[s.state] = s.since
		s.state, s.since = t.To, s.since.Add(wait)
	}
}
