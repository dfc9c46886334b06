package provider

import (
	"encoding/json"
	"fmt"
)

// This file has OpenAI's Chat Completions, and the forms that come from it.

// chat is also Groq's form, and with named results Mistral's.
type chat struct{ named bool }

type chatCall struct {
	ID, Type string
	Function struct {
		Name      string
		Arguments json.RawMessage
	}
}

// A chatMessage also has the spelling of Mistral's and Cohere's SDKs for TypeScript.
type chatMessage struct {
	Calls      []chatCall      `json:"tool_calls"`
	CamelCalls []chatCall      `json:"toolCalls"`
	Legacy     json.RawMessage `json:"function_call"`
}

type finish struct {
	Reason      json.RawMessage `json:"finish_reason"`
	CamelReason json.RawMessage `json:"finishReason"`
}

func (f finish) reason() json.RawMessage {
	if present(f.Reason) || f.CamelReason == nil {
		return f.Reason
	}
	return f.CamelReason
}

// turn gives a call without an id the one that madeUp returns.
func (m *chatMessage) turn(madeUp func(i int, tool string) string) (t Turn, _ error) {
	if m == nil {
		return t, lacks("message")
	} else if present(m.Legacy) {
		return t, fmt.Errorf("it has a function_call; offer the tools as %q, not as %q", "tools", "functions")
	}
	for i, call := range append(m.Calls, m.CamelCalls...) {
		if call.Type != "" && call.Type != "function" {
			return t, unknownCall(call.Type)
		}
		t.add(call.ID, madeUp(i, call.Function.Name), call.Function.Name, call.Function.Arguments)
	}
	t.camel = len(m.CamelCalls) > 0
	return t, nil
}

func noID(int, string) string { return "" }

func (chat) lift(text []byte) (Turn, error) {
	var response struct {
		ID, Model string
		Choices   []struct {
			Message *chatMessage
			finish
		}
	}
	if err := json.Unmarshal(text, &response); err != nil {
		return Turn{}, err
	}
	choice, err := only(response.Choices, "choices")
	if err != nil {
		return Turn{}, err
	}
	t, err := choice.Message.turn(noID)
	if len(t.Calls) > 0 {
		t.requireReason(choice.reason(), "tool_calls", "stop")
	}
	t.id, t.model = response.ID, response.Model
	return t, err
}

func (c chat) lower(turn *Turn, results []Result) []json.RawMessage {
	idKey := "tool_call_id"
	if turn.camel {
		idKey = "toolCallId"
	}
	return each(turn.Calls, func(i int, call Invocation) object {
		message := object{"role": encode("tool"), idKey: encode(call.givenID), "content": encode(string(results[i].Output))}
		if c.named {
			message["name"] = encode(call.Tool)
		}
		return message
	})
}

func (chat) export(tools []Tool) []json.RawMessage {
	return each(tools, func(_ int, tool Tool) object { return object{"type": encode("function"), "function": encode(tool)} })
}

// cohere is version 2 of its chat.
type cohere struct{ chat }

func (cohere) lift(text []byte) (Turn, error) {
	var response struct {
		ID      string
		Message *chatMessage
		finish
	}
	if err := json.Unmarshal(text, &response); err != nil {
		return Turn{}, err
	}
	t, err := response.Message.turn(noID)
	if len(t.Calls) > 0 {
		t.requireReason(response.reason(), "TOOL_CALL", "COMPLETE", "STOP_SEQUENCE")
	}
	t.id = response.ID
	return t, err
}

// ollama is that of /api/chat.
type ollama struct{ chat }

func (ollama) lift(text []byte) (Turn, error) {
	var response struct {
		Model   string
		Message *chatMessage
		Done    *bool
		Reason  string `json:"done_reason"`
	}
	if err := json.Unmarshal(text, &response); err != nil {
		return Turn{}, err
	}
	t, err := response.Message.turn(func(i int, tool string) string { return fmt.Sprint("ollama_", tool, "_call_", i) })
	if response.Done != nil && !*response.Done {
		return Turn{}, lacks("end")
	}
	if len(t.Calls) > 0 && response.Reason != "" {
		t.requireReason(encode(response.Reason), "stop")
	}
	t.model = response.Model
	return t, err
}

func (ollama) lower(turn *Turn, results []Result) []json.RawMessage {
	return each(turn.Calls, func(i int, call Invocation) object {
		message := object{"role": encode("tool"), "tool_name": encode(call.Tool), "content": encode(string(results[i].Output))}
		if call.givenID != "" {
			message["tool_call_id"] = encode(call.givenID)
		}
		return message
	})
}
