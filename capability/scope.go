package capability

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/chio-node/chio-node/internal/canonical"
)

// A Scope is all that a token allows.
type Scope struct {
	Grants    []Grant         `json:"grants,omitempty"`
	Resources []ResourceGrant `json:"resource_grants,omitempty"`
	Prompts   []PromptGrant   `json:"prompt_grants,omitempty"`
}

// Any stands for every server or every tool in a [Grant]. There are no other wildcards.
const Any = "*"

// A Grant allows operations on a tool.
type Grant struct {
	Server      string       `json:"server_id"`
	Tool        string       `json:"tool_name"`
	Operations  []Operation  `json:"operations"`
	Constraints []Constraint `json:"constraints,omitempty"`

	MaxInvocations *uint32 `json:"max_invocations,omitempty"`
	MaxCost        *Amount `json:"max_cost_per_invocation,omitempty"`
	MaxTotalCost   *Amount `json:"max_total_cost,omitempty"`
	ProofRequired  *bool   `json:"dpop_required,omitempty"`
}

// A ResourceGrant allows operations on a URI, or on all that begin as one that ends in *.
type ResourceGrant struct {
	Pattern    string      `json:"uri_pattern"`
	Operations []Operation `json:"operations"`
}

// A PromptGrant is like a [ResourceGrant], for the names of prompts.
type PromptGrant struct {
	Pattern    string      `json:"prompt_name"`
	Operations []Operation `json:"operations"`
}

// An Operation is something that a grant allows.
type Operation string

// The operations that mean something here. The format has four more.
const (
	Invoke     Operation = "invoke"
	Delegating Operation = "delegate"
)

var operations = []Operation{Invoke, Delegating, "read_result", "read", "subscribe", "get"}

// An Amount is money, in the minor units of its currency.
type Amount struct {
	Units    uint64 `json:"units"`
	Currency string `json:"currency"`
}

// A Call is what a scope is asked about.
type Call struct {
	Server, Tool string
	Arguments    json.RawMessage
	// Cost is what the tool's server charges, or nil if it does not say.
	Cost      *Amount
	Assurance Tier
}

// A Match is the grant that allows a call, and what that still depends on.
type Match struct {
	Index int
	Grant Grant
	// Cost is that of the call, or else the most that the grant lets one cost.
	Cost Amount
	// NeedsApproval says that somebody must confirm the call.
	NeedsApproval bool
	// NeedsProof says that the call must come with a [Proof].
	NeedsProof bool
}

// Match returns the most specific grant that allows a call. Its error matches
// [ErrScope] or [ErrBudget]. A constraint that cannot be evaluated refuses the
// call, whatever other grants would allow.
func (s Scope) Match(call Call) (best Match, _ error) {
	best.Index = -1
	var unmet error
	needsProof := false
	for i, g := range s.Grants {
		if !covers(g.Server, call.Server) || !covers(g.Tool, call.Tool) || !slices.Contains(g.Operations, Invoke) {
			continue
		}
		m, err := g.admit(&call)
		if errors.Is(err, errUnmet) {
			unmet = cmp.Or(unmet, err)
			continue
		} else if err != nil {
			return Match{}, outOfScope(&call, err)
		}
		if needsProof = needsProof || g.needsProof(); best.Index < 0 || g.outranks(&best.Grant) {
			best, best.Index = m, i
		}
	}
	if best.Index < 0 {
		return Match{}, outOfScope(&call, unmet)
	}
	best.NeedsProof = needsProof
	return best, best.checkCost()
}

func outOfScope(call *Call, cause error) error {
	err := fmt.Errorf("requested tool %.200s on server %.200s is %w", call.Tool, call.Server, ErrScope)
	if cause != nil {
		return fmt.Errorf("%w: %w", err, cause)
	}
	return err
}

func covers(granted, name string) bool { return granted == Any || granted == name }

func (g *Grant) needsProof() bool { return g.ProofRequired != nil && *g.ProofRequired }

func (g *Grant) outranks(other *Grant) bool {
	exact := func(name string) int {
		if name == Any {
			return 0
		}
		return 1
	}
	return cmp.Or(exact(g.Server)-exact(other.Server), exact(g.Tool)-exact(other.Tool), len(g.Constraints)-len(other.Constraints)) > 0
}

func (g *Grant) admit(call *Call) (Match, error) {
	m := Match{Grant: *g, Cost: *cmp.Or(call.Cost, g.MaxCost, &Amount{})}
	var unmet error
	for _, c := range g.Constraints {
		test, err := c.compile()
		if err != nil {
			return m, err
		}
		if holds, err := test(call, &m); err != nil {
			return m, fmt.Errorf("its constraint %s cannot be evaluated: %w", c, err)
		} else if !holds && unmet == nil {
			unmet = fmt.Errorf("its constraint %s %w", c, errUnmet)
		}
	}
	return m, unmet
}

// Hash returns the SHA-256 of the scope's canonical JSON, in hex.
func (s Scope) Hash() string {
	text, _ := canonical.Marshal(s)
	return canonical.Hash(text)
}

// Validate returns an error for a scope that could not be enforced as it is written.
func (s Scope) Validate() error {
	for _, g := range s.Grants {
		if g.Server == "" || g.Tool == "" || len(g.Operations) == 0 {
			return errors.New("a grant needs a server_id, a tool_name and operations")
		}
		for _, operation := range g.Operations {
			if !slices.Contains(operations, operation) {
				return fmt.Errorf("no operation is named %.60q", operation)
			}
		}
		for _, c := range g.Constraints {
			if _, err := c.compile(); err != nil {
				return err
			}
		}
	}
	return nil
}
