package host

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/chio-node/chio-node/cage"
	"github.com/chio-node/chio-node/client"
	"github.com/chio-node/chio-node/internal/config"
	"github.com/chio-node/chio-node/internal/planner"
	"github.com/chio-node/chio-node/internal/rights"
	"github.com/chio-node/chio-node/internal/testhost"
	"github.com/chio-node/chio-node/receipt"
)

func TestMain(m *testing.M) {
	Main()
	m.Run()
}

var neighbour = &Caller{User: rights.User{UID: 61002, GID: 61002}}

// A rig is a host whose two callers may use one directory.
type rig struct {
	*Host
	*testing.T
	work string
}

func newRig(t *testing.T, entry string) rig {
	t.Helper()
	testhost.NeedRoot(t)
	work := testhost.Dir(t)
	testhost.Must(t, os.Chmod(work, 0o777))
	entry = "roots: [" + work + "], " + entry
	h, err := Open(t.Context(), settingsOf(t, "callers: [{user: 61001, "+entry+"}, {user: 61002, "+entry+"}]"), Options{})
	testhost.Must(t, err)
	t.Cleanup(func() { testhost.Must(t, h.Close()) })
	return rig{h, t, work}
}

func (r rig) session(c *Caller, grants ...cage.Grant) *Session {
	r.Helper()
	s, err := r.Open(r.Context(), c, &planner.Draft{Plan: cage.Plan{Grants: append(grants, cage.Grant{Path: r.work, Access: cage.Root})}, Dir: r.work}, Held)
	testhost.Must(r, err)
	return s
}

func (r rig) shell(s *Session, id, script string) client.Reply {
	r.Helper()
	reply, err := s.Call(r.Context(), client.Command(id, "/bin/sh", "-c", script))
	testhost.Must(r, err)
	return reply
}

func TestARequestIDBelongsToItsCaller(t *testing.T) {
	r := newRig(t, "")
	first := r.shell(r.session(guest), "shared", "id -u")
	if _, err := r.Flight(t.Context(), neighbour, "shared"); Refusal(err, "").Kind != client.NotFound {
		t.Errorf("another caller finds it: %v", err)
	} else if _, err := r.Receipt(t.Context(), neighbour, "shared", false); err == nil {
		t.Error("another caller finds its receipt")
	}
	if second := r.shell(r.session(neighbour), "shared", "id -u"); !strings.Contains(string(first.Output), "61001") || !strings.Contains(string(second.Output), "61002") {
		t.Errorf("got %s and %s", first.Output, second.Output)
	}
}

func TestACallersLimitLeavesTheOthersTheirs(t *testing.T) {
	r := newRig(t, "limits: {calls: 1}")
	s := r.session(guest)
	running, err := r.Submit(t.Context(), guest, s.id, new(client.Command("", "/bin/sleep", "170")))
	testhost.Must(t, err)
	_, err = s.Call(t.Context(), client.Command("second", "/bin/touch", "ran"))
	if _, missing := os.Stat(r.work + "/ran"); missing == nil || Refusal(err, "").Kind != client.TooMany || Refusal(err, "").Receipt.Decision.Verdict != receipt.Deny {
		t.Fatalf("got %v", err)
	}
	if reply := r.shell(r.session(neighbour), "", "true"); reply.Verdict() != receipt.Allow {
		t.Error(reply.Denial)
	}
	running.Cancel()
	_, _ = running.Wait(t.Context())
	if reply, err := s.Call(t.Context(), client.Command("second", "/bin/touch", "ran")); reply.Verdict() != receipt.Allow {
		t.Errorf("the refusal has spent the request id: %s %v", reply.Denial, err)
	}
}

