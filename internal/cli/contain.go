package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/chio-node/chio-node/client"
	"github.com/chio-node/chio-node/internal/advice"
	"github.com/chio-node/chio-node/internal/contain"
	"github.com/chio-node/chio-node/internal/profile"
)

func containCommand(g *globals) *cobra.Command {
	return group("contain", "Contain sessions, and lift that again; for operators", planListCommand(g), planApplyCommand(g), planLiftCommand(g))
}

func planListCommand(g *globals) *cobra.Command {
	var all bool
	command := &cobra.Command{
		Use:     "list",
		Short:   "List the plans that wait or are in force, oldest first",
		Example: "  chio contain list --all",
		Args:    cobra.NoArgs,
		RunE: linked(g, func(ctx context.Context, l *link, _ []string) error {
			plans, err := l.Plans(ctx, all)
			if err != nil {
				return err
			}
			return printList(plans, g.json, []string{"plan", "state", "session", "until", "effects", "rule"}, func(p client.Plan) []string {
				var controls []string
				for _, c := range p.Controls {
					controls = append(controls, string(c.Effect)+"="+string(c.Status))
				}
				return []string{p.ID, planState(&p), orDash(p.Session), p.ExpiresAt.Local().Format(time.DateTime), strings.Join(controls, " "), orDash(p.Rule)}
			})
		}),
	}
	command.Flags().BoolVar(&all, "all", false, "also list the last thousand that have ended")
	return command
}

func planState(p *client.Plan) string {
	if p.Mode == client.DryRun {
		return string(p.State) + " (dry run)"
	}
	return string(p.State)
}

func isPlan(id string) bool { return strings.HasPrefix(id, "plan-") }

func planApplyCommand(g *globals) *cobra.Command {
	var order client.Order
	var effects []string
	var dryRun bool
	ttl := profile.Duration(time.Hour)
	command := &cobra.Command{
		Use:   "apply SESSION|PLAN",
		Short: "Contain a session, or approve a plan that waits",
		Long: `Contain a session, or approve a plan that waits. The effects are:

  restrict_egress      drop its packets, and reset its connections
  suspend_session      freeze its processes, and deny its calls
  throttle             allow it one call in five seconds
  throttle_cpu         hold it to a tenth of a processor
  suspend_capability   deny its calls, and all that bring a token of --capability
  freeze_issuance      give its user no new session
  alert                run the alert hook

The exit status is 0 only if all of them are in force.`,
		Example: `  chio contain apply "$session" --effect restrict_egress,suspend_session --ttl 30m
  chio contain apply "$plan" --note 'the read was not expected'`,
		Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			if isPlan(args[0]) && slices.ContainsFunc([]string{"effect", "capability", "ttl", "dry-run"}, command.Flags().Changed) {
				return advice.Fix(errors.New("a plan is approved as it stands"), "give only --note, or name its session to make another plan")
			}
			l, err := g.requireLink(command.Context())
			if err != nil {
				return err
			}
			for _, effect := range effects {
				order.Effects = append(order.Effects, client.Effect(effect))
			}
			if order.Session, order.TTLMillis = args[0], max(time.Duration(ttl).Milliseconds(), 1); dryRun {
				order.Mode = client.DryRun
			}
			var plan client.Plan
			if isPlan(args[0]) {
				plan, err = l.ApplyPlan(command.Context(), args[0], order.Note)
			} else {
				plan, err = l.Contain(command.Context(), order)
			}
			if err != nil {
				return err
			}
			return printPlan(&plan, g.json, client.Active, client.Planned)
		},
	}
	flags := command.Flags()
	flags.StringSliceVar(&effects, "effect", nil, "an `EFFECT`; repeatable (default restrict_egress)")
	flags.StringArrayVar(&order.Capabilities, "capability", nil, "the `ID` of a token to suspend; repeatable")
	flags.Var(&ttl, "ttl", "how long it lasts, up to 720h")
	flags.BoolVar(&dryRun, "dry-run", false, "record the plan, and apply nothing")
	flags.StringVar(&order.Note, "note", "", "`TEXT` for the receipt")
	_ = command.RegisterFlagCompletionFunc("effect", cobra.FixedCompletions(strings.Split(joined(contain.Effects), ", "), cobra.ShellCompDirectiveNoFileComp))
	return command
}

func planLiftCommand(g *globals) *cobra.Command {
	var note string
	command := &cobra.Command{
		Use:     "lift PLAN|SESSION",
		Short:   "Lift a plan, or all of a session's",
		Long:    "Lift a plan, or all of a session's. One that was never applied is cancelled.\nThe exit status is 1 if the kernel shows that a control remains.",
		Example: `  chio contain lift "$session" --note 'false alarm'`,
		Args:    cobra.ExactArgs(1),
		RunE: linked(g, func(ctx context.Context, l *link, args []string) error {
			ids, err := l.plansOf(ctx, args[0])
			for _, id := range ids {
				plan, liftErr := l.LiftPlan(ctx, id, note)
				if liftErr == nil {
					liftErr = printPlan(&plan, g.json, client.Lifted, client.PlanCancelled)
				}
				err = cmp.Or(err, liftErr)
			}
			return err
		}),
	}
	command.Flags().StringVar(&note, "note", "", "`TEXT` for the receipt")
	return command
}

func (l *link) plansOf(ctx context.Context, id string) (ids []string, _ error) {
	if isPlan(id) {
		return []string{id}, nil
	}
	plans, err := l.Plans(ctx, false)
	for i := range plans {
		if plans[i].Session == id && id != "" {
			ids = append(ids, plans[i].ID)
		}
	}
	if ids == nil && err == nil {
		err = advice.With(fmt.Errorf("no plan contains the session %.100q", id), advice.IO, "'chio contain list' shows those that there are")
	}
	return ids, err
}

// printPlan fails unless the plan is in one of some states.
func printPlan(p *client.Plan, asJSON bool, wanted ...client.PlanState) (err error) {
	if asJSON {
		err = printJSON(os.Stdout, p)
	} else {
		say("%s: %s", p.ID, planState(p))
		for _, c := range p.Controls {
			say("%s", strings.TrimSuffix(fmt.Sprintf("  %-19s %s (%s)", c.Effect, c.Status, c.Detail), " ()"))
		}
	}
	if err == nil && !slices.Contains(wanted, p.State) {
		return exitStatus(1)
	}
	return err
}
