package policy

import "cmp"

const (
	allowWord = "allow"
	blockWord = "block"
)

func fill[T any](field **T, value T) {
	if *field == nil {
		*field = &value
	}
}

func fillLists(lists ...*[]string) {
	for _, list := range lists {
		if *list == nil {
			*list = []string{}
		}
	}
}

// edit replaces a block that is present by a changed copy.
func edit[T any](block **T, change func(*T)) {
	if *block != nil {
		*block = new(**block)
		change(*block)
	}
}

// filled returns the rules with each default that can affect a decision spelled out.
func (r Rules) filled() Rules {
	edit(&r.ForbiddenPaths, func(b *ForbiddenPaths) {
		fill(&b.Enabled, true)
		fillLists(&b.Patterns, &b.Exceptions)
	})
	edit(&r.PathAllowlist, func(b *PathAllowlist) {
		fill(&b.Enabled, false)
		fillLists(&b.Read, &b.Write, &b.Patch)
	})
	edit(&r.Egress, func(b *Egress) {
		fill(&b.Enabled, true)
		fillLists(&b.Allow, &b.Block)
		b.Default = cmp.Or(b.Default, blockWord)
	})
	edit(&r.SecretPatterns, func(b *SecretPatterns) {
		fill(&b.Enabled, true)
		fillLists(&b.SkipPaths)
		b.Patterns = append([]SecretPattern{}, b.Patterns...)
	})
	edit(&r.PatchIntegrity, func(b *PatchIntegrity) {
		fill(&b.Enabled, true)
		fill(&b.MaxAdditions, 1000)
		fill(&b.MaxDeletions, 500)
		fill(&b.RequireBalance, false)
		fill(&b.MaxImbalanceRatio, 10)
		fillLists(&b.ForbiddenPatterns)
	})
	edit(&r.ShellCommands, func(b *ShellCommands) {
		fill(&b.Enabled, true)
		fillLists(&b.ForbiddenPatterns)
	})
	edit(&r.ToolAccess, func(b *ToolAccess) {
		fill(&b.Enabled, true)
		fillLists(&b.Allow, &b.Block, &b.RequireConfirmation)
		b.Default = cmp.Or(b.Default, allowWord)
	})
	edit(&r.ComputerUse, func(b *ComputerUse) {
		fill(&b.Enabled, false)
		fillLists(&b.AllowedActions)
		b.Mode = cmp.Or(b.Mode, "guardrail")
	})
	edit(&r.RemoteDesktop, func(b *RemoteDesktop) {
		fill(&b.Enabled, false)
		fill(&b.Clipboard, false)
		fill(&b.FileTransfer, false)
		fill(&b.Audio, true)
		fill(&b.DriveMapping, false)
	})
	edit(&r.InputInjection, func(b *InputInjection) {
		fill(&b.Enabled, false)
		fillLists(&b.AllowedTypes)
	})
	edit(&r.Velocity, func(b *Velocity) {
		fill(&b.Enabled, true)
		fill(&b.WindowSeconds, 60)
		fill(&b.BurstFactor, 1)
	})
	edit(&r.HumanInLoop, func(b *HumanInLoop) {
		fill(&b.Enabled, true)
		fillLists(&b.RequireConfirmation)
		b.OnTimeout = cmp.Or(b.OnTimeout, "deny")
	})
	return r
}
