// Package cli is the chio command line.
package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/chio-node/chio-node/internal/advice"
	"github.com/chio-node/chio-node/internal/config"
	"github.com/chio-node/chio-node/internal/node"
	"github.com/chio-node/chio-node/internal/printable"
	"github.com/chio-node/chio-node/internal/release"
)

// globals are the options of every command.
type globals struct {
	overrides config.Overrides
	node      string
	json      bool
	adminAll  bool
}

// An exitStatus ends a command that has said all it has to say.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprint("exit status ", int(s)) }

// Main runs a command, and returns the process's exit status.
func Main(args []string) int {
	// To declare all other commands would take a millisecond of a launch.
	root, g := runRoot()
	if len(args) == 0 || args[0] != "run" {
		addOthers(root, g)
	}
	root.SetArgs(args)
	command, err := root.ExecuteContextC(context.Background())
	if status, ok := errors.AsType[exitStatus](err); ok || err == nil {
		return int(status)
	}
	advice.Print(err, command.CommandPath())
	if command.Name() == "run" {
		return node.StatusFailed
	}
	return 1
}

// Root returns the tree of commands.
func Root() *cobra.Command {
	root, g := runRoot()
	addOthers(root, g)
	return root
}

// runRoot returns a tree that has only run.
func runRoot() (*cobra.Command, *globals) {
	g := &globals{}
	root := &cobra.Command{
		Use:   "chio",
		Short: "Run native tools in a cage, with a signed receipt for each run",
		Example: `  chio run -- make test
  chio why .env
  chio receipt explain last`,
		Version: release.Version(), SilenceErrors: true, SilenceUsage: true,
	}
	flags := root.PersistentFlags()
	flags.StringVar(&g.overrides.File, "config", "", "configuration `FILE` (default $XDG_CONFIG_HOME/chio/config.yaml)")
	flags.StringVar(&g.overrides.StateDir, "state-dir", "", "`DIR` for the key, records and caches (default $CHIO_STATE_DIR, else $XDG_STATE_HOME/chio)")
	flags.StringVar(&g.overrides.SessionDB, "session-db", "", "admission database `FILE` (default sessions.db in the state directory)")
	flags.StringVar(&g.overrides.ReceiptDB, "receipt-db", "", "receipt database `FILE` (default receipts.db in the state directory)")
	flags.StringVar(&g.node, "node", "", "a node's `SOCKET`, or none to work without one (default $CHIO_NODE, else /run/chio/node.sock if you may use it)")
	flags.BoolVar(&g.json, "json", false, "print JSON")
	root.AddCommand(runCommand(g))
	return root, g
}

func addOthers(root *cobra.Command, g *globals) {
	root.AddCommand(whyCommand(g), checkCommand(g), policyCommand(g), capabilityCommand(g), doctorCommand(g), receiptCommand(g), keyCommand(g),
		homeCommand(g), cacheCommand(g), profileCommand(g), brokerCommand(g), securityCommand(g),
		sessionCommand(g), mcpCommand(g), approvalCommand(g), reconcileCommand(g), statusCommand(g),
		eventCommand(g), ruleCommand(g), findingCommand(g), containCommand(g), flowCommand(g), decoyCommand(g),
		guardCommand(g), providerCommand(g), newCommand(), fleetCommand(g), reportCommand(g), releaseCommand(g),
		witnessCommand(g), backupCommand(g), restoreCommand(g), upkeepCommand(g), gitSignCommand())
}

// group returns a command that only holds others. Unlike cobra's own, it fails on
// a misspelt one.
func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	command := &cobra.Command{Use: name, Short: short, Args: cobra.NoArgs, RunE: func(command *cobra.Command, _ []string) error { return command.Help() }}
	command.AddCommand(commands...)
	return command
}

func (g *globals) settings() (config.Config, error) { return config.Load(g.overrides) }

// openInput takes - for stdin.
func openInput(path string) (io.ReadCloser, error) {
	if path == "-" {
		return io.NopCloser(os.Stdin), nil
	}
	return os.Open(path)
}

// printJSON writes a result on one line.
func printJSON[T any](to *os.File, value T) error {
	text, err := json.Marshal(value)
	if err == nil {
		_, err = fmt.Fprintln(to, printable.JSON(text))
	}
	return err
}
