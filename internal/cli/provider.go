package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/chio-node/chio-node/internal/advice"
	"github.com/chio-node/chio-node/internal/conformance"
	"github.com/chio-node/chio-node/internal/printable"
	"github.com/chio-node/chio-node/internal/provider"
	"github.com/chio-node/chio-node/policy"
)

func providerCommand(g *globals) *cobra.Command {
	tools := &cobra.Command{
		Use: "tools NAME", Short: "Print the node's tools in a provider's schema", Args: cobra.ExactArgs(1), ValidArgs: provider.Names(),
		Example: "  chio provider tools anthropic",
		RunE: linked(g, func(ctx context.Context, l *link, args []string) error {
			listed, err := l.ProviderTools(ctx, args[0])
			if err != nil {
				return err
			}
			return printJSON(os.Stdout, listed)
		}),
	}
	return group("provider", "Work with the forms that models' providers give tool calls", tools, providerVerifyCommand(g))
}

type replayFlags struct {
	dryRun           bool
	policy, evaluate string
}

// sameRules is the value of an --evaluate that names no file.
const sameRules = "same"

func providerVerifyCommand(g *globals) *cobra.Command {
	var f replayFlags
	command := &cobra.Command{
		Use: "verify --dry-run --policy FILE CAPTURE...", Short: "Check that captures from several providers come to the same call and verdict",
		Long: `Lift each capture's response again, and compare it with the invocation that was
recorded, with the file's rules.fixture_contract, and with the other captures.
This works offline, runs no tool and signs nothing.

The verdicts are those that the captures record. --evaluate also has the file's
other rules decide each call, and --evaluate=POLICY another policy.`,
		Example: "  chio new demo --example cross-provider-policy\n  chio provider verify --dry-run --policy demo/policy.yaml demo/captures/*",
		RunE: func(command *cobra.Command, captures []string) error {
			if !f.dryRun {
				return advice.Fix(errors.New("--dry-run is required"), "add it; this command only replays captures, and calls no provider")
			} else if f.policy == "" || len(captures) == 0 {
				return errors.New("--policy and at least one capture are required")
			}
			return f.run(command.Context(), captures, g.json)
		},
	}
	flags := command.Flags()
	flags.BoolVar(&f.dryRun, "dry-run", false, "required: nothing is run or signed")
	flags.StringVar(&f.policy, "policy", "", "the `FILE` with the contract")
	flags.StringVar(&f.evaluate, "evaluate", "", "also decide each call, by that file's other rules or by =`POLICY`")
	flags.Lookup("evaluate").NoOptDefVal = sameRules
	return command
}

const mismatchFix = "record that capture again, or correct the contract"

func readCapture(path string) ([]conformance.Record, error) {
	file, err := openInput(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	records, err := conformance.Read(file)
	if err != nil {
		return nil, advice.With(fmt.Errorf("%s: %w", path, err), advice.JSON, "correct that capture, or record it again")
	}
	return records, nil
}

func (f *replayFlags) policies(contract *conformance.Contract) ([]*policy.Policy, error) {
	if f.evaluate != sameRules {
		return policy.LoadAll(f.evaluate)
	}
	p, err := contract.Rest()
	return []*policy.Policy{p}, err
}

func (f *replayFlags) run(ctx context.Context, captures []string, asJSON bool) error {
	contract, err := conformance.ReadContract(f.policy)
	if err != nil {
		return err
	}
	var records []conformance.Record
	for _, path := range captures {
		more, err := readCapture(path)
		if records = append(records, more...); err != nil {
			return err
		}
	}
	if err := contract.Check(records); err != nil {
		return advice.With(err, advice.Narrowed, mismatchFix)
	} else if f.evaluate != "" {
		policies, err := f.policies(contract)
		if err != nil {
			return policyError(err)
		} else if err := conformance.Evaluate(ctx, records, policies); err != nil {
			return advice.With(err, advice.Narrowed, "correct the policy, or record the captures again under it")
		}
	}
	for _, r := range records {
		if asJSON {
			if err := printJSON(os.Stdout, r); err != nil {
				return err
			}
			continue
		}
		text, _ := json.MarshalIndent(r, "", "  ")
		for line := range strings.SplitSeq(string(text), "\n") {
			fmt.Println(printable.JSON([]byte(line)))
		}
		say("provenance.provider: %q", r.Provider)
	}
	if !asJSON {
		say("cross-provider verdict equality: %d receipts validated for policy %s", len(records), contract.Policy)
	}
	return nil
}
