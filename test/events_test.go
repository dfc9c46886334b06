package test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/chio-node/chio-node/client"
	"github.com/chio-node/chio-node/internal/testhost"
)

func TestAFloodOfBadEventsWritesNothingAndStarvesNobody(t *testing.T) {
	s := newWatch(t, "", starterRules)
	forged := bytes.Repeat(bytes.Replace(s.line(secretRead("a")), []byte("/secrets/db"), []byte("/secrets/bd"), 1), 300)
	files := func() map[string]string {
		all := map[string]string{}
		for _, name := range []string{"state/security.db", "state/security.db-wal", "state/receipts.db-wal", "log"} {
			text, _ := os.ReadFile(s.node.dir + "/" + name)
			all[name] = string(text)
		}
		return all
	}
	before := files()
	ctx, stop := context.WithCancel(t.Context())
	var flooders sync.WaitGroup
	defer flooders.Wait()
	defer stop()
	var batches atomic.Int64
	for range 16 {
		flooders.Go(func() {
			for ctx.Err() == nil {
				if intake, err := s.node.SubmitEvents(ctx, forged); ctx.Err() == nil && (err != nil || len(intake.Refused) != 300) {
					t.Errorf("%d forged events were accepted: %v", intake.Accepted, err)
				}
				batches.Add(1)
			}
		})
	}
	await(t, "the flood", func() bool { return batches.Load() >= 32 })
	for name, text := range files() {
		if text != before[name] {
			t.Errorf("the flood has changed %s from %d bytes to %d", name, len(before[name]), len(text))
		}
	}
	for range 10 {
		s.submit(secretRead("good"))
	}
	if events := s.events(""); len(events) != 10 || s.shell(s.open(), "true") != 0 {
		t.Errorf("%d events are stored", len(events))
	}
}

const pairRules = `
{title: Read, name: read, detection: {s: {event_kind: credential_access}, condition: s}}
---
{title: Pair, name: pair, correlation: {type: event_count, rules: [read], group-by: [subject.session_id], timespan: 1h, condition: {gte: 2}}}`

func TestEachFindingAndPlanComesOnceThroughKills(t *testing.T) {
	t.Parallel()
	s := newWatch(t, pairRules, "ingress: {lateness: 40ms}\nrules: [rules.yaml]\ncontainment: [{rules: [pair], effects: [alert], ttl: 50ms}]")
	random, pairs := rand.New(rand.NewPCG(6, 6)), 0
	var unacknowledged [][]byte
	send := func() (err error) {
		for len(unacknowledged) > 0 && err == nil {
			if _, err = s.node.SubmitEvents(t.Context(), unacknowledged[0]); err == nil {
				unacknowledged = unacknowledged[1:]
			}
		}
		return err
	}
	// On a slow machine the node gets further and longer lives, until it has taken pairs enough to judge.
	for life := 0; life < 40 || life < 80 && pairs < 40; life++ {
		killer := time.AfterFunc(time.Duration(random.IntN(120_000*max(1, life-38)))*time.Microsecond, func() { _ = s.node.process.Process.Kill() })
		for ; send() == nil; pairs++ {
			time.Sleep(time.Duration(random.IntN(8)) * time.Millisecond)
			unacknowledged = [][]byte{s.line(secretRead(strconv.Itoa(pairs))), s.line(secretRead(strconv.Itoa(pairs)))}
		}
		killer.Stop()
		s.node.kill()
		testhost.Must(t, s.node.start())
	}
	testhost.Must(t, send())
	await(t, "all plans to end", func() bool {
		live, err := s.node.Plans(t.Context(), false)
		return err == nil && len(s.findings("")) >= pairs && len(live) == 0
	})
	findings, plans := map[string]int{}, map[string]int{}
	for _, f := range s.findings("") {
		findings[fmt.Sprint(f.Sessions, len(f.EventIDs))]++
	}
	await(t, "the last receipts", func() bool {
		return !slices.ContainsFunc(s.plans(), func(p client.Plan) bool { return p.Steps[len(p.Steps)-1].ReceiptID == "" })
	})
	for _, p := range s.plans() {
		var states []client.PlanState
		for _, step := range p.Steps {
			states = append(states, step.State)
		}
		s.checkSteps(&p, states...)
		plans[p.Session]++
	}
	// The node lists only the last thousand plans.
	for i := range pairs {
		if found, planned := findings[fmt.Sprintf("[%d] 2", i)], plans[strconv.Itoa(i)]; found != 1 || planned > 1 || planned == 0 && i > pairs-900 {
			t.Errorf("pair %d of %d has %d findings and %d plans", i, pairs, found, planned)
		}
	}
	if events := len(s.events("")); events != 2*pairs || len(findings) != pairs || pairs < 40 {
		t.Errorf("%d pairs left %d events and %d findings", pairs, events, len(findings))
	}
}

