package cage

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/chio-node/chio-node/cage/internal/cover"
	"github.com/chio-node/chio-node/cage/internal/egress"
	"github.com/chio-node/chio-node/cage/internal/filter"
	"github.com/chio-node/chio-node/cage/internal/wire"
	"github.com/chio-node/chio-node/internal/cgroup"
)

// A Session runs calls under one plan. It is safe for concurrent use.
type Session struct {
	plan    Plan
	options Options
	owner   wire.Owner
	layers  []Layer
	founded wire.Reply // what the keeper reported, or else the first cage

	landlockABI        int
	opening            sync.WaitGroup
	buildErr, fenceErr error

	site    *site
	storage *storage
	scratch *scratchMap   // nil unless writes are guarded
	group   *cgroup.Group // nil without eBPF and limits
	fence   *egress.Fence // nil without eBPF
	keeper  *keeper       // nil unless it is needed

	observation *observation // nil without an observer
	baits       baits

	closing context.Context //nolint:containedctx // It ends the calls that run at Close.
	cancel  context.CancelFunc
	calls   sync.WaitGroup

	// steering guards the restraints, and is held while an init starts, which a freeze would hang.
	steering sync.Mutex
	frozen   atomic.Bool

	mu         sync.Mutex
	stock      map[SocketKind]int // the sockets of Options.Stock that nobody has taken
	survey     *cover.Survey
	covers     []cover.Cover
	generation int
	rootOnly   map[string][]cover.Cover // masks for root's tools, by directory
	idle       []*cage
	threads    int // of all inits
	retiring   sync.WaitGroup
	closed     bool
}

func (p *Plan) layers() []Layer {
	return slices.DeleteFunc(slices.Clone(allLayers), func(layer Layer) bool {
		return slices.Contains(p.Without, layer) || layer == EBPF && os.Geteuid() != 0
	})
}

func (p Plan) filter() (string, error) { return filter.Program(cmp.Or(p.Seccomp, "default")) }

func (s *Session) has(layer Layer) bool { return slices.Contains(s.layers, layer) }

func (s *Session) commons() wire.Commons {
	return wire.Commons{Owner: s.owner, Overlays: s.storage.overlays, Texts: s.site.texts}
}

// Layers returns the layers without which no call runs.
func (s *Session) Layers() []Layer { return slices.Clone(s.layers) }

// Grants returns those that are in force, by the paths that their links lead to.
// The system directories are not among them.
func (s *Session) Grants() (grants []Grant) {
	for _, h := range s.site.grants {
		if !h.system {
			grants = append(grants, Grant{Path: h.source.Path, Access: h.Access, Origin: h.Origin})
		}
	}
	return grants
}

// LandlockABI returns the kernel's Landlock version, or zero if that layer is waived.
func (s *Session) LandlockABI() int { return s.landlockABI }

// ColdCaches lists each [Cache.Beneath] that the kernel could not lay beneath its
// storage, as on NFS. Tools find those caches without the host's content.
func (s *Session) ColdCaches() []string {
	s.opening.Wait()
	return slices.Clone(s.founded.Unlayered)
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
	s.opening.Wait()
	s.calls.Wait()
	s.steering.Lock()
	defer s.steering.Unlock()
	for _, c := range s.idle {
		c.close()
	}
	s.retiring.Wait()
	if s.observation.close(); s.baits.tripwire != nil {
		s.baits.tripwire.Close()
	}
	for _, socket := range s.stock {
		_ = syscall.Close(socket)
	}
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
