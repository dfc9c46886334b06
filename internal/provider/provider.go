// Package provider translates between tool calls and the forms that models' providers give them.
package provider

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/chio-node/chio-node/internal/canonical"
	"github.com/chio-node/chio-node/internal/yamlfile"
)

// Limits on a response.
const (
	MaxCalls = 128
	maxName  = 256
)

// A Provider is one of the eight.
type Provider struct {
	// Name is the one that Chio's provenance has.
	Name string
	form form
}

// A form is one API's way with tools.
type form interface {
	lift(response []byte) (Turn, error)
	lower(turn *Turn, results []Result) []json.RawMessage
	export(tools []Tool) []json.RawMessage
}

const openAI = "open_ai"

var providers = map[string]Provider{
	"openai": {openAI, responses{}}, "openai-chat": {openAI, chat{}}, "anthropic": {"anthropic", anthropic{}}, "bedrock": {"bedrock", bedrock{}},
	"gemini": {"gemini", gemini{}}, "mistral": {"mistral", chat{named: true}}, "groq": {"groq", chat{}}, "ollama": {"ollama", ollama{}}, "cohere": {"cohere", cohere{}},
}

// Names returns those that [Find] takes.
func Names() []string { return slices.Sorted(maps.Keys(providers)) }

// Find takes a name in any case.
func Find(name string) (Provider, error) {
	p, found := providers[strings.Replace(strings.ToLower(name), openAI, "openai", 1)]
	if !found {
		return p, fmt.Errorf("no provider is named %.60q; the nearest is %q", name, yamlfile.Nearest(name, Names()))
	}
	return p, nil
}

// An Invocation is a call, whatever form it came in.
type Invocation struct {
	Tool string
	// Arguments is a canonical object.
	Arguments  json.RawMessage
	Provenance Provenance
	// givenID is empty if the provider gave the call none.
	givenID string
}

// Provenance says where a call came from. It is the word of whoever passed the response on.
type Provenance struct {
	Provider string `json:"provider"`
	// RequestID is the provider's id for the call, or one that is made of the tool's name.
	RequestID  string `json:"request_id"`
	ResponseID string `json:"response_id,omitempty"`
	Model      string `json:"model,omitempty"`
}

// A Turn is the calls of one response, in their order.
type Turn struct {
	Calls []Invocation

	form      form
	id, model string
	// camel says that the response is spelled as some SDKs for TypeScript spell it.
	camel bool
	// cutShort says why the model could not finish its last call.
	cutShort string
}

// A Result is what a model is told of a call.
type Result struct {
	// Output is a JSON object.
	Output json.RawMessage
	Failed bool
}

// Failure returns the result of a call that has no output.
func Failure(why string) Result { return Result{encode(map[string]string{"error": why}), true} }

// A Tool is one that a model may call.
type Tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Parameters  json.RawMessage `json:"parameters"`
}

// Export returns the list that a request has as its tools.
func (p Provider) Export(tools []Tool) []json.RawMessage {
	tools = slices.Clone(tools)
	for i := range tools {
		// Providers want that said of each schema.
		schema := map[string]json.RawMessage{"properties": []byte("{}")}
		_ = json.Unmarshal(tools[i].Parameters, &schema)
		schema["type"] = encode("object")
		tools[i].Parameters = encode(schema)
	}
	return p.form.export(tools)
}

// Lift returns all the calls of a response, or an error and none.
func (p Provider) Lift(response []byte) (Turn, error) {
	turn, err := p.lift(response)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		err = fmt.Errorf("%s cannot be a JSON %s", cmp.Or(mismatch.Field, "it"), mismatch.Value)
	}
	if err != nil {
		return Turn{}, fmt.Errorf("bad response for %s: %w", p.Name, err)
	}
	return turn, nil
}

func (p Provider) lift(response []byte) (turn Turn, err error) {
	var top struct{ Error, Choices, Output json.RawMessage }
	// With a key twice, the caller might have looked at another call than the one that runs.
	if response, err = canonical.Transform(response); err != nil {
		return turn, fmt.Errorf("it is not one JSON value, as the answer to a request without streaming is: %w", err)
	} else if err := json.Unmarshal(response, &top); err != nil {
		return turn, err
	} else if present(top.Error) {
		return turn, fmt.Errorf("it is an error of the provider's: %.300s", top.Error)
	}
	if p.Name == openAI && present(top.Choices) {
		p.form = chat{}
	} else if p.Name == openAI && present(top.Output) {
		p.form = responses{}
	}
	switch turn, err = p.form.lift(response); {
	case err != nil:
		return turn, err
	case turn.cutShort != "":
		return turn, fmt.Errorf("the model did not finish its call (%.60s)", turn.cutShort)
	case len(turn.Calls) > MaxCalls:
		return turn, fmt.Errorf("it has more than %d calls", MaxCalls)
	case len(turn.id) > maxName || len(turn.model) > maxName:
		return turn, fmt.Errorf("its id and its model may have %d bytes", maxName)
	}
	for i := range turn.Calls {
		call := &turn.Calls[i]
		call.Provenance.Provider, call.Provenance.ResponseID, call.Provenance.Model = p.Name, turn.id, turn.model
		if err := call.settle(turn.Calls[:i]); err != nil {
			return turn, fmt.Errorf("call %d: %w", i+1, err)
		}
	}
	turn.form = p.form
	return turn, nil
}

