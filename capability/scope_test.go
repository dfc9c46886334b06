package capability

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

func TestConstraints(t *testing.T) {
	for _, c := range []struct {
		kind, value, arguments string
		holds                  bool
	}{
		{"path_prefix", `"/w/"`, `{"path":"/w/a","n":1}`, true},
		{"path_prefix", `"/w"`, `{"path":"/work/a"}`, false},
		{"path_prefix", `"/w"`, `{"path":"/w/../etc"}`, false},
		{"path_prefix", `"/w"`, `{"path":"/w/a","more":[{"to":"/etc/x"}]}`, false},
		{"path_prefix", `"/w"`, `{"Paths":["/w/a","b"]}`, false},
		{"path_prefix", `"/w"`, `{"note":"none"}`, false},
		{"domain_exact", `"a.test"`, `{"url":"https://u:p@A.test:8443/x"}`, true},
		{"domain_exact", `"a.test"`, `{"url":"https://a.test@b.test/"}`, false},
		{"domain_exact", `"a.test"`, `{"host":"a.test","url":"http://2130706433/"}`, false},
		{"domain_glob", `"*.a.test"`, `{"url":"x.y.a.test"}`, true},
		{"domain_glob", `"*.a.test"`, `{"url":"https://b.test/.a.test"}`, false},
		{"max_length", `3`, `{"long key":["abc"]}`, true},
		{"max_length", `3`, `{"a":["abcd"]}`, false},
		{"max_args_size", `7`, `{ "a": 1 }`, true},
		{"max_args_size", `6`, `{"a":1}`, false},
		{"custom", `["k","v"]`, `{"a":{"k":"v"}}`, true},
		{"custom", `["k","v"]`, `{"k":"w","j":"v"}`, false},
		{"minimum_runtime_assurance", `"none"`, `{}`, true},
		{"minimum_runtime_assurance", `"basic"`, `{}`, false},
	} {
		scope := scopeOf("read")
		scope.Grants[0].Constraints = []Constraint{{c.kind, []byte(c.value)}}
		if _, err := scope.Match(Call{Server: "files", Tool: "read", Arguments: []byte(c.arguments)}); (err == nil) != c.holds {
			t.Errorf("%s %s on %s: %v", c.kind, c.value, c.arguments, err)
		}
	}
}

func TestAnUnknownConstraintDoesNotFallThrough(t *testing.T) {
	scope := scopeOf("*", "read")
	if m, err := scope.Match(readCall); err != nil || m.Index != 1 {
		t.Fatalf("grant %d: %v", m.Index, err)
	}
	for _, c := range []Constraint{{Type: "governed_intent_required"}, {"max_length", []byte(`"3"`)}, {"require_approval_above", []byte(`{}`)}} {
		scope.Grants[1].Constraints = []Constraint{c}
		if _, err := scope.Match(readCall); !errors.Is(err, ErrScope) || scope.Validate() == nil {
			t.Errorf("%s: %v", c, err)
		}
	}
}

func TestBudgets(t *testing.T) {
	scope := scopeOf("read")
	scope.Grants[0].MaxInvocations, scope.Grants[0].MaxCost, scope.Grants[0].MaxTotalCost = new(uint32(3)), &Amount{60, "USD"}, &Amount{100, "USD"}
	token := issued(t, scope)
	var tally Tally
	for i, c := range []struct {
		cost *Amount
		fits bool
	}{{&Amount{61, "USD"}, false}, {&Amount{1, "EUR"}, false}, {nil, true}, {&Amount{41, "USD"}, false}, {&Amount{40, "USD"}, true}, {&Amount{}, true}, {&Amount{}, false}} {
		call := readCall
		call.Cost = c.cost
		var short []string
		m, err := scope.Match(call)
		if err == nil {
			short, err = tally.Take(token.Draws(m), now)
		}
		if (err == nil && len(short) == 0) != c.fits {
			t.Errorf("call %d is short of %v: %v", i, short, err)
		}
	}
}

// However calls are timed, no more pass than the bucket holds and time has refilled.
func TestARateIsNeverExceeded(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		var tally Tally
		draw := Draw{Key: "k", Amount: 1, Capacity: float64(1 + random.IntN(5)), PerSecond: random.Float64()}
		at, latest, passed := now, now, 0.0
		for range 100 {
			if at = at.Add(time.Duration(random.IntN(3000)-500) * time.Millisecond); at.Before(now) {
				at = now
			} else if at.After(latest) {
				latest = at
			}
			if short, _ := tally.Take([]Draw{draw}, at); len(short) == 0 {
				passed++
			}
		}
		if limit := draw.Capacity + latest.Sub(now).Seconds()*draw.PerSecond; passed > limit+1e-6 || passed < draw.Capacity {
			t.Fatalf("%v calls passed %+v, whose limit is %v", passed, draw, limit)
		}
	}
}

