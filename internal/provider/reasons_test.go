package provider

import (
	"strings"
	"testing"

	"github.com/chio-node/chio-node/internal/provider/providertest"
	"github.com/chio-node/chio-node/internal/testhost"
)

// The reasons are all those in the types of each provider's SDK for TypeScript.
func TestOnlyGoodReasonsRun(t *testing.T) {
	for name, c := range map[string]struct{ usual, good, bad string }{
		"anthropic": {`"tool_use","content"`, "tool_use end_turn stop_sequence",
			"max_tokens pause_turn refusal model_context_window_exceeded schema_enforcement_failed server_timeout compaction"},
		"bedrock": {`"tool_use"`, "tool_use end_turn stop_sequence",
			"content_filtered guardrail_intervened malformed_model_output malformed_tool_use max_tokens model_context_window_exceeded"},
		"gemini": {`"STOP"`, "STOP", "FINISH_REASON_UNSPECIFIED MAX_TOKENS SAFETY RECITATION LANGUAGE OTHER BLOCKLIST " +
			"PROHIBITED_CONTENT SPII MALFORMED_FUNCTION_CALL IMAGE_SAFETY UNEXPECTED_TOOL_CALL TOO_MANY_TOOL_CALLS " +
			"IMAGE_PROHIBITED_CONTENT NO_IMAGE IMAGE_RECITATION IMAGE_OTHER CONTINUATION"},
		"mistral": {`"tool_calls","message"`, "tool_calls stop", "length model_length error content_filter function_call"},
		"cohere":  {`"TOOL_CALL"`, "TOOL_CALL COMPLETE STOP_SEQUENCE", "MAX_TOKENS ERROR TIMEOUT"},
		"ollama":  {`"stop"`, "stop", "length load unload"},
	} {
		response := string(providertest.Response(name, [2]string{"t", "{}"}))
		usual, _, _ := strings.Cut(c.usual, ",")
		runs := func(reason string) bool {
			turn, err := providers[name].Lift([]byte(strings.Replace(response, c.usual, strings.Replace(c.usual, usual, reason, 1), 1)))
			return err == nil && len(turn.Calls) == 1
		}
		for reason := range strings.FieldsSeq(c.good + " " + c.bad + " a_new_reason") {
			if want := strings.Contains(" "+c.good+" ", " "+reason+" "); runs(`"`+reason+`"`) != want {
				t.Errorf("%s, %s: got %v", name, reason, !want)
			}
		}
		if name != "ollama" && runs("null") {
			t.Errorf("%s runs a piece of a stream", name)
		}
	}
}

func TestUnfinishedResponsesAndUnknownCallsAreErrors(t *testing.T) {
	const function = `{"type":"function_call","call_id":"a","name":"t","arguments":"{}"}`
	output := func(item string) string { return `{"status":"completed","output":[` + function + `,` + item + `]}` }
	for _, c := range [][3]string{
		{"openai", output(`{"type":"web_search_call"},{"type":"reasoning"},{"type":"a_new_note"}`), ""},
		{"openai", output(`{"type":"shell_call","call_id":"b"},{"type":"shell_call_output","call_id":"b"}`), ""},
		{"openai", output(`{"type":"tool_search_call","execution":"server"}`), ""},
		{"openai", output(`{"type":"shell_call","call_id":"b"}`), "shell_call"},
		{"openai", output(`{"type":"custom_tool_call","call_id":"b"}`), "custom_tool_call"},
		{"openai", output(`{"type":"mcp_approval_request"}`), "mcp_approval_request"},
		{"openai", output(`{"type":"a_new_call"}`), "a_new_call"},
		{"openai", `{"status":"cancelled","output":[` + function + `]}`, "cancelled"},
		{"openai", `{"status":"incomplete","output":[` + function + `]}`, "incomplete"},
		{"openai", `{"status":"failed","output":[` + function + `]}`, "failed"},
		{"openai", `{"status":"queued","output":[]}`, "queued"},
		{"ollama", `{"done":false,"message":{"tool_calls":[{"function":{"name":"t"}}]}}`, "streaming"},
		{"anthropic", `{"stop_reason":"tool_use","content":[{"type":"a_new_use","id":"a","input":{}}]}`, "a_new_use"},
		{"bedrock", `{"output":{"message":{"content":[{"toolUse":{"type":"new","toolUseId":"a","name":"t"}}]}}}`, `"new"`},
	} {
		turn, err := providers[c[0]].Lift([]byte(c[1]))
		if c[2] == "" && len(turn.Calls) != 1 || c[2] != "" && (err == nil || !strings.Contains(err.Error(), c[2])) {
			t.Errorf("%s: got %v, %v", c[1], turn.Calls, err)
		}
	}
}

func TestAResultIsSpelledAsItsCallWas(t *testing.T) {
	for _, name := range []string{"cohere", "mistral"} {
		response := string(providertest.Response(name, [2]string{"t", "{}"}))
		turn, err := providers[name].Lift([]byte(strings.Replace(response, `"tool_calls":`, `"toolCalls":`, 1)))
		testhost.Must(t, err)
		if got := string(turn.Lower([]Result{Failure("")})[0]); !strings.Contains(got, `"toolCallId":"c0"`) || strings.Contains(got, "_id") {
			t.Errorf("%s: got %s", name, got)
		}
	}
}
