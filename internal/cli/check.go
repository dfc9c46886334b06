package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/chio-node/chio-node/capability"
	"github.com/chio-node/chio-node/internal/advice"
	"github.com/chio-node/chio-node/internal/canonical"
	"github.com/chio-node/chio-node/internal/config"
	"github.com/chio-node/chio-node/internal/hostpath"
	"github.com/chio-node/chio-node/internal/node"
	"github.com/chio-node/chio-node/internal/planner"
	"github.com/chio-node/chio-node/internal/printable"
	"github.com/chio-node/chio-node/policy"
	"github.com/chio-node/chio-node/receipt"
)

// A check is one call, and the server that stands in for its own.
type check struct {
	termFlags
	server, tool, params, mode, fixture string
	roots                               []string
	assurance                           string
	cost                                amountFlag
	output                              json.RawMessage
}

const (
	checkRequestID = "check-001"
	statusRefused  = 2
	maxFixture     = 16 << 20
)

func checkCommand(g *globals) *cobra.Command {
	var c check
	command := &cobra.Command{
		Use:   "check --policy FILE --tool NAME --params JSON",
		Short: "Decide one call by a policy, and sign a receipt, without running it",
		Long: `Send one call through the pipeline that live calls go through, and sign a receipt.
The configuration's policy joins the one that is named, as it does for a run.
No tool is run: in full mode, the fixture stands in for its output.

Without --root the session has no roots, so path_allowlist denies every path.
Rates and budgets are counted across checks, and apart from those of real runs.

The exit status is 0 for an allow, 2 for a deny and 1 for an error.`,
		Example: `  chio check --policy policy.yaml --tool run_command --params '{"command":"ls"}'
  chio check --policy policy.yaml --root /work --tool read_file \
      --params '{"path":"/work/.env"}' --mode full --output-fixture output.json`,
		Args: cobra.NoArgs, DisableFlagsInUseLine: true,
		RunE: func(command *cobra.Command, _ []string) error { return c.run(command.Context(), g) },
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVar(&c.tool, "tool", "", "the tool's `NAME`")
	flags.StringVar(&c.params, "params", "", "its parameters, as `JSON`")
	flags.StringVar(&c.server, "server", capability.Any, "the `NAME` of its server")
	flags.StringArrayVar(&c.roots, "root", nil, "a `DIR` that is a root of the session")
	flags.StringVar(&c.mode, "mode", "preflight", "preflight, or full to run the guards of outputs too")
	flags.StringVar(&c.fixture, "output-fixture", "", "the JSON `FILE` that stands in for the output in full mode")
	c.register(command)
	c.registerToken(command)
	flags.StringVar(&c.assurance, "assurance", string(capability.None), "the `TIER` of the tool's runtime: none, basic, attested or verified")
	flags.Var(&c.cost, "cost", "what the call costs, in minor units, such as '250 USD'")
	for _, name := range []string{"policy", "tool", "params"} {
		_ = command.MarkFlagRequired(name)
	}
	return command
}

// Terms implements [node.ToolServer].
func (c *check) Terms(string) (capability.Tier, *capability.Amount) {
	return capability.Tier(c.assurance), c.cost.amount
}

// Invoke implements [node.ToolServer].
func (c *check) Invoke(context.Context, *node.Invocation) (json.RawMessage, error) {
	return c.output, nil
}

func modeError(message, fix string) error { return advice.With(errors.New(message), advice.Other, fix) }

func (c *check) prepare(terms *loaded) (err error) {
	const fix = "write what the tool would return to a JSON file, and pass --mode full --output-fixture FILE"
	switch full := c.mode == "full"; {
	case !full && c.mode != "preflight":
		return fmt.Errorf("--mode %.40q is neither preflight nor full", c.mode)
	case !capability.Tier(c.assurance).Valid():
		return fmt.Errorf("--assurance %.40q is not one of none, basic, attested, verified", c.assurance)
	case c.tool == "" || c.server == "":
		return errors.New("the tool or the server has an empty name")
	case !full && c.fixture != "":
		return modeError("--output-fixture requires --mode full", "add --mode full")
	case full && c.fixture == "":
		return modeError("chio check --mode full requires --output-fixture <JSON>; use --mode preflight for admission-only checks", fix)
	case !full && policy.NewPipeline(terms.Options(), terms.Policies...).InspectsOutput():
		return modeError("chio check preflight cannot evaluate post-output guards; use --mode full --output-fixture <JSON>", fix)
	case full:
		if c.output, err = readText(c.fixture, maxFixture); err != nil {
			return err
		} else if c.output, err = canonical.Transform(c.output); err != nil {
			return advice.With(fmt.Errorf("the fixture %s is not valid JSON: %w", c.fixture, err), advice.JSON, fix)
		}
	}
	if _, err := canonical.Transform([]byte(c.params)); err != nil {
		return advice.With(fmt.Errorf("--params is not valid JSON: %w", err), advice.JSON, `write it as in --params '{"path":"/work/a.txt"}'`)
	}
	for i, root := range c.roots {
		if root, err = filepath.Abs(root); err != nil {
			return err
		}
		c.roots[i] = hostpath.Resolve(root)
	}
	return nil
}

func (c *check) run(ctx context.Context, g *globals) error {
	settings, err := config.Load(g.overrides) // always embedded
	if err != nil {
		return err
	}
	terms, err := c.load(&settings)
	if err != nil {
		return err
	} else if err := c.prepare(terms); err != nil {
		return err
	}
	engine, err := node.Start(ctx, settings)
	if err != nil {
		return err
	}
	defer func() { _ = leave(ctx, engine, &g.overrides) }() // all is on disk by then
	if err := terms.addGuards(ctx, &settings); err != nil {
		return err
	}
	terms.Rehearsal = true
	launch, call := planner.Launch{Roots: c.roots}, node.Call{RequestID: checkRequestID, Server: c.server, Tool: c.tool, Params: []byte(c.params)}
	if launch.Pipeline, err = engine.Pipeline(ctx, &terms.Terms); err != nil {
		return err
	} else if err := terms.present(ctx, engine, &call); err != nil {
		return err
	}
	printWarnings(terms.Policies...)
	reply, err := engine.Dispatch(ctx, node.OpenCheck(launch, c.mode, map[string]node.ToolServer{c.server: c}), call)
	denial, denied := errors.AsType[*node.Denial](err)
	if reply.Receipt.ID == "" || err != nil && !denied {
		return err
	}
	logJudgement(reply.Judgement, denial)
	if err := c.print(&reply, g.json); err != nil || !denied {
		return err
	}
	return exitStatus(statusRefused)
}

func logJudgement(j *node.Judgement, denial *node.Denial) {
	log := func(message string, f *policy.Finding) {
		fmt.Fprintln(os.Stderr, printable.Text(fmt.Sprintf("%s WARN message=%s request_id=%s guard=%s rule=%s reason=%q",
			time.Now().UTC().Format(time.RFC3339), message, checkRequestID, f.Guard, f.Rule, f.Reason)))
	}
	for i := range j.Fired {
		if j.Fired[i].Shadow {
			log("not applied in shadow mode", &j.Fired[i])
		}
	}
	if denial != nil && denial.Guard == policy.ScopeCheck {
		log("capability rejected", &denial.Finding)
	} else if denial != nil {
		log("guard denied", &denial.Finding)
	}
}

func (c *check) print(reply *node.Reply, asJSON bool) error {
	r := &reply.Receipt
	answer := struct {
		Verdict   string `json:"verdict"`
		Tool      string `json:"tool"`
		Server    string `json:"server"`
		Reason    string `json:"reason,omitempty"`
		ReceiptID string `json:"receipt_id"`
		Policy    string `json:"policy_hash"`
		Source    string `json:"policy_source_hash"`
		Mode      string `json:"mode"`
		Fixture   bool   `json:"fixture"`
	}{"ALLOW", c.tool, c.server, r.Decision.Reason, r.ID, r.PolicyHash, reply.Judgement.SourceHash, c.mode, c.fixture != ""}
	if r.Decision.Verdict != receipt.Allow {
		answer.Verdict = "DENY"
	}
	if asJSON {
		return printJSON(os.Stdout, answer)
	}
	for _, l := range []line{
		{"verdict", answer.Verdict}, {"tool", c.tool}, {"server", c.server}, {"reason", answer.Reason}, {"receipt_id", r.ID},
		{"policy", answer.Policy}, {"source", answer.Source}, {"mode", c.mode}, {"fixture", fmt.Sprint(answer.Fixture)},
	} {
		if l.value != "" {
			say("%-12s%s", l.name+":", l.value)
		}
	}
	return nil
}