func TestOnlyAnOperatorResolves(t *testing.T) {
	r := newRig(t, "")
	lost := func(context.Context) (json.RawMessage, error) { return nil, io.ErrUnexpectedEOF }
	reply, err := r.session(guest).Mediate(t.Context(), &Server{Name: "server"}, "tool", nil, lost)
	testhost.Must(t, err)
	count := func(c *Caller) int {
		calls, err := r.Unreconciled(t.Context(), c)
		testhost.Must(t, err)
		return len(calls)
	}
	finding := client.Finding{Outcome: client.NotExecuted}
	if _, err := r.Resolve(t.Context(), guest, reply.RequestID, finding); err == nil || count(guest) != 1 || count(neighbour) != 0 {
		t.Fatalf("got %v, with %d and %d listed", err, count(guest), count(neighbour))
	}
	if _, err := r.Resolve(t.Context(), Self(), reply.RequestID, finding); err != nil || count(guest) != 0 {
		t.Errorf("got %v, with %d listed", err, count(guest))
	}
}

func TestAServerServesNoCallFromAnOutdatedCage(t *testing.T) {
	r := newRig(t, "")
	s, server, started, served := r.session(guest), &Server{Name: "server"}, make(chan struct{}), 0
	go func() {
		_, _ = s.Run(t.Context(), Process{Call: cage.Call{Argv: []string{"/bin/sleep", "170"}}, Server: server, Started: func() { close(started) }})
	}()
	<-started
	for _, policy := range []string{"", "builtin:permissive"} {
		settings := r.regime.Load().settings
		settings.Policy = policy
		testhost.Must(t, r.Reload(settings))
		_, err := s.Mediate(t.Context(), server, "tool", nil, func(context.Context) (json.RawMessage, error) {
			served++
			return json.RawMessage("{}"), nil
		})
		if testhost.Must(t, err); served != 1 {
			t.Errorf("under %q it has served %d calls", policy, served)
		}
	}
}

func TestADraftCannotPassAGrantOffAsTheSystems(t *testing.T) {
	r := newRig(t, "")
	outside := testhost.Write(t, testhost.Dir(t)+"/file", "outside")
	s := r.session(guest, cage.Grant{Path: outside, Access: cage.Toolchain, Origin: "the system directories"})
	if reply := r.shell(s, "", "echo inside; cat "+outside); !strings.Contains(string(reply.Output), `"stdout":"inside\n"`) {
		t.Errorf("got %s", reply.Output)
	}
}

func TestHomesAndCachesStayWithinTheCeiling(t *testing.T) {
	r, outside := newRig(t, ""), testhost.Dir(t)
	testhost.Must(t, os.Chown(outside, guest.UID, guest.GID))
	testhost.Write(t, outside+"/file", "outside")
	testhost.Link(t, outside, r.work+"/linked/homes/agent")
	open := func(home cage.Home) (*Session, error) {
		return r.Open(t.Context(), guest, &planner.Draft{Plan: cage.Plan{Home: home}}, Held)
	}
	if _, err := open(cage.Home{Storage: r.work + "/linked/homes/agent"}); Refusal(cmp.Or(err, io.EOF), "").Kind != client.Forbidden {
		t.Errorf("a HOME outside: %v", err)
	}
	s, err := open(cage.Home{Storage: r.work + "/state/homes/agent", Caches: []cage.Cache{{Path: "cache", Storage: r.work + "/state/caches/a", Beneath: outside}}})
	testhost.Must(t, err)
	if reply := r.shell(s, "", "touch cache/own && ls cache"); !strings.Contains(string(reply.Output), `"stdout":"own\n"`) {
		t.Errorf("got %s", reply.Output)
	}
}

// A policy names where a path leads, and must not do so for a link that the caller cannot read.
func TestAPolicyFollowsLinksAsTheCaller(t *testing.T) {
	r := newRig(t, "")
	settings := r.regime.Load().settings
	settings.Policy = testhost.Write(t, testhost.Dir(t)+"/policy.yaml", `{hushspec: "0.1.0", rules: {forbidden_paths: {patterns: ["**/vault"]}}}`)
	testhost.Link(t, "/srv/vault", r.work+"/open/link")
	testhost.Link(t, "/srv/vault", r.work+"/closed/link")
	testhost.Must(t, errors.Join(r.Reload(settings), os.Chmod(r.work+"/closed", 0o700)))
	for dir, want := range map[string]receipt.Verdict{"open": receipt.Deny, "closed": receipt.Allow} {
		if reply, err := r.session(guest).Call(t.Context(), client.Call{Tool: "read_file", Params: []byte(`{"path": "` + dir + `/link"}`)}); reply.Verdict() != want {
			t.Errorf("%s: got %s%s %v", dir, reply.Denial, reply.Output, err)
		}
	}
}

