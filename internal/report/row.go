// Package report tells what sessions did, as rows that a page or a terminal shows.
package report

import (
	"cmp"
	"crypto/ed25519"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/chio-node/chio-node/broker"
	"github.com/chio-node/chio-node/client"
	"github.com/chio-node/chio-node/internal/node"
	"github.com/chio-node/chio-node/internal/printable"
	"github.com/chio-node/chio-node/keyring"
	"github.com/chio-node/chio-node/policy"
	"github.com/chio-node/chio-node/receipt"
)

// A Kind is the sort of a row.
type Kind string

// The kinds. A Record is the node's own, such as of a selftest.
const (
	Call        Kind = "call"
	Destination Kind = "destination"
	Credential  Kind = "credential"
	Refusal     Kind = "refusal"
	Finding     Kind = "finding"
	Containment Kind = "containment"
	Record      Kind = "record"
)

// A Row is one thing that happened. Its texts are short, and have no control character.
type Row struct {
	Time    int64  `json:"time_unix_ms"`
	Kind    Kind   `json:"kind"`
	Session string `json:"session"`
	Name    string `json:"name"`
	Detail  string `json:"detail"`
	Outcome string `json:"outcome"`
	// Rule is what decided it, and Reason has more of a policy's denial.
	Rule   string `json:"rule"`
	Reason string `json:"reason,omitempty"`
	// ID is that of its receipt, or its finding. Fault says why that does not verify.
	ID    string `json:"id"`
	Fault string `json:"fault,omitempty"`
}

// maxText bounds each of a row's, in characters. The receipt has the rest.
const maxText = 400

func (row Row) tidy() Row {
	for _, text := range []*string{&row.Session, &row.Name, &row.Detail, &row.Outcome, &row.Rule, &row.Reason, &row.ID, &row.Fault} {
		if short := fmt.Sprintf("%.*s", maxText, *text); len(short) < len(*text) {
			*text = short + "…"
		}
		*text = printable.Text(*text)
	}
	return row
}

// A Reader turns records into rows, and verifies each against a key log.
type Reader struct {
	history *keyring.History
	keys    []ed25519.PublicKey
}

// NewReader believes the first key of the log.
func NewReader(events []keyring.Event) (*Reader, error) {
	if len(events) == 0 {
		return &Reader{}, nil
	}
	history, err := keyring.Verify(events[0].Key, events)
	if err != nil {
		return nil, err
	}
	return &Reader{history, history.Keys()}, nil
}

// fault takes 0 for the position in a log of which the key log says nothing.
func (r *Reader) fault(text []byte, position int64) (signed receipt.Receipt, _ string) {
	var key keyring.Key
	signed, err := receipt.VerifyText(text, r.keys...)
	if err != nil {
		_ = json.Unmarshal(text, &signed) // show what it claims
	} else if err = key.UnmarshalText([]byte(signed.KernelKey)); err == nil && position > 0 {
		err = r.history.Judge(key, position)
	}
	if err != nil {
		return signed, strings.ReplaceAll(err.Error(), "\n", "; ")
	}
	return signed, ""
}

// Receipt returns its own row, and one for each thing that the kernel refused during its call.
func (r *Reader) Receipt(text []byte, position int64) []Row {
	signed, fault := r.fault(text, position)
	var m node.Metadata
	_ = json.Unmarshal(signed.Metadata, &m)
	decision := cmp.Or(signed.Decision, &receipt.Decision{})
	row := Row{Time: int64(signed.Timestamp) * 1000, Kind: Call, Session: m.Session, Name: signed.ToolName, Outcome: string(decision.Verdict), ID: signed.ID, Fault: fault}
	// The id has the time at which it began, and more finely.
	if began := node.IDTime(m.Nonce); strings.HasPrefix(m.Nonce, "call-") && !began.IsZero() {
		row.Time = began.UnixMilli()
	}
	switch {
	case m.Broker != nil:
		row.passage(signed.Action.Parameters, m.Broker)
	case signed.ToolName == "contain" && strings.HasPrefix(m.Nonce, "plan-"):
		row.step(signed.Action.Parameters)
	case m.Session == "":
		row.Kind, row.Detail = Record, string(signed.Action.Parameters)
	default:
		row.call(signed.Action.Parameters, &m)
	}
	if why := node.Why(&signed); decision.Verdict == receipt.Deny {
		row.Kind, row.Rule = Refusal, cmp.Or(why, decision.Guard)
		for _, f := range cmp.Or(m.Policy, &node.Judgement{}).Fired {
			if strings.HasSuffix(why, "("+f.Rule+")") {
				row.Rule, row.Reason = f.Rule, why
			}
		}
	} else if why != "" {
		row.Outcome = string(decision.Verdict) + ": " + why
	}
	return append([]Row{row.tidy()}, kernelRefusals(row, m.Execution)...)
}

