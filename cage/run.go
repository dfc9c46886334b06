package cage

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/chio-node/chio-node/cage/internal/egress"
	"github.com/chio-node/chio-node/cage/internal/filter"
	"github.com/chio-node/chio-node/cage/internal/wire"
)

// leeway is how long an init has to do as it was told before it is killed.
const leeway = time.Second

// maxRefusals bounds the kinds of refusal that one call lists.
const maxRefusals = 64

// Run runs a tool in a warm cage, or in a new one if all are busy, and returns
// once it and all that it started have ended: see [Killed]. Ending ctx kills them.
func (s *Session) Run(ctx context.Context, call Call) (Result, error) {
	if err := errors.Join(call.validate(), s.Ready(), ctx.Err()); err != nil {
		return Result{}, err
	}
	c, err := s.acquire()
	if err != nil {
		return Result{}, err
	}
	r := run{session: s, cage: c, call: &call}
	defer func() { s.release(c, r.reusable) }()
	defer s.followLogin()()
	err = r.do(ctx)
	return r.result, err
}

// A run is the supervisor's side of one call.
type run struct {
	session   *Session
	cage      *cage
	call      *Call
	result    Result
	guard     writeGuard
	reusable  bool
	cancelled atomic.Bool
	overdue   atomic.Bool
}

func (r *run) do(ctx context.Context) error {
	s := r.session
	order := r.call.order(s.storage.places)
	streams, err := openStreams(r.call, &order, r.cage.ptmx, s.owner)
	if err != nil {
		return fmt.Errorf("connect the tool's streams: %w", err)
	}
	r.guard = writeGuard{session: s, fileTool: r.call.FileTool, view: -1}
	if s.scratch != nil && r.cage.listener < 0 {
		r.guard.watchClosedDirs(r.cage)
	}
	before, started := s.plan.Limits.strikes(s.group), time.Now()
	err = r.cage.control.Send(&order, streams.theirs...)
	streams.closeTheirs()
	disarm := r.arm(ctx)
	var event wire.Event
	if err == nil {
		event, err = r.await()
	}
	r.reusable = disarm() && err == nil && !event.Changed
	if err != nil {
		r.cage.stop()
	}
	keepErr := r.guard.finish(&r.result)
	r.result.Duration, r.result.Baits = time.Since(started), s.baits.take()
	after := s.plan.Limits.strikes(s.group)
	r.result.OutOfMemory, r.result.OutOfPids = after.memory > before.memory, after.pids > before.pids

	// Evict before the output is flushed, which a slow reader can hold up.
	err = errors.Join(r.conclude(event, err, order.Dir), r.evictAsOwner())
	if keepErr != nil {
		err = errors.Join(err, fmt.Errorf("%w: %w", ErrUncertain, keepErr))
	}
	hurry := r.result.Ending == TimedOut || r.result.Ending == Cancelled
	r.result.OutputErr = streams.finish(ctx, r.call.Signals, hurry)
	return err
}

// arm starts what may cut the call short. The function that it returns stops
// that, and reports whether none of it has struck.
func (r *run) arm(ctx context.Context) (disarm func() bool) {
	end := func(reason *atomic.Bool) func() {
		return func() {
			reason.Store(true)
			if r.session.has(Namespaces) {
				r.cage.kill()
				return
			}
			r.cage.hangUp()
			time.AfterFunc(leeway, r.cage.kill)
		}
	}
	stops := []func() bool{context.AfterFunc(ctx, end(&r.cancelled)), context.AfterFunc(r.session.closing, end(&r.cancelled))}
	if r.call.Timeout > 0 {
		// The init keeps the time, but is not trusted to.
		stops = append(stops, time.AfterFunc(min(r.call.Timeout, 1<<62)+wire.Grace+leeway, end(&r.overdue)).Stop)
	}
	if r.call.Signals != nil {
		stops = append(stops, r.forwardSignals())
	}
	return func() bool {
		clean := true
		for _, stop := range stops {
			clean = stop() && clean
		}
		return clean
	}
}

func (r *run) forwardSignals() (stop func() bool) {
	quit, done := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		for {
			select {
			case signal, open := <-r.call.Signals:
				if !open {
					return
				}
				if number, ok := signal.(syscall.Signal); ok {
					_ = r.cage.control.Send(&wire.Order{Verb: wire.Signal, Number: number})
				}
			case <-quit:
				return
			}
		}
	}()
	return func() bool {
		close(quit)
		<-done
		return true
	}
}

