package test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/chio-node/chio-node/client"
	"github.com/chio-node/chio-node/internal/provider"
	"github.com/chio-node/chio-node/internal/provider/providertest"
	"github.com/chio-node/chio-node/internal/testhost"
	"github.com/chio-node/chio-node/internal/vectors"
	"github.com/chio-node/chio-node/receipt"
)

func TestThePublishedCapturesVerify(t *testing.T) {
	t.Parallel()
	d, captures := newDesk(t), vectors.Glob(t, "chio/providers/*.ndjson")
	contract := testhost.Write(t, d.base+"/contract.yaml", "name: weather\nrules: {fixture_contract: {scenario_id: one, required_tool: get_weather, expected_verdict: allow}}")
	if said := d.output(append([]string{chio, "provider", "verify", "--dry-run", "--policy", contract}, captures...)...); !strings.HasSuffix(said, ": 8 receipts validated for policy weather\n") {
		t.Error(said)
	}
}

func (s *station) read(name string) string {
	text, _ := os.ReadFile(s.root + "/" + name)
	return string(text)
}

func TestEachProvidersCallsGetTheSameVerdicts(t *testing.T) {
	t.Parallel()
	s := newStation(t, "policy: builtin:default")
	session, hashes := s.open(), map[string]bool{}
	allowed, denied := [2]string{"run_command", `{"command": "echo >>ran; echo done"}`}, [2]string{"write_file", `{"path": ".env", "content": "x"}`}
	for n, name := range provider.Names() {
		if _, err := s.node.RunTurn(s.Context(), session, name, "", providertest.Response(name, allowed, [2]string{"read_file", "7"})); kindOf(err) != client.Invalid {
			t.Errorf("%s, malformed: %v", name, err)
		}
		response := providertest.Response(name, denied, allowed)
		turn, err := s.node.RunTurn(s.Context(), session, name, name, response)
		testhost.Must(t, err)
		for i, want := range []receipt.Verdict{receipt.Deny, receipt.Allow} {
			r := turn.Receipts[i]
			if hashes[r.Action.ParameterHash] = true; r.Decision.Verdict != want || turn.Calls[i].ReceiptID != r.ID ||
				!strings.Contains(string(r.Metadata), `"request_id":"`+turn.Calls[i].CallID) {
				t.Errorf("%s: %+v", name, turn.Calls[i])
			}
		}
		if told := fmt.Sprintf("%s", turn.Messages); !strings.Contains(told, "chio denied the call") || !strings.Contains(told, `done\`) {
			t.Errorf("%s: %s", name, told)
		}
		again, err := s.node.RunTurn(s.Context(), session, name, name, response)
		if err != nil || fmt.Sprint(again.Messages, again.Calls) != fmt.Sprint(turn.Messages, turn.Calls) || len(s.read("ran")) != n+1 || s.has(".env") {
			t.Errorf("%s, again: %v, after %d runs", name, err, len(s.read("ran")))
		}
	}
	if len(hashes) != 2 {
		t.Errorf("the parameters have the hashes %v", hashes)
	}
	if _, err := s.node.RunTurn(s.Context(), session, "antropic", "", []byte("{}")); kindOf(err) != client.NotFound || !strings.Contains(err.Error(), `"anthropic"`) {
		t.Error(err)
	} else if _, err := s.node.RunTurn(s.Context(), "session-none", "groq", "", providertest.Response("groq", allowed)); kindOf(err) != client.NotFound {
		t.Error(err)
	} else if said := s.output(chio, "--node", s.node.socket, "provider", "tools", "bedrock"); !strings.Contains(said, `"toolSpec"`) {
		t.Error(said)
	}
}

func TestTheExampleAgentLoop(t *testing.T) {
	t.Parallel()
	testhost.NeedPrograms(t, "/usr/bin/python3")
	s := newStation(t, "policy: builtin:default")
	// The model makes two calls, and then repeats what it is told of them.
	model := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request struct {
			Tools    []struct{ Function provider.Tool }
			Messages []struct{ Role, Content string }
		}
		if err := json.NewDecoder(r.Body).Decode(&request); err != nil || len(request.Tools) == 0 || r.URL.Path != "/v1/chat/completions" {
			http.Error(w, "bad request", http.StatusBadRequest)
		} else if len(request.Messages) == 1 {
			_, _ = w.Write(providertest.Response("openai-chat", [2]string{request.Tools[0].Function.Name, `{"path":"notes"}`}, [2]string{"read_file", `{"path":".env"}`}))
		} else {
			told, _ := json.Marshal(fmt.Sprint(request.Messages[2:]))
			_, _ = io.WriteString(w, `{"choices":[{"message":{"content":`+string(told)+`}}]}`)
		}
	}))
	defer model.Close()
	testhost.Write(t, s.root+"/notes", "plain")
	testhost.Write(t, s.root+"/.env", "hidden")
	s.output(chio, "new", s.base+"/loop", "--example", "agent-loop")
	said := s.output("env", "CHIO_NODE="+s.node.socket, "python3", s.base+"/loop/agent.py", model.URL+"/v1", "m", "read them")
	if !strings.Contains(said, `{tool {"content":"plain"`) || !strings.Contains(said, "chio denied the call") || strings.Contains(said, "hidden") {
		t.Error(said)
	}
}
