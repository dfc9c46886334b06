package policy

import (
	"cmp"
	"slices"
	"sync"

	"github.com/chio-node/chio-node/internal/hostpath"
	"github.com/chio-node/chio-node/internal/wildcard"
)

// builtinPaths are Chio's, less those for Windows that nothing on Linux matches.
var builtinPaths = []string{
	"/etc/shadow", "/etc/passwd", "/etc/sudoers",
	"**/.ssh/**", "**/.aws/**", "**/.gnupg/**", "**/.kube/**", "**/.docker/**", "**/.password-store/**", "**/pass/**", "**/.1password/**",
	"**/id_rsa*", "**/id_ed25519*", "**/id_ecdsa*", "**/.env", "**/.env.*", "**/.git-credentials", "**/.gitconfig", "**/.npmrc", "**/*.reg",
}

var builtinForbidden = sync.OnceValue(func() wildcard.Paths { return wildcard.Denying(builtinPaths) })

const allowlistRule = "rules.path_allowlist"

func (p *Policy) compilePaths() {
	if b := p.rules.ForbiddenPaths; b != nil {
		p.forbidden, p.exceptions = wildcard.Denying(b.Patterns), wildcard.Allowing(b.Exceptions)
	}
	if b := p.rules.PathAllowlist; b != nil {
		p.allowlist = map[ActionType]wildcard.Paths{FileRead: wildcard.Allowing(b.Read), FileWrite: wildcard.Allowing(b.Write)}
		if p.allowlist[PatchApply] = p.allowlist[FileWrite]; len(b.Patch) > 0 {
			p.allowlist[PatchApply] = wildcard.Allowing(b.Patch)
		}
	}
}

// spellings returns the path in its normal form, and also where it leads if that differs.
func (d *deed) spellings(room *[2]string) []string {
	if room[0], room[1] = wildcard.Clean(d.Target), d.resolved; d.resolved == "" || d.resolved == room[0] {
		return room[:1]
	}
	return room[:]
}

func (d *deed) matches(globs wildcard.Paths, name string) bool {
	return globs.Trace(name, d.Directory, d.Roots).Match
}

// lies reports whether each spelling matches, as it must to be given something.
func (d *deed) lies(globs wildcard.Paths) bool {
	return !slices.ContainsFunc(d.spellings(new([2]string)), func(name string) bool { return !d.matches(globs, name) })
}

func (j *judgement) path(d *deed) {
	if j.on.has(forbiddenPaths) {
		j.forbid(d)
	}
	if !j.on.has(pathAllowlist) {
		return
	}
	switch actual := cmp.Or(d.resolved, d.Target); {
	case j.live && d.Roots != nil && !slices.ContainsFunc(d.Roots, func(root string) bool { return hostpath.Within(actual, root) }):
		j.fire(Deny, allowlistGuard, allowlistRule, "%.300s is in none of the session's roots", actual)
	case !d.lies(j.allowlist[d.Type]):
		j.fire(Deny, allowlistGuard, allowlistRule, "%.300s is not on the list for %s", d.Target, d.Type)
	default:
		j.allowedBy = cmp.Or(j.allowedBy, allowlistRule)
	}
}

func (j *judgement) forbid(d *deed) {
	globs, rule, own := j.forbidden, "rules.forbidden_paths.patterns", true
	if j.live && len(j.rules.ForbiddenPaths.Patterns) == 0 {
		globs, rule, own = builtinForbidden(), "rules.forbidden_paths.builtin", false
	}
	names := d.spellings(new([2]string))
	for _, name := range names {
		if !d.matches(globs, name) {
			continue
		} else if !own || !d.matches(j.exceptions, name) || !d.matches(j.exceptions, names[len(names)-1]) {
			j.fire(Deny, forbiddenGuard, rule, "%.300s is a forbidden path", name).signal = CriticalViolation
			return
		}
		j.allowedBy = "rules.forbidden_paths.exceptions"
	}
}
