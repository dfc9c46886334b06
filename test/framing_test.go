package test

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/chio-node/chio-node/capability"
	"github.com/chio-node/chio-node/internal/canonical"
	"github.com/chio-node/chio-node/internal/framing"
	"github.com/chio-node/chio-node/internal/testhost"
	"github.com/chio-node/chio-node/receipt"
)

// A wire is an agent's connection. It writes frames by hand, so that the codec does not check itself.
type wire struct {
	*net.UnixConn
	s *station
}

func frame(text string) []byte {
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(text))), text...)
}

func (s *station) dialFrames(first []byte) *wire {
	s.Helper()
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: s.node.socket})
	testhost.Must(s, err)
	w := s.wireOf(conn)
	w.write(first)
	return w
}

func (s *station) wireOf(conn *net.UnixConn) *wire {
	s.Cleanup(func() { conn.Close() })
	testhost.Must(s, conn.SetDeadline(time.Now().Add(patience)))
	return &wire{conn, s}
}

func (w *wire) write(data []byte) {
	w.s.Helper()
	_, err := w.Write(data)
	testhost.Must(w.s, err)
}

func requestFrame(id, token, server, tool, params string) []byte {
	return frame(fmt.Sprintf(`{"type":"tool_call_request","id":%q,"capability_token":%s,"server_id":%q,"tool":%q,"params":%s}`, id, token, server, tool, params))
}

// next returns a message that must be canonical, and of some type.
func (w *wire) next(want framing.Type) (m framing.KernelMessage) {
	w.s.Helper()
	text, err := framing.ReadFrame(w)
	testhost.Must(w.s, err)
	if same, _ := canonical.Transform(text); json.Unmarshal(text, &m) != nil || !bytes.Equal(same, text) || m.Type != want {
		w.s.Fatalf("waited for a %s, and got %.2000s", want, text)
	}
	return m
}

// response returns one whose result begins with some text, and whose receipt the node has signed.
func (w *wire) response(id, result string) framing.KernelMessage {
	w.s.Helper()
	m := w.next(framing.ToolCallResponse)
	if got, _ := canonical.Marshal(m.Result); m.ID != id || !strings.HasPrefix(string(got), result) {
		w.s.Fatalf("%s gave %s, want %s and %s", m.ID, got, id, result)
	}
	status, err := w.s.node.Status(w.s.Context())
	testhost.Must(w.s, err)
	key, _ := hex.DecodeString(status.PublicKey)
	if testhost.Must(w.s, m.Receipt.Verify(key)); m.Result.Value != nil && m.Receipt.ContentHash != canonical.Hash(m.Result.Value) {
		w.s.Errorf("the receipt of %s is not for its value", id)
	}
	return m
}

func (w *wire) tokens() (texts []string) {
	w.s.Helper()
	w.write(frame(`{"type":"list_capabilities"}`))
	for _, token := range w.next(framing.CapabilityList).Capabilities {
		text, _ := canonical.Marshal(token)
		texts = append(texts, string(text))
	}
	return texts
}

// closed waits for the end of the connection, before which nothing may come.
func (w *wire) closed(after string) {
	w.s.Helper()
	if rest, err := io.ReadAll(w); len(rest) > 0 || err != nil && !errors.Is(err, syscall.ECONNRESET) {
		w.s.Errorf("after %s came %.100q, %v", after, rest, err)
	}
}

func (s *station) issueToken(flags ...string) string {
	s.Helper()
	text, err := canonical.Transform([]byte(s.output(append([]string{chio, "--state-dir", s.node.dir + "/state", "capability", "issue"}, flags...)...)))
	testhost.Must(s, err)
	return string(text)
}

func newRuledStation(t *testing.T, policy string) *station {
	return newStation(t, "policy: "+testhost.Write(t, testhost.Dir(t)+"/policy.yaml", policy))
}

// logs returns the parameters of a command that adds a word to the file log.
func logs(word string) string { return fmt.Sprintf(`{"command":"printf '%s ' >>log"}`, word) }

const (
	resultOK     = `{"status":"ok","value":`
	resultPolicy = `{"error":{"code":"policy_denied","detail":{"guard":`
	resultDenied = `{"error":{"code":"capability_denied","detail":"`
)

