package cli

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"time"

	"github.com/chio-node/chio-node/capability"
	"github.com/chio-node/chio-node/client"
	"github.com/chio-node/chio-node/internal/advice"
	"github.com/chio-node/chio-node/internal/attach"
	"github.com/chio-node/chio-node/internal/config"
	"github.com/chio-node/chio-node/internal/node"
	"github.com/chio-node/chio-node/internal/planner"
	"github.com/chio-node/chio-node/policy"
)

// request returns what asks a node for a run under the flags.
func (f *grantFlags) request(ctx context.Context, settings config.Config, argv []string) (request attach.Request, terms *loaded, err error) {
	request = attach.Request{Session: f.session, Argv: argv}
	if f.session == "" {
		request.Draft, terms, err = f.draft(ctx, settings)
	} else {
		request.Dir, _ = os.Getwd()
		request.Timeout, terms = time.Duration(f.Timeout), &loaded{}
		err = terms.addToken(&f.terms)
	}
	if err != nil {
		return request, nil, err
	}
	if request.Capability = terms.token; terms.holder != nil {
		dir := request.Dir
		if request.Draft != nil {
			dir = request.Draft.Dir
		}
		proof, err := terms.token.Prove(terms.holder, capability.Call{Server: node.HostServer, Tool: "run_command", Arguments: node.CommandParams(argv, dir)}, time.Now())
		request.Proof = &proof
		return request, terms, err
	}
	return request, terms, nil
}

func runThrough(ctx context.Context, conn *attach.Conn, settings config.Config, r *running) error {
	defer conn.Close()
	request, terms, err := r.grants.request(ctx, settings, r.argv)
	if err != nil {
		return err
	}
	job := newJob(r.argv, r.grants.Clipboard || request.Draft != nil && request.Draft.Clipboard)
	local := attach.Local{Call: job.call, Waiting: announce}
	if job.relay != nil {
		local.Screen = job.relay.ShowFrom
	}
	outcome, err := conn.Run(request, &local)
	dropped := job.finish()
	if err != nil {
		return advice.Fix(err, "'chio receipt explain last' shows what is on record, once the node is back")
	}
	s := summary{argv: r.argv, output: job.lastOutput(), reply: &node.Reply{Judgement: outcome.Judgement, Result: outcome.Result, Traffic: outcome.Traffic}}
	s.reply.Receipt.ID, s.dropped = outcome.ReceiptID, dropped
	if outcome.Cage != nil {
		view := conn.View(outcome)
		s.view, s.launch = view, &planner.Launch{Env: os.Environ(), Dir: outcome.Cage.Dir, Timeout: outcome.Cage.Timeout}
		s.launch.Plan.Ceiling, s.launch.Notes = view.Ceiling(), policyWarnings(terms.Policies...)
		if request.Draft != nil {
			s.launch.Gaps = request.Draft.Gaps
			s.launch.Env, s.launch.Notes = request.Draft.Env, append(s.launch.Notes, outcome.Cage.Notes...)
		}
	}
	return r.conclude(&s, failureOf(outcome), outcome.Failure != nil && outcome.Failure.Denied)
}

func failureOf(outcome *attach.Outcome) error {
	if f := outcome.Failure; f != nil {
		return advice.With(errors.New(f.Message), f.Code, f.Fix)
	}
	return nil
}

func announce(a client.Approval) {
	remark("waiting until %s for an operator to run 'chio approval grant %s': %s", a.ExpiresAt.Local().Format(time.TimeOnly), a.ID, joined(a.Reasons))
}

// draft plans a session for a node, with this user's rights.
func (f *grantFlags) draft(ctx context.Context, settings config.Config) (*planner.Draft, *loaded, error) {
	terms, err := f.terms.load(&settings)
	if err != nil {
		return nil, nil, err
	}
	request, err := f.planRequest(ctx, settings, terms)
	if err != nil {
		return nil, nil, err
	}
	if len(terms.Policies) > 0 {
		request.Pipeline = policy.NewPipeline(terms.Options(), terms.Policies...)
	}
	d, err := planner.Compose(ctx, request)
	if err != nil {
		return nil, nil, err
	}
	if n := &settings.Network; len(d.Rules)+len(d.Credentials)+len(d.Pins) > 0 && (len(n.Hosts) > 0 || n.CAFile+n.Proxy+n.DNS != "") {
		d.Notes = append(d.Notes, "the node goes by its own 'network', not by that of your configuration")
	}
	d.Guards, d.FlowHash = settings.GuardHashes(), settings.FlowHash
	return d, terms, d.HandOver(ctx, terms.Policies, terms.Origin, terms.Facts)
}

// grants is like draft for the API.
func (f *grantFlags) grants(ctx context.Context, settings config.Config) (grants client.Grants, _ error) {
	d, terms, err := f.draft(ctx, settings)
	if err != nil {
		return grants, err
	}
	printWarnings(terms.Policies...)
	grants.Draft, err = json.Marshal(d)
	return grants, err
}
