package provider

import (
	"encoding/json"
	"strings"
)

// anthropic is its Messages API.
type anthropic struct{}

func (anthropic) lift(text []byte) (t Turn, _ error) {
	var response struct {
		ID, Model string
		Reason    json.RawMessage `json:"stop_reason"`
		Content   []struct {
			Type, ID, Name string
			Toolset        string `json:"toolset_name"`
			Input          json.RawMessage
		}
	}
	if err := json.Unmarshal(text, &response); err != nil {
		return t, err
	} else if t.id, t.model = response.ID, response.Model; response.Content == nil {
		return t, lacks("content")
	}
	for _, block := range response.Content {
		switch {
		case block.Type == "tool_use":
			t.add(block.ID, "", qualified(block.Toolset, block.Name), block.Input)
			t.requireReason(response.Reason, "tool_use", "end_turn", "stop_sequence")
		case block.Type == "server_tool_use" || block.Type == "mcp_tool_use":
			// Anthropic has carried these out itself.
		case present(block.Input) || strings.HasSuffix(block.Type, "_use"):
			return t, unknownCall(block.Type)
		}
	}
	return t, nil
}

func (anthropic) lower(turn *Turn, results []Result) []json.RawMessage {
	return fromUser("content", each(turn.Calls, func(i int, call Invocation) object {
		return object{
			"type": encode("tool_result"), "tool_use_id": encode(call.givenID), "is_error": encode(results[i].Failed),
			"content": encode([]object{{"type": encode("text"), "text": encode(string(results[i].Output))}}),
		}
	}))
}

func (anthropic) export(tools []Tool) []json.RawMessage {
	return each(tools, func(_ int, tool Tool) object {
		return object{"name": encode(tool.Name), "description": encode(tool.Description), "input_schema": tool.Parameters}
	})
}
