package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/chio-node/chio-node/internal/advice"
	"github.com/chio-node/chio-node/internal/config"
	"github.com/chio-node/chio-node/internal/node"
	"github.com/chio-node/chio-node/internal/printable"
	"github.com/chio-node/chio-node/internal/store"
	"github.com/chio-node/chio-node/receipt"
)

func explainCommand(g *globals) *cobra.Command {
	command := &cobra.Command{
		Use:   "explain ID",
		Short: "Say what a receipt records, and why the call ended so",
		Long:  "Say what a receipt records. ID is its id, a prefix that only it has, the request id of its call, or 'last'.",
		Example: `  chio receipt explain last
  chio receipt explain 3f9a01c2`,
		Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			r, err := findReceipt(command.Context(), g, args[0])
			if err != nil {
				return err
			}
			lines := describe(&r)
			if g.json {
				members := map[string]string{}
				for _, line := range lines {
					members[line.name] = strings.TrimPrefix(members[line.name]+"; "+line.value, "; ")
				}
				return printJSON(os.Stdout, members)
			}
			for _, line := range lines {
				say("%s: %s", line.name, line.value)
			}
			return nil
		},
	}
	addAdminFlag(command, g)
	return command
}

func findReceipt(ctx context.Context, g *globals, id string) (r receipt.Receipt, err error) {
	if l, err := g.link(ctx); err != nil {
		return r, err
	} else if l != nil {
		text, err := l.Receipt(ctx, id, g.adminAll)
		if err != nil {
			return r, err
		}
		return wholeReceipt(text, l.socket)
	}
	settings, err := g.settings()
	if err != nil {
		return r, err
	}
	log, err := openReceipts(ctx, settings)
	if err != nil {
		return r, err
	}
	defer log.Close()
	found, err := findStored(ctx, log, &settings, id)
	if err != nil {
		return r, err
	}
	return wholeReceipt(found.Text, settings.ReceiptDB)
}

func findStored(ctx context.Context, log *store.Reader, settings *config.Config, id string) (none store.Entry, err error) {
	var found []store.Entry
	if id = strings.ToLower(id); id == "last" {
		found, err = log.Last(ctx)
	} else if id != "" {
		found, err = log.Find(ctx, id)
	}
	switch {
	case err != nil:
		return none, err
	case len(found) == 0:
		return none, advice.Fix(fmt.Errorf("no receipt %.80q is in %s", id, settings.ReceiptDB), "'chio receipt list' shows those that are")
	case len(found) > 1:
		return none, advice.Fix(fmt.Errorf("more than one receipt begins with %q", id), "give more of the id")
	}
	return found[0], nil
}

func wholeReceipt(text []byte, place string) (r receipt.Receipt, err error) {
	if r, err = receipt.Parse(text); err == nil {
		// This shows that the receipt is whole. Whose it is, is for verify to say.
		key, _ := receipt.ParseKey(r.KernelKey)
		err = r.Verify(key)
	}
	if err != nil {
		return r, &store.Error{Path: place, Err: errors.Join(store.ErrCorrupt, err)}
	}
	return r, nil
}

type line struct{ name, value string }

func describe(r *receipt.Receipt) []line {
	var metadata node.Metadata
	_ = json.Unmarshal(r.Metadata, &metadata)
	decision := cmp.Or(r.Decision, &receipt.Decision{})
	none := func(text string) string { return cmp.Or(text, "none") }
	lines := []line{
		{"receipt", r.ID},
		{"schema", receipt.Schema},
		{"identity", fmt.Sprintf("uid %d on %s, under %s", metadata.UID, metadata.Host, r.CapabilityID)},
		{"decision", none(string(decision.Verdict))},
		{"reason", none(decision.Reason)},
		{"guard", none(decision.Guard)},
		{"policy_hash", r.PolicyHash},
		{"scope_diff", none(scopeDiff(r, metadata.Policy))},
		{"parents", none(joined(metadata.Parents))},
		{"repair_hint", none(cmp.Or(flowHint(decision, &metadata), actHint(r, &metadata), policyHint(decision, metadata.Policy), repairHint(decision)))},
	}
	for _, evidence := range r.Evidence {
		if !evidence.Verdict {
			lines = append(lines, line{"fired", evidence.GuardName + ": " + evidence.Details})
		}
	}
	lines = slices.Concat(lines, describeJudgement(&metadata), describeOperators(&metadata), describeFlow(r, &metadata))
	lines = append(lines, line{"time", time.Unix(int64(r.Timestamp), 0).UTC().Format(time.RFC3339)}, line{"tool", r.ToolName},
		line{"call", none(metadata.Context.RequestID)})
	var parameters struct{ Argv []string }
	if json.Unmarshal(r.Action.Parameters, &parameters) == nil && len(parameters.Argv) > 0 {
		lines = append(lines, line{"command", printable.Words(parameters.Argv)})
	}
	if c := metadata.Cage; c != nil {
		lines = append(lines, line{"roots", none(printable.Words(c.Grants.Roots))}, line{"layers", none(joined(c.Layers))}, line{"waived", none(joined(c.Waived))})
	}
	if e := metadata.Execution; e != nil {
		lines = append(lines, describeExecution(e)...)
	}
	return append(lines, describeNetwork(r, &metadata)...)
}

func describeExecution(e *node.Execution) []line {
	lines := []line{{"ended", fmt.Sprintf("%s with status %d after %.0f ms", e.Ending, e.ExitCode, e.DurationMS)}}
	var refused, moved []string
	for _, refusal := range e.Refusals {
		refused = append(refused, fmt.Sprintf("%s (%s, %d)", strings.TrimSpace(refusal.Kind+" "+refusal.Target), refusal.Layer, refusal.Count))
	}
	for _, eviction := range e.Evictions {
		moved = append(moved, eviction.From)
	}
	for _, path := range e.Unwritten {
		refused = append(refused, "writing "+path)
	}
	for _, kept := range e.Kept {
		lines = append(lines, line{"kept", kept.To + " as " + kept.Copy})
	}
	if len(refused) > 0 {
		lines = append(lines, line{"refused", joined(refused)})
	}
	if len(e.Decoys) > 0 {
		lines = append(lines, line{"decoys_opened", joined(e.Decoys)})
	}
	if len(moved) > 0 {
		lines = append(lines, line{"moved_aside", printable.Words(moved)})
	}
	return lines
}

func describeOperators(metadata *node.Metadata) (lines []line) {
	by := func(operator *int, note string) string {
		if operator == nil {
			return ""
		}
		return strings.TrimSuffix(fmt.Sprintf(", by uid %d: %s", *operator, note), ": ")
	}
	if a := metadata.Approval; a != nil {
		lines = append(lines, line{"approval", string(a.Answer) + by(a.Operator, a.Note)})
	}
	if r := metadata.Reconciliation; r != nil {
		lines = append(lines, line{"reconciles", strings.TrimSpace(r.ReceiptID+" "+string(r.Outcome)) + by(r.Operator, r.Note)})
	}
	return lines
}

func repairHint(decision *receipt.Decision) string {
	switch {
	case decision.Verdict == receipt.Incomplete:
		return "the call may have had its effect; look at what it did before you run it again"
	case strings.HasPrefix(decision.Reason, node.ReconciliationReason):
		return "look at what the earlier call did, and have an operator record that with 'chio reconcile resolve'"
	case decision.Guard == node.CageGuard:
		return "nothing ran; correct the grant that the reason names, or see 'chio doctor'"
	case decision.Guard == "selftest":
		return "run 'chio security selftest --evidence DIR', and read the logs there"
	}
	return ""
}