func TestFramingRunsCallsOnce(t *testing.T) {
	t.Parallel()
	s := newRuledStation(t, contentPolicy)
	session, w := s.open(), s.dialFrames(frame(`{ "type": "heartbeat" }`))
	w.next(framing.Heartbeat)
	token := w.tokens()[0]

	w.write(requestFrame("slow", token, session, "run_command", `{"command":"printf 'slow ' >>log; touch started; sleep 1000"}`))
	awaitPath(t, s.root+"/started")
	w.write(requestFrame("a", token, session, "run_command", logs("a")))
	first := w.response("a", resultOK+`{"exit_code":0,`)
	_, err := s.node.Cancel(t.Context(), "slow")
	testhost.Must(t, err)
	w.response("slow", `{"chunks_received":0,"reason":"the call was cancelled by its caller","status":"cancelled"}`)

	w.write(requestFrame("leak", token, session, "write_file", `{"path":"leak","content":"PLAN-1234"}`))
	w.response("leak", resultPolicy+`"secret-leak","reason":"`)
	expectFile(t, s.root+"/leak", "")
	w.write(requestFrame("lost", token, "another-server", "run_command", logs("lost")))
	w.response("lost", resultPolicy+`"kernel","reason":"you have no session`)
	w.write(requestFrame("a", token, session, "run_command", logs("other")))
	w.response("a", resultPolicy+`"kernel","reason":"the request id has been used`)

	w.write(requestFrame("cut", token, session, "run_command", `{"command":"printf 'cut ' >>log; touch cut; sleep 1000"}`))
	awaitPath(t, s.root+"/cut")
	s.node.kill()
	testhost.Must(t, s.node.start())
	w = s.dialFrames(requestFrame("a", token, "chio-node", "run_command", logs("a")))
	if again := w.response("a", resultOK); again.Receipt.ID != first.Receipt.ID {
		t.Error("the request has a second receipt")
	}
	w.write(requestFrame("cut", token, "chio-node", "run_command", `{"command":"printf 'cut ' >>log; touch cut; sleep 1000"}`))
	w.response("cut", resultPolicy+`"kernel","reason":"security dispatch outcome requires reconciliation: `)
	expectFile(t, s.root+"/log", "slow a cut ")
}

// This test is the peer, so it changes its directory and cannot be parallel.
func TestFramingOpensASessionWhereThePeerWorks(t *testing.T) {
	s := newStation(t, "")
	t.Chdir("/")
	w := s.dialFrames(nil)
	token := w.tokens()[0]
	w.write(requestFrame("wide", token, "chio-node", "run_command", `{"argv":["true"]}`))
	if m := w.response("wide", resultPolicy); m.Receipt.ToolName != "run_command" {
		t.Errorf("the receipt is for %s", m.Receipt.ToolName)
	}

	t.Chdir(s.root)
	outside := testhost.Write(t, s.base+"/private/diary", "kept")
	w.write(requestFrame("a", token, "chio-node", "run_command", `{"command":"printf kept >$HOME/.note; echo x >../private/diary"}`))
	w.response("a", resultOK+`{"exit_code":1,`)
	expectFile(t, outside, "kept")
	w.write(requestFrame("b", token, "chio-node", "run_command", `{"command":"touch started; until [ -e go ]; do sleep 0.01; done; cp $HOME/.note note"}`))
	awaitPath(t, s.root+"/started")
	w.Close()
	testhost.Write(t, s.root+"/go", "")
	await(t, "the connection's session to close", func() bool {
		open, err := s.node.Sessions(t.Context(), false)
		return err == nil && len(open) == 0
	})
	expectFile(t, s.root+"/note", "kept")
	if reply, err := s.node.Reply(t.Context(), "b"); reply.Verdict() != receipt.Allow {
		t.Errorf("the call that its connection left is %+v, %v", reply, err)
	}
}

// dialFramesAs gives this thread alone another user's id while it connects.
func (s *station) dialFramesAs(uid uintptr) *wire {
	become := func(uid uintptr) {
		if _, _, errno := syscall.RawSyscall(syscall.SYS_SETRESUID, 0, uid, 0); errno != 0 {
			s.Fatal(errno)
		}
	}
	runtime.LockOSThread()
	become(uid)
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: s.node.socket})
	become(0)
	runtime.UnlockOSThread()
	testhost.Must(s, err)
	return s.wireOf(conn)
}

func TestFramingKnowsTheCallerByItsCredentials(t *testing.T) {
	testhost.NeedRoot(t)
	const caller, stranger = 61001, 61002
	own := testhost.Dir(t)
	testhost.Must(t, os.Chown(own, caller, caller))
	s := newStation(t, fmt.Sprintf("callers: [{user: '%d', roots: [%s], tools: [run_command]}]", caller, own))
	wide := s.issueToken("--tool", "run_command", "--tool", "write_file")

	w := s.dialFramesAs(caller)
	if lent := w.tokens()[0]; !strings.Contains(lent, "run_command") || strings.Contains(lent, "write_file") {
		t.Errorf("the caller is lent %s", lent)
	}
	w.write(requestFrame("a", wide, "chio-node", "run_command", `{"command":"id -u >log"}`))
	w.response("a", resultOK)
	w.write(requestFrame("b", wide, "chio-node", "write_file", `{"path":"log","content":"wider"}`))
	w.response("b", resultPolicy)
	expectFile(t, own+"/log", fmt.Sprintln(caller))
	w.write(requestFrame("c", wide, s.open(), "run_command", logs("intruder")))
	w.response("c", resultPolicy+`"kernel","reason":"you have no session`)
	expectFile(t, s.root+"/log", "")

	w = s.dialFramesAs(stranger)
	w.write(frame(`{"type":"list_capabilities"}`))
	w.closed("a stranger's frame")
}

