package cli

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/chio-node/chio-node/cage"
	"github.com/chio-node/chio-node/internal/attach"
	"github.com/chio-node/chio-node/internal/config"
	"github.com/chio-node/chio-node/internal/host"
)

func mcpCommand(g *globals) *cobra.Command {
	var grants grantFlags
	command := &cobra.Command{
		Use:   "serve [flags] [-- SERVER [ARG...]]",
		Short: "Offer the tools over MCP on stdio, or cage an MCP server",
		Long: `Speak the Model Context Protocol on stdin and stdout, for an agent that
starts this command. The flags grant what those of 'chio run' do.

With no server, offer the session's tools: those for files, run_command, and
the operator's. Each call runs in the cage, and has a receipt.

With a server, run it in the cage. Each of its calls is judged by the policy
and has a receipt, and one that is denied never reaches it. Its start is a call
of run_command, and --timeout bounds its whole life.`,
		Example: `  chio mcp serve --root ~/project
  chio mcp serve --policy policy.yaml -- mcp-server-filesystem .`,
		DisableFlagsInUseLine: true,
		RunE: func(command *cobra.Command, argv []string) error {
			ctx := command.Context()
			defer grants.allowSigning()()
			settings, conn, err := grants.attach(command, g)
			if err != nil {
				return err
			} else if conn == nil {
				return serveMCP(ctx, settings, &grants, argv)
			}
			defer conn.Close()
			request, _, err := grants.request(ctx, settings, argv)
			if request.MCP = true; err != nil {
				return err
			}
			outcome, err := conn.Run(request, &attach.Local{Call: cage.Call{Stdin: os.Stdin, Stdout: os.Stdout, Stderr: serverLog()}})
			if err != nil {
				return err
			}
			return failureOf(outcome)
		},
	}
	grants.register(command, g)
	grants.registerSession(command)
	command.Flags().SetInterspersed(false)
	return group("mcp", "Speak the Model Context Protocol", command)
}

func serveMCP(ctx context.Context, settings config.Config, grants *grantFlags, argv []string) (err error) {
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	// A tool that leaves its input unread raises this too, so the failed write must decide.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	own := settings
	own.Policy, own.Network = "", config.Network{} // the host has those
	draft, _, err := grants.draft(ctx, own)
	if err != nil {
		return err
	}
	h, err := host.Open(ctx, settings, host.Options{})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, h.Close()) }()
	session, err := h.Open(ctx, host.Self(), draft, host.Held)
	if err != nil {
		return err
	}
	if err = session.ServeMCP(ctx, argv, os.Stdin, os.Stdout, serverLog()); ctx.Err() != nil {
		err = nil // clients stop their servers with a signal
	}
	return err
}
