package node

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/chio-node/chio-node/broker"
	"github.com/chio-node/chio-node/cage"
	"github.com/chio-node/chio-node/internal/planner"
	"github.com/chio-node/chio-node/internal/redact"
)

// A network is a session's broker, with its record. A session that may reach nothing has one too, to
// name what its tools try. It is nil where they can have no socket in a namespace of their own.
type network struct {
	broker   *broker.Broker
	recorder recorder
	offline  bool

	attaching sync.Once
	attachErr error
	// turn keeps a call from starting while the last one's connections drain.
	turn sync.Mutex
}

// A NetworkError says that a session's broker could not be set up, and so nothing ran.
type NetworkError struct{ Err error }

func (e *NetworkError) Error() string { return e.Err.Error() }
func (e *NetworkError) Unwrap() error { return e.Err }

// offlineSockets returns the sockets with which a broker that allows nothing names what tools try.
func offlineSockets() (sockets []cage.SocketKind) {
	for _, socket := range broker.OfflineSockets() {
		sockets = append(sockets, cage.SocketKind(socket))
	}
	return sockets
}

// openNetwork makes a launch's broker, and adds to the launch what tools need to use it.
func openNetwork(ctx context.Context, launch *planner.Launch, w *warden) (*network, error) {
	n := &network{offline: launch.Broker.Empty()}
	if n.offline && (slices.Contains(launch.Plan.Without, cage.Namespaces) || launch.Plan.Seccomp == "strict") {
		return nil, nil
	}
	if launch.Broker.Gate != nil {
		n.recorder.pipeline = launch.Pipeline
	}
	var err error
	options := w.brokerOptions(broker.Options{Recorder: &n.recorder, Network: launch.Network, Refused: n.recorder.observeRefusal})
	if n.broker, err = broker.New(ctx, launch.Broker, options); err != nil {
		return nil, &NetworkError{err}
	}
	standIns := n.broker.Files()
	maps.Copy(standIns, launch.Plan.StandIns)
	launch.Plan.StandIns = standIns
	if n.offline {
		return n, nil
	}
	files, variables, err := launch.Trust.Furnish(slices.Concat(n.broker.Authority(), launch.Network.Roots))
	if err != nil {
		return n, &NetworkError{err}
	}
	maps.Copy(standIns, files)
	launch.Plan.LocalRanges = n.broker.LocalRanges()
	if n.broker.Authority() != nil {
		variables = append(variables, gitOverHTTP1(launch.Env)...)
	}
	// A secret may be in a variable that is not its source.
	for _, variable := range launch.Env {
		name, value, _ := strings.Cut(variable, "=")
		if !slices.ContainsFunc(variables, func(ours string) bool { return strings.HasPrefix(ours, name+"=") }) {
			variables = append(variables, name+"="+n.broker.Scrub(value))
		}
	}
	launch.Env = variables
	return n, nil
}

// gitOverHTTP1 returns the variables that keep git to HTTP/1.1, after the settings that env gives it.
// With the libcurl of Debian 12, a large push over HTTP/2 may never end. A version that env names stands.
func gitOverHTTP1(env []string) []string {
	count := 0
	for _, variable := range env {
		name, value, _ := strings.Cut(variable, "=")
		if strings.HasPrefix(name, "GIT_CONFIG_KEY_") && strings.EqualFold(value, "http.version") {
			return nil
		}
		if name == "GIT_CONFIG_COUNT" {
			count, _ = strconv.Atoi(value)
		}
	}
	return []string{
		fmt.Sprintf("GIT_CONFIG_COUNT=%d", count+1),
		fmt.Sprintf("GIT_CONFIG_KEY_%d=http.version", count),
		fmt.Sprintf("GIT_CONFIG_VALUE_%d=HTTP/1.1", count),
	}
}

func (n *network) attach(session *cage.Session) error {
	if n == nil {
		return nil
	}
	n.attaching.Do(func() {
		if err := n.broker.Attach(session); err != nil {
			n.attachErr = &NetworkError{err}
		}
	})
	return n.attachErr
}

func (n *network) scrub(text string) string {
	if n == nil {
		return text
	}
	return n.broker.Scrub(text)
}

// enter makes a call a parent of what the broker does from now on.
func (n *network) enter(e *Engine, call *entry) {
	if n != nil {
		n.turn.Lock()
		defer n.turn.Unlock()
		n.recorder.enter(e, call)
	}
}

// leave returns once what the broker has finished is on disk. Of calls that
// overlap, the last to end is given the refusals and the count.
func (n *network) leave(call *entry) (*Traffic, error) {
	if n == nil {
		return nil, nil
	}
	n.turn.Lock()
	defer n.turn.Unlock()
	traffic := &Traffic{}
	if len(n.recorder.running.Load().ids) == 1 {
		traffic.Refusals = n.broker.Drain()
		traffic.Receipts = int(n.recorder.passed.Swap(0))
	}
	for i := range traffic.Refusals {
		refusal := &traffic.Refusals[i]
		refusal.Act, refusal.Reason = redactAct(refusal.Act), redact.Text(refusal.Reason)
	}
	n.recorder.leave(call)
	if n.offline && len(traffic.Refusals) == 0 {
		return nil, nil
	}
	return traffic, n.recorder.backlog.flush()
}

func (n *network) close() {
	if n != nil {
		n.broker.Close()
	}
}
