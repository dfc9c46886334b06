package client

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"

	"github.com/chio-node/chio-node/capability"
	"github.com/chio-node/chio-node/receipt"
)

// A Call asks for one run of a tool.
type Call struct {
	// RequestID belongs to the caller, and is run once at most. The node makes one up if it is empty.
	RequestID string          `json:"request_id,omitempty"`
	Tool      string          `json:"tool"`
	Params    json.RawMessage `json:"params,omitempty"`
	// Background has the node answer as soon as the call is under way.
	Background bool `json:"background,omitempty"`
	// Capability, a token of the node's, narrows what the session may do.
	Capability *capability.Token `json:"capability,omitempty"`
	Proof      *capability.Proof `json:"proof,omitempty"`
}

// Command returns the call of run_command that runs a program without a shell.
func Command(requestID string, argv ...string) Call {
	params, _ := json.Marshal(map[string][]string{"argv": argv})
	return Call{RequestID: requestID, Tool: "run_command", Params: params}
}

// A State says how far a call has come.
type State string

// The states.
const (
	AwaitingApproval State = "awaiting_approval"
	Running          State = "running"
	Finished         State = "finished"
)

// A Reply tells of a call. All but its first two fields are empty until the call has finished.
type Reply struct {
	RequestID string           `json:"request_id"`
	State     State            `json:"state"`
	Receipt   *receipt.Receipt `json:"receipt,omitempty"`
	// Output is there if the verdict is allow, unless it has expired.
	Output        json.RawMessage `json:"output,omitempty"`
	OutputExpired bool            `json:"output_expired,omitempty"`
	// Denial says in plain words why the verdict is not allow.
	Denial string `json:"denial,omitempty"`
	// Finding is the operator's, on a call whose outcome was unknown.
	Finding *receipt.Receipt `json:"finding,omitempty"`
}

// Verdict is empty until the call has finished.
func (r *Reply) Verdict() receipt.Verdict {
	if r.Receipt == nil || r.Receipt.Decision == nil {
		return ""
	}
	return r.Receipt.Decision.Verdict
}

// Explanation tells a model why a finished call has no output. It is empty for an allow.
func (r *Reply) Explanation() string {
	switch r.Verdict() {
	case "", receipt.Allow:
		return ""
	case receipt.Deny:
		return "chio denied the call: " + r.Denial + " (receipt " + r.Receipt.ID + ")"
	default:
		return "chio: the call did not finish, and may have had its effect: " + r.Denial + " (receipt " + r.Receipt.ID + ")"
	}
}

// ToolFailed reports whether the output of one of the node's tools has an error, or a status other than 0.
func (r *Reply) ToolFailed() bool {
	var output CommandOutput
	_ = json.Unmarshal(r.Output, &output)
	return output.ExitCode != 0 || output.Error != ""
}

// CommandOutput is the output of run_command, and of an operator's tools.
type CommandOutput struct {
	ExitCode int    `json:"exit_code"`
	Stdout   string `json:"stdout"`
	Stderr   string `json:"stderr"`
	// These count the bytes that are missing from the middle of a long stream.
	StdoutOmitted int64 `json:"stdout_omitted,omitempty"`
	StderrOmitted int64 `json:"stderr_omitted,omitempty"`
	// These have the bytes of a stream that is not UTF-8.
	StdoutBytes []byte `json:"stdout_base64,omitempty"`
	StderrBytes []byte `json:"stderr_base64,omitempty"`
	TimedOut    bool   `json:"timed_out,omitempty"`
	// Killed names processes that outlived the command, and were ended.
	Killed []string `json:"killed,omitempty"`
	// Error says why the program did not start.
	Error string `json:"error,omitempty"`
}

// An Event is a piece of a call's output, or last of all its reply.
type Event struct {
	Stream string `json:"stream,omitempty"` // stdout or stderr
	Data   string `json:"data,omitempty"`
	// Skipped counts the bytes before this piece that the follower was too slow for.
	Skipped int64  `json:"skipped,omitempty"`
	Reply   *Reply `json:"reply,omitempty"`
	Error   *Error `json:"error,omitempty"`
}

// Call returns once the call has its receipt, unless it is for the background. The call
// runs on if ctx ends.
func (c *Client) Call(ctx context.Context, session string, call Call) (Reply, error) {
	return send[Reply](ctx, c, http.MethodPost, "/v1/sessions/"+url.PathEscape(session)+"/calls", call)
}

func callPath(requestID string) string { return "/v1/calls/" + url.PathEscape(requestID) }

// Reply returns that of an earlier call, as it stands.
func (c *Client) Reply(ctx context.Context, requestID string) (Reply, error) {
	return get[Reply](ctx, c, callPath(requestID))
}

// Cancel ends a call unless it has finished, and returns its reply.
func (c *Client) Cancel(ctx context.Context, requestID string) (Reply, error) {
	return decode[Reply](c.do(ctx, http.MethodDelete, callPath(requestID), nil)) //nolint:bodyclose // decode does.
}

// Follow copies a call's output from its beginning as it comes, and returns its reply.
func (c *Client) Follow(ctx context.Context, requestID string, stdout, stderr io.Writer) (Reply, error) {
	response, err := c.do(ctx, http.MethodGet, callPath(requestID)+"/output", nil)
	if err != nil {
		return Reply{}, err
	}
	defer response.Body.Close()
	for events := json.NewDecoder(response.Body); err == nil; {
		var event Event
		switch err = events.Decode(&event); {
		case errors.Is(err, io.EOF):
			err = io.ErrUnexpectedEOF
		case event.Reply != nil:
			return *event.Reply, nil
		case event.Error != nil:
			err = event.Error
		case event.Stream == "stdout":
			_, err = io.WriteString(stdout, event.Data)
		case event.Stream == "stderr":
			_, err = io.WriteString(stderr, event.Data)
		}
	}
	return Reply{}, err
}
