package policytest

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/chio-node/chio-node/capability"
	"github.com/chio-node/chio-node/internal/yamlfile"
	"github.com/chio-node/chio-node/policy"
)

// A proposal is a call, with the session in which it is made.
type proposal struct {
	Tool        string             `json:"tool"`
	Server      string             `json:"server"`
	Params      json.RawMessage    `json:"params"`
	Roots       []string           `json:"roots"`
	Dir         string             `json:"cwd"`
	Cost        *capability.Amount `json:"cost"`
	Assurance   capability.Tier    `json:"assurance"`
	Origin      policy.Origin      `json:"origin"`
	Context     policy.Facts       `json:"context"`
	Posture     string             `json:"posture"`
	Time        string             `json:"time"`
	Network     bool               `json:"network"`
	Credentials bool               `json:"credentials"`
	Approved    bool               `json:"approved"`
}

// A scene is a case, ready to be decided any number of times.
type scene struct {
	proposal
	now     time.Time
	spent   map[policy.Budget]uint64
	meter   spentMeter
	mandate *policy.Presentation
}

func parseTime(name, text string, otherwise time.Time) (time.Time, error) {
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if t, err := time.Parse(layout, text); err == nil {
			return t, nil
		}
	}
	if text != "" {
		return otherwise, fmt.Errorf("%s: %.40q is not a time such as 2027-01-31T09:00:00Z", name, text)
	}
	return otherwise, nil
}

func (s *scene) settle() (err error) {
	switch {
	case s.Tool == "":
		return errors.New("the proposal has no tool")
	case s.Assurance != "" && !s.Assurance.Valid():
		return fmt.Errorf("assurance: %.40q is not one of none, basic, attested, verified", s.Assurance)
	case s.Params == nil:
		s.Params = []byte("{}")
	}
	s.Server, s.Roots = cmp.Or(s.Server, capability.Any), append([]string{}, s.Roots...)
	for i, root := range s.Roots {
		if s.Roots[i] = path.Clean(root); !path.IsAbs(root) {
			return fmt.Errorf("roots: %.200q is not an absolute path", root)
		}
	}
	s.now, err = parseTime("time", s.Time, time.Now())
	return errors.Join(err, s.Context.Validate())
}

func (s *scene) spend(budget map[string]uint64) error {
	s.spent = map[policy.Budget]uint64{}
	for _, key := range slices.Sorted(maps.Keys(budget)) {
		switch amount := budget[key]; {
		case key == "invocations":
			s.meter.calls = float64(amount)
		case key == "spend":
			s.meter.money = float64(amount)
		case policy.Budget(key).Valid():
			s.spent[policy.Budget(key)] = amount
		default:
			return fmt.Errorf("budget: %.40q is not one of invocations, spend, tool_calls, shell_commands, file_writes, patches, egress_calls, custom_calls", key)
		}
	}
	return nil
}

func (s *scene) checkPosture(policies []*policy.Policy) error {
	for _, p := range policies {
		if posture := p.Document().Extensions.Posture; posture != nil {
			if _, known := posture.States[s.Posture]; known {
				return nil
			}
		}
	}
	if s.Posture != "" {
		return fmt.Errorf("no policy has the state %.60q", s.Posture)
	}
	return nil
}

// A spentMeter has each allowance at the level that a case gives.
type spentMeter struct{ calls, money float64 }

func (m spentMeter) Take(draws []capability.Draw, now time.Time) ([]string, error) {
	return m.Try(draws, now)
}

func (m spentMeter) Try(draws []capability.Draw, now time.Time) (short []string, _ error) {
	for _, draw := range draws {
		level := capability.Level{Used: m.calls, At: now}
		if draw.Money {
			level.Used = m.money
		}
		if _, fits := draw.From(level, now); !fits {
			short = append(short, draw.Key)
		}
	}
	return short, nil
}

// A mandate is a scope with a validity period. Tools is short for a plain grant of each.
type mandate struct {
	Tools      []string         `json:"tools"`
	Scope      capability.Scope `json:"scope"`
	ValidFrom  string           `json:"valid_from"`
	ValidUntil string           `json:"valid_until"`
}

// hold makes a real token of a mandate, with a key that is trusted for this case alone.
func (s *scene) hold(written yamlfile.Tree) error {
	m, err := yamlfile.Decode[mandate](written)
	if err != nil {
		return err
	}
	for _, text := range m.Tools {
		grant := capability.Grant{Server: capability.Any, Tool: text, Operations: []capability.Operation{capability.Invoke}}
		if server, tool, found := strings.Cut(text, "/"); found {
			grant.Server, grant.Tool = server, tool
		}
		m.Scope.Grants = append(m.Scope.Grants, grant)
	}
	for i := range m.Scope.Grants {
		g := &m.Scope.Grants[i]
		if g.Server, g.ProofRequired = cmp.Or(g.Server, capability.Any), nil; g.Operations == nil {
			g.Operations = []capability.Operation{capability.Invoke}
		}
	}
	from, fromErr := parseTime("valid_from", m.ValidFrom, time.Unix(0, 0))
	until, untilErr := parseTime("valid_until", m.ValidUntil, time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC))
	_, key, keyErr := ed25519.GenerateKey(nil)
	if err := errors.Join(fromErr, untilErr, keyErr); err != nil {
		return written.Fault(err)
	}
	token, err := capability.Issue(key, capability.KeyOf(key), m.Scope, from, until)
	if err != nil {
		return written.Fault(err)
	}
	s.mandate = &policy.Presentation{Token: token, Caller: token.Subject}
	return nil
}

func (s *scene) decide(ctx context.Context, policies []*policy.Policy) policy.Outcome {
	options := policy.Options{Origin: s.Origin, Facts: s.Context, Meter: s.meter, Clock: func() time.Time { return s.now }, Posture: s.Posture, Spent: s.spent}
	if s.mandate != nil {
		options.Verifier.Issuers = []capability.Key{s.mandate.Token.Issuer}
	}
	return policy.NewPipeline(options, policies...).Decide(ctx, policy.Request{
		Call:  capability.Call{Server: s.Server, Tool: s.Tool, Arguments: s.Params, Cost: s.Cost, Assurance: s.Assurance},
		Roots: s.Roots, Dir: s.Dir, Network: s.Network, Credentials: s.Credentials, Capability: s.mandate, Approved: s.Approved,
	})
}
