package receipt

import (
	"encoding/json"
	"fmt"

	"github.com/chio-node/chio-node/internal/canonical"
)

// Schema names the format. A receipt does not carry it.
const Schema = "chio.receipt.v1"

// A Receipt is the signed record of one decision or observation.
type Receipt struct {
	ID           string `json:"id,omitempty"`
	Timestamp    uint64 `json:"timestamp"` // Unix seconds
	CapabilityID string `json:"capability_id"`
	ToolServer   string `json:"tool_server"`
	ToolName     string `json:"tool_name"`
	Action       Action `json:"action"`

	// Kind fixes BoundaryClass and TrustLevel, and which one of Decision and
	// ObservationOutcome is present.
	Kind               Kind      `json:"receipt_kind"`
	BoundaryClass      string    `json:"boundary_class"`
	TrustLevel         string    `json:"trust_level"`
	Decision           *Decision `json:"decision,omitempty"`
	ObservationOutcome string    `json:"observation_outcome,omitempty"` // observed, evaluated or dropped

	ToolOrigin    Origin          `json:"tool_origin"`
	RedactionMode Redaction       `json:"redaction_mode"`
	ActorChain    []Actor         `json:"actor_chain,omitempty"`
	ContentHash   string          `json:"content_hash"` // of the output's canonical JSON; of null without output
	PolicyHash    string          `json:"policy_hash"`
	Evidence      []Evidence      `json:"evidence,omitempty"`
	Metadata      json.RawMessage `json:"metadata,omitempty"`
	TenantID      string          `json:"tenant_id,omitempty"`

	KernelKey string `json:"kernel_key"`
	Algorithm string `json:"algorithm,omitempty"` // a hint, never signed
	Signature string `json:"signature,omitempty"`
}

// An Action is a call's parameters with the hash of their canonical JSON.
type Action struct {
	Parameters    json.RawMessage `json:"parameters"`
	ParameterHash string          `json:"parameter_hash"`
}

// NewAction returns the action whose parameters are the given JSON text.
func NewAction(parameters json.RawMessage) (Action, error) {
	text, err := canonical.Transform(parameters)
	if err != nil {
		return Action{}, fmt.Errorf("parameters: %w", err)
	}
	return Action{Parameters: text, ParameterHash: canonical.Hash(text)}, nil
}

// A Decision says what became of a call. Every verdict but Allow has a reason,
// and a Deny names the guard too.
type Decision struct {
	Verdict Verdict `json:"verdict"`
	Reason  string  `json:"reason"`
	Guard   string  `json:"guard"`
}

// MarshalJSON writes exactly the members that the verdict has, even if empty.
func (d Decision) MarshalJSON() ([]byte, error) {
	members := map[string]string{"verdict": string(d.Verdict)}
	if d.Verdict != Allow {
		members["reason"] = d.Reason
	}
	if d.Verdict == Deny {
		members["guard"] = d.Guard
	}
	return json.Marshal(members)
}

// Evidence is one guard's finding. Verdict is true if the call passed it.
type Evidence struct {
	GuardName string `json:"guard_name"`
	Verdict   bool   `json:"verdict"`
	Details   string `json:"details,omitempty"`
}

// An Actor is one link in the chain of those on whose behalf a call was made.
type Actor struct {
	ID   string `json:"actor_id"`
	Kind string `json:"actor_kind,omitempty"`
}

// A Verdict is the outcome of a [Decision].
type Verdict string

// The verdicts. After Incomplete, the call's effect may or may not have happened.
const (
	Allow      Verdict = "allow"
	Deny       Verdict = "deny"
	Cancelled  Verdict = "cancelled"
	Incomplete Verdict = "incomplete"
)

// A Kind says whether the signer could prevent the call, or only saw it.
type Kind string

// The kinds of receipt.
const (
	MediatedDecision   Kind = "mediated_decision"
	TraceObservation   Kind = "trace_observation"
	AdvisoryEvaluation Kind = "advisory_evaluation"
)

// An Origin says who executed the tool.
type Origin string

// The origins of a tool's execution.
const (
	CallerExecuted               Origin = "caller_executed"
	HostExecutedProviderReported Origin = "host_executed_provider_reported"
	HostExecutedUnmediated       Origin = "host_executed_unmediated"
)

// A Redaction says how the signed parameters differ from those of the call.
type Redaction string

// The redaction modes.
const (
	NotRedacted Redaction = "none"
	Summarised  Redaction = "summary"
	Redacted    Redaction = "redacted"
)

// Marshal returns the receipt's canonical JSON, which is also its leaf in a log.
func (r Receipt) Marshal() ([]byte, error) {
	return canonical.Marshal(r)
}
