package policy

import (
	"bytes"
	"encoding/json"
	"fmt"

	"github.com/chio-node/chio-node/capability"
	"github.com/chio-node/chio-node/internal/canonical"
)

// kernelSettings are the defaults of Chio's kernel, which its hash of a policy covers.
const kernelSettings = `{"allow_elicitation":false,"allow_ephemeral_receipt_log":false,"allow_ephemeral_revocation_store":false,
"allow_sampling":false,"allow_sampling_tool_use":false,"allow_unsafe_durable_admission_off":false,"checkpoint_batch_size":100,
"delegation_depth_limit":5,"durable_admission_mode":"side_effecting","max_capability_ttl":3600,"require_web3_evidence":false}`

// preimage returns Chio's, in which seven blocks are null when absent. Whatever else
// can affect a decision joins it only when present.
func (p *Policy) preimage() ([]byte, error) {
	type defaultCapability struct {
		Scope capability.Scope `json:"scope"`
		TTL   int              `json:"ttl"`
	}
	enforced, extensions := p.rules, p.document.Extensions
	enforced.BrowserAutomation, enforced.CodeExecution, extensions.Detection = nil, nil, nil
	present, err := json.Marshal(enforced)
	if err != nil {
		return nil, err
	}
	rules := map[string]json.RawMessage{}
	for _, name := range blockNames[:toolAccess+1] {
		rules[name] = nil
	}
	if err := json.Unmarshal(present, &rules); err != nil {
		return nil, err
	}
	text, err := canonical.Marshal(struct {
		Assets       [0]string                  `json:"auxiliary_assets"`
		Capabilities []defaultCapability        `json:"default_capabilities"`
		Extensions   Extensions                 `json:"extensions,omitzero"`
		Format       string                     `json:"format"`
		Kernel       json.RawMessage            `json:"kernel"`
		Reputation   json.RawMessage            `json:"reputation"`
		Rules        map[string]json.RawMessage `json:"rules"`
	}{Capabilities: []defaultCapability{{p.scope, 3600}}, Extensions: extensions, Format: "hushspec", Kernel: []byte(kernelSettings), Rules: rules})
	if b := p.rules.PatchIntegrity; b != nil {
		// Unlike canonical JSON, this keeps the fraction of a whole ratio.
		member := fmt.Sprintf(`"max_imbalance_ratio":%.0f`, *b.MaxImbalanceRatio)
		text = bytes.Replace(text, []byte(member+","), []byte(member+".0,"), 1)
	}
	return text, err
}

func (p *Policy) digest() (string, error) {
	text, err := p.preimage()
	return canonical.Hash(text), err
}
