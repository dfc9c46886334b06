package policy

import (
	"slices"
	"strings"

	"github.com/chio-node/chio-node/internal/hostpath"
)

// largeChange is the count of lines above which a write or a patch scores more.
const largeChange = 200

// blastRadius scores what a call could touch, from 0 to 100, by its widest action.
// The table is in docs/policy.md.
func blastRadius(r *Request, t ActionType, deeds []deed) int {
	widest := t.kind().radius
	for i := range deeds {
		d := &deeds[i]
		score := d.Type.kind().radius
		add := func(points int, applies bool) {
			if applies {
				score += points
			}
		}
		switch d.Type {
		case FileRead, FileWrite, PatchApply:
			lines := uint64(strings.Count(d.Content, "\n"))
			if d.Type == PatchApply {
				additions, deletions, _ := changes(d.Content)
				lines = additions + deletions
			}
			add(30, !slices.ContainsFunc(r.Roots, func(root string) bool { return hostpath.Within(d.resolved, root) }))
			add(20, d.deletes)
			add(10, d.Directory && d.Type == FileRead)
			add(10, lines > largeChange)
		case ShellCommand:
			add(20, d.script.Destructive || d.script.Unread != nil)
			add(20, d.script.Elevated)
			add(10, r.Network)
			add(15, r.Credentials)
		case NetworkEgress:
			add(15, d.sends)
			add(30, hostOf(d.Target).internal())
			add(15, r.Credentials)
		default:
		}
		widest = max(widest, score)
	}
	return min(widest, 100)
}

func (j *judgement) blast(score int) {
	const under = "extensions.chio.blast_radius."
	reaches := func(threshold *uint64) bool { return threshold != nil && uint64(score) >= *threshold }
	if at := j.chio.BlastRadius; reaches(at.BlockAt) {
		j.fire(Deny, blastGuard, under+"block_at", "the call's blast radius is %d, and is blocked from %d", score, *at.BlockAt)
	} else if reaches(at.ApproveAt) {
		j.fire(Warn, blastGuard, under+"approve_at", "the call's blast radius is %d, and needs approval from %d", score, *at.ApproveAt)
	}
}
