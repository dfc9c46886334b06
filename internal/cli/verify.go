package cli

import (
	"bufio"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/chio-node/chio-node/client"
	"github.com/chio-node/chio-node/internal/advice"
	"github.com/chio-node/chio-node/internal/audit"
	"github.com/chio-node/chio-node/internal/custody"
	"github.com/chio-node/chio-node/internal/store"
	"github.com/chio-node/chio-node/keyring"
	"github.com/chio-node/chio-node/receipt"
)

func verifyCommand(g *globals) *cobra.Command {
	var trust trustFlags
	command := &cobra.Command{
		Use:   "verify [FILE]",
		Short: "Verify the store and its log, a bundle, or the receipts in a file",
		Long: `With no FILE, verify every stored receipt, that none was removed or moved, and that the
log extends what its witnesses have seen.

A FILE, or - for stdin, is a bundle from 'chio receipt export', or holds one receipt or one a
line. It is unpacked if its name ends in .gz. With --genesis-key or --trusted-key it is
verified offline, and nothing of this host is used.

The exit status is 0 only if all hold.`,
		Example: `  chio receipt verify
  chio receipt verify bundle.jsonl --genesis-key "$GENESIS" --witness "$WITNESS"
  chio receipt verify receipts.jsonl --trusted-key "$(ssh builder chio key public)"`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) (err error) {
			ctx, v := command.Context(), &verification{g: g, bar: newBar("verifying")}
			defer v.bar.clear()
			debug.SetGCPercent(400) // little of what it reads stays, so it would collect all the time
			if v.terms, err = trust.terms(); err != nil {
				return err
			} else if v.terms.Progress = v.bar.show; len(args) == 0 || !keyed(&v.terms) {
				v.node, err = g.link(ctx)
			}
			switch {
			case err != nil:
				return err
			case len(args) > 0:
				return v.file(ctx, args[0])
			case v.node != nil:
				return v.throughNode(ctx)
			}
			return v.store(ctx)
		},
	}
	trust.register(command)
	command.Flags().StringArrayVar(&trust.keys, "trusted-key", nil, "trust the public key `HEX` outright, and no other but those given so")
	return command
}

// A verification is one use of the command.
type verification struct {
	g     *globals
	node  *link // nil without one
	terms audit.Terms
	bar   *bar
}

// conclude prints a report that is whole.
func (v *verification) conclude(report client.Audit, failure error) error {
	if v.bar.clear(); report.Origin == "" {
		return failure
	}
	return errors.Join(printAudit(&report, v.g.json), failure)
}

func (v *verification) store(ctx context.Context) error {
	settings, err := v.g.settings()
	if err != nil {
		return err
	}
	catchUp(ctx, settings)
	var unreachable string
	var contradiction error
	if len(v.terms.Keys) == 0 && len(settings.Keyring.URLs) > 0 && custody.Present(settings.KeysDB()) && custody.Present(settings.ReceiptDB) {
		// What keeps it from opening is found below, and told better.
		if keeper, err := custody.Open(ctx, settings); err == nil {
			unreachable, contradiction = keeper.Consult(ctx)
			contradiction = errors.Join(contradiction, keeper.Close())
		}
	}
	if contradiction != nil {
		return contradiction
	}
	report, err := audit.Directory(ctx, &settings, v.terms)
	if report.Unreachable = unreachable; len(v.terms.Keys) > 0 && errors.Is(err, receipt.ErrSignature) {
		err = advice.With(err, advice.Denied, "if the key has been rotated, give the first with --genesis-key; else keep the files as evidence")
	}
	return v.conclude(report, err)
}

// throughNode takes the node's word, unless the terms ask more than that can show.
func (v *verification) throughNode(ctx context.Context) error {
	if t := &v.terms; t.Genesis != (keyring.Key{}) || len(t.Quorum.Witnesses)+len(t.Known) > 0 {
		bundle, sink := io.Pipe()
		defer bundle.Close()
		go func() {
			sink.CloseWithError(v.node.Export(ctx, sink, client.Selection{All: v.node.status.Operator, Sizes: sizes(t.Known)}))
		}()
		return v.bundle(ctx, bundle)
	} else if len(t.Keys) > 0 && !slices.ContainsFunc(t.Keys, func(key keyring.Key) bool { return key.String() == v.node.status.PublicKey }) {
		return advice.Fix(errors.New("the node signs with a key that is not among those trusted"), "'chio key public' prints the node's")
	}
	err := v.conclude(v.node.FollowVerification(ctx, v.bar.show))
	if err == nil && !v.g.json {
		say("this is the node's own word; to check your receipts yourself: chio receipt export | chio receipt verify -")
	}
	return err
}

func (v *verification) bundle(ctx context.Context, from io.Reader) error {
	if !keyed(&v.terms) {
		ring, err := ownRing(ctx, v.g, v.node)
		if err != nil {
			return err
		}
		adopt(&v.terms, &ring)
	}
	report, err := audit.Bundle(ctx, from, v.terms)
	return v.conclude(report, aboutBundle(err))
}

