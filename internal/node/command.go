package node

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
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
	process.Env, process.Dir, process.Timeout = s.launch.Env, s.launch.Dir, s.launch.Timeout
	params, _ := json.Marshal(struct {
		Argv []string `json:"argv"`
		Dir  string   `json:"cwd"`
	}{process.Argv, process.Dir})
	lossy := !utf8.ValidString(process.Dir) || slices.ContainsFunc(process.Argv, func(word string) bool { return !utf8.ValidString(word) })
	return Call{Server: hostServer, Tool: "run_command", Params: params, process: &process, screen: screen, lossy: lossy}
}

// A cageServer serves the host's native tools.
type cageServer struct{ *Session }

// Terms counts a cage as basic assurance, unless a layer is waived.
func (s cageServer) Terms(string) (capability.Tier, *capability.Amount) {
	if len(s.confinement.Waived) > 0 {
		return capability.None, nil
	}
	return capability.Basic, nil
}

// Invoke gives the tool's streams straight to the caller, so the output is its exit status alone.
func (s cageServer) Invoke(ctx context.Context, in *Invocation) (json.RawMessage, error) {
	if in.process == nil {
		return nil, &Refusal{KernelGuard, fmt.Errorf("the server %s has no tool %.200q", hostServer, in.Tool)}
	}
	failure := s.Refusal()
	if failure == nil {
		failure = s.run(ctx, in)
	}
	switch {
	case errors.Is(failure, cage.ErrUncertain):
		return nil, failure
	case errors.As(failure, new(*NetworkError)):
		return nil, &Refusal{BrokerGuard, failure}
	case failure != nil:
		return nil, &Refusal{CageGuard, failure}
	}
	return fmt.Appendf(nil, `{"exit_code":%d}`, ExitStatus(&in.reply.Result)), nil
}

func (s cageServer) run(ctx context.Context, in *Invocation) (failure error) {
	process, en, reply := *in.process, in.entry, in.reply
	streams := s.guardOutput(&process, in.screen)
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
		en.noteSanitized(stream.Kinds())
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

// guardOutput puts the sanitiser between a process and its caller.
func (s cageServer) guardOutput(process *cage.Call, screen Screen) (streams []policy.Stream) {
	if !s.pipeline().InspectsOutput() {
		return nil
	}
	guard := func(to io.Writer, patience time.Duration) io.Writer {
		if to == nil {
			return nil
		}
		streams = append(streams, s.pipeline().SanitizeStream(to, patience))
		return streams[len(streams)-1]
	}
	if screen != nil {
		screen.Filter(func(to io.Writer) io.Writer { return guard(to, terminalPatience) })
	}
	shared := process.Stdout != nil && reflect.ValueOf(process.Stdout).Comparable() && process.Stdout == process.Stderr
	if process.Stdout = guard(process.Stdout, pipePatience); shared {
		process.Stderr = process.Stdout
	} else {
		process.Stderr = guard(process.Stderr, pipePatience)
	}
	return streams
}