func TestARateRefillsOnceAFastClockIsPutRight(t *testing.T) {
	var tally Tally
	rate, budget := Draw{Key: "rate", Amount: 1, Capacity: 1, PerSecond: 1}, Draw{Key: "budget", Amount: 1, Capacity: 1, Until: now.AddDate(1, 0, 0)}
	for i, step := range []struct {
		draw  Draw
		after time.Duration
		fits  bool
	}{
		{rate, 24 * time.Hour, true}, {budget, 24 * time.Hour, true},
		{rate, 0, true}, {rate, 0, false}, {rate, time.Second, true}, {budget, time.Second, false},
	} {
		if short, _ := tally.Take([]Draw{step.draw}, now.Add(step.after)); (len(short) == 0) != step.fits {
			t.Errorf("step %d: got %v", i, !step.fits)
		}
	}
}

func pick[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }

// vary changes one term of a grant, for the wider or the narrower.
func vary(random *rand.Rand, g Grant) Grant {
	switch random.IntN(8) {
	case 0:
		g.Server = pick(random, Any, "a", "b")
	case 1:
		g.Tool = pick(random, Any, "x", "y")
	case 2:
		g.Operations = pick(random, []Operation{Invoke}, []Operation{Delegating}, []Operation{Invoke, Delegating})
	case 3:
		g.Constraints = append(slices.Clone(g.Constraints), pick(random, Constraint{"path_prefix", []byte(`"/w"`)}, Constraint{"max_length", []byte("4")},
			Constraint{"require_approval_above", []byte(`{"threshold_units":0}`)}))
	case 4:
		g.Constraints = g.Constraints[:len(g.Constraints)/2]
	case 5:
		g.MaxInvocations = pick(random, nil, new(uint32(1)), new(uint32(2)))
	case 6:
		g.MaxCost = pick(random, nil, &Amount{5, "USD"}, &Amount{50, "USD"}, &Amount{5, "EUR"})
	case 7:
		g.ProofRequired = pick(random, nil, new(true))
	}
	return g
}

func TestAttenuationNeverWidens(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	var calls []Call
	for i := range 3 * 3 * 3 * 2 {
		arguments := fmt.Appendf(nil, `{"path":%q}`, []string{"/w/a", "/w/long", "/e"}[i/9%3])
		calls = append(calls, Call{Server: "abc"[i%3:][:1], Tool: "xyz"[i/3%3:][:1], Arguments: arguments, Cost: &Amount{uint64(i / 27 * 10), "USD"}})
	}
	accepted := 0
	for range 6000 {
		var parent, child Scope
		for range 1 + random.IntN(3) {
			g := Grant{Server: pick(random, Any, "a"), Tool: pick(random, Any, "x"), Operations: []Operation{Invoke, Delegating}}
			for range random.IntN(3) {
				g = vary(random, g)
			}
			parent.Grants = append(parent.Grants, g)
			for range random.IntN(3) {
				child.Grants = append(child.Grants, pick(random, g, vary(random, g)))
			}
		}
		if random.Shuffle(len(child.Grants), func(i, j int) { child.Grants[i], child.Grants[j] = child.Grants[j], child.Grants[i] }); child.Within(parent) != nil {
			continue
		}
		accepted++
		for _, call := range calls {
			mine, err := child.Match(call)
			if err != nil {
				continue
			}
			theirs, err := parent.Match(call)
			if err != nil || theirs.NeedsApproval && !mine.NeedsApproval || theirs.NeedsProof && !mine.NeedsProof ||
				!countWithin(mine.Grant.MaxInvocations, theirs.Grant.MaxInvocations) {
				t.Fatalf("%s on %s with %s: %v\nparent %s\nchild  %s", call.Tool, call.Server, call.Arguments, err, text(parent), text(child))
			}
		}
	}
	if accepted < 1000 {
		t.Fatalf("only %d children were accepted", accepted)
	}
	for tool, want := range map[string]error{"read": nil, "write": ErrDelegation} {
		if _, err := Delegate(issued(t, scopeOf("read")), alice, issuer, Delegation{To: KeyOf(bob), Scope: scopeOf(tool)}, now); !errors.Is(err, want) {
			t.Errorf("a reader delegates %s: %v", tool, err)
		}
	}
}

func text(s Scope) []byte {
	text, _ := json.Marshal(s)
	return text
}
