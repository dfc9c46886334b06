package cli

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/chio-node/chio-node/client"
	"github.com/chio-node/chio-node/internal/profile"
)

func fleetCommand(g *globals) *cobra.Command {
	return group("fleet", "See and steer many nodes; for operators", append(orderCommands(g), fleetTokenCommand(g), &cobra.Command{
		Use: "enrol TOKEN", Aliases: []string{"enroll"}, Short: "Join this node to the collector that made a token, which may be - for stdin", Args: cobra.ExactArgs(1),
		Example: "  ssh collector chio fleet token web-1 | chio fleet enrol -",
		RunE: linked(g, func(ctx context.Context, l *link, args []string) (err error) {
			token := []byte(args[0])
			if args[0] == "-" {
				if token, err = readText("-", 1<<20); err != nil {
					return err
				}
			}
			about, err := l.Enrol(ctx, string(token))
			if err != nil {
				return err
			} else if g.json {
				return printJSON(os.Stdout, about)
			}
			say("enrolled as %s", about.Name)
			return nil
		}),
	}, &cobra.Command{
		Use: "status", Short: "On the collector, list the nodes; on a node, say how it stands", Args: cobra.NoArgs,
		Long:    "On the collector, list the nodes. On a node, say how it stands.\nThe exit status is 0 only if nothing is amiss.",
		Example: "  chio fleet status",
		RunE:    linked(g, func(ctx context.Context, l *link, _ []string) error { return fleetStatus(ctx, l, g.json) }),
	}, &cobra.Command{
		Use: "remove NAME", Short: "On the collector, take nothing more from a node, and free its name", Args: cobra.ExactArgs(1),
		Example: "  chio fleet remove web-1",
		RunE: linked(g, func(ctx context.Context, l *link, args []string) error {
			_, err := l.RemoveNode(ctx, args[0])
			return err
		}),
	}, &cobra.Command{
		Use: "logs", Short: "On the collector, print the verifier keys by which witnesses must know the nodes", Args: cobra.NoArgs,
		Example: "  chio fleet logs | ssh witness 'cat >logs.txt'",
		RunE: linked(g, func(ctx context.Context, l *link, _ []string) error {
			nodes, err := l.FleetNodes(ctx)
			for _, n := range nodes {
				say("# %s, genesis key %s", n.Name, n.Genesis)
				for _, key := range n.Logs {
					say("%s", key)
				}
			}
			return err
		}),
	}, &cobra.Command{
		Use: "receipts NAME", Short: "On the collector, print a node's receipts, one a line", Args: cobra.ExactArgs(1),
		Example: "  chio fleet receipts web-1 | jq .tool_name",
		RunE: linked(g, func(ctx context.Context, l *link, args []string) error {
			return printReceipts(func(position int64) (client.Page, error) { return l.NodeReceipts(ctx, args[0], position) }, &filter{}, 0, false)
		}),
	})...)
}

func fleetTokenCommand(g *globals) *cobra.Command {
	ttl := profile.Duration(15 * time.Minute)
	command := &cobra.Command{
		Use: "token NAME", Short: "On the collector, print a token with which one node can enrol", Args: cobra.ExactArgs(1),
		Example: "  chio fleet token web-1 --ttl 1h",
		RunE: linked(g, func(ctx context.Context, l *link, args []string) error {
			invitation, err := l.Invite(ctx, args[0], max(time.Duration(ttl), time.Millisecond))
			if err != nil {
				return err
			} else if g.json {
				return printJSON(os.Stdout, invitation)
			}
			say("%s", invitation.Token)
			return nil
		}),
	}
	command.Flags().Var(&ttl, "ttl", "how long it lasts, up to a day")
	return command
}

func fleetStatus(ctx context.Context, l *link, asJSON bool) error {
	about, err := l.Fleet(ctx)
	if err != nil {
		return err
	}
	amiss := about.Problem != ""
	if !about.Collector {
		err = printFleet(&about, asJSON)
	} else if amiss, err = printNodes(ctx, l, asJSON); about.Problem != "" {
		amiss = true
		remark("%s", about.Problem)
	}
	if err == nil && amiss {
		return exitStatus(1)
	}
	return err
}

func describePolicy(r *client.FleetReport) string {
	if r.PolicyVersion == 0 {
		return fmt.Sprintf("%.12s", orDash(r.PolicyHash))
	}
	return fmt.Sprintf("%.12s v%d", r.PolicyHash, r.PolicyVersion)
}

func printFleet(f *client.Fleet, asJSON bool) error {
	if asJSON {
		return printJSON(os.Stdout, f)
	}
	for _, l := range []line{
		{"name", orDash(f.Name)}, {"connected", yesNo(f.Connected)}, {"uncollected", fmt.Sprint(f.Uncollected)}, {"policy", describePolicy(&f.Report)},
		{"revocations", fmt.Sprint(f.Report.Revocations)}, {"last refusal", f.Report.LastRefusal}, {"problem", f.Problem},
	} {
		if l.value != "" {
			say("%-14s%s", l.name+":", l.value)
		}
	}
	return nil
}

func printNodes(ctx context.Context, l *link, asJSON bool) (amiss bool, _ error) {
	nodes, err := l.FleetNodes(ctx)
	if err != nil {
		return false, err
	}
	err = printList(nodes, asJSON, []string{"node", "state", "last contact", "receipts", "policy", "layers", "last selftest"}, func(n client.FleetNode) []string {
		selftest := "-"
		if n.Selftest != "" {
			selftest = n.Selftest + " " + n.SelftestAt.Local().Format(time.DateOnly)
		}
		return []string{n.Name, string(n.State), n.LastContact.Local().Format(time.DateTime), fmt.Sprint(n.Receipts), describePolicy(&n.Report), orDash(joined(n.Report.Layers)), selftest}
	})
	for _, n := range nodes {
		if amiss = amiss || n.State != client.NodeCurrent; n.Fork != "" {
			remark("%s: %s", n.Name, n.Fork)
		}
		if n.Missing > 0 {
			remark("%s: %d of its receipts were archived before they could be collected", n.Name, n.Missing)
		}
		if n.Refused > 0 {
			remark("%s: %d of its records were refused, last %s", n.Name, n.Refused, n.LastRefusal)
		}
		if n.Report.RefusedOrders > 0 {
			remark("%s has refused %s, the last because %s", n.Name, plural(n.Report.RefusedOrders, "order", "orders"), n.Report.LastRefusal)
		}
	}
	return amiss, err
}
