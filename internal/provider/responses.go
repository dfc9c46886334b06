package provider

import (
	"encoding/json"
	"slices"
	"strings"
)

// responses is OpenAI's Responses API.
type responses struct{}

type responseItem struct {
	Type, Name, Namespace, Status, Execution string
	CallID                                   string `json:"call_id"`
	Arguments                                json.RawMessage
}

// hostedCalls are those that OpenAI carries out itself.
var hostedCalls = []string{
	"web_search_call", "file_search_call", "code_interpreter_call", "image_generation_call", "mcp_call", "program",
}

// awaitsCaller reports whether an item that is no function asks the caller to do something.
func (item *responseItem) awaitsCaller(all []responseItem) bool {
	isAnswer := func(other responseItem) bool {
		return item.CallID != "" && other.CallID == item.CallID && strings.HasSuffix(other.Type, "_output")
	}
	if slices.Contains(hostedCalls, item.Type) || item.Execution == "server" || slices.ContainsFunc(all, isAnswer) {
		return false
	}
	return item.CallID != "" || strings.HasSuffix(item.Type, "_call") || strings.HasSuffix(item.Type, "_request")
}

func (responses) lift(text []byte) (t Turn, _ error) {
	var response struct {
		ID, Model, Status string
		Output            []responseItem
	}
	if err := json.Unmarshal(text, &response); err != nil {
		return t, err
	}
	if response.Output == nil {
		return t, lacks("output or choices")
	}
	t.id, t.model = response.ID, response.Model
	// A response that is still being made may yet get calls.
	if response.Status == "queued" || response.Status == "in_progress" {
		t.cutShort = response.Status
	}
	for _, item := range response.Output {
		if item.Type != "function_call" {
			if item.awaitsCaller(response.Output) {
				return t, unknownCall(item.Type)
			}
			continue
		}
		t.add(item.CallID, "", qualified(item.Namespace, item.Name), item.Arguments)
		for _, status := range []string{item.Status, response.Status} {
			if status != "" && status != "completed" {
				t.cutShort = status
			}
		}
	}
	return t, nil
}

func (responses) lower(turn *Turn, results []Result) []json.RawMessage {
	return each(turn.Calls, func(i int, call Invocation) object {
		return object{"type": encode("function_call_output"), "call_id": encode(call.givenID), "output": encode(string(results[i].Output))}
	})
}

// export turns strict off, under which every parameter would be required.
func (responses) export(tools []Tool) []json.RawMessage {
	return each(tools, func(_ int, tool Tool) object {
		return object{"type": encode("function"), "name": encode(tool.Name), "description": encode(tool.Description), "parameters": tool.Parameters, "strict": encode(false)}
	})
}