// await serves the kernel's reports until the init says that the call is over.
func (r *run) await() (event wire.Event, err error) {
	fds := []unix.PollFd{{Fd: int32(r.cage.control)}, {Fd: int32(r.cage.listener)}, {Fd: -1}}
	control, listener, ring := &fds[0], &fds[1], &fds[2]
	if r.session.fence != nil {
		ring.Fd = int32(r.session.fence.Descriptor())
	}
	control.Events, listener.Events, ring.Events = unix.POLLIN, unix.POLLIN, unix.POLLIN
	for {
		if _, err := unix.Poll(fds, -1); errors.Is(err, unix.EINTR) {
			continue
		} else if err != nil {
			return event, err
		}
		if listener.Revents&unix.POLLIN != 0 {
			if kind, refused := filter.Serve(r.cage.listener, r.guard.judge); refused {
				r.count(Refusal{Seccomp, kind, "", 1})
			}
		} else if listener.Revents != 0 {
			listener.Fd = -1
		}
		if ring.Revents != 0 {
			if err := r.drainAttempts(); err != nil {
				return event, err
			}
		}
		if control.Revents == 0 {
			continue
		}
		if _, err := r.cage.control.Receive(&event); err != nil || !event.Status.Stopped() {
			return event, err
		}
		if r.call.Stopped != nil && r.call.Stopped(event.Status.StopSignal()) {
			_ = r.cage.control.Send(&wire.Order{Verb: wire.Resume})
		}
	}
}

func (r *run) drainAttempts() error {
	note := func(refusal Refusal) {
		if r.count(refusal); r.call.Refused != nil {
			r.call.Refused(refusal)
		}
	}
	lost, err := r.session.fence.Drain(func(attempt egress.Attempt) {
		kind := "ip"
		switch attempt.Protocol {
		case unix.IPPROTO_TCP, unix.IPPROTO_MPTCP:
			kind = "tcp"
		case unix.IPPROTO_UDP:
			kind = "udp"
		}
		note(Refusal{EBPF, kind, attempt.Destination.String(), 1})
	})
	if lost > 0 {
		note(Refusal{EBPF, "unlisted", "", lost})
	}
	return err
}

func (r *run) count(refusal Refusal) {
	i := slices.IndexFunc(r.result.Refusals, func(known Refusal) bool { return known.Kind == refusal.Kind && known.Target == refusal.Target })
	switch {
	case i >= 0:
		r.result.Refusals[i].Count += refusal.Count
	case refusal.Target != "" && len(r.result.Refusals) >= maxRefusals:
		r.count(Refusal{EBPF, "unlisted", "", refusal.Count})
	default:
		r.result.Refusals = append(r.result.Refusals, refusal)
	}
}

// conclude sets the ending, from the init's last word or from the lack of one.
func (r *run) conclude(event wire.Event, silence error, dir string) error {
	result := &r.result
	result.Executable, result.Killed = event.Executable, killedOf(&event)
	if silence != nil {
		event = wire.Event{Status: syscall.WaitStatus(unix.SIGKILL), TimedOut: r.overdue.Load()}
	}
	switch {
	case silence != nil && r.cancelled.Load():
		result.Ending = Cancelled
	case silence != nil && !event.TimedOut && !result.OutOfMemory:
		return fmt.Errorf("%w: its cage ended without a word", ErrUncertain)
	case event.BadDir:
		return fmt.Errorf("the working directory %s cannot be entered in the cage: %w", dir, event.Errno)
	case event.Errno == unix.ENOENT, event.Errno == unix.ENOTDIR:
		result.Ending, result.Cause = NotFound, event.Errno
	case event.Errno != 0:
		result.Ending, result.Cause = NotExecutable, event.Errno
	case event.TimedOut:
		result.Ending = TimedOut
	case event.Status.Signaled():
		result.Ending = Signalled
	default:
		result.Ending = Exited
	}
	if event.Status.Signaled() {
		result.Signal = event.Status.Signal()
	} else {
		result.ExitCode = event.Status.ExitStatus()
	}
	return nil
}

// killedOf holds what the init says to the limits, as the init is not trusted to.
func killedOf(event *wire.Event) (killed Killed) {
	for _, name := range event.KilledNames[:min(len(event.KilledNames), wire.MaxKilledNames)] {
		killed.Names = append(killed.Names, fmt.Sprintf("%.16s", name))
	}
	killed.Count = max(event.Killed, len(killed.Names))
	return killed
}

func (r *run) evictAsOwner() error {
	if len(r.cage.vacancies) == 0 && r.session.plan.Ceiling == nil {
		return nil
	} else if err := r.session.asOwner(r.evict); err != nil {
		return fmt.Errorf("%w: %w", ErrUncertain, err)
	}
	return nil
}

func (r *run) evict() error {
	intruders, failure := r.session.intruders(r.cage)
	for _, intruder := range intruders {
		defer intruder.Close()
	}
	for _, vacancy := range slices.Concat(r.cage.vacancies, intruders) {
		from, to, err := vacancy.Evict()
		if err != nil {
			failure = errors.Join(failure, err)
		} else if from != "" {
			r.result.Evictions = append(r.result.Evictions, Eviction{from, to})
		}
	}
	return failure
}
