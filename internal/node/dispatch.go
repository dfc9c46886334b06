package node

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/chio-node/chio-node/cage"
	"github.com/chio-node/chio-node/internal/canonical"
	"github.com/chio-node/chio-node/internal/redact"
	"github.com/chio-node/chio-node/receipt"
)

// The guards that denials name: of a call that could not be confined, and of
// whatever the broker refuses.
const (
	CageGuard   = "cage"
	BrokerGuard = "broker"
)

// A Reply is a call's outcome. Its receipt has no id if none could be written.
type Reply struct {
	Receipt receipt.Receipt
	Result  cage.Result
	Traffic *Traffic // nil without a network
}

// commandParameters are those of run_command.
type commandParameters struct {
	Argv []string `json:"argv"`
	Dir  string   `json:"cwd"`
}

// Dispatch is the one way to a tool. It runs the call only after its capture is
// on disk, and returns only after its receipt is. The session supplies the
// call's environment, directory and timeout.
//
// An error says why the call was denied, why its outcome is uncertain, or why it
// could not be recorded.
func (e *Engine) Dispatch(ctx context.Context, s *Session, call cage.Call) (reply Reply, err error) {
	call.Env, call.Dir, call.Timeout = s.launch.Env, s.launch.Dir, s.launch.Timeout
	en, err := e.describe(s, &call)
	if err != nil {
		return reply, err
	}
	if s.refusal == nil {
		if err := e.capture(ctx, en); err != nil {
			return reply, err
		}
	}
	failure := s.Refusal()
	if failure == nil {
		s.network.enter(e, en)
		reply.Result, failure = s.cage.Run(ctx, call)
		var unrecorded error
		if reply.Traffic, unrecorded = s.network.leave(en); unrecorded != nil {
			failure = errors.Join(failure, fmt.Errorf("%w: not all of its requests have a receipt: %w", cage.ErrUncertain, unrecorded))
		}
		en.Metadata.Network = reply.Traffic
	} else {
		en.Metadata.Cage = &Confinement{Layers: []cage.Layer{}, Waived: s.confinement.Waived, Grants: s.confinement.Grants}
	}
	decision, output := judge(&reply.Result, failure)
	if reply.Result.Ending != "" {
		en.Metadata.Execution = describeExecution(&reply.Result)
	}
	signed, err := e.conclude(ctx, en, decision, output)
	if err != nil && decision.Verdict != receipt.Deny {
		return reply, fmt.Errorf("the tool has run, but its receipt was not written, so the next start will close it as incomplete: %w", err)
	} else if err != nil {
		return reply, errors.Join(failure, err)
	}
	reply.Receipt = signed
	return reply, failure
}

func (e *Engine) describe(s *Session, call *cage.Call) (*entry, error) {
	given := commandParameters{call.Argv, call.Dir}
	kept := commandParameters{make([]string, len(call.Argv)), redact.Text(call.Dir)}
	for i, argument := range call.Argv {
		kept.Argv[i] = redact.Text(s.network.scrub(argument))
	}
	parameters, err := json.Marshal(kept)
	if err != nil {
		return nil, err
	}
	en, err := e.newEntry("run_command", parameters)
	if err != nil {
		return nil, err
	}
	if kept.Dir != given.Dir || !slices.Equal(kept.Argv, given.Argv) {
		original, err := canonical.Marshal(given)
		if err != nil {
			return nil, err
		}
		en.Receipt.RedactionMode, en.Metadata.OriginalParameterHash = receipt.Redacted, canonical.Hash(original)
	}
	grants, err := canonical.Marshal(s.confinement.Grants)
	if err != nil {
		return nil, err
	}
	en.Receipt.CapabilityID, en.Receipt.PolicyHash = s.id, canonical.Hash(grants)
	en.Metadata.Session, en.Metadata.Cage = s.id, &s.confinement
	return en, nil
}

// judge returns a call's decision, and its output if it has one. The tool's
// streams go straight to the caller, so the output is its exit status alone.
func judge(result *cage.Result, failure error) (receipt.Decision, json.RawMessage) {
	switch {
	case errors.Is(failure, cage.ErrUncertain):
		return receipt.Decision{Verdict: receipt.Incomplete, Reason: failure.Error()}, nil
	case errors.As(failure, new(*NetworkError)):
		return receipt.Decision{Verdict: receipt.Deny, Guard: BrokerGuard, Reason: failure.Error()}, nil
	case failure != nil:
		return receipt.Decision{Verdict: receipt.Deny, Guard: CageGuard, Reason: failure.Error()}, nil
	case result.Ending == cage.Cancelled:
		return receipt.Decision{Verdict: receipt.Cancelled, Reason: "the caller cancelled the call"}, nil
	}
	return receipt.Decision{Verdict: receipt.Allow}, fmt.Appendf(nil, `{"exit_code":%d}`, ExitStatus(result))
}
