package broker

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// Options say how a broker works, as opposed to what it allows.
type Options struct {
	Recorder Recorder
	Network  Network
	// Refused, if not nil, is told of each refusal, and must not wait.
	Refused func(Refusal)
	// Monitor may be nil.
	Monitor Monitor
	// Inspects, if not nil, can have a TLS tunnel inspected instead, unless that offers only other protocols
	// than HTTP. Certain says that it offers HTTP, or is to port 443.
	Inspects func(to Destination, certain bool) bool
}

// A Broker serves one session. It is safe for concurrent use.
type Broker struct {
	policy    *policy
	published []Publication
	recorder  Recorder
	refused   func(Refusal)
	monitor   Monitor
	inspects  func(Destination, bool) bool
	sealed    atomic.Bool
	upstream  *upstream
	authority *authority // nil if nothing is inspected
	names     *names
	front     *front
	// buffered counts the bytes of bodies that are held.
	buffered atomic.Int64
	// costlyBodies has an element for each such body that is being decoded.
	costlyBodies chan struct{}
	tally        tally

	// These are set by Attach.
	entrances []*entrance
	lookout   *lookout // nil if the kernel does not allow one
	sockets   []io.Closer
	serving   sync.WaitGroup

	mu  sync.Mutex
	era era
	// passing is the era that is being drained, or was last.
	passing               era
	connections, requests int
	// idle is closed, and replaced, when the last of those has ended.
	idle chan struct{}
}

// An era is the time between two resets.
type era struct {
	ctx context.Context //nolint:containedctx // It ends the era's connections.
	end context.CancelFunc
	// draining is closed once no tool is left to read what arrives.
	draining chan struct{}
}

func newEra() era {
	ctx, end := context.WithCancel(context.Background())
	return era{ctx, end, make(chan struct{})}
}

// Limits on what one session's tools may have open.
const (
	maxConnections = 512
	maxRequests    = 1024
	// patience is how long a tool may take over a TLS handshake or a request's headers.
	patience = 10 * time.Second
	// drainTime is how long what a tool has sent may take to leave after its end.
	drainTime = 2 * time.Second
)

// New returns a broker that serves nobody until [Broker.Attach]. It reads each
// secret once, so that a missing one is a [CredentialError] now. The caller must
// close the broker.
func New(ctx context.Context, plan Plan, options Options) (*Broker, error) {
	policy, err := plan.compile()
	if err != nil {
		return nil, err
	} else if options.Recorder == nil {
		return nil, errors.New("a broker needs a recorder")
	}
	b := &Broker{policy: policy, published: slices.Clone(plan.Published), idle: make(chan struct{})}
	b.recorder, b.refused = options.Recorder, options.Refused
	b.costlyBodies = make(chan struct{}, maxCostlyBodies)
	b.monitor, b.inspects, b.tally.index = options.Monitor, options.Inspects, map[refusalKey]*Refusal{}
	for _, c := range policy.credentials {
		if _, err := c.secret(ctx, false); err != nil {
			return nil, &CredentialError{c.Name, err}
		}
	}
	certified := policy.inspected
	if b.inspects != nil {
		certified = policy.all
	}
	if len(policy.redirecting) > 0 {
		certified = slices.Concat(certified, policy.redirecting, []Rule{{Host: "*"}}) // a lead may go to any name
	}
	if len(certified) > 0 {
		if b.authority, err = newAuthority(certified); err != nil {
			return nil, err
		}
	}
	b.upstream, b.era = newUpstream(policy, options.Network), newEra()
	b.names = newNames(policy.all, b.upstream.isPrivate)
	b.front = b.openFront()
	return b, nil
}

// enter counts a connection or a request, unless there are too many.
func (b *Broker) enter(count *int, limit int) (era, bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if *count >= limit {
		return era{}, false
	}
	*count++
	return b.era, true
}

func (b *Broker) leave(count *int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if *count--; b.connections+b.requests == 0 {
		close(b.idle)
		b.idle = make(chan struct{})
	}
}

// Reset breaks every connection that is open. New ones are served as before.
func (b *Broker) Reset() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.era.end(); b.passing.end != nil {
		b.passing.end()
	}
	b.era = newEra()
}

// Seal breaks every connection and refuses every act, until it is called with false.
func (b *Broker) Seal(sealed bool) {
	if was := b.sealed.Swap(sealed); sealed && !was {
		b.Reset()
	}
}

// Drain is for when no tool is running. It gives what they have sent two seconds
// to leave, and breaks what is still open then. When it returns, every act has
// ended. It returns the refusals since the last time.
func (b *Broker) Drain() []Refusal {
	for _, e := range b.entrances {
		e.acceptWaiting()
	}
	b.mu.Lock()
	ending, idle, busy := b.era, b.idle, b.connections+b.requests > 0
	b.era, b.passing = newEra(), ending
	b.mu.Unlock()
	close(ending.draining)
	defer ending.end()
	if busy {
		b.await(idle)
	}
	b.reportHostPorts()
	return b.tally.take()
}

func (b *Broker) await(idle <-chan struct{}) {
	for timeout := time.After(drainTime); ; timeout = time.After(drainTime / 20) {
		select {
		case <-idle:
			return
		case <-timeout:
			b.Reset() // the host may go on connecting to a published port
		}
	}
}

// Close breaks every connection, and returns once their acts have ended.
func (b *Broker) Close() {
	for _, socket := range b.sockets {
		_ = socket.Close()
	}
	b.serving.Wait()
	b.Reset()
	b.Drain()
	b.front.close()
	b.upstream.close()
}