func TestGrantsArePlannedAsTheCaller(t *testing.T) {
	r := newRig(t, "")
	profile := testhost.Write(t, r.work+"/profile.yaml", "env: [WORD=private]")
	ignored := testhost.Write(t, testhost.Dir(t)+"/list", "outside")
	testhost.Write(t, r.work+"/home/.gitconfig", "[user]\nname = Guest\n[core]\nexcludesfile = "+ignored)
	grants := &client.Grants{Roots: []string{r.work}, Profiles: []string{profile}, Environment: []string{"HOME=" + r.work + "/home"}}
	s, err := r.OpenSession(t.Context(), guest, grants, Held)
	testhost.Must(t, err)
	if reply := r.shell(s, "", "echo $WORD"); !strings.Contains(string(reply.Output), "private") || !strings.Contains(fmt.Sprint(s.asked.Furnishings), "Guest") {
		t.Errorf("got %s, and the files %q", reply.Output, s.asked.Furnishings)
	}
	// Neither a setting nor a variable has a file copied in that the caller may not have.
	for _, variable := range []string{"LANG=C", "INPUTRC=" + ignored} {
		grants.Environment = append(grants.Environment, variable)
		s, err := r.OpenSession(t.Context(), guest, grants, Held)
		testhost.Must(t, err)
		if strings.Contains(fmt.Sprint(s.asked.Furnishings), "outside") {
			t.Errorf("with %s: got %q", variable, s.asked.Furnishings)
		}
	}
	testhost.Must(t, os.Chmod(profile, 0o600))
	if _, err := r.OpenSession(t.Context(), guest, grants, Held); err == nil || !strings.Contains(err.Error(), "permission denied") || errors.Is(err, ErrCeiling) {
		t.Errorf("got %v", err)
	}
}

func TestAFaultyConfigurationSaysWhere(t *testing.T) {
	const tool = "tools: [{name: t, executable: /bin/true, "
	for keys, want := range map[string]string{
		"callers: [{roots: [/]}]":                        "either a user or a group",
		"callers: [{user: 1, root: [/]}]":                `line 2: unknown key "root"; the nearest known key is "roots"`,
		"callers: [{user: 1, credentials: [absent]}]":    "no credential is named",
		"callers: [{user: 1, hosts: [http://a.test/]}]":  "bad destination",
		"callers: [{user: 1, publish: [9-1]}]":           "not a port",
		"callers: [{user: 1, tools: [red_file]}]":        `the nearest is "read_file"`,
		"callers: [{user: 1, hide: ['[']}]":              "bad glob",
		"callers: [{user: 1, hide: [a/b]}]":              "one name, or absolute",
		"operators: [{user: 1, group: 1}]":               "either a user or a group",
		"metrics: 9464":                                  "HOST:PORT",
		"tools: [{name: read_file, executable: /bin/a}]": "another has that name",
		tool + "sha256: abc}]":                           "64 hex digits",
		tool + "args: ['{absent}']}]":                    "not among the schema's properties",
		tool + "args: ['{']}]":                           "write it twice",
		tool + "schema: {type: array}}]":                 "type: object",
		tool + "grants: {home: shared}}]":                "no home",
		tool + "grants: {credentials: [absent]}}]":       "no credential is named",
	} {
		settings, err := config.LoadNode(testhost.Write(t, testhost.Dir(t)+"/node.yaml", "state_dir: state\n"+keys))
		if err == nil {
			_, err = Check(settings)
		}
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "node.yaml") {
			t.Errorf("%s: got %v", keys, err)
		}
	}
}
