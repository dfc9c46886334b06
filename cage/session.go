package cage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"

	"github.com/chio-node/chio-node/cage/internal/cover"
	"github.com/chio-node/chio-node/cage/internal/egress"
	"github.com/chio-node/chio-node/cage/internal/filter"
	"github.com/chio-node/chio-node/cage/internal/wire"
	"github.com/chio-node/chio-node/internal/cgroup"
)

// Options say how a session is run, as opposed to what it allows.
type Options struct {
	// Owner is the user that tools run as, and with whose rights the grants are
	// opened. It is the calling process's if nil. Only root may name another.
	Owner *Owner
	// SingleCall promises that the session will run one call. It then opens
	// sooner, with no keeper and no watch on its grants.
	SingleCall bool
}

// A Session runs calls under one plan. It is safe for concurrent use.
type Session struct {
	plan    Plan
	options Options
	owner   wire.Owner
	layers  []Layer
	founded wire.Reply // what the first cage and its keeper reported

	site    *site
	storage *storage
	group   *cgroup.Group // nil without eBPF and limits
	fence   *egress.Fence // nil without eBPF
	keeper  *keeper       // nil for a single call, and without namespaces

	closing context.Context //nolint:containedctx // It ends the calls that run at Close.
	cancel  context.CancelFunc
	calls   sync.WaitGroup

	mu         sync.Mutex
	survey     *cover.Survey
	covers     []cover.Cover
	generation int
	rootOnly   map[string][]cover.Cover // masks for root's tools, by directory
	idle       []*cage
	threads    int // of all inits
	retiring   sync.WaitGroup
	closed     bool
}

