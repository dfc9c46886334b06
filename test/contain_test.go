package test

import (
	"encoding/json"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"

	"github.com/chio-node/chio-node/client"
	"github.com/chio-node/chio-node/ingress"
	"github.com/chio-node/chio-node/internal/selftest/remains"
	"github.com/chio-node/chio-node/internal/testhost"
	"github.com/chio-node/chio-node/receipt"
)

func TestASecretReadAndAForbiddenDestinationCutASessionOff(t *testing.T) {
	t.Parallel()
	s := newWatch(t, "", starterRules+cuttingEgress)
	suspect, allowed := s.sending()
	other, elsewhere := s.sending()

	// With the first event forged, nothing happens.
	forged := s.sign(secretRead(other))
	forged.Body.Subject.Session = suspect
	_, err := s.node.SubmitEvent(t.Context(), forged)
	if refusal, ok := errors.AsType[*client.Error](err); !ok || refusal.Kind != client.Integrity || refusal.Cause != ingress.Forged {
		t.Fatalf("the forged event: %v", err)
	}
	s.shell(other, triesForbidden)
	// This tool is refused before the read and after it. The second time has no receipt of its own.
	s.background(suspect, triesForbidden+"; : >tried; until [ -e go ]; do sleep 0.01; done; "+triesForbidden)
	await(t, "the refusal's event", func() bool { return len(s.events(suspect)) > 0 && unix.Access(s.root+"/tried", unix.F_OK) == nil })
	s.awaitWatermark()
	if allowed.awaitMore(t, 10); len(s.findings(suspect)) > 0 || allowed.opened.Load() != 1 {
		t.Fatalf("it has %v, and %d connections", s.findings(suspect), allowed.opened.Load())
	}

	read := secretRead(suspect)
	s.submit(read)
	testhost.Write(t, s.root+"/go", "")
	plan := s.awaitPlan(suspect, client.Active)
	allowed.silent(t, elsewhere)
	// Without eBPF a tool still reaches the broker, which resets it.
	if status := s.shell(suspect, `timeout 1 bash -c "exec 3<>/dev/tcp/a.example.test/$0 && echo >&3 && read <&3"`, allowed.port); status == 0 || allowed.opened.Load() != 1 || allowed.reset.Load() != 1 {
		t.Errorf("a new call ended with %d; %d connections were made, and %d reset", status, allowed.opened.Load(), allowed.reset.Load())
	}
	status, err := s.node.Status(t.Context())
	testhost.Must(t, err)
	key, _ := receipt.ParseKey(status.PublicKey)
	if f := s.findings(suspect); len(f) != 1 || f[0].ID != plan.FindingID || len(f[0].EventIDs) != 2 || f[0].EventIDs[0] != read.ID || f[0].Verify(key) != nil || status.Contained != 1 {
		t.Errorf("the findings are %+v, and %d plans are in force", f, status.Contained)
	}

	if plan = s.lift(plan.ID); plan.State != client.Lifted {
		t.Fatalf("the plan is %+v", plan)
	}
	allowed.awaitMore(t, 10)
	if elsewhere.opened.Load() != 1 || elsewhere.ended.Load() != 0 || len(s.findings(other)) > 0 {
		t.Errorf("the other session has noticed: %d connections, %d ended", elsewhere.opened.Load(), elsewhere.ended.Load())
	}
	s.checkSteps(&plan, client.Planned, client.Applying, client.Active, client.RollingBack, client.Lifted)
}

// awaitWatermark returns once the starter rules have had all events so far.
func (s *station) awaitWatermark() {
	s.Helper()
	read := secretRead("marker-" + time.Now().String())
	refusal := secretRead(read.Subject.Session)
	refusal.Kind, refusal.Attributes["decision"] = ingress.EgressAttempt, ingress.Text("deny")
	s.submit(read)
	s.submit(refusal)
	await(s, "the watermark", func() bool { return len(s.findings(read.Subject.Session)) > 0 })
}

