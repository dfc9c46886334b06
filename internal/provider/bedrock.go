package provider

import (
	"cmp"
	"encoding/json"
)

// bedrock is its Converse API.
type bedrock struct{}

func (bedrock) lift(text []byte) (t Turn, _ error) {
	var response struct {
		StopReason json.RawMessage
		Output     struct {
			Message *struct {
				Content []struct {
					ToolUse *struct {
						ToolUseID, Name, Type string
						Input                 json.RawMessage
					}
				}
			}
		}
	}
	if err := json.Unmarshal(text, &response); err != nil {
		return t, err
	} else if response.Output.Message == nil {
		return t, lacks("output.message")
	}
	for _, block := range response.Output.Message.Content {
		use := block.ToolUse
		if use == nil || use.Type == "server_tool_use" {
			continue
		}
		if use.Type != "" && use.Type != "tool_use" {
			return t, unknownCall(use.Type)
		}
		t.add(use.ToolUseID, "", use.Name, use.Input)
	}
	if len(t.Calls) > 0 || isAmong(response.StopReason, "malformed_tool_use") {
		t.requireReason(response.StopReason, "tool_use", "end_turn", "stop_sequence")
	}
	return t, nil
}

func (bedrock) lower(turn *Turn, results []Result) []json.RawMessage {
	return fromUser("content", each(turn.Calls, func(i int, call Invocation) object {
		status := "success"
		if results[i].Failed {
			status = "error"
		}
		return object{"toolResult": encode(object{"toolUseId": encode(call.givenID), "content": encode([]object{{"json": results[i].Output}}), "status": encode(status)})}
	}))
}

// export gives a tool without a description its name for one, as an empty one is refused.
func (bedrock) export(tools []Tool) []json.RawMessage {
	return each(tools, func(_ int, tool Tool) object {
		return object{"toolSpec": encode(object{
			"name": encode(tool.Name), "description": encode(cmp.Or(tool.Description, tool.Name)), "inputSchema": encode(object{"json": tool.Parameters}),
		})}
	})
}
