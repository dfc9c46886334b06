package capability

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// An Attenuation is one step of narrowing. Its type says which other fields it has:
//
//	shorten_expiry              ExpiresAt
//	remove_tool                 Server, Tool
//	remove_operation            Server, Tool, Operation
//	add_constraint              Server, Tool, Constraint
//	reduce_budget               Server, Tool, MaxInvocations
//	reduce_cost_per_invocation  Server, Tool, MaxCost
//	reduce_total_cost           Server, Tool, MaxTotalCost
type Attenuation struct {
	Type           string      `json:"type"`
	ExpiresAt      uint64      `json:"new_expires_at,omitempty"`
	Server         string      `json:"server_id,omitempty"`
	Tool           string      `json:"tool_name,omitempty"`
	Operation      Operation   `json:"operation,omitempty"`
	Constraint     *Constraint `json:"constraint,omitempty"`
	MaxInvocations *uint32     `json:"max_invocations,omitempty"`
	MaxCost        *Amount     `json:"max_cost_per_invocation,omitempty"`
	MaxTotalCost   *Amount     `json:"max_total_cost,omitempty"`
}

// heldBy reports whether a token is as narrow as the step says.
func (a *Attenuation) heldBy(t *Token) bool {
	all := func(holds func(*Grant) bool) bool {
		return !slices.ContainsFunc(t.Scope.Grants, func(g Grant) bool { return g.Server == a.Server && g.Tool == a.Tool && !holds(&g) })
	}
	switch a.Type {
	case "shorten_expiry":
		return t.ExpiresAt <= a.ExpiresAt
	case "remove_tool":
		return all(func(*Grant) bool { return false })
	case "remove_operation":
		return all(func(g *Grant) bool { return !slices.Contains(g.Operations, a.Operation) })
	case "add_constraint":
		return a.Constraint != nil && all(func(g *Grant) bool { return slices.ContainsFunc(g.Constraints, a.Constraint.equals) })
	case "reduce_budget":
		return all(func(g *Grant) bool { return countWithin(g.MaxInvocations, a.MaxInvocations) })
	case "reduce_cost_per_invocation":
		return all(func(g *Grant) bool { return g.MaxCost.within(a.MaxCost) })
	case "reduce_total_cost":
		return all(func(g *Grant) bool { return g.MaxTotalCost.within(a.MaxTotalCost) })
	}
	return false
}

func countWithin(count, limit *uint32) bool { return limit == nil || count != nil && *count <= *limit }

// narrowing returns the steps that lead from a token to a narrower scope and life.
// A wildcard that became a name is no step that the format can tell.
func narrowing(parent *Token, child Scope, expiresAt uint64) (steps []Attenuation) {
	if expiresAt < parent.ExpiresAt {
		steps = append(steps, Attenuation{Type: "shorten_expiry", ExpiresAt: expiresAt})
	}
	narrowed := &Token{Scope: child}
	for _, p := range parent.Scope.Grants {
		offer := func(step Attenuation, differs bool) {
			if step.Server, step.Tool = p.Server, p.Tool; differs && step.heldBy(narrowed) {
				steps = append(steps, step)
			}
		}
		i := slices.IndexFunc(child.Grants, func(g Grant) bool { return g.Server == p.Server && g.Tool == p.Tool })
		if offer(Attenuation{Type: "remove_tool"}, true); i < 0 {
			continue
		}
		g := child.Grants[i]
		for _, operation := range p.Operations {
			offer(Attenuation{Type: "remove_operation", Operation: operation}, true)
		}
		for _, c := range g.Constraints {
			offer(Attenuation{Type: "add_constraint", Constraint: &c}, !slices.ContainsFunc(p.Constraints, c.equals))
		}
		offer(Attenuation{Type: "reduce_budget", MaxInvocations: g.MaxInvocations}, !countWithin(p.MaxInvocations, g.MaxInvocations))
		offer(Attenuation{Type: "reduce_cost_per_invocation", MaxCost: g.MaxCost}, !p.MaxCost.within(g.MaxCost))
		offer(Attenuation{Type: "reduce_total_cost", MaxTotalCost: g.MaxTotalCost}, !p.MaxTotalCost.within(g.MaxTotalCost))
	}
	return steps
}

