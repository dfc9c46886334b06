package policy

// Extensions holds what goes beyond the rule blocks.
type Extensions struct {
	Posture   *Posture   `json:"posture,omitzero"`
	Origins   *Origins   `json:"origins,omitzero"`
	Detection *Detection `json:"detection,omitzero"`
	Chio      *Chio      `json:"chio,omitzero"`
}

// Posture is a state machine, of which each session has its own.
type Posture struct {
	Initial     string           `json:"initial"`
	States      map[string]State `json:"states"`
	Transitions []Transition     `json:"transitions"`
}

// A State permits the types of action that its capabilities name, and no others.
type State struct {
	Description  string            `json:"description,omitzero"`
	Capabilities []string          `json:"capabilities,omitzero"`
	Budgets      map[Budget]uint64 `json:"budgets,omitzero"`
}

// A Budget names what a session may do only so often.
type Budget string

// The budgets. ToolCalls counts every call, whatever else counts it too.
const (
	FileWrites  Budget = "file_writes"
	Patches     Budget = "patches"
	ShellCalls  Budget = "shell_commands"
	ToolCalls   Budget = "tool_calls"
	EgressCalls Budget = "egress_calls"
	CustomCalls Budget = "custom_calls"
)

// A Transition leads from one state, or from *, to another.
type Transition struct {
	From  string `json:"from"`
	To    string `json:"to"`
	On    Signal `json:"on"`
	After string `json:"after,omitzero"` // such as 30m, for a timeout
}

// A Signal is what makes a transition.
type Signal string

// The signals.
const (
	UserApproval      Signal = "user_approval"
	UserDenial        Signal = "user_denial"
	CriticalViolation Signal = "critical_violation"
	AnyViolation      Signal = "any_violation"
	Timeout           Signal = "timeout"
	BudgetExhausted   Signal = "budget_exhausted"
	PatternMatch      Signal = "pattern_match"
)

// Origins narrows a policy by where a request comes from.
type Origins struct {
	DefaultBehavior string    `json:"default_behavior,omitzero"` // deny, or minimal_profile
	Profiles        []Profile `json:"profiles,omitzero"`
}

// An Origin is where a request comes from. In a profile, it is what must hold of that.
type Origin struct {
	Provider             string   `json:"provider,omitzero"`
	Tenant               string   `json:"tenant_id,omitzero"`
	Space                string   `json:"space_id,omitzero"`
	SpaceType            string   `json:"space_type,omitzero"`
	Visibility           string   `json:"visibility,omitzero"`
	ExternalParticipants *bool    `json:"external_participants,omitzero"`
	Tags                 []string `json:"tags,omitzero"`
	Sensitivity          string   `json:"sensitivity,omitzero"`
	ActorRole            string   `json:"actor_role,omitzero"`
}

// A Profile applies to the origins that it matches. Its blocks have no enabled key.
type Profile struct {
	ID          string            `json:"id"`
	Match       Origin            `json:"match,omitzero"`
	Posture     string            `json:"posture,omitzero"`
	ToolAccess  *ToolAccess       `json:"tool_access,omitzero"`
	Egress      *Egress           `json:"egress,omitzero"`
	Data        *DataPolicy       `json:"data,omitzero"`
	Budgets     map[Budget]uint64 `json:"budgets,omitzero"`
	Bridge      *Bridge           `json:"bridge,omitzero"`
	Explanation string            `json:"explanation,omitzero"`
}

// A DataPolicy is read and merged, but not enforced.
type DataPolicy struct {
	AllowExternalSharing  *bool `json:"allow_external_sharing,omitzero"`
	RedactBeforeSend      *bool `json:"redact_before_send,omitzero"`
	BlockSensitiveOutputs *bool `json:"block_sensitive_outputs,omitzero"`
}

// A Bridge is read and merged, but not enforced.
type Bridge struct {
	AllowCrossOrigin *bool `json:"allow_cross_origin,omitzero"`
	AllowedTargets   []struct {
		Provider   string   `json:"provider,omitzero"`
		SpaceType  string   `json:"space_type,omitzero"`
		Tags       []string `json:"tags,omitzero"`
		Visibility string   `json:"visibility,omitzero"`
	} `json:"allowed_targets,omitzero"`
	RequireApproval *bool `json:"require_approval,omitzero"`
}

// Detection is read and merged, but not enforced.
type Detection struct {
	PromptInjection struct {
		Enabled      *bool   `json:"enabled,omitzero"`
		WarnAt       string  `json:"warn_at_or_above,omitzero"`
		BlockAt      string  `json:"block_at_or_above,omitzero"`
		MaxScanBytes *uint64 `json:"max_scan_bytes,omitzero"`
	} `json:"prompt_injection,omitzero"`
	Jailbreak struct {
		Enabled        *bool   `json:"enabled,omitzero"`
		BlockThreshold *uint64 `json:"block_threshold,omitzero"`
		WarnThreshold  *uint64 `json:"warn_threshold,omitzero"`
		MaxInputBytes  *uint64 `json:"max_input_bytes,omitzero"`
	} `json:"jailbreak,omitzero"`
	ThreatIntel struct {
		Enabled             *bool    `json:"enabled,omitzero"`
		PatternDB           string   `json:"pattern_db,omitzero"`
		SimilarityThreshold *float64 `json:"similarity_threshold,omitzero"`
		TopK                *uint64  `json:"top_k,omitzero"`
	} `json:"threat_intel,omitzero"`
}

// Chio holds what only this engine reads.
type Chio struct {
	// Mode is enforce, or shadow, in which a pipeline records the policy's decision
	// on a call without applying it.
	Mode       string     `json:"mode,omitzero"`
	Conditions Conditions `json:"conditions,omitzero"`
	// A call whose blast radius reaches one of these needs approval, or is denied.
	BlastRadius struct {
		ApproveAt *uint64 `json:"approve_at,omitzero"`
		BlockAt   *uint64 `json:"block_at,omitzero"`
	} `json:"blast_radius,omitzero"`
}