// checkSteps also checks that each has its receipt.
func (s *station) checkSteps(plan *client.Plan, want ...client.PlanState) {
	s.Helper()
	var got []client.PlanState
	for _, step := range plan.Steps {
		text, err := s.node.Receipt(s.Context(), step.ReceiptID, true)
		testhost.Must(s, err)
		var r struct {
			Action struct{ Parameters struct{ Plan, State string } }
		}
		if testhost.Must(s, json.Unmarshal(text, &r)); r.Action.Parameters.Plan == plan.ID {
			got = append(got, client.PlanState(r.Action.Parameters.State))
		}
	}
	if !slices.Equal(got, want) {
		s.Errorf("the receipts of the steps say %v", got)
	}
}

func TestLiftingOnePlanLeavesAnothersInForce(t *testing.T) {
	t.Parallel()
	s := newWatch(t, "", "")
	session, allowed := s.sending()
	_, elsewhere := s.sending()
	first, second := s.contain(session), s.contain(session)
	if lifted := s.lift(first.ID); lifted.State != client.Lifted || lifted.Controls[0].Status != client.Shared {
		t.Errorf("the first plan is %s: %v", lifted.State, lifted.Controls)
	}
	allowed.silent(t, elsewhere)

	// A reload gives the session another cage, which is born contained.
	testhost.Must(t, s.node.configure("tenant: acme\npolicy: builtin:permissive\nnetwork: {hosts: {a.example.test: 127.0.0.1}}"))
	testhost.Must(t, s.node.reload())
	s.shell(session, `timeout 1 bash -c "echo >/dev/tcp/a.example.test/$0"`, allowed.port)
	if allowed.opened.Load() != 1 {
		t.Error("the new cage has reached the destination")
	}

	// The last plan to hold it ends by its time to live.
	_, err := s.node.Contain(t.Context(), client.Order{Session: session, TTLMillis: 300})
	testhost.Must(t, err)
	s.lift(second.ID)
	s.awaitPlan(session, client.Lifted)
	allowed.awaitMore(t, 10)
}

// cgroup returns the directory of the one session that is open.
func (s *station) cgroup() string {
	s.Helper()
	for _, dir := range remains.Cgroups(s.node.process.Process.Pid) {
		members, _ := os.ReadFile(dir + "/cgroup.procs")
		if strings.Count(string(members), "\n") > 1 { // a spare has its init alone
			return dir
		}
	}
	s.Fatal("no session has a tool running")
	return ""
}

// ownLoopback succeeds if a session's packets are not dropped. The broker has no part in that.
const ownLoopback = "echo >/dev/udp/127.0.0.1/9"

func TestAControlIsReportedAsTheKernelHasIt(t *testing.T) {
	testhost.NeedRoot(t)
	t.Parallel()
	s := newWatch(t, "", "")
	session, _ := s.sending()
	dir, err := os.Open(s.cgroup())
	testhost.Must(t, err)
	defer dir.Close()
	group := int(dir.Fd())
	if s.shell(session, ownLoopback) != 0 {
		t.Fatal("the session cannot send to itself")
	}
	plan := s.contain(session)
	if s.shell(session, ownLoopback) == 0 {
		t.Error("the kernel drops nothing")
	}

	// A program that somebody has detached is attached again.
	attached := func() []link.AttachedProgram {
		result, err := link.QueryPrograms(link.QueryOptions{Target: group, Attach: ebpf.AttachCGroupInetEgress})
		testhost.Must(t, err)
		return result.Programs
	}
	ours, err := ebpf.NewProgramFromID(attached()[0].ID)
	testhost.Must(t, err)
	defer ours.Close()
	testhost.Must(t, link.RawDetachProgram(link.RawDetachProgramOptions{Target: group, Program: ours, Attach: ebpf.AttachCGroupInetEgress}))
	await(t, "the program to be back", func() bool { return len(attached()) == 1 })

	// The node may have seen it gone and recorded that, so what follows has a plan of its own.
	s.lift(plan.ID)
	plan = s.contain(session)

	// One that the node cannot detach keeps the plan from being lifted.
	stuck, err := ebpf.NewProgram(&ebpf.ProgramSpec{Type: ebpf.CGroupSKB, Instructions: asm.Instructions{asm.Mov.Imm(asm.R0, 0), asm.Return()}})
	testhost.Must(t, err)
	defer stuck.Close()
	hold, err := link.AttachRawLink(link.RawLinkOptions{Target: group, Program: stuck, Attach: ebpf.AttachCGroupInetEgress})
	testhost.Must(t, err)
	defer hold.Close()
	if plan = s.lift(plan.ID); plan.State != client.RollbackPartial || plan.Controls[0].Status != client.Remaining || s.shell(session, ownLoopback) == 0 {
		t.Errorf("the plan is %s: %v", plan.State, plan.Controls)
	}
	testhost.Must(t, hold.Close())
	if plan = s.awaitPlan(session, client.Lifted); s.shell(session, ownLoopback) != 0 {
		t.Error("the session's packets are still dropped")
	}
	s.checkSteps(&plan, client.Planned, client.Applying, client.Active, client.RollingBack, client.RollbackPartial, client.RollingBack, client.Lifted)
}