func TestFramingTokensOnlyNarrow(t *testing.T) {
	t.Parallel()
	s := newRuledStation(t, "hushspec: \"0.1.0\"\nrules: {velocity: {max_invocations_per_window: 2, window_secs: 86400}}\n")
	session, w, calls := s.open(), s.dialFrames(nil), 0
	send := func(token, word string) string {
		calls++
		w.write(requestFrame(fmt.Sprint(calls), token, session, "run_command", logs(word)))
		return fmt.Sprint(calls)
	}
	brief, good := s.issueToken("--tool", "run_command", "--expires", "1s"), s.issueToken("--tool", "run_command")
	w.response(send(good, "good"), resultOK)
	if listed := w.tokens(); len(listed) != 2 || listed[1] != good {
		t.Errorf("the tokens are %s", listed)
	}
	reader := s.issueToken("--tool", "read_file")
	for word, token := range map[string]string{
		"scope":   reader,
		"forged":  strings.Replace(reader, "read_file", "run_command", 1),
		"proof":   s.issueToken("--tool", "run_command", "--require-proof"),
		"foreign": s.output(chio, "capability", "issue", "--tool", "run_command"),
	} {
		w.response(send(token, word), resultDenied)
	}

	revoked, err := capability.Parse([]byte(good))
	testhost.Must(t, err)
	s.output(chio, "--state-dir", s.node.dir+"/state", "capability", "revoke", revoked.ID)
	id := send(good, "revoked")
	if m := w.next(framing.CapabilityRevoked); m.ID != revoked.ID {
		t.Errorf("%s is said to be revoked", m.ID)
	}
	w.response(id, `{"error":{"code":"capability_revoked"},"status":"err"}`)
	if listed := w.tokens(); len(listed) != 3 || slices.Contains(listed, good) {
		t.Errorf("the tokens are %s", listed)
	}

	// A new token brings no new rate.
	w.response(send(w.tokens()[0], "lent"), resultOK)
	w.response(send(w.tokens()[0], "lent"), resultOK)
	w.response(send(w.tokens()[0], "third"), resultPolicy+`"velocity"`)

	expired, err := capability.Parse([]byte(brief))
	testhost.Must(t, err)
	await(t, "a token to expire", func() bool { return expired.CheckTime(time.Now()) != nil })
	w.response(send(brief, "expired"), `{"error":{"code":"capability_expired"},"status":"err"}`)
	expectFile(t, s.root+"/log", "good lent lent ")
}

func TestFramingCutsOffBadFrames(t *testing.T) {
	t.Parallel()
	s := newStation(t, "")
	session, good, heartbeat := s.open(), s.dialFrames(nil), frame(`{"type":"heartbeat"}`)
	token := good.tokens()[0]
	call := func(id string) []byte { return requestFrame(id, token, session, "run_command", logs("bad")) }
	stalled := s.dialFrames(call("stalled")[:100])

	for name, data := range map[string][]byte{
		"an empty frame":       frame(""),
		"text":                 frame("hello"),
		"a kernel's message":   frame(`{"type":"capability_list","capabilities":[]}`),
		"a repeated key":       frame(`{"type":"heartbeat","type":"heartbeat"}`),
		"a call with no token": requestFrame("b", "null", session, "run_command", logs("bad")),
		"an id of two lines":   call("a\nb"),
		"one byte too many":    binary.BigEndian.AppendUint32(nil, framing.MaxFrame+1),
		"four gigabytes":       {0xff, 0xff, 0xff, 0xff},
	} {
		s.dialFrames(append(data, call("after")...)).closed(name)
	}
	whole := call("truncated")
	binary.BigEndian.PutUint32(whole, uint32(len(whole)))
	truncated := s.dialFrames(whole)
	testhost.Must(t, truncated.CloseWrite())
	truncated.closed("a truncated frame")

	good.write(frame(string(heartbeat[4:]) + strings.Repeat(" ", framing.MaxFrame+4-len(heartbeat))))
	good.next(framing.Heartbeat)
	stalled.closed("a stalled frame")
	// A connection that is quiet between frames for as long is kept, and may close its own half.
	good.write(requestFrame("good", token, session, "run_command", logs("good")))
	testhost.Must(t, good.CloseWrite())
	good.response("good", resultOK)
	good.closed("its last response")
	expectFile(t, s.root+"/log", "good ")
}