func TestWhatTheRingBufferLosesRaisesDetectorHealth(t *testing.T) {
	testhost.NeedRoot(t)
	t.Parallel()
	s := newWatch(t, "", starterRules)
	session, quiet := s.open(), s.open()
	const attempts = 3000
	// The session's namespace has no route to this address. While the node is stopped the tool can make no file.
	s.background(session, `exec 2>/dev/null 3>done; : >ready; until [ -e go ]; do sleep 0.01; done; `+
		`for i in $(seq $0); do : >/dev/udp/192.0.2.1/9; done; echo >&3; sleep 600`, fmt.Sprint(attempts))
	await(t, "the tool", func() bool { return unix.Access(s.root+"/ready", unix.F_OK) == nil })
	testhost.Must(t, s.node.process.Process.Signal(syscall.SIGSTOP))
	testhost.Write(t, s.root+"/go", "")
	await(t, "the attempts", func() bool {
		text, _ := os.ReadFile(s.root + "/done")
		return len(text) > 0
	})
	testhost.Must(t, s.node.process.Process.Signal(syscall.SIGCONT))
	s.shell(quiet, ": >/dev/udp/192.0.2.2/9")

	var counts map[string]int
	await(t, "each attempt to be accounted for", func() bool {
		counts = map[string]int{}
		for _, b := range s.events(session) {
			n, _ := strconv.Atoi(b.Attributes["count"].String())
			counts[fmt.Sprintf("%s %s%s", b.Kind, b.Attributes["cause"], b.Attributes["destination"])] += max(n, 1)
		}
		return counts["egress_attempt 192.0.2.1:9"]+counts["detector_health ring_buffer"]+counts["detector_health event_rate"] >= attempts
	})
	if f, other := s.findings(session), s.events(quiet); counts["detector_health ring_buffer"] == 0 || len(f) == 0 || f[0].RuleName != "events_lost" || len(other) != 1 {
		t.Errorf("the events are %v, the findings %v, and the quiet session has %d", counts, f, len(other))
	}
}

func TestAFullDiskRefusesEventsAndStillContains(t *testing.T) {
	testhost.NeedRoot(t)
	t.Parallel()
	s := newWatch(t, pairRules, "ingress: {lateness: 0s}\nrules: [rules.yaml]")
	state := s.node.dir + "/state"
	testhost.Must(t, errors.Join(s.node.stop(), s.node.start("unshare", "--mount", "sh", "-c", `mount -t tmpfs -o size=16m,mode=700 small "$0" && exec "$@"`, state)))
	session, allowed := s.sending()
	_, elsewhere := s.sending()
	s.submit(secretRead("pair"))
	filler := fmt.Sprintf("/proc/%d/root%s/filler", s.node.process.Process.Pid, state)
	if err := os.WriteFile(filler, make([]byte, 17<<20), 0o600); !errors.Is(err, unix.ENOSPC) {
		t.Fatalf("the disk did not fill: %v", err)
	}
	second := s.sign(secretRead("pair"))
	_, eventErr := s.node.SubmitEvent(t.Context(), second)
	_, planErr := s.node.Contain(t.Context(), client.Order{Session: session})
	_, liftErr := s.node.LiftPlan(t.Context(), s.plans()[0].ID, "")
	for _, err := range []error{eventErr, planErr, liftErr} {
		if refusal, ok := errors.AsType[*client.Error](err); !ok || refusal.Kind != client.Unavailable {
			t.Errorf("on a full disk: %v", err)
		}
	}
	allowed.silent(t, elsewhere)

	testhost.Must(t, os.Remove(filler))
	plan := s.awaitPlan(session, client.Active)
	s.checkSteps(&plan, client.Planned, client.Applying, client.Active)
	_, err := s.node.SubmitEvent(t.Context(), second)
	testhost.Must(t, err)
	await(t, "the finding", func() bool { return len(s.findings("pair")) == 1 })
}

func TestAProcessIsAttributedOnlyIfItWasThereAtTheTime(t *testing.T) {
	testhost.NeedRoot(t)
	t.Parallel()
	s := newWatch(t, "", "")
	before := time.Now().Add(-time.Second)
	session, _ := s.sending()
	members, err := os.ReadFile(s.cgroup() + "/cgroup.procs")
	testhost.Must(t, err)
	var pids []int
	for word := range bytes.FieldsSeq(members) {
		pid, _ := strconv.Atoi(string(word))
		pids = append(pids, pid)
	}
	for i, c := range []struct {
		client.Process
		want string
	}{
		{client.Process{PIDs: append([]int{1 << 30}, pids...), SeenAt: time.Now()}, session},
		{client.Process{Cgroup: "cpu=" + s.cgroup(), SeenAt: time.Now()}, session},
		{client.Process{PIDs: pids, SeenAt: before}, ""},
		{client.Process{PIDs: []int{os.Getpid(), s.node.process.Process.Pid}, SeenAt: time.Now()}, ""},
	} {
		if got, err := s.node.Attribute(t.Context(), c.Process); err != nil || got.Session != c.want {
			t.Errorf("case %d: %+v, %v", i, got, err)
		}
	}
}