// add takes madeUpID for a provider that need give none.
func (t *Turn) add(id, madeUpID, tool string, arguments json.RawMessage) {
	t.Calls = append(t.Calls, Invocation{Tool: tool, Arguments: arguments, Provenance: Provenance{RequestID: cmp.Or(id, madeUpID)}, givenID: id})
}

// requireReason notes a reason for stopping that is not among the good ones. The reason is JSON, and
// is null in a piece of a stream. Some providers' responses have none at all.
func (t *Turn) requireReason(reason json.RawMessage, good ...string) {
	if len(reason) > 0 && !isAmong(reason, good...) {
		t.cutShort = strings.Trim(string(reason), `"`)
	}
}

func isAmong(reason json.RawMessage, texts ...string) bool {
	return slices.ContainsFunc(texts, func(text string) bool { return string(reason) == `"`+text+`"` })
}

// unknownCall is the error for a call that the caller is meant to carry out, and that is no function.
func unknownCall(kind string) error {
	return fmt.Errorf("it has a call of the type %.40q, and only functions are run", kind)
}

func (i *Invocation) settle(earlier []Invocation) (err error) {
	switch {
	case i.Tool == "" || len(i.Tool) > maxName:
		return fmt.Errorf("it needs the name of a tool, of up to %d bytes", maxName)
	case i.Provenance.RequestID == "" || len(i.givenID) > maxName:
		return fmt.Errorf("it needs an id of up to %d bytes", maxName)
	case i.givenID != "" && slices.ContainsFunc(earlier, func(other Invocation) bool { return other.givenID == i.givenID }):
		return fmt.Errorf("its id %q is that of another", i.givenID)
	}
	var text string
	if json.Unmarshal(i.Arguments, &text) == nil {
		i.Arguments = []byte(strings.TrimSpace(text))
	}
	if !present(i.Arguments) {
		i.Arguments = []byte("{}")
	}
	if i.Arguments, err = canonical.Transform(i.Arguments); err != nil {
		return fmt.Errorf("its arguments are not valid JSON: %w", err)
	} else if i.Arguments[0] != '{' {
		return errors.New("its arguments are not an object")
	}
	return nil
}

// Lower returns what to add to the conversation after the model's own message. It takes a result for each call.
func (t *Turn) Lower(results []Result) []json.RawMessage {
	if len(t.Calls) == 0 {
		return []json.RawMessage{}
	}
	return t.form.lower(t, results)
}

func present(value json.RawMessage) bool { return len(value) > 0 && string(value) != "null" }

func lacks(member string) error {
	return fmt.Errorf("it has no %s; send the whole answer to a request without streaming", member)
}

// only returns the one answer of a response. To run several would have their effects twice.
func only[T any](answers []T, member string) (answer T, _ error) {
	if len(answers) == 0 {
		return answer, lacks(member)
	} else if len(answers) > 1 {
		return answer, fmt.Errorf("it has %d %s; leave only the one that you go on with", len(answers), member)
	}
	return answers[0], nil
}

// qualified keeps a tool of another set from passing for one of the session's.
func qualified(set, tool string) string {
	if set == "" {
		return tool
	}
	return set + "." + tool
}

type object = map[string]json.RawMessage

func encode[T any](value T) json.RawMessage {
	text, _ := json.Marshal(value)
	return text
}

// each encodes what one function makes of each item.
func each[T any](items []T, shape func(i int, item T) object) []json.RawMessage {
	list := []json.RawMessage{}
	for i, item := range items {
		list = append(list, encode(shape(i, item)))
	}
	return list
}

// fromUser is the one message in which some providers take all results.
func fromUser(member string, parts []json.RawMessage) []json.RawMessage {
	return []json.RawMessage{encode(object{"role": encode("user"), member: encode(parts)})}
}
