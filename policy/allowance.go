package policy

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/chio-node/chio-node/capability"
)

// A claim is a draw, with the finding that stands if it does not fit.
type claim struct {
	capability.Draw
	short Finding
}

// A holder is whom the rates of a call count against.
type holder struct {
	agent, capability string
	grant             int
	cost              uint64
}

type rate struct {
	key, guard string
	limit      *uint64
}

func (b *Velocity) rates() []rate {
	return []rate{
		{"max_invocations_per_window", velocityGuard, b.MaxInvocations}, {"max_spend_per_window", velocityGuard, b.MaxSpend},
		{"max_requests_per_agent", agentGuard, b.MaxPerAgent}, {"max_requests_per_session", agentGuard, b.MaxPerSession},
	}
}

func (j *judgement) claims(h holder) (claims []claim) {
	if !j.on.has(velocity) {
		return nil
	}
	b, ofGrant := j.rules.Velocity, fmt.Sprintf("%q grant %d", h.capability, h.grant)
	whose := []string{ofGrant, ofGrant, fmt.Sprintf("%q", h.agent), fmt.Sprintf("%q %q", h.agent, h.capability)}
	for i, r := range b.rates() {
		if r.limit == nil {
			continue
		}
		limit := float64(*r.limit)
		c := claim{
			capability.Draw{Key: j.hash + " " + r.key + " " + whose[i], Amount: 1, Capacity: math.Round(limit * *b.BurstFactor), PerSecond: limit / float64(*b.WindowSeconds)},
			Finding{Decision: Deny, Guard: r.guard, Rule: "rules.velocity." + r.key, Policy: j.document.Name, Shadow: j.shadow(), signal: BudgetExhausted,
				Reason: fmt.Sprintf("the call would exceed %s, which is %d in %d seconds", r.key, *r.limit, *b.WindowSeconds)},
		}
		if r.key == "max_spend_per_window" {
			c.Amount, c.Money = float64(h.cost), true
		}
		claims = append(claims, c)
	}
	return claims
}

// draw returns the findings of the claims that do not fit. It takes the others if
// the call is admitted so far, and none of those findings is applied.
func draw(meter capability.Meter, claims []claim, admitted bool, now time.Time) (fired []Finding) {
	for len(claims) > 0 {
		draws := make([]capability.Draw, len(claims))
		for i := range claims {
			draws[i] = claims[i].Draw
		}
		ask := meter.Try
		if admitted {
			ask = meter.Take
		}
		short, err := ask(draws, now)
		if err != nil {
			return append(fired, failure(pipelineGuard, "", fmt.Errorf("count the call: %w", err)))
		}
		claims = slices.DeleteFunc(claims, func(c claim) bool {
			if slices.Contains(short, c.Key) {
				fired, admitted = append(fired, c.short), admitted && c.short.Shadow
				return true
			}
			return false
		})
		if len(short) > 0 && len(claims) == len(draws) {
			return append(fired, failure(pipelineGuard, "", fmt.Errorf("the meter refused %q, which it was not asked for", short[0])))
		} else if len(short) == 0 || !admitted {
			break
		}
	}
	return fired
}