// aboutBundle gives the fixes that suit an auditor, who has no host to mend.
func aboutBundle(err error) error {
	switch {
	case err == nil, is[*client.Error](err), errors.Is(err, keyring.ErrGenesis), errors.Is(err, audit.ErrUnproved):
		return err
	case errors.Is(err, keyring.ErrQuorum):
		return advice.With(err, advice.Denied, "check --witness and --quorum, or have it exported again once the witnesses answer; --allow-unwitnessed takes the host's word")
	case errors.Is(err, keyring.ErrRevoked):
		return err
	case errors.Is(err, keyring.ErrMalformed):
		return advice.With(err, advice.JSON, "give the file as chio wrote it")
	}
	return advice.With(err, advice.Denied, "do not rely on it; keep it as evidence")
}

// openText returns a file, or standard input for -, unpacked and without its byte order mark. A
// file that has a size tells how much of that has been read.
func openText(path string, tell func(done, total int64)) (_ *bufio.Reader, _ io.Closer, sized bool, _ error) {
	file, err := openInput(path)
	if err != nil {
		return nil, nil, false, err
	}
	var text io.Reader = file
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
		text, sized = &gauge{Reader: file, total: info.Size(), tell: tell}, true
	}
	if strings.HasSuffix(strings.ToLower(path), ".gz") {
		if text, err = gzip.NewReader(text); err != nil {
			return nil, nil, false, errors.Join(fmt.Errorf("%s: %w", path, err), file.Close())
		}
	}
	return bufio.NewReaderSize(transform.NewReader(text, unicode.BOMOverride(transform.Nop)), 64<<10), file, sized, nil
}

func (v *verification) file(ctx context.Context, path string) error {
	text, file, sized, err := openText(path, v.bar.show)
	if err != nil {
		return err
	}
	defer file.Close()
	if sized {
		v.terms.Progress = nil
	}
	if t := &v.terms; audit.IsBundle(text) {
		return v.bundle(ctx, text)
	} else if t.Genesis != (keyring.Key{}) || len(t.Quorum.Witnesses)+len(t.Known) > 0 {
		return advice.With(fmt.Errorf("%s is no bundle, so it has no key log and no checkpoints", path), advice.JSON, "give what 'chio receipt export' writes, or --trusted-key alone")
	}
	return v.loose(ctx, path, text)
}

// maxListedFailures bounds those that are printed. All are counted.
const maxListedFailures = 20

func (v *verification) loose(ctx context.Context, path string, text io.Reader) error {
	failures := 0
	loose := audit.Loose{Keys: v.terms.Keys, Failed: func(number int, err error) {
		if failures++; failures <= maxListedFailures {
			v.bar.clear()
			remark("receipt %d of %s: %s", number, path, advice.OneLine(err))
		}
	}}
	if len(loose.Keys) == 0 {
		done, err := v.consultOwnLog(ctx, &loose)
		if err != nil {
			return err
		}
		defer done()
	}
	tally, err := loose.Verify(text)
	if v.bar.clear(); err != nil {
		return advice.With(fmt.Errorf("%s: %w", path, err), advice.JSON, "give what 'chio receipt list' prints: one JSON object a line")
	} else if v.g.json {
		err = printJSON(os.Stdout, tally)
	} else {
		say("%s verified, %d failed; receipts alone cannot show that none was left out", plural(tally.Verified, "receipt", "receipts"), tally.Failed)
	}
	if err == nil && tally.Failed > 0 {
		return exitStatus(1)
	}
	return err
}

// consultOwnLog has loose receipts judged by the node's or the state directory's logs.
func (v *verification) consultOwnLog(ctx context.Context, loose *audit.Loose) (done func(), _ error) {
	ring, err := ownRing(ctx, v.g, v.node)
	if err != nil {
		return nil, err
	} else if loose.History, err = keyring.Verify(ring.Events[0].Key, ring.Events); err != nil {
		return nil, err
	} else if v.node != nil {
		loose.Locate = func(id string, signer *keyring.Tenure) (int64, error) {
			_, err := v.node.Receipt(ctx, id, v.node.status.Operator)
			if refusal, ok := errors.AsType[*client.Error](err); ok && refusal.Kind == client.NotFound {
				return 0, nil
			}
			return signer.To, err
		}
		return func() {}, nil
	}
	settings, _ := v.g.settings() // they have been read once
	log, err := store.OpenReader(ctx, settings.KeptLog())
	if err != nil {
		loose.Locate = func(string, *keyring.Tenure) (int64, error) { return 0, err }
		return func() {}, nil //nolint:nilerr // Only a receipt of a key that has stopped needs the log.
	}
	loose.Locate = audit.InLog(ctx, log)
	return func() { log.Close() }, nil
}
