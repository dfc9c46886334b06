package cli

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/chio-node/chio-node/client"
	"github.com/chio-node/chio-node/internal/advice"
	"github.com/chio-node/chio-node/internal/config"
	"github.com/chio-node/chio-node/internal/custody"
	"github.com/chio-node/chio-node/internal/node"
	"github.com/chio-node/chio-node/internal/printable"
	"github.com/chio-node/chio-node/internal/store"
	"github.com/chio-node/chio-node/receipt"
)

func receiptCommand(g *globals) *cobra.Command {
	return group("receipt", "List, explain, verify, export and archive receipts", listCommand(g), explainCommand(g), verifyCommand(g), exportCommand(g), archiveCommand(g))
}

// recoverCalls starts the engine, which closes the calls of processes that died.
func recoverCalls(ctx context.Context, settings config.Config) error {
	engine, err := node.Start(ctx, settings)
	if err != nil {
		return err
	}
	return errors.Join(engine.Ready(), engine.Close())
}

// catchUp puts every run on record, if it can. A log that is damaged, or is another host's, can still be read.
func catchUp(ctx context.Context, settings config.Config) {
	if custody.Present(settings.ReceiptDB) && custody.Present(settings.SessionDB) {
		if err := recoverCalls(ctx, settings); err != nil && !errors.Is(err, store.ErrCorrupt) {
			remark("unfinished runs, if any, are not closed: %s", advice.OneLine(err))
		}
	}
}

func openReceipts(ctx context.Context, settings config.Config) (*store.Reader, error) {
	catchUp(ctx, settings)
	return store.OpenReader(ctx, settings.ReceiptDB)
}

func addAdminFlag(command *cobra.Command, g *globals) {
	command.Flags().BoolVar(&g.adminAll, "admin-all", false, "include every caller's receipts, which is for a node's operators")
}

// A filter picks receipts. Its zero value picks all.
type filter struct {
	tool, verdict, session, call, nonce string
	since, until                        moment
}

func (f *filter) picks(text []byte) bool {
	if *f == (filter{}) {
		return true
	}
	var r struct {
		Timestamp int64
		ToolName  string `json:"tool_name"`
		Decision  receipt.Decision
		Metadata  struct {
			Session string
			Parents []string
			Context node.Context `json:"receipt_context"`
		}
	}
	if json.Unmarshal(text, &r) != nil {
		return true // show what is damaged, rather than hide it
	}
	matches := func(wanted, value string) bool { return wanted == "" || wanted == value }
	return matches(f.tool, r.ToolName) && matches(f.verdict, string(r.Decision.Verdict)) && matches(f.session, r.Metadata.Session) &&
		(matches(f.call, r.Metadata.Context.RequestID) || slices.Contains(r.Metadata.Parents, cmp.Or(f.nonce, f.call))) &&
		(f.since.IsZero() || r.Timestamp >= f.since.Unix()) && (f.until.IsZero() || r.Timestamp < f.until.Unix())
}

// A moment is a flag's time, date, or duration before now.
type moment struct{ time.Time }

func (m *moment) Set(text string) (err error) {
	if ago, err := time.ParseDuration(text); err == nil {
		m.Time = time.Now().Add(-ago)
		return nil
	}
	for _, layout := range []string{time.RFC3339, time.DateTime, time.DateOnly} {
		if m.Time, err = time.ParseInLocation(layout, text, time.Local); err == nil {
			return nil
		}
	}
	return errors.New("it is none of 2h, 2026-01-31 and 2026-01-31T09:00:00Z")
}

func (*moment) String() string { return "" }
func (*moment) Type() string   { return "TIME" }

func listCommand(g *globals) *cobra.Command {
	var f filter
	var follow bool
	var limit uint
	command := &cobra.Command{
		Use:   "list",
		Short: "Print receipts, one a line, oldest first",
		Example: `  chio receipt list --since 2h --decision deny
  chio receipt list --follow | jq .action.parameters.argv`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			verdicts := []receipt.Verdict{receipt.Allow, receipt.Deny, receipt.Cancelled, receipt.Incomplete}
			if f.verdict != "" && !slices.Contains(verdicts, receipt.Verdict(f.verdict)) {
				return advice.Fix(fmt.Errorf("no decision is named %q", f.verdict), "use one of: "+joined(verdicts))
			}
			return list(command.Context(), g, &f, limit, follow)
		},
	}
	flags := command.Flags()
	flags.StringVar(&f.tool, "tool", "", "only calls of the tool `NAME`")
	flags.StringVar(&f.verdict, "decision", "", "only this `VERDICT`: allow, deny, cancelled or incomplete")
	flags.StringVar(&f.session, "session", "", "only calls in the session `ID`")
	flags.StringVar(&f.call, "call", "", "only the call with the request `ID`, and what the broker did for it")
	flags.Var(&f.since, "since", "only from this time, date, or duration ago")
	flags.Var(&f.until, "until", "only before this time, date, or duration ago")
	flags.UintVar(&limit, "limit", 0, "stop after `N` receipts")
	flags.BoolVar(&follow, "follow", false, "go on printing receipts as they are signed")
	addAdminFlag(command, g)
	return command
}

const followInterval = 200 * time.Millisecond

// A pager returns the receipts after a position, and the position that they end at.
type pager func(position int64) (client.Page, error)

func list(ctx context.Context, g *globals, f *filter, limit uint, follow bool) error {
	if l, err := g.link(ctx); err != nil {
		return err
	} else if l != nil {
		// The broker's receipts know a call by its nonce.
		if text, err := l.Receipt(ctx, cmp.Or(f.call, "none"), g.adminAll); f.call != "" && err == nil {
			var r struct{ Metadata node.Metadata }
			if json.Unmarshal(text, &r) == nil && r.Metadata.Context.RequestID == f.call {
				f.nonce = r.Metadata.Nonce
			}
		}
		return printReceipts(func(position int64) (client.Page, error) { return l.Receipts(ctx, position, g.adminAll) }, f, limit, follow)
	}
	settings, err := g.settings()
	if err == nil && follow && g.overrides.ReceiptDB == "" {
		if _, missing := os.Stat(settings.ReceiptDB); missing != nil {
			err = recoverCalls(ctx, settings) // makes the log, so that there is one to follow
		}
	}
	if err != nil {
		return err
	}
	log, err := openReceipts(ctx, settings)
	if errors.Is(err, fs.ErrNotExist) && g.overrides.ReceiptDB == "" {
		return nil
	} else if err != nil {
		return err
	}
	defer log.Close()
	return printReceipts(func(position int64) (client.Page, error) { return log.Page(ctx, store.Span{After: position}) }, f, limit, follow)
}

func printReceipts(next pager, f *filter, limit uint, follow bool) error {
	out := bufio.NewWriter(os.Stdout)
	for position, printed := int64(0), uint(0); ; {
		page, err := next(position)
		for _, text := range page.Receipts {
			if !f.picks(text) {
				continue
			}
			fmt.Fprintln(out, printable.JSON(text))
			if printed++; printed == limit {
				return out.Flush()
			}
		}
		if err := errors.Join(err, out.Flush()); err != nil || len(page.Receipts) == 0 && !follow {
			return err
		}
		if position = page.Next; len(page.Receipts) == 0 {
			time.Sleep(followInterval)
		}
	}
}
