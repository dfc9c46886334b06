package node

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/chio-node/chio-node/broker"
	"github.com/chio-node/chio-node/cage"
	"github.com/chio-node/chio-node/internal/planner"
	"github.com/chio-node/chio-node/internal/provider"
	"github.com/chio-node/chio-node/internal/redact"
)

// Metadata is what the engine tells an auditor in a receipt.
type Metadata struct {
	Context Context `json:"receipt_context"`
	// Nonce is where the format keeps a provisional id. It is unique, and is the request id unless
	// the caller chose that.
	Nonce      string `json:"chio_receipt_signing_nonce,omitempty"`
	Host       string `json:"host"`
	UID        int    `json:"uid"`
	Session    string `json:"session,omitempty"`
	CapturedAt int64  `json:"captured_at,omitempty"` // Unix seconds
	// Parents has the nonces of the calls that led to this.
	Parents []string `json:"parents,omitempty"`
	// OriginalParameterHash is that of the parameters before they were redacted.
	OriginalParameterHash string `json:"original_parameter_hash,omitempty"`

	// Check is the mode of a call that was only checked, and reached no tool.
	Check string `json:"check,omitempty"`

	Provenance     *provider.Provenance `json:"provenance,omitempty"`
	Approval       *Approval            `json:"approval,omitempty"`
	Reconciliation *Reconciliation      `json:"reconciliation,omitempty"`
	Policy         *Judgement           `json:"policy,omitempty"`
	Cage           *Confinement         `json:"cage,omitempty"`
	Flow           *Labelling           `json:"flow,omitempty"`
	Execution      *Execution           `json:"execution,omitempty"`
	Network        *Traffic             `json:"network,omitempty"`
	Broker         *Passage             `json:"broker,omitempty"`
	Selftest       json.RawMessage      `json:"selftest,omitempty"`
}

// Context identifies the call.
type Context struct {
	RequestID string `json:"request_id"`
}

// Confinement says how a tool was held. A call that was denied has no layers.
type Confinement struct {
	Layers      []cage.Layer `json:"layers"`
	LandlockABI int          `json:"landlock_abi,omitempty"`
	Waived      []cage.Layer `json:"waived"`
	// Unavailable lists the layers that the kernel does not offer to this user.
	Unavailable []cage.Layer `json:"unavailable,omitempty"`
	Grants      Grants       `json:"grants"`
}

// Grants is all that a session was allowed. Without a policy, the hash of its canonical
// JSON is the receipt's policy hash.
type Grants struct {
	Roots      []string     `json:"roots,omitempty"`
	Read       []string     `json:"read,omitempty"`
	Toolchains []string     `json:"toolchains,omitempty"`
	Sockets    []string     `json:"sockets,omitempty"`
	Devices    []string     `json:"devices,omitempty"`
	Rules      []string     `json:"rules,omitempty"`
	Env        []string     `json:"env,omitempty"` // names, never values
	Home       string       `json:"home,omitempty"`
	Clipboard  bool         `json:"clipboard,omitempty"`
	HostCaches []string     `json:"host_caches,omitempty"`
	Seccomp    string       `json:"seccomp,omitempty"`
	Limits     cage.Limits  `json:"limits,omitzero"`
	TimeoutMS  int64        `json:"timeout_ms,omitempty"`
	Without    []cage.Layer `json:"without,omitempty"`

	Destinations []string `json:"destinations,omitempty"`
	// Credentials has the destinations of each, by its name.
	Credentials map[string][]string `json:"credentials,omitempty"`
	Pins        []string            `json:"pins,omitempty"`
	Published   []string            `json:"published,omitempty"`
}

// Execution says how a tool ended.
type Execution struct {
	Executable  string          `json:"executable,omitempty"`
	DurationMS  float64         `json:"duration_ms"`
	Ending      cage.Ending     `json:"ending"`
	ExitCode    int             `json:"exit_code"`
	Signal      string          `json:"signal,omitempty"`
	OutOfMemory bool            `json:"out_of_memory,omitempty"`
	OutOfPids   bool            `json:"out_of_pids,omitempty"`
	Refusals    []cage.Refusal  `json:"refusals,omitempty"`
	Evictions   []cage.Eviction `json:"evictions,omitempty"`
	// Kept has the files that were saved from ending with the session. Unwritten has the paths that were refused for that reason.
	Kept      []cage.Kept `json:"kept,omitempty"`
	Unwritten []string    `json:"unwritten,omitempty"`
	Killed    cage.Killed `json:"killed,omitzero"`
	// Decoys has the files of those that were opened.
	Decoys []string `json:"decoys,omitempty"`
}

