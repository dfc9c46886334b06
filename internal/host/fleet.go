package host

import (
	"context"
	"slices"
	"time"

	"github.com/chio-node/chio-node/cage"
	"github.com/chio-node/chio-node/internal/detect"
	"github.com/chio-node/chio-node/internal/node"
	"github.com/chio-node/chio-node/internal/planner"
	"github.com/chio-node/chio-node/internal/store"
	"github.com/chio-node/chio-node/policy"
)

// This file is what a fleet has of a node's host.

// Engine is ready.
func (h *Host) Engine() *node.Engine { return h.engine }

// Detector is a daemon's.
func (h *Host) Detector() *detect.Detector { return h.watch.Detector }

// Impose has policies join the configuration's, in place of those that it was given before.
func (h *Host) Impose(policies []*policy.Policy) {
	h.reloading.Lock()
	defer h.reloading.Unlock()
	old := h.regime.Load()
	h.ordered = policies
	next := *old
	next.policies, next.loadedAt, next.replaced = slices.Concat(old.own, policies), time.Now(), make(chan struct{})
	h.regime.Store(&next)
	close(old.replaced)
}

// PolicyHash is that of all that are in force.
func (h *Host) PolicyHash() string {
	return policy.NewPipeline(policy.Options{}, h.regime.Load().policies...).Hash()
}

// SetMembership says what the node is called, and which of its events may be dropped when they are old.
func (h *Host) SetMembership(m store.Membership) { h.membership.Store(&m) }

func (h *Host) fleetName() string {
	if m := h.membership.Load(); m != nil {
		return m.Name
	}
	return ""
}

func (h *Host) awaitedEvent() int64 {
	if settings := &h.regime.Load().settings.Fleet; !settings.On() || settings.Collector {
		return 0
	} else if m := h.membership.Load(); m != nil {
		return m.Collected.Events + 1
	}
	return 1
}

// Layers builds a cage, and returns those that hold it.
func Layers(ctx context.Context) []string {
	layers, trial := []string{}, node.OpenSession(ctx, planner.Launch{}, cage.Options{SingleCall: true})
	if trial.Refusal() == nil {
		for _, layer := range trial.Confinement().Layers {
			layers = append(layers, string(layer))
		}
	}
	_ = trial.Close()
	return layers
}
