package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"sync"

	"github.com/spf13/cobra"

	"github.com/chio-node/chio-node/cage"
	"github.com/chio-node/chio-node/internal/advice"
	"github.com/chio-node/chio-node/internal/config"
	"github.com/chio-node/chio-node/internal/node"
	"github.com/chio-node/chio-node/internal/planner"
	"github.com/chio-node/chio-node/internal/rights"
	"github.com/chio-node/chio-node/policy"
)

func runCommand(g *globals) *cobra.Command {
	var grants grantFlags
	var quiet bool
	command := &cobra.Command{
		Use:   "run [flags] -- COMMAND [ARG...]",
		Short: "Run a tool in a cage",
		Long: `Run a tool in a cage, and sign a receipt for the run.

With no flags, the tool may write the current directory, and read the system
and the toolchains on your PATH. Secret files are hidden, and the hooks and
configuration of git repositories are read-only. It has a HOME and a /tmp of
its own, and no network. Flags that name a path, glob, variable, destination or
credential can be repeated.

With a policy, the tool gets only what both the flags and the policy allow.
Where there is a node that you may use, that runs the tool, as you.

The exit status is the tool's own, or 128+n for signal n, 124 for a timeout,
125 if chio failed, 126 if the tool may not be run, and 127 if it was not found.`,
		Example: `  chio run -- make test
  chio run --read ../library --reveal .env --timeout 10m -- npm test
  chio run --profile npm-registry --publish 3000 -- npm run dev
  chio run --credential tracker --allow-host docs.example.com -- ./triage
  chio run --policy policy.yaml -- ./agent
  chio run --profile debug -- strace -f ./server
  chio run --home agent -- bash`,
		DisableFlagsInUseLine: true,
		RunE: func(command *cobra.Command, argv []string) error {
			if len(argv) == 0 || argv[0] == "" {
				return advice.Fix(errors.New("no command is given"), "put it after --, as in: chio run -- make test")
			}
			// With a heap this small, a launch would pay for a collection, and a busy broker would collect all the time.
			debug.SetGCPercent(300)
			defer grants.allowSigning()()
			r := &running{&grants, argv, quiet, g.json, &g.overrides}
			settings, conn, err := grants.attach(command, g)
			if err != nil {
				return err
			} else if conn != nil {
				return runThrough(command.Context(), conn, settings, r)
			}
			return run(command.Context(), settings, r)
		},
	}
	grants.register(command, g)
	grants.terms.registerToken(command)
	grants.registerSession(command)
	command.Flags().BoolVar(&quiet, "quiet", false, "print no summary of refusals")
	command.Flags().SetInterspersed(false)
	return command
}

// running is one use of the command.
type running struct {
	grants      *grantFlags
	argv        []string
	quiet, json bool
	overrides   *config.Overrides
}

// run works without a node.
func run(ctx context.Context, settings config.Config, r *running) error {
	spare := cage.StartSpare()
	defer spare.Close()
	engine, err := node.Start(ctx, settings)
	if err != nil {
		return err
	}
	terms, launch, err := prepare(ctx, engine, settings, r.grants)
	if err != nil {
		return errors.Join(err, engine.Close())
	}
	launch.Notes = append(policyWarnings(terms.Policies...), launch.Notes...)
	oversight := engine.Oversee(node.NewID("session"), rights.Self())
	session := oversight.OpenSession(ctx, launch, cage.Options{SingleCall: true, Spare: spare})
	defer func() {
		var sessionErr error
		var closing sync.WaitGroup
		closing.Go(func() { sessionErr = session.Close() })
		engineErr := errors.Join(oversight.Close(ctx), leave(ctx, engine, r.overrides))
		if closing.Wait(); engineErr != nil || sessionErr != nil {
			remark("%s", advice.OneLine(errors.Join(engineErr, sessionErr)))
		}
	}()

	job := newJob(r.argv, launch.Clipboard)
	call := session.Command(job.call, job.screen())
	if err := terms.present(ctx, engine, &call); err != nil {
		return err
	}
	reply, err := engine.Dispatch(ctx, session, call)
	dropped := job.finish()
	s := summary{launch: &launch, argv: r.argv, reply: &reply, output: job.lastOutput(), dropped: dropped}
	if session.Refusal() == nil {
		s.view = session.View()
	}
	return r.conclude(&s, err, node.IsDenial(err))
}

// conclude tells the user how a run went. The summary has no view if there was no cage.
func (r *running) conclude(s *summary, failure error, isDenial bool) error {
	reply := s.reply
	if isDenial && reply.Receipt.ID != "" {
		return denied(failure, reply.Receipt.ID, r.quiet, r.json)
	} else if s.view != nil {
		s.print(r.quiet, r.json)
	}
	if failure != nil {
		return failure
	}
	status := node.ExitStatus(&reply.Result)
	if reply.Result.Cause != nil {
		advice.Print(startError(s.view, s.launch, r.argv[0], &reply.Result), "chio run")
	}
	if err := reply.Result.OutputErr; err != nil && reply.Result.Ending != cage.TimedOut {
		advice.Print(advice.With(errors.Join(errors.New("some of the tool's output was lost"), err), advice.IO, "check where stdout and stderr lead"), "chio run")
		status = node.StatusFailed
	}
	if err := alteredOutput(reply.Judgement); err != nil {
		advice.Print(err, "chio run")
		status = cmp.Or(status, node.StatusFailed)
	}
	if hasStrays(&reply.Result) || s.halfCheckout() != "" {
		status = cmp.Or(status, node.StatusFailed)
	}
	if status == 0 {
		return nil
	}
	return exitStatus(status)
}

func prepare(ctx context.Context, engine *node.Engine, settings config.Config, grants *grantFlags) (terms *loaded, launch planner.Launch, err error) {
	if terms, err = grants.terms.load(&settings); err != nil {
		return nil, launch, err
	} else if err := terms.addGuards(ctx, &settings); err != nil {
		return nil, launch, err
	}
	var pipeline *policy.Pipeline
	if terms.ruled() {
		if pipeline, err = engine.Pipeline(ctx, &terms.Terms); err != nil {
			return nil, launch, err
		}
	}
	launch, err = grants.plan(ctx, settings, terms, pipeline)
	return terms, launch, err
}

func denied(denial error, receiptID string, quiet, asJSON bool) error {
	if advice.Print(fmt.Errorf("the call is denied: %w", denial), "chio run"); asJSON {
		printSummary(receiptID, []string{denial.Error()})
	} else if !quiet {
		remark("receipt %s", receiptID)
	}
	return exitStatus(node.StatusDenied)
}

func sameFile(a, b *os.File) bool {
	first, firstErr := a.Stat()
	second, secondErr := b.Stat()
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}
