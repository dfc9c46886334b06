package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/chio-node/chio-node/client"
	"github.com/chio-node/chio-node/internal/printable"
)

func sessionCommand(g *globals) *cobra.Command {
	return group("session", "Open, list, watch and close sessions", sessionOpenCommand(g), sessionWatchCommand(g), sessionListCommand(g), &cobra.Command{
		Use:     "close ID...",
		Short:   "Close sessions, and cancel their calls",
		Example: `  chio session close "$session"`,
		Args:    cobra.MinimumNArgs(1),
		RunE: linked(g, func(ctx context.Context, l *link, ids []string) (err error) {
			for _, id := range ids {
				err = errors.Join(err, l.CloseSession(ctx, id))
			}
			return err
		}),
	})
}

func sessionOpenCommand(g *globals) *cobra.Command {
	var grants grantFlags
	command := &cobra.Command{
		Use:   "open [flags]",
		Short: "Open a session, and print its id",
		Long: `Open a session with the grants that 'chio run' would have, and print its id.

Its calls share a HOME, a /tmp and a loopback, and start in warm cages. It ends
when it is closed, when it has been idle for too long, and with the node.`,
		Example: `  session=$(chio session open --profile npm-registry)
  chio run --session "$session" -- npm ci`,
		Args: cobra.NoArgs, DisableFlagsInUseLine: true,
		RunE: func(command *cobra.Command, _ []string) error {
			ctx := command.Context()
			l, err := g.requireLink(ctx)
			if err != nil {
				return err
			}
			settings, _, _ := g.callerSettings()
			asked, err := grants.grants(ctx, settings)
			if err != nil {
				return err
			}
			session, err := l.OpenSession(ctx, asked)
			if err != nil {
				return err
			} else if g.json {
				return printJSON(os.Stdout, session)
			}
			for _, note := range session.Notes {
				remark("%s", note)
			}
			say("%s", session.ID)
			return nil
		},
	}
	grants.register(command, g)
	return command
}

func sessionListCommand(g *globals) *cobra.Command {
	var all bool
	command := &cobra.Command{
		Use:     "list",
		Short:   "List your open sessions, oldest first",
		Example: "  chio session list",
		Args:    cobra.NoArgs,
		RunE: linked(g, func(ctx context.Context, l *link, _ []string) error {
			sessions, err := l.Sessions(ctx, all)
			if err != nil {
				return err
			}
			return printList(sessions, g.json, []string{"session", "uid", "running", "used", "roots"}, func(s client.Session) []string {
				return []string{s.ID, fmt.Sprint(s.UID), fmt.Sprint(s.Running), s.UsedAt.Local().Format(time.DateTime), printable.Words(s.Roots)}
			})
		}),
	}
	command.Flags().BoolVar(&all, "admin-all", false, "list every caller's, which is for operators")
	return command
}
