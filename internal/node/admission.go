package node

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/chio-node/chio-node/capability"
	"github.com/chio-node/chio-node/internal/flow"
	"github.com/chio-node/chio-node/internal/guard"
	"github.com/chio-node/chio-node/internal/redact"
	"github.com/chio-node/chio-node/policy"
	"github.com/chio-node/chio-node/receipt"
)

// A Judgement is what a receipt says of the pipeline's work on a call.
type Judgement struct {
	SourceHash string `json:"source_hash,omitempty"`
	// Would is there if shadow mode kept it from being the decision.
	Would         policy.Decision      `json:"would,omitempty"`
	Fired         []policy.Finding     `json:"fired,omitempty"`
	BlastRadius   int                  `json:"blast_radius"`
	OriginProfile string               `json:"origin_profile,omitempty"`
	Posture       policy.PostureResult `json:"posture,omitzero"`
	// Scope lists the tools that were in it, if this one was not.
	Scope []string `json:"scope,omitzero"`
	// Guards has the configured ones that were asked.
	Guards []guard.Use `json:"guards,omitempty"`
	// Sanitized has the kinds of secret that were taken out of the output.
	Sanitized []string `json:"sanitized,omitempty"`
	// Altered has the descriptors of a command, other than its terminal, whose bytes that changed.
	Altered []int `json:"altered,omitempty"`
}

// A Denial is the pipeline's refusal of a call.
type Denial struct {
	policy.Finding
	// Approval is nil unless one was sought.
	Approval *Approval
}

func (d *Denial) Error() string {
	switch {
	case d.Guard == policy.ScopeCheck:
		return d.Finding.Reason
	case d.Decision == policy.Warn && d.Approval != nil:
		return fmt.Sprintf("%s, and %s (%s)", d.Finding.Reason, d.Approval, d.Rule)
	case d.Decision == policy.Warn:
		return fmt.Sprintf("%s, and nobody can give it here (%s)", d.Finding.Reason, d.Rule)
	}
	return strings.TrimSuffix(fmt.Sprintf("%s (%s)", d.Finding.Reason, d.Rule), " ()")
}

func (d *Denial) Unwrap() error { return d.Err }

// Reason returns the words that Chio's clients expect in a receipt.
func (d *Denial) Reason() string {
	if d.Guard == policy.ScopeCheck {
		return d.Finding.Reason
	}
	return `guard denied the request: guard "guard-pipeline" denied the request`
}

func (d *Denial) evidence() receipt.Evidence {
	details := "action=deny; reason=guard denied request"
	if d.Guard == policy.ScopeCheck {
		details = "action=deny; reason=" + d.Finding.Reason
	} else if d.Err != nil {
		details = "action=error; reason=fail-closed; error=" + d.Finding.Reason
	}
	return receipt.Evidence{GuardName: d.Guard, Details: details}
}

// admit returns the server of a call that may go ahead.
func (e *Engine) admit(ctx context.Context, s *Session, call *Call, en *entry) (ToolServer, error) {
	if call.Refusal != nil {
		return nil, call.Refusal
	} else if err := e.contained(s, call, true); err != nil {
		return nil, err
	}
	server, known := s.servers[call.Server]
	if call.Via != nil {
		server, known = call.Via, true
	}
	if s.launch.Pipeline != nil || call.Capability != nil {
		request := policy.Request{
			Call:  capability.Call{Server: call.Server, Tool: call.Tool, Arguments: call.Params},
			Roots: append([]string{}, s.launch.Roots...), Dir: s.launch.Dir, Capability: call.Capability,
			Network: s.launch.Networked(), Credentials: len(s.launch.Broker.Credentials) > 0,
		}
		if known {
			request.Assurance, request.Cost = server.Terms(call.Tool)
		}
		denial := s.judge(ctx, &request, en)
		if denial != nil && denial.Decision == policy.Warn && call.Approver != nil {
			denial = s.seekApproval(ctx, call, &request, en, denial)
			if err := e.contained(s, call, false); err != nil {
				return nil, err
			}
		}
		if denial != nil {
			en.Receipt.Evidence = append(en.Receipt.Evidence, denial.evidence())
			return nil, denial
		}
	}
	if !known {
		return nil, &Refusal{KernelGuard, fmt.Errorf("the session has no tool server %.200q", call.Server)}
	}
	return server, nil
}

// Why says in plain words why a receipt's verdict is not allow.
func Why(r *receipt.Receipt) string {
	var metadata Metadata
	switch {
	case r.Decision == nil || r.Decision.Verdict == receipt.Allow:
		return ""
	case r.Decision.Reason == TopReason:
		return flow.ErrTopSource.Error()
	case r.Decision.Guard != KernelGuard || json.Unmarshal(r.Metadata, &metadata) != nil || metadata.Policy == nil:
		return r.Decision.Reason
	}
	for _, level := range []policy.Decision{policy.Deny, policy.Warn} {
		for _, f := range metadata.Policy.Fired {
			if f.Decision == level && !f.Shadow {
				return (&Denial{f, metadata.Approval}).Error()
			}
		}
	}
	return r.Decision.Reason
}

// maxListed bounds the findings and the tools that a receipt lists.
const maxListed = 50

func (s *Session) judge(ctx context.Context, request *policy.Request, en *entry) *Denial {
	var uses []guard.Use
	outcome := s.pipeline().Decide(guard.Trace(ctx, &uses), *request)
	for i := range outcome.Fired {
		outcome.Fired[i].Reason = redact.Text(s.network.scrub(outcome.Fired[i].Reason))
	}
	j := &Judgement{
		SourceHash: s.pipeline().SourceHash(), Fired: outcome.Fired[:min(len(outcome.Fired), maxListed)], BlastRadius: outcome.BlastRadius,
		OriginProfile: outcome.OriginProfile, Posture: outcome.Posture, Guards: uses,
	}
	if en.Metadata.Policy = j; outcome.Would != outcome.Decision {
		j.Would = outcome.Would
	}
	if outcome.Decision == policy.Allow {
		return nil
	}
	cause := outcome.Cause()
	if errors.Is(cause.Err, capability.ErrScope) {
		j.Scope = []string{}
		for _, grant := range outcome.Scope.Grants[:min(len(outcome.Scope.Grants), maxListed)] {
			j.Scope = append(j.Scope, redact.Text(grant.Server+"/"+grant.Tool))
		}
	}
	return &Denial{Finding: cause}
}

// sanitize runs the guard of outputs.
func (s *Session) sanitize(output json.RawMessage, en *entry) (json.RawMessage, error) {
	if output != nil && !json.Valid(output) {
		return nil, errors.New("the tool's output is not JSON")
	}
	output, kinds, err := s.pipeline().Sanitize(output)
	en.noteSanitized(kinds)
	if j := en.Metadata.Policy; j != nil && len(j.Sanitized) > 0 {
		en.Receipt.Evidence = append(en.Receipt.Evidence, receipt.Evidence{GuardName: policy.Sanitizer, Verdict: true, Details: "action=redact; kinds=" + strings.Join(j.Sanitized, ",")})
	}
	return output, err
}

func (en *entry) noteSanitized(kinds []string) {
	if j := en.Metadata.Policy; len(kinds) > 0 {
		j.Sanitized = slices.Compact(slices.Sorted(slices.Values(append(j.Sanitized, kinds...))))
	}
}
