package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/chio-node/chio-node/client"
	"github.com/chio-node/chio-node/ingress"
	"github.com/chio-node/chio-node/internal/advice"
	"github.com/chio-node/chio-node/internal/forward"
	"github.com/chio-node/chio-node/internal/jsonlines"
)

// lineFaults counts the lines that were not taken.
type lineFaults int

func (f *lineFaults) add(line int, message string) {
	*f++
	remark("line %d: %s", line, message)
}

func (f lineFaults) status() error {
	if f > 0 {
		return exitStatus(1)
	}
	return nil
}

func submitCommand(g *globals) *cobra.Command {
	return &cobra.Command{
		Use:   "submit [FILE]",
		Short: "Send signed events to the node",
		Long: `Send one signed event a line, from FILE or stdin. A line that is refused is
reported by its number, and the others are kept. The exit status is 0 only if all are.`,
		Example: "  chio event submit events.jsonl",
		Args:    cobra.MaximumNArgs(1),
		RunE: linked(g, func(ctx context.Context, l *link, args []string) error {
			s := sender{link: l, convert: func(line []byte) ([]byte, error) { return line, nil }}
			return s.run(ctx, append(args, "-")[0], g.json)
		}),
	}
}

func forwardCommand(g *globals) *cobra.Command {
	var producer producerFlags
	var format string
	command := &cobra.Command{
		Use:   "forward [FILE] --format falco|tetragon --key FILE --producer ID --key-id ID",
		Short: "Sign another detector's JSON lines, and send them to the node",
		Long: `Turn each JSON line of Falco or Tetragon, from FILE or stdin, into a signed event, and
send it. One about a process in a session is attributed to that, which takes an operator.
If the node is away, this waits for it for five minutes.`,
		Example: "  tetra getevents | chio event forward --format tetragon --key edr.key --producer edr --key-id edr-1",
		Args:    cobra.MaximumNArgs(1), DisableFlagsInUseLine: true,
		RunE: func(command *cobra.Command, args []string) (err error) {
			ctx, s := command.Context(), sender{patience: 5 * time.Minute}
			converter, err := forward.New(format, func(ctx context.Context, p client.Process) (ingress.Subject, error) {
				return persist(s.patience, func() (ingress.Subject, error) { return s.link.Attribute(ctx, p) })
			})
			if err = cmp.Or(err, producer.load(g)); err == nil {
				s.link, err = g.requireLink(ctx)
			}
			if err != nil {
				return err
			}
			s.convert = func(line []byte) ([]byte, error) {
				body, err := converter.Convert(ctx, line)
				if body == nil || err != nil {
					return nil, err
				}
				event, err := producer.sign(body)
				if err != nil {
					return nil, forward.LineError{Err: err}
				}
				return json.Marshal(event)
			}
			return s.run(ctx, append(args, "-")[0], g.json)
		},
	}
	producer.register(command)
	command.Flags().StringVar(&format, "format", "", "the lines' `FORMAT`: "+strings.Join(forward.Formats, " or "))
	for _, name := range []string{"format", "producer", "key-id"} {
		_ = command.MarkFlagRequired(name)
	}
	_ = command.RegisterFlagCompletionFunc("format", cobra.FixedCompletions(forward.Formats, cobra.ShellCompDirectiveNoFileComp))
	return command
}

// persist tries again while the node is away, or cannot write.
func persist[T any](patience time.Duration, try func() (T, error)) (T, error) {
	for began, told := time.Now(), false; ; time.Sleep(250 * time.Millisecond) {
		value, err := try()
		if refusal, refused := errors.AsType[*client.Error](err); err == nil || refused && refusal.Kind != client.Unavailable || time.Since(began) >= patience {
			return value, err
		} else if !told {
			told = true
			remark("waiting for the node: %s", advice.OneLine(err))
		}
	}
}

// A sender sends what has been read so far whenever its input pauses.
type sender struct {
	link     *link
	patience time.Duration
	// convert returns nothing for a line that is no event.
	convert func(line []byte) ([]byte, error)

	batch   []byte
	numbers []int
	total   client.Intake
	faults  lineFaults
}

// batchSize is below that from which a node has bodies take turns.
const batchSize = 200 << 10

func (s *sender) run(ctx context.Context, path string, asJSON bool) error {
	input, err := openInput(path)
	if err != nil {
		return err
	}
	defer input.Close()
	lines := make(chan jsonlines.Line, 256)
	go func() {
		defer close(lines)
		for line := range jsonlines.Read(input) {
			lines <- line
		}
	}()
	s.total.Refused = []client.RefusedLine{}
	for line := range lines {
		err := s.take(line)
		if len(lines) == 0 || len(s.batch) >= batchSize || len(s.numbers) == client.MaxBatch || err != nil {
			err = cmp.Or(s.flush(ctx), err)
		}
		if err != nil {
			remark("%s stored before that; all can be sent again", plural(s.total.Accepted, "event was", "events were"))
			return err
		}
	}
	slices.SortFunc(s.total.Refused, func(a, b client.RefusedLine) int { return a.Line - b.Line })
	if asJSON {
		err = printJSON(os.Stdout, s.total)
	} else {
		say("%d accepted (%d repeated), %d refused", s.total.Accepted, s.total.Repeated, s.faults)
	}
	return cmp.Or(err, s.faults.status())
}

func (s *sender) take(line jsonlines.Line) error {
	text, err := line.Text, line.Err
	if err == nil {
		text, err = s.convert(text)
	}
	if errors.Is(err, jsonlines.ErrTooLong) || is[forward.LineError](err) {
		s.refuse(client.RefusedLine{Line: line.Number, Kind: client.Invalid, Cause: ingress.Malformed, Message: err.Error()})
		return nil
	} else if text != nil && err == nil {
		s.batch, s.numbers = append(append(s.batch, text...), '\n'), append(s.numbers, line.Number)
	}
	return err
}

// refuse keeps the first refusals for the summary. All are printed as they come.
func (s *sender) refuse(r client.RefusedLine) {
	if s.faults.add(r.Line, string(r.Kind)+": "+r.Message); len(s.total.Refused) < client.MaxBatch {
		s.total.Refused = append(s.total.Refused, r)
	}
}

func (s *sender) flush(ctx context.Context) error {
	if len(s.numbers) == 0 {
		return nil
	}
	intake, err := persist(s.patience, func() (client.Intake, error) { return s.link.SubmitEvents(ctx, s.batch) })
	for _, r := range intake.Refused {
		r.Line = s.numbers[min(max(r.Line, 1), len(s.numbers))-1]
		s.refuse(r)
	}
	s.total.Accepted, s.total.Repeated, s.batch, s.numbers = s.total.Accepted+intake.Accepted, s.total.Repeated+intake.Repeated, nil, nil
	return err
}
