package policy

import "slices"

// A block is a rule block that can be enforced.
type block uint8

const (
	forbiddenPaths block = iota
	pathAllowlist
	egress
	secretPatterns
	patchIntegrity
	shellCommands
	toolAccess
	computerUse
	remoteDesktop
	inputInjection
	velocity
	humanInLoop
)

// blockNames is in the order of the blocks.
var blockNames = []string{"forbidden_paths", "path_allowlist", "egress", "secret_patterns", "patch_integrity", "shell_commands",
	"tool_access", "computer_use", "remote_desktop_channels", "input_injection", "velocity", "human_in_loop"}

func blockNamed(name string) (block, bool) {
	i := slices.Index(blockNames, name)
	return block(i), i >= 0
}

// blocks is a set of them.
type blocks uint16

func (s blocks) has(b block) bool { return s&(1<<b) != 0 }

// enabled returns those of filled rules.
func (r *Rules) enabled() (set blocks) {
	for b, on := range [...]bool{
		forbiddenPaths: r.ForbiddenPaths != nil && *r.ForbiddenPaths.Enabled,
		pathAllowlist:  r.PathAllowlist != nil && *r.PathAllowlist.Enabled,
		egress:         r.Egress != nil && *r.Egress.Enabled,
		secretPatterns: r.SecretPatterns != nil && *r.SecretPatterns.Enabled,
		patchIntegrity: r.PatchIntegrity != nil && *r.PatchIntegrity.Enabled,
		shellCommands:  r.ShellCommands != nil && *r.ShellCommands.Enabled,
		toolAccess:     r.ToolAccess != nil && *r.ToolAccess.Enabled,
		computerUse:    r.ComputerUse != nil && *r.ComputerUse.Enabled,
		remoteDesktop:  r.RemoteDesktop != nil && *r.RemoteDesktop.Enabled,
		inputInjection: r.InputInjection != nil && *r.InputInjection.Enabled,
		velocity:       r.Velocity != nil && *r.Velocity.Enabled,
		humanInLoop:    r.HumanInLoop != nil && *r.HumanInLoop.Enabled,
	} {
		if on {
			set |= 1 << b
		}
	}
	return set
}