func describeGrants(launch *planner.Launch, inForce []cage.Grant) Grants {
	plan := &launch.Plan
	g := Grants{
		Home: launch.HomeName, Seccomp: plan.Seccomp, Limits: plan.Limits, TimeoutMS: launch.Timeout.Milliseconds(),
		Without: slices.Compact(slices.Sorted(slices.Values(plan.Without))), Clipboard: launch.Clipboard,
	}
	lists := map[cage.Access]*[]string{
		cage.Root: &g.Roots, cage.Read: &g.Read, cage.Toolchain: &g.Toolchains, cage.Socket: &g.Sockets, cage.Device: &g.Devices,
	}
	for _, grant := range inForce {
		*lists[grant.Access] = append(*lists[grant.Access], grant.Path)
	}
	for _, rule := range plan.Rules {
		g.Rules = append(g.Rules, strings.TrimSpace(string(rule.Effect)+" "+string(rule.Only))+": "+rule.Glob)
	}
	for _, variable := range launch.Env {
		name, _, _ := strings.Cut(variable, "=")
		g.Env = append(g.Env, name)
	}
	slices.Sort(g.Env)
	for _, cache := range plan.Home.Caches {
		if cache.Beneath != "" {
			g.HostCaches = append(g.HostCaches, cache.Beneath)
		}
	}
	g.describeNetwork(&launch.Broker)
	return g
}

func (g *Grants) describeNetwork(plan *broker.Plan) {
	for _, rule := range plan.Rules {
		g.Destinations = append(g.Destinations, rule.String())
	}
	g.Credentials = map[string][]string{}
	for _, credential := range plan.Credentials {
		for _, scope := range credential.Destinations {
			if !credential.PinnedOnly {
				g.Credentials[credential.Name] = append(g.Credentials[credential.Name], scope.String())
			}
		}
	}
	for _, pin := range plan.Pins {
		g.Pins = append(g.Pins, pin.ID)
	}
	for _, publication := range plan.Published {
		g.Published = append(g.Published, publication.String())
	}
}

// Traffic sums up what the broker did during a call.
type Traffic struct {
	// Receipts counts those of the acts that were let through.
	Receipts int              `json:"receipts"`
	Refusals []broker.Refusal `json:"refusals,omitempty"`
}

// A Passage says what the broker made of an act.
type Passage struct {
	Rule         string          `json:"rule,omitempty"`
	Credentials  []string        `json:"credentials,omitempty"`
	Grant        string          `json:"grant,omitempty"`
	Declassified string          `json:"declassified,omitempty"` // the grant's id
	Ground       broker.Ground   `json:"ground,omitempty"`
	Outcome      *broker.Outcome `json:"outcome,omitempty"`
}

// maxEvictions bounds those that a receipt lists. The user is told of all.
const maxEvictions = 100

func describeExecution(result *cage.Result) *Execution {
	e := &Execution{
		Executable: redact.Text(result.Executable), DurationMS: float64(result.Duration.Microseconds()) / 1000,
		Ending: result.Ending, ExitCode: ExitStatus(result), OutOfMemory: result.OutOfMemory, OutOfPids: result.OutOfPids,
		Decoys: result.Baits, Refusals: result.Refusals, Evictions: result.Evictions[:min(len(result.Evictions), maxEvictions)],
	}
	for _, kept := range result.Kept[:min(len(result.Kept), maxEvictions)] {
		e.Kept = append(e.Kept, cage.Kept{From: redact.Text(kept.From), To: redact.Text(kept.To), Copy: redact.Text(kept.Copy)})
	}
	for _, write := range result.Writes {
		if write.Fate == cage.Refused {
			e.Unwritten = append(e.Unwritten, redact.Text(write.Path))
		}
	}
	e.Killed.Count = result.Killed.Count
	for _, name := range result.Killed.Names {
		e.Killed.Names = append(e.Killed.Names, redact.Text(name))
	}
	if result.Signal != 0 {
		e.Signal = signalName(result.Signal)
	}
	return e
}