func (row *Row) call(parameters json.RawMessage, m *node.Metadata) {
	var usual struct {
		Command, Path, Pattern string
		Argv                   []string
	}
	if _ = json.Unmarshal(parameters, &usual); usual.Pattern == "" {
		row.Detail = cmp.Or(usual.Command, printable.Words(usual.Argv), usual.Path)
	}
	row.Detail, row.Rule = cmp.Or(row.Detail, string(parameters)), "the session's grants"
	if m.Policy != nil && (m.Policy.SourceHash != "" || len(m.Policy.Guards) > 0) {
		row.Rule = "no rule objects"
	}
	if m.Policy != nil && len(m.Policy.Fired) > 0 {
		f := m.Policy.Fired[0]
		if row.Rule = f.Rule + ", not applied in shadow mode"; !f.Shadow && f.Decision == policy.Warn {
			row.Rule = f.Rule + ", approved"
		}
	}
	if m.Check != "" {
		row.Name += " (checked only)"
	} else if e := m.Execution; e != nil && row.Outcome == string(receipt.Allow) {
		row.Outcome = fmt.Sprintf("exit %d, %.0f ms", e.ExitCode, e.DurationMS)
	}
}

func (row *Row) passage(parameters json.RawMessage, p *node.Passage) {
	var act broker.Act
	_ = json.Unmarshal(parameters, &act)
	row.Kind, row.Name, row.Detail, row.Rule = Destination, act.Destination, cmp.Or(strings.TrimSpace(act.Method+" "+act.Path), string(act.Kind)), p.Rule
	if len(p.Credentials) > 0 {
		row.Kind, row.Detail = Credential, row.Detail+", with "+strings.Join(p.Credentials, " and ")
	}
	if o := p.Outcome; o != nil {
		if row.Outcome = fmt.Sprintf("%d B out, %d B in", o.Sent, o.Received); o.Failure != "" {
			row.Outcome = o.Failure
		} else if o.Status != 0 {
			row.Outcome = fmt.Sprint(o.Status, ", ", row.Outcome)
		}
	}
}

func (row *Row) step(parameters json.RawMessage) {
	var step struct {
		client.Step
		Plan    string
		Finding string `json:"finding_id"`
	}
	_ = json.Unmarshal(parameters, &step)
	var controls []string
	for _, c := range step.Controls {
		controls = append(controls, string(c.Effect)+": "+string(c.Status))
	}
	row.Kind, row.Time, row.Name, row.Detail, row.Outcome = Containment, step.At.UnixMilli(), step.Plan, strings.Join(controls, ", "), string(step.State)
	if row.Rule = cmp.Or(step.Finding, "an operator's plan"); step.Note != "" {
		row.Rule += ": " + step.Note
	}
}

func kernelRefusals(call Row, e *node.Execution) (rows []Row) {
	if call.Kind, call.Outcome = Refusal, string(receipt.Deny); e == nil {
		return nil
	}
	for _, refused := range e.Refusals {
		call.Name, call.Detail, call.Rule = refused.Kind, refused.Target, "the cage's layer "+string(refused.Layer)
		if refused.Count > 1 {
			call.Detail = strings.TrimSpace(fmt.Sprintf("%s (%d times)", call.Detail, refused.Count))
		}
		rows = append(rows, call.tidy())
	}
	return rows
}

// Finding returns a row for each of its sessions.
func (r *Reader) Finding(f *client.SignedFinding) (rows []Row) {
	row := Row{Time: f.Time, Kind: Finding, Name: f.Rule, Detail: "events " + strings.Join(f.EventIDs, ", "), Outcome: string(f.Level), Rule: cmp.Or(f.RuleName, f.RuleID, f.Rule), ID: f.ID}
	var key keyring.Key
	if err := cmp.Or(f.Verify(r.keys...), key.UnmarshalText([]byte(f.SignerKey))); err != nil {
		row.Fault = err.Error()
	} else if t, _ := r.history.Tenure(key); t.Status != keyring.Active && t.Status != keyring.Retired {
		row.Fault = "its key is " + string(t.Status)
	}
	for _, row.Session = range append(f.Sessions, "")[:max(1, len(f.Sessions))] {
		rows = append(rows, row.tidy())
	}
	return rows
}
