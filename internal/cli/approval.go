package cli

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/chio-node/chio-node/client"
	"github.com/chio-node/chio-node/internal/printable"
)

func approvalCommand(g *globals) *cobra.Command {
	return group("approval", "Answer the calls that wait for an operator", &cobra.Command{
		Use:     "list",
		Short:   "List the calls that wait: yours, or all for an operator",
		Example: "  chio approval list",
		Args:    cobra.NoArgs,
		RunE: linked(g, func(ctx context.Context, l *link, _ []string) error {
			approvals, err := l.Approvals(ctx)
			if err != nil {
				return err
			}
			return printList(approvals, g.json, []string{"approval", "uid", "until", "tool", "roots", "reason", "parameters"}, func(a client.Approval) []string {
				return []string{a.ID, fmt.Sprint(a.UID), a.ExpiresAt.Local().Format(time.TimeOnly), a.Tool, printable.Words(a.Roots), joined(a.Reasons), string(a.Params)}
			})
		}),
	}, answerCommand(g, "grant", "Let one waiting call run", "granted"), answerCommand(g, "deny", "Deny one waiting call", "denied"))
}

func answerCommand(g *globals, verb, short, done string) *cobra.Command {
	answer := client.Answer{Grant: verb == "grant"}
	command := &cobra.Command{
		Use: verb + " ID", Short: short,
		Example: "  chio approval " + verb + ` "$approval" --note 'release 4.2'`,
		Args:    cobra.ExactArgs(1),
		RunE: linked(g, func(ctx context.Context, l *link, args []string) error {
			approval, err := l.Answer(ctx, args[0], answer)
			if err != nil {
				return err
			} else if g.json {
				return printJSON(os.Stdout, approval)
			}
			say("%s: %s for user %d, request %s", done, approval.Tool, approval.UID, approval.RequestID)
			return nil
		}),
	}
	command.Flags().StringVar(&answer.Note, "note", "", "`TEXT` for the call's receipt")
	return command
}