// Open starts a session and its first cage. When it returns, every layer is in
// force. The caller must close the session.
func Open(ctx context.Context, plan Plan, options Options) (*Session, error) {
	if err := plan.Validate(); err != nil {
		return nil, err
	}
	owner, err := ownerOf(options)
	if err != nil {
		return nil, err
	}
	s := &Session{plan: plan, options: options, owner: owner, layers: plan.layers(), rootOnly: map[string][]cover.Cover{}}
	s.closing, s.cancel = context.WithCancel(context.WithoutCancel(ctx))
	if err := cmp.Or(s.open(), ctx.Err()); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (p *Plan) layers() []Layer {
	return slices.DeleteFunc(slices.Clone(allLayers), func(layer Layer) bool {
		return slices.Contains(p.Without, layer) || layer == EBPF && os.Geteuid() != 0
	})
}

func (p Plan) filter() (string, error) { return filter.Program(cmp.Or(p.Seccomp, "default")) }

func (s *Session) has(layer Layer) bool { return slices.Contains(s.layers, layer) }

func (s *Session) commons() wire.Commons {
	return wire.Commons{Owner: s.owner, Overlays: s.storage.overlays}
}

// open does side by side the steps that do not need each other, as each of them
// takes about as long as the init does to start.
func (s *Session) open() error {
	if err := s.makeGroup(); err != nil {
		return err
	}
	var fenceErr, siteErr, procErr, startErr error
	var fencing, preparing sync.WaitGroup
	defer fencing.Wait()
	if s.has(EBPF) {
		fencing.Go(func() { s.fence, fenceErr = egress.Raise(s.group.Descriptor()) })
	}
	preparing.Go(func() { siteErr = s.prepareSite() })
	var first *cage
	needsKeeper := s.has(Namespaces) && !s.options.SingleCall
	if !needsKeeper {
		first, startErr = s.startCage()
	}
	if s.owner.UID == 0 && s.has(Namespaces) && startErr == nil {
		_, _ = ownerless()
		s.rootOnly["/proc"], procErr = procMasks()
	}
	preparing.Wait()
	err := cmp.Or(siteErr, startErr, procErr)
	if needsKeeper && err == nil {
		commons := s.commons()
		if s.keeper, s.founded, err = startKeeper(&commons); err == nil {
			first, err = s.startCage()
		}
	}
	if first == nil {
		return err
	}
	s.idle = append(s.idle, first)
	if err != nil {
		return err
	}
	reply, err := s.build(first)
	if s.keeper == nil {
		s.founded = reply
	}
	s.founded.LandlockABI, s.threads = reply.LandlockABI, first.threads
	if fencing.Wait(); err != nil {
		return err
	}
	if fenceErr == nil && s.fence != nil {
		fenceErr = s.admit()
	}
	if fenceErr != nil {
		return &LayerError{EBPF, fenceErr}
	}
	return s.plan.Limits.apply(s.group, s.threads)
}

func (s *Session) makeGroup() (err error) {
	if controllers := s.plan.Limits.Controllers(); len(controllers) > 0 {
		if err = cgroup.Enable(controllers); err == nil {
			s.group, err = cgroup.New()
		}
		if err != nil {
			return fmt.Errorf("%w: %w", ErrLimits, err)
		}
	} else if s.has(EBPF) {
		if s.group, err = cgroup.New(); err != nil {
			return &LayerError{EBPF, err}
		}
	}
	return nil
}

func (s *Session) prepareSite() error {
	err := asOwner(s.owner, func() (err error) {
		s.site, err = openSite(&s.plan, s.owner)
		return err
	})
	if err != nil {
		return err
	}
	for _, sealed := range s.site.sealed {
		if holder := s.site.holder(sealed); holder != nil && !s.has(Namespaces) {
			if _, err := os.Lstat(sealed); err == nil || holder.Access == Root {
				return &GrantError{holder.Grant, fmt.Errorf("it holds %s, which only the namespaces layer can keep out of reach", sealed)}
			}
		}
	}
	if s.survey, err = s.site.survey(&s.plan, !s.options.SingleCall); err != nil {
		return err
	}
	s.covers = s.survey.Covers()
	s.storage, err = openStorage(s.site, &s.plan.Home, s.owner, s.has(Namespaces))
	return err
}

// admit opens the session's own loopback. Without a network namespace there is
// none, and packets are dropped too, or the host could connect to a tool.
func (s *Session) admit() error {
	if !s.has(Namespaces) {
		return s.fence.Cut(true)
	}
	return s.fence.Admit(s.founded.Cookie)
}

// Layers returns the layers that are in force.
func (s *Session) Layers() []Layer { return slices.Clone(s.layers) }

// Grants returns those that are in force, by the paths that their links lead to.
// The system directories are not among them.
func (s *Session) Grants() (grants []Grant) {
	for _, h := range s.site.grants {
		if h.Origin != systemOrigin {
			grants = append(grants, Grant{h.source.Path, h.Access, h.Origin})
		}
	}
	return grants
}

// LandlockABI returns the kernel's Landlock version, or zero if that layer is waived.
func (s *Session) LandlockABI() int { return s.founded.LandlockABI }

// ColdCaches lists each [Cache.Beneath] that the kernel could not lay beneath its
// storage, as on NFS. Tools find those caches without the host's content.
func (s *Session) ColdCaches() []string { return slices.Clone(s.founded.Unlayered) }

// CutEgress starts or stops dropping every packet that the session's tools send,
// on open connections too. It needs the eBPF and namespaces layers.
func (s *Session) CutEgress(cut bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed || !s.has(EBPF) || !s.has(Namespaces) {
		return errors.New("egress can be cut only in an open session with eBPF and namespaces")
	}
	return s.fence.Cut(cut)
}

// Close ends the calls that are running, and removes all that the session made.
func (s *Session) Close() (err error) {
	s.mu.Lock()
	closed := s.closed
	s.closed = true
	s.mu.Unlock()
	if closed {
		return nil
	}
	s.cancel()
	s.calls.Wait()
	for _, c := range s.idle {
		c.close()
	}
	s.retiring.Wait()
	if s.keeper != nil {
		s.keeper.close()
	}
	if s.fence != nil {
		s.fence.Close()
	}
	if s.group != nil {
		err = s.group.Close()
		cgroup.Sweep()
	}
	if s.survey != nil {
		s.survey.Close()
	}
	if s.site != nil {
		s.site.close()
	}
	if s.storage != nil {
		err = errors.Join(err, s.storage.close())
	}
	return err
}