func TestAFrozenSessionAndItsPlanAfterACrash(t *testing.T) {
	testhost.NeedRoot(t)
	t.Parallel()
	s := newWatch(t, "", "")
	session, neighbour := s.open(), s.open()
	const counts = "while :; do printf x >>$0; sleep 0.01; done"
	size := func(name string) int {
		text, _ := os.ReadFile(s.root + "/" + name)
		return len(text)
	}
	grows := func(name string, by int) {
		before := size(name)
		await(t, name+" to grow", func() bool { return size(name) >= before+by })
	}
	s.background(session, counts, "suspect")
	grows("suspect", 1)
	group := s.cgroup()
	s.background(neighbour, counts, "neighbour")

	plan := s.contain(session, client.SuspendSession)
	frozenAt := size("suspect")
	if grows("neighbour", 30); size("suspect") != frozenAt {
		t.Error("the frozen tool has written")
	}
	if reply := s.call(session, client.Command("", "touch", "ran")); reply.Verdict() != receipt.Deny || reply.Receipt.Decision.Guard != "containment" {
		t.Errorf("a call in the frozen session: %+v", reply.Receipt.Decision)
	}
	s.lift(plan.ID)
	grows("suspect", 5)

	// What is thawed by hand is frozen again. The node may see it thawed and record that, so the crash gets a plan of its own.
	plan = s.contain(session, client.SuspendSession)
	testhost.Write(t, group+"/cgroup.freeze", "0")
	await(t, "the freezer", func() bool {
		events, _ := os.ReadFile(group + "/cgroup.events")
		return strings.Contains(string(events), "frozen 1")
	})
	s.lift(plan.ID)

	s.contain(session, client.SuspendSession)
	lasting := s.contain(neighbour, client.RestrictEgress, client.FreezeIssuance)
	left, err := remains.Descendants(s.node.process.Process.Pid)
	testhost.Must(t, err)
	s.node.kill()
	testhost.Must(t, s.node.start())
	_, err = s.node.OpenSession(t.Context(), client.Grants{Roots: []string{s.root}})
	if refusal, ok := errors.AsType[*client.Error](err); !ok || refusal.Receipt == nil || refusal.Receipt.Decision.Guard != "containment" {
		t.Errorf("a new session after the crash: %v", err)
	}
	plan = s.awaitPlan(session, client.Lifted)
	s.checkSteps(&plan, client.Planned, client.Applying, client.Active, client.RollingBack, client.Lifted)
	if slices.ContainsFunc(left, remains.Process.Alive) || unix.Access(group, unix.F_OK) == nil || plan.Controls[0].Status != client.Moot || unix.Access(s.root+"/ran", unix.F_OK) == nil {
		t.Errorf("something of the frozen session is left: %v", plan.Controls)
	}
	s.lift(lasting.ID)

	// A frozen session can be closed.
	session = s.open()
	s.background(session, counts, "suspect")
	grows("suspect", 1)
	s.contain(session, client.SuspendSession)
	testhost.Must(t, s.node.CloseSession(t.Context(), session))
	s.awaitPlan(session, client.Lifted)
}