// Within returns nil if the parent may pass on all of the scope: each grant lies
// within one of the parent's that allows delegating, and escapes no other's terms.
func (s Scope) Within(parent Scope) error {
	for _, g := range s.Grants {
		i := slices.IndexFunc(parent.Grants, func(p Grant) bool { return slices.Contains(p.Operations, Delegating) && g.within(&p) })
		if i < 0 {
			return fmt.Errorf("no grant of the parent's that may be delegated covers tool %.200s on server %.200s on those terms", g.Tool, g.Server)
		}
		// Dropping a specific grant must not free its tool from its terms under a wildcard.
		for j, p := range parent.Grants {
			decides := j != i && !parent.Grants[i].outranks(&p)
			if g.overlaps(&p) && (decides && !g.keepsTerms(&p) || p.needsProof() && !g.needsProof()) && !s.shields(&g, &p) {
				return fmt.Errorf("the grant of tool %.200s would escape the parent's terms for tool %.200s", g.Tool, p.Tool)
			}
		}
	}
	for _, g := range s.Resources {
		if !slices.ContainsFunc(parent.Resources, func(p ResourceGrant) bool { return patternWithin(g, p) }) {
			return fmt.Errorf("no grant of the parent's covers the resources %.200s", g.Pattern)
		}
	}
	for _, g := range s.Prompts {
		if !slices.ContainsFunc(parent.Prompts, func(p PromptGrant) bool { return patternWithin(ResourceGrant(g), ResourceGrant(p)) }) {
			return fmt.Errorf("no grant of the parent's covers the prompts %.200s", g.Pattern)
		}
	}
	return nil
}

func subset(some, all []Operation) bool {
	return !slices.ContainsFunc(some, func(operation Operation) bool { return !slices.Contains(all, operation) })
}

func patternWithin(g, parent ResourceGrant) bool {
	prefix, wild := strings.CutSuffix(parent.Pattern, "*")
	return slices.Contains(parent.Operations, Delegating) && subset(g.Operations, parent.Operations) &&
		(g.Pattern == parent.Pattern || wild && strings.HasPrefix(strings.TrimSuffix(g.Pattern, "*"), prefix))
}

func (g *Grant) within(parent *Grant) bool {
	return covers(parent.Server, g.Server) && covers(parent.Tool, g.Tool) && subset(g.Operations, parent.Operations) &&
		g.keeps(parent.Constraints) && g.keepsTerms(parent)
}

func (g *Grant) keeps(constraints []Constraint) bool {
	return !slices.ContainsFunc(constraints, func(c Constraint) bool { return !slices.ContainsFunc(g.Constraints, c.equals) })
}

// keepsTerms reports whether a call under the grant costs its caller no less than
// under the other: in budgets, proofs and approvals.
func (g *Grant) keepsTerms(other *Grant) bool {
	burdens := slices.DeleteFunc(slices.Clone(other.Constraints), func(c Constraint) bool {
		_, err := c.compile()
		return err == nil && c.Type != "require_approval_above"
	})
	return countWithin(g.MaxInvocations, other.MaxInvocations) && g.MaxCost.within(other.MaxCost) && g.MaxTotalCost.within(other.MaxTotalCost) &&
		(g.needsProof() || !other.needsProof()) && g.keeps(burdens)
}

func (g *Grant) overlaps(other *Grant) bool {
	meet := func(a, b string) bool { return covers(a, b) || covers(b, a) }
	return meet(g.Server, other.Server) && meet(g.Tool, other.Tool) && slices.Contains(g.Operations, Invoke) && slices.Contains(other.Operations, Invoke)
}

// shields reports whether the scope keeps a parent's grant in front of its own wide one.
func (s Scope) shields(wide, parent *Grant) bool {
	return slices.ContainsFunc(s.Grants, func(g Grant) bool {
		implied := Grant{Constraints: slices.Concat(parent.Constraints, wide.Constraints)}
		return g.Server == parent.Server && g.Tool == parent.Tool && g.overlaps(parent) && g.keepsTerms(parent) && g.outranks(wide) && implied.keeps(g.Constraints)
	})
}

// A SubsetProof shows a verifier the scope from which a token's was cut.
type SubsetProof struct {
	ParentHash string `json:"parentScopeHash"`
	ChildHash  string `json:"childScopeHash"`
	Witness    struct {
		// These are JSON texts.
		Parent string `json:"normalizedParentScope"`
		Child  string `json:"normalizedChildScope"`
		// These are signed and not trusted, since the subset is worked out again.
		Relations  json.RawMessage `json:"subsetRelations,omitempty"`
		Predicates json.RawMessage `json:"restrictedPredicates,omitempty"`
	} `json:"normalizedSubsetProof"`
}

func (t Token) checkSubsetProof(roots map[Key]Scope) error {
	proof := t.SubsetProof
	if proof == nil {
		if len(t.Attenuations) > 0 {
			return errors.New("its attenuations come without a proof")
		}
		return nil
	}
	root, known := roots[t.Issuer.normal()]
	parent, parentErr := parse[Scope]([]byte(proof.Witness.Parent))
	child, childErr := parse[Scope]([]byte(proof.Witness.Child))
	switch {
	case parentErr != nil || childErr != nil || parent.Hash() != proof.ParentHash || child.Hash() != proof.ChildHash || t.Scope.Hash() != proof.ChildHash:
		return errors.New("its proof is about other scopes")
	case len(t.Chain) > 1 || len(t.Chain) == 1 && t.Chain[0].ScopeHash != proof.ParentHash:
		return errors.New("a token with a proof may have one link, for the proof's parent")
	case !known || root.Hash() != proof.ParentHash:
		return errors.New("its proof does not start from the issuer's root scope")
	}
	return t.Scope.Within(parent)
}
