package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/chio-node/chio-node/cage"
	"github.com/chio-node/chio-node/internal/cgroup"
	"github.com/chio-node/chio-node/internal/planner"
	"github.com/chio-node/chio-node/internal/rights"
	"github.com/chio-node/chio-node/policy"
	"github.com/chio-node/chio-node/systemd"
)

// NoSession stands for the id in the denial of a call that named none of its caller's.
const NoSession = "none"

// A Session is a cage session, or the reason why there is none. In that case its
// calls are denied, and each denial is signed.
type Session struct {
	id          string
	owner       rights.User
	launch      planner.Launch
	confinement Confinement
	cage        *cage.Session
	network     *network // may be nil
	warden      *warden  // nil without labels and decoys
	refusal     error
	servers     map[string]ToolServer
	check       string // the mode, if its calls are only checked
}

// OpenCheck returns a session without a cage, whose servers stand in for real ones.
// Of the launch, only the pipeline, the roots and the directory count.
func OpenCheck(launch planner.Launch, mode string, servers map[string]ToolServer) *Session {
	return &Session{id: NewID("session"), owner: rights.Self(), launch: launch, servers: servers, check: mode}
}

// unruled is the pipeline of the sessions that have none. It admits no capability.
var unruled = policy.NewPipeline(policy.Options{})

func (s *Session) pipeline() *policy.Pipeline { return cmp.Or(s.launch.Pipeline, unruled) }

// OpenSession builds the cage for a launch, with no labels and no decoys. The caller must close the session.
func OpenSession(ctx context.Context, launch planner.Launch, options cage.Options) *Session {
	return OpenPart(ctx, NewID("session"), launch, options, secureAlone(ctx, &launch, options.Spare))
}

// OpenSession is like [OpenSession] for the one part of a session that is overseen.
func (o *Oversight) OpenSession(ctx context.Context, launch planner.Launch, options cage.Options) *Session {
	return o.OpenPart(ctx, launch, options, secureAlone(ctx, &launch, options.Spare))
}

func secureAlone(ctx context.Context, launch *planner.Launch, spare *cage.Spare) error {
	if launch.Plan.Limits != (cage.Limits{}) {
		spare.Close() // the cgroup must hold this process alone
	}
	return SecureControllers(ctx, launch.Plan.Limits)
}

// OpenPart is like [OpenSession] for one of several cage sessions that share an id. With a
// refusal, it builds nothing.
func OpenPart(ctx context.Context, id string, launch planner.Launch, options cage.Options, refusal error) *Session {
	return openPart(ctx, id, launch, options, nil, refusal)
}

func openPart(ctx context.Context, id string, launch planner.Launch, options cage.Options, w *warden, refusal error) *Session {
	defer options.Spare.Close()
	s := &Session{id: id, owner: rights.Self(), launch: launch, warden: w, refusal: refusal}
	if s.servers = map[string]ToolServer{HostServer: cageServer{s}}; options.Owner != nil {
		s.owner = rights.User(*options.Owner)
	}
	options.Sockets, options.Stock = !launch.Broker.Empty(), offlineSockets()
	if refusal == nil {
		s.network, s.refusal = openNetwork(ctx, &s.launch, w)
	}
	// A call is captured while its cage is being built.
	options.Early = true
	if s.refusal == nil {
		s.cage, s.refusal = cage.Open(ctx, s.launch.Plan, options)
	}
	if w.labels() {
		w.gauge.Bind(s.cage)
	}
	c := &s.confinement
	if s.refusal != nil {
		c.Layers, c.Grants = []cage.Layer{}, describeGrants(&s.launch, launch.Plan.Grants)
	} else {
		c.Layers, c.LandlockABI, c.Grants = s.cage.Layers(), s.cage.LandlockABI(), describeGrants(&s.launch, s.cage.Grants())
	}
	c.Waived = append([]cage.Layer{}, c.Grants.Without...)
	if c.Layers == nil {
		c.Layers = []cage.Layer{}
	}
	if s.refusal == nil && !slices.Contains(c.Layers, cage.EBPF) && !slices.Contains(c.Waived, cage.EBPF) {
		c.Unavailable = []cage.Layer{cage.EBPF}
	}
	return s
}

// SecureControllers asks systemd for a cgroup if the process's own will not do.
func SecureControllers(ctx context.Context, limits cage.Limits) error {
	controllers := limits.Controllers()
	if len(controllers) == 0 || cgroup.Enable(controllers) == nil {
		return nil
	}
	if _, err := os.Stat("/run/systemd/system"); errors.Is(err, os.ErrNotExist) {
		return nil // the cage says what is wrong with the cgroup
	}
	if err := systemd.EnterScope(ctx, "chio session"); err != nil {
		return fmt.Errorf("%w: %w", cage.ErrLimits, err)
	}
	return nil
}

// Unbuilt is like [Session.Refusal], but does not wait for the first cage.
func (s *Session) Unbuilt() error { return s.refusal }

// Refusal returns why the session has no cage, or nil.
func (s *Session) Refusal() error {
	if s.refusal != nil {
		return s.refusal
	}
	if err := s.cage.Ready(); err != nil {
		return err
	}
	return s.network.attach(s.cage)
}

// A View answers questions about a session's cage. It cannot run anything.
type View interface {
	Layers() []cage.Layer
	LandlockABI() int
	Explain(path string) (cage.Sight, error)
	Covered() []cage.Sight
	ColdCaches() []string
}

// View must not be used if the session has a refusal.
func (s *Session) View() View { return s.cage }

// Launch returns the one that the session was opened with.
func (s *Session) Launch() *planner.Launch { return &s.launch }

// Confinement says how its tools are held.
func (s *Session) Confinement() *Confinement { return &s.confinement }

// Close ends the session's calls and removes its cages.
func (s *Session) Close() error {
	if s.network.close(); s.cage == nil {
		return nil
	}
	return s.cage.Close()
}
