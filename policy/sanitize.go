package policy

import (
	"encoding/json"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/chio-node/chio-node/internal/redact"
)

// outputPatterns returns those of the secrets that are taken out of outputs now.
func (p *Pipeline) outputPatterns() (patterns []redact.Pattern) {
	inspects := false
	for _, each := range p.policies {
		if each.active(Context{p.options.Clock(), p.options.Facts}).has(secretPatterns) {
			patterns, inspects = append(patterns, each.secrets...), true
		}
	}
	if !inspects {
		return nil
	}
	return slices.Concat(patterns, builtinSecrets)
}

// InspectsOutput reports whether a policy has secrets taken out of outputs, as
// secret_patterns does. Shadow mode makes no difference to that.
func (p *Pipeline) InspectsOutput() bool { return p.outputPatterns() != nil }

// Sanitize returns a JSON output with the name of its kind in the place of each
// secret, and those names.
func (p *Pipeline) Sanitize(output json.RawMessage) (_ json.RawMessage, kinds []string, _ error) {
	patterns := p.outputPatterns()
	if patterns == nil || output == nil {
		return output, nil, nil
	} else if !json.Valid(output) {
		return nil, nil, errors.New("the output is not JSON")
	}
	output, kinds = redact.JSON(patterns, output)
	return output, kinds, nil
}

// A Stream does to the bytes of a tool what [Pipeline.Sanitize] does to JSON.
type Stream interface {
	// Close writes what is held back, and leaves the writer beneath open.
	io.WriteCloser
	// Kinds returns those of the secrets that were replaced so far.
	Kinds() []string
}

// SanitizeStream returns a stream to a writer. The end of a line is waited for, so
// that a secret in several writes is found, but only until the tool has been silent
// for the patience.
func (p *Pipeline) SanitizeStream(to io.Writer, patience time.Duration) Stream {
	return redact.NewWriter(p.outputPatterns(), to, patience)
}
