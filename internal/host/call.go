package host

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"

	"github.com/chio-node/chio-node/cage"
	"github.com/chio-node/chio-node/client"
	"github.com/chio-node/chio-node/internal/filetools"
	"github.com/chio-node/chio-node/internal/node"
)

// Tools lists those that a caller may use.
func (h *Host) Tools(c *Caller) []client.Tool {
	listed := []client.Tool{}
	for _, tool := range h.regime.Load().allowance(c).catalogue() {
		listed = append(listed, tool.Tool)
	}
	decoys, _ := h.engine.LiveDecoys(context.Background()) // A failure refuses each call.
	for _, d := range decoys.Shown(client.DecoyTool, "") {
		listed = append(listed, client.Tool{Name: d.Name, Description: d.Text, InputSchema: json.RawMessage(`{"type":"object"}`)})
	}
	return listed
}

// Tools lists those that the session offers now.
func (s *Session) Tools() []client.Tool { return s.host.Tools(s.caller) }

// Call is like [Host.Submit], but returns the reply, and cancels the call if ctx ends.
func (s *Session) Call(ctx context.Context, call client.Call) (client.Reply, error) {
	f, err := s.host.Submit(ctx, s.caller, s.id, &call)
	if err != nil {
		return client.Reply{}, err
	}
	defer context.AfterFunc(ctx, f.Cancel)()
	return f.Wait(context.WithoutCancel(ctx))
}

// prepare returns what serves a request, with the cell to run it in.
func (s *Session) prepare(ctx context.Context, regime *regime, r *request, feed *feed) (*cell, node.Call) {
	tool, err := regime.allowance(s.caller).catalogue().Find(r.tool)
	var process cage.Call
	if err == nil {
		process, err = tool.Process(r.params)
	}
	if err != nil || tool.Defined == nil {
		tool = nil
	}
	c := s.acquire(ctx, regime, tool)
	if err != nil && c.Unbuilt() == nil {
		return c, node.Call{Server: r.server, Tool: r.tool, Params: r.params, Refusal: &node.Refusal{Guard: node.KernelGuard, Err: err}}
	} else if process.FileTool {
		output := &boundedBuffer{}
		process.Stdout = output
		return c, c.Process(r.tool, r.params, process, func(result *cage.Result) json.RawMessage { return fileOutput(result, output.Bytes()) })
	}
	stdout, stderr := &stream{name: "stdout", feed: feed}, &stream{name: "stderr", feed: feed}
	process.Stdout, process.Stderr = stdout, stderr
	return c, c.Process(r.tool, r.params, process, func(result *cage.Result) json.RawMessage {
		return commandOutput(result, process.Argv[0], stdout, stderr)
	})
}

// maxFileOutput is above all that a file tool writes. The init is not trusted to keep to it.
const maxFileOutput = 32 << 20

type boundedBuffer struct{ buffer bytes.Buffer }

func (b *boundedBuffer) Bytes() []byte { return b.buffer.Bytes() }

func (b *boundedBuffer) Write(data []byte) (int, error) {
	if b.buffer.Len()+len(data) > maxFileOutput {
		return 0, bytes.ErrTooLarge
	}
	return b.buffer.Write(data)
}

func fileOutput(result *cage.Result, written []byte) json.RawMessage {
	if result.Ending == cage.Exited && result.OutputErr == nil && json.Valid(written) {
		return bytes.TrimSpace(written)
	}
	failure, _ := json.Marshal(filetools.Failure{Error: fmt.Sprintf("the tool did not finish: it ended as %s", result.Ending)})
	return failure
}

func commandOutput(result *cage.Result, program string, stdout, stderr *stream) json.RawMessage {
	o := client.CommandOutput{ExitCode: node.ExitStatus(result), TimedOut: result.Ending == cage.TimedOut}
	o.Killed = result.Killed.Names
	o.Stdout, o.StdoutBytes, o.StdoutOmitted = stdout.finish()
	if o.Stderr, o.StderrBytes, o.StderrOmitted = stderr.finish(); result.Cause != nil {
		o.Error = fmt.Sprintf("cannot run %.1000s: %v", program, result.Cause)
	}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(o)
	return bytes.TrimSpace(text.Bytes())
}
