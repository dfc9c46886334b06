package receipt

import (
	"fmt"
	"slices"
)

// standings holds the boundary class and trust level of each kind.
var standings = map[Kind][2]string{
	MediatedDecision:   {"prevent", "mediated"},
	TraceObservation:   {"detect_only", "verified"},
	AdvisoryEvaluation: {"advisory_only", "advisory"},
}

// coherent refuses a receipt that claims more, or other, than its kind may.
func (r Receipt) coherent() error {
	if standing, known := standings[r.Kind]; !known || standing != [2]string{r.BoundaryClass, r.TrustLevel} {
		return fmt.Errorf("kind %q does not go with boundary %q and trust level %q", r.Kind, r.BoundaryClass, r.TrustLevel)
	}
	if !slices.Contains([]Origin{CallerExecuted, HostExecutedProviderReported, HostExecutedUnmediated}, r.ToolOrigin) {
		return fmt.Errorf("unknown tool origin %q", r.ToolOrigin)
	}
	if !slices.Contains([]Redaction{NotRedacted, Summarised, Redacted}, r.RedactionMode) {
		return fmt.Errorf("unknown redaction mode %q", r.RedactionMode)
	}
	if r.Kind != MediatedDecision {
		if r.Decision != nil || !slices.Contains([]string{"observed", "evaluated", "dropped"}, r.ObservationOutcome) {
			return fmt.Errorf("kind %q needs an observation outcome and no decision", r.Kind)
		}
		return nil
	}
	if r.Decision == nil || r.ObservationOutcome != "" {
		return fmt.Errorf("kind %q needs a decision and no observation outcome", r.Kind)
	}
	return r.Decision.coherent()
}

func (d Decision) coherent() error {
	if !slices.Contains([]Verdict{Allow, Deny, Cancelled, Incomplete}, d.Verdict) {
		return fmt.Errorf("unknown verdict %q", d.Verdict)
	}
	if d.Verdict == Allow && d.Reason != "" || d.Verdict != Deny && d.Guard != "" {
		return fmt.Errorf("verdict %q has a member that it may not have", d.Verdict)
	}
	return nil
}
