package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/chio-node/chio-node/internal/advice"
	"github.com/chio-node/chio-node/internal/config"
	"github.com/chio-node/chio-node/internal/gitsign"
	"github.com/chio-node/chio-node/internal/planner"
)

// gitSignCommand is for git, in a cage that may sign commits.
func gitSignCommand() *cobra.Command {
	return &cobra.Command{
		Use: planner.SignCommand + " SOCKET ARG...", Hidden: true, DisableFlagParsing: true, Args: cobra.MinimumNArgs(2),
		RunE: func(command *cobra.Command, args []string) error {
			succeeded, err := gitsign.Relay(command.Context(), args[0], args[1:])
			if err == nil && !succeeded {
				return exitStatus(1)
			}
			return err
		},
	}
}

// signing holds the signer of a command that lasts as long as its session.
type signing struct{ signer *gitsign.Signer }

// allowSigning lets the flags ask for a signer. The function that it returns stops the signer.
func (f *grantFlags) allowSigning() (stop func()) {
	f.signing = &signing{}
	return func() {
		if f.signing.signer == nil {
			return
		}
		if err := f.signing.signer.Close(); err != nil {
			remark("%s", advice.OneLine(err))
		}
	}
}

// starter returns a function for [planner.Request.StartSigner], or nil if the command allows no signing.
func (s *signing) starter(settings config.Config) func(context.Context, gitsign.Key) (string, error) {
	if s == nil {
		return nil
	}
	return func(ctx context.Context, key gitsign.Key) (socket string, err error) {
		if settings.StateDir == "" {
			return "", config.ErrNoStateDir
		}
		if s.signer, err = gitsign.Start(ctx, key, settings.StateDir); err != nil {
			return "", err
		}
		return s.signer.Socket(), nil
	}
}
