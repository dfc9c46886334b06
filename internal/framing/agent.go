package framing

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/chio-node/chio-node/capability"
	"github.com/chio-node/chio-node/internal/canonical"
)

// A Type is a message's tag.
type Type string

// The types that an agent sends. The kernel sends heartbeats too.
const (
	ToolCallRequest  Type = "tool_call_request"
	ListCapabilities Type = "list_capabilities"
	Heartbeat        Type = "heartbeat"
)

// maxName bounds a request's id, and the names of its server and tool.
const maxName = 256

// An AgentMessage has all of its other fields if it is a [ToolCallRequest], and else none.
type AgentMessage struct {
	Type   Type              `json:"type"`
	ID     string            `json:"id,omitempty"`
	Token  *capability.Token `json:"capability_token,omitempty"`
	Server string            `json:"server_id,omitempty"`
	Tool   string            `json:"tool,omitempty"`
	Params json.RawMessage   `json:"params,omitempty"`
}

// ParseAgent takes members by their exact names and ignores the rest, those of
// approvals included. It refuses a text that two readers could take differently.
func ParseAgent(text []byte) (m AgentMessage, err error) {
	if text, err = canonical.Transform(text); err != nil {
		return m, err
	}
	var members map[string]json.RawMessage
	if json.Unmarshal(text, &members) != nil || json.Unmarshal(members["type"], &m.Type) != nil {
		return AgentMessage{}, errors.New("the message has no type")
	}
	if m.Type == ListCapabilities || m.Type == Heartbeat {
		return m, nil
	} else if m.Type != ToolCallRequest {
		return AgentMessage{}, fmt.Errorf("an agent sends no message of the type %.80q", m.Type)
	}
	for name, value := range map[string]*string{"id": &m.ID, "server_id": &m.Server, "tool": &m.Tool} {
		if json.Unmarshal(members[name], value) != nil || *value == "" || len(*value) > maxName {
			return AgentMessage{}, fmt.Errorf("a request's %s must be a string of 1 to %d bytes", name, maxName)
		}
	}
	if m.Params = members["params"]; m.Params == nil {
		return AgentMessage{}, errors.New("the request has no params")
	}
	token, err := capability.Parse(members["capability_token"])
	if err != nil {
		return AgentMessage{}, err
	}
	m.Token = &token
	return m, nil
}
