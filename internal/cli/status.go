package cli

import (
	"cmp"
	"context"
	"errors"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/chio-node/chio-node/internal/advice"
)

func statusCommand(g *globals) *cobra.Command {
	return &cobra.Command{
		Use:     "status",
		Short:   "Say how the node is",
		Long:    "Say how the node is. The counts are your own, or all for an operator.\nThe exit status is 0 only if it takes calls.",
		Example: "  chio status",
		Args:    cobra.NoArgs,
		RunE: linked(g, func(_ context.Context, l *link, _ []string) (err error) {
			if g.json {
				err = printJSON(os.Stdout, l.status)
			} else {
				printStatus(l)
			}
			if err == nil && l.status.Problem != "" {
				return exitStatus(1)
			}
			return err
		}),
	}
}

func printStatus(l *link) {
	s, state := &l.status, "ready"
	if s.Problem != "" {
		state = "refusing calls: " + s.Problem
	}
	say("state:        %s", state)
	say("node:         %s, version %s, pid %d, since %s", l.socket, s.Version, s.PID, s.StartedAt.Local().Format(time.DateTime))
	if say("configured:   %s", s.LoadedAt.Local().Format(time.DateTime)); s.ReloadError != "" {
		say("reload:       failed: %s", s.ReloadError)
	}
	say("policy:       %s", cmp.Or(s.PolicyHash, "none"))
	say("key:          %s", s.PublicKey)
	say("operator:     %s", yesNo(s.Operator))
	say("sessions:     %d", s.Sessions)
	say("running:      %d", s.Running)
	say("approvals:    %d", s.Approvals)
	say("unreconciled: %d", s.Unreconciled)
	say("contained:    %d", s.Contained)
	if say("unwitnessed:  %d", s.Unwitnessed); s.Witnessing != "" {
		say("witnessing:   failed: %s", advice.OneLine(errors.New(s.Witnessing)))
	}
}
