package node

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"time"
	"unicode/utf8"

	"github.com/chio-node/chio-node/cage"
	"github.com/chio-node/chio-node/capability"
	"github.com/chio-node/chio-node/policy"
)

// Command returns the call that runs a process in the session's cage. The session
// supplies its environment, directory and timeout. The screen is nil without a terminal.
func (s *Session) Command(process cage.Call, screen Screen) Call {
	call := s.Process("run_command", nil, process, nil)
	process = *call.process
	call.Params = CommandParams(process.Argv, process.Dir)
	call.lossy = !utf8.ValidString(process.Dir) || slices.ContainsFunc(process.Argv, func(word string) bool { return !utf8.ValidString(word) })
	call.screen = screen
	return call
}

// CommandParams returns the parameters of a [Session.Command].
func CommandParams(argv []string, dir string) json.RawMessage {
	params, _ := json.Marshal(struct {
		Argv []string `json:"argv"`
		Dir  string   `json:"cwd"`
	}{argv, dir})
	return params
}

// An Outputter makes a call's output of how its process ended, and of what that wrote.
type Outputter func(*cage.Result) json.RawMessage

// Process is like [Session.Command] for any tool that a process serves. Its directory may be
// relative to the session's, and its timeout can only be shorter.
func (s *Session) Process(tool string, params json.RawMessage, process cage.Call, output Outputter) Call {
	process.Env, process.Umask = s.launch.Env, s.launch.Umask
	if process.Dir == "" {
		process.Dir = s.launch.Dir
	} else if !filepath.IsAbs(process.Dir) && s.launch.Dir != "" {
		process.Dir = s.launch.Dir + "/" + process.Dir
	}
	if process.Dir != s.launch.Dir {
		process.Env = slices.DeleteFunc(slices.Clone(process.Env), func(variable string) bool { return strings.HasPrefix(variable, "PWD=") })
	}
	if limit := s.launch.Timeout; limit > 0 {
		process.Timeout = min(limit, cmp.Or(process.Timeout, limit))
	}
	return Call{Server: HostServer, Tool: tool, Params: params, process: &process, output: output}
}

// Unfiltered says that the process's stdout holds messages, which the guard of outputs is given one by one.
func (c *Call) Unfiltered() { c.unfiltered = true }

// A cageServer serves the host's native tools.
type cageServer struct{ *Session }

// Terms counts a cage as basic assurance, unless a layer is waived.
func (s cageServer) Terms(string) (capability.Tier, *capability.Amount) {
	if len(s.confinement.Waived) > 0 {
		return capability.None, nil
	}
	return capability.Basic, nil
}

// Invoke has the exit status for an output, unless the call makes its own.
func (s cageServer) Invoke(ctx context.Context, in *Invocation) (json.RawMessage, error) {
	if in.process == nil {
		return nil, &Refusal{KernelGuard, fmt.Errorf("the server %s has no tool %.200q", HostServer, in.Tool)}
	}
	failure := s.Refusal()
	if failure == nil {
		failure = s.run(ctx, in)
	}
	switch {
	case errors.Is(failure, cage.ErrUncertain):
		return nil, failure
	case ctx.Err() != nil && errors.Is(failure, ctx.Err()):
		return nil, cmp.Or(cancellation(ctx), ErrCancelled)
	case errors.As(failure, new(*NetworkError)):
		return nil, &Refusal{BrokerGuard, failure}
	case failure != nil:
		return nil, &Refusal{CageGuard, failure}
	case in.output != nil:
		return in.output(&in.reply.Result), nil
	}
	return fmt.Appendf(nil, `{"exit_code":%d}`, ExitStatus(&in.reply.Result)), nil
}

func (s cageServer) run(ctx context.Context, in *Invocation) (failure error) {
	process, en, reply := *in.process, in.entry, in.reply
	streams := s.guardOutput(&process, &in.Call)
	process.Refused = in.engine.kernelObserver(en)
	s.network.enter(in.engine, en)
	reply.Result, failure = s.cage.Run(ctx, process)
	if in.screen != nil {
		in.screen.Close()
	}
	for _, stream := range streams {
		// A writer that is stuck would hold the stream too.
		if reply.Result.OutputErr == nil {
			if err := stream.Close(); !errors.Is(err, syscall.EPIPE) {
				reply.Result.OutputErr = err
			}
		}
		if kinds := stream.Kinds(); len(kinds) > 0 {
			en.noteSanitized(kinds)
			en.Metadata.Policy.Altered = append(en.Metadata.Policy.Altered, stream.descriptors...)
		}
	}
	var unrecorded error
	if reply.Traffic, unrecorded = s.network.leave(en); unrecorded != nil {
		failure = errors.Join(failure, fmt.Errorf("%w: not all of its requests have a receipt: %w", cage.ErrUncertain, unrecorded))
	}
	if en.Metadata.Network = reply.Traffic; reply.Result.Ending != "" {
		en.Metadata.Execution = describeExecution(&reply.Result)
	}
	return failure
}

// How long the rest of a line is waited for. At a terminal, that delays each echo of a key.
const (
	pipePatience     = time.Second
	terminalPatience = 10 * time.Millisecond
)

// A Screen shows what a process writes to its terminal.
type Screen interface {
	// Filter puts a writer before the screen, and Close returns once that has been given all.
	Filter(wrap func(screen io.Writer) io.Writer)
	Close()
}

// A guardedStream is the sanitiser on one way out of a process.
type guardedStream struct {
	policy.Stream
	// descriptors are those of the process that lead to it. Its terminal has none.
	descriptors []int
}

// guardOutput puts the sanitiser between a process and its caller.
func (s cageServer) guardOutput(process *cage.Call, call *Call) (streams []guardedStream) {
	if !s.pipeline().InspectsOutput() || process.FileTool {
		return nil
	}
	guard := func(to io.Writer, patience time.Duration, descriptors ...int) io.Writer {
		if to == nil {
			return nil
		}
		stream := s.pipeline().SanitizeStream(to, patience)
		streams = append(streams, guardedStream{stream, descriptors})
		return stream
	}
	process.Pipes = slices.Clone(process.Pipes)
	for i, pipe := range process.Pipes {
		process.Pipes[i].To = guard(pipe.To, pipePatience, pipe.Number)
	}
	if call.unfiltered {
		process.Stderr = guard(process.Stderr, pipePatience, syscall.Stderr)
		return streams
	}
	if call.screen != nil {
		call.screen.Filter(func(to io.Writer) io.Writer { return guard(to, terminalPatience) })
	}
	if process.Stdout != nil && reflect.ValueOf(process.Stdout).Comparable() && process.Stdout == process.Stderr {
		process.Stdout = guard(process.Stdout, pipePatience, syscall.Stdout, syscall.Stderr)
		process.Stderr = process.Stdout
		return streams
	}
	process.Stdout = guard(process.Stdout, pipePatience, syscall.Stdout)
	process.Stderr = guard(process.Stderr, pipePatience, syscall.Stderr)
	return streams
}
