package cage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"sync"

	"github.com/chio-node/chio-node/cage/internal/cover"
	"github.com/chio-node/chio-node/cage/internal/egress"
	"github.com/chio-node/chio-node/cage/internal/inside"
	"github.com/chio-node/chio-node/internal/cgroup"
)

// Options say how a session is run, as opposed to what it allows.
type Options struct {
	// Owner is the user that tools run as, and with whose rights the grants are
	// opened. It is the calling process's if nil. Only root may name another.
	Owner *Owner
	// Admit, if not nil, says that the plan is the owner's word and no more. It is asked about
	// each path outside the system directories, as that was opened. A refusal leaves out a
	// toolchain or a host's cache, which counts as one, and else fails Open. Storage is then
	// opened as the owner too.
	Admit func(path string, access Access) error
	// SingleCall promises that the session will run one call. It then opens
	// sooner, with no keeper and no watch on its grants.
	SingleCall bool
	// Sockets keeps [Session.Socket] possible in spite of SingleCall.
	Sockets bool
	// Stock has up to 8 sockets that [Session.Socket] can give once each without Sockets, and so
	// without the cost of a keeper.
	Stock []SocketKind
	// Spare, if not nil, is used if it fits the session, and is closed otherwise.
	Spare *Spare
	// Observer may be nil.
	Observer *Observer
	// Baited, if not nil, is told at once of the first open of each of [Plan.Baits] in a call, and must not wait.
	Baited func(name string)
	// Early lets Open return while the first cage is still being built. The error
	// of a layer then comes from [Session.Ready], and from every call.
	Early bool
}

// Open starts a session and its first cage. When it returns, every layer is in
// force. The caller must close the session.
func Open(ctx context.Context, plan Plan, options Options) (*Session, error) {
	defer options.Spare.Close()
	if err := plan.Validate(); err != nil {
		return nil, err
	}
	owner, err := ownerOf(options)
	if err != nil {
		return nil, err
	}
	s := &Session{plan: plan, options: options, owner: owner, layers: plan.layers(), rootOnly: map[string][]cover.Cover{}}
	s.closing, s.cancel = context.WithCancel(context.WithoutCancel(ctx))
	if err = s.open(); err == nil && !options.Early {
		err = s.Ready()
	}
	if err := cmp.Or(err, ctx.Err()); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Ready returns nil once every layer is in force.
func (s *Session) Ready() error {
	s.opening.Wait()
	return cmp.Or(s.buildErr, s.fenceErr)
}

// open does side by side the steps that do not need each other, as each of them
// takes about as long as the init does to start. It leaves the last ones running.
func (s *Session) open() (err error) {
	if s.has(Landlock) {
		if s.landlockABI, err = inside.LandlockABI(); err != nil {
			return &LayerError{Landlock, err}
		}
	}
	var siteErr error
	var preparing, fencing sync.WaitGroup
	preparing.Go(func() { siteErr = s.prepareSite() })
	first, startErr := s.startAhead()
	if first != nil {
		s.idle = append(s.idle, first)
	}
	preparing.Wait()
	if err := cmp.Or(siteErr, startErr); err != nil {
		return err
	} else if err := s.storage.narrowOverlays(); err != nil {
		return err
	}
	s.layBaits()
	s.opening.Go(func() {
		if s.has(EBPF) && s.fence == nil {
			fencing.Go(func() { s.fence, s.fenceErr = egress.Raise(s.group.Descriptor()) })
		}
		s.buildErr = s.buildFirst()
		if fencing.Wait(); s.buildErr == nil && s.fence != nil {
			s.fenceErr = s.admit()
		}
		if s.fenceErr != nil {
			s.fenceErr = &LayerError{EBPF, s.fenceErr}
		}
	})
	return nil
}

func (s *Session) needsKeeper() bool {
	return s.has(Namespaces) && (!s.options.SingleCall || s.options.Sockets)
}

// startAhead does what needs no grant. It returns the first cage, unless that
// must wait for a keeper.
func (s *Session) startAhead() (first *cage, err error) {
	if s.owner.UID == 0 && s.has(Namespaces) {
		if s.rootOnly["/proc"], err = procMasks(); err != nil {
			return nil, err
		}
	}
	if s.group, s.fence, first = s.options.Spare.take(s); first != nil {
		return first, nil
	}
	if err := s.makeGroup(); err != nil || s.needsKeeper() {
		return nil, err
	}
	return s.startCage()
}

func (s *Session) buildFirst() (err error) {
	if s.needsKeeper() {
		commons := s.commons()
		if s.keeper, s.founded, err = startKeeper(&commons); err != nil {
			return err
		}
		first, err := s.startCage()
		if err != nil {
			return err
		}
		s.idle = append(s.idle, first)
	}
	reply, err := s.build(s.idle[0])
	if err != nil {
		return err
	}
	if s.threads = reply.Threads; s.keeper == nil {
		s.founded = reply
	}
	s.observe(s.idle[0], true)
	return errors.Join(s.watchBaits(s.idle[0]), s.plan.Limits.apply(s.group, s.threads))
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
	if err := s.asOwner(s.surveySite); err != nil {
		return err
	}
	open := func() (err error) {
		s.storage, err = openStorage(s.site, &s.plan.Home, s.has(Namespaces))
		return err
	}
	if s.options.Admit != nil {
		return s.asOwner(open)
	}
	return open()
}

func (s *Session) surveySite() (err error) {
	if s.site, err = openSite(&s.plan, s.owner, s.options.Admit); err != nil {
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
	if s.plan.GuardWrites && s.has(Namespaces) {
		s.scratch = s.site.scratchMap(&s.plan.Home)
	}
	s.site.addHiddenCopies(s.plan.Home.Copies, s.survey)
	s.covers = s.survey.Covers()
	s.addAccount()
	if s.options.Observer != nil {
		return s.surveyClasses()
	}
	return nil
}

// admit opens the session's own loopback. Without a network namespace there is
// none, and packets are dropped too, or the host could connect to a tool.
func (s *Session) admit() error {
	if !s.has(Namespaces) {
		return s.fence.Cut(true)
	}
	return s.fence.Admit(s.founded.Cookie, s.plan.LocalRanges)
}
