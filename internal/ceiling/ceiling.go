// Package ceiling turns the rules that policies have about paths into the ceiling
// of a cage. Where mounts cannot say just what a rule does, they allow less.
package ceiling

import (
	"path"
	"slices"
	"strings"

	"github.com/chio-node/chio-node/cage"
	"github.com/chio-node/chio-node/internal/hostpath"
	"github.com/chio-node/chio-node/internal/wildcard"
	"github.com/chio-node/chio-node/policy"
)

// New returns nil if no policy says anything about files. The roots and the
// read-only grants have no link in them.
func New(confinements []policy.Confinement, roots, reads []string) cage.Ceiling {
	var all []*bounds
	for _, c := range confinements {
		if len(c.Forbidden) > 0 || c.Listed || c.NoRead || c.NoWrite {
			all = append(all, compile(c, roots, slices.Concat(roots, reads)))
		}
	}
	if len(all) == 0 {
		return nil
	}
	return func(name string, dir, system bool) cage.Ruling {
		if !system && strings.Contains(name, cage.RefusedMark) {
			return cage.Ruling{Effect: cage.Hide, Settled: true, Origin: "the hiding of what was moved aside"}
		}
		ruling := cage.Ruling{Settled: true}
		for _, b := range all {
			// The evaluator reads a backslash as a slash, and the kernel does not.
			if ruling = stricter(ruling, b.rule(name, dir, system)); strings.Contains(name, `\`) {
				ruling = stricter(ruling, b.rule(wildcard.Clean(name), dir, system))
			}
		}
		return ruling
	}
}

func stricter(a, b cage.Ruling) cage.Ruling {
	if a.Effect == "" || a.Effect == cage.Protect && b.Effect == cage.Hide || b.Forbidden {
		a, b = b, a
	}
	a.Settled = a.Settled && (b.Settled || a.Effect == cage.Hide) || b.Settled && b.Effect == cage.Hide
	a.Pinned = a.Pinned || b.Pinned
	return a
}

// bounds are one policy's.
type bounds struct {
	policy.Confinement
	roots, grants           []string
	forbidden, anchored     wildcard.Paths
	exceptions, read, write wildcard.Paths
	// byName has the patterns, and placed says that there is an exception, for which
	// the directories above a name do not and do matter.
	byName wildcard.Paths
	placed bool
	// These are origins.
	forbids, lists, postures string
}

func floats(glob string) bool {
	return strings.HasPrefix(strings.TrimPrefix(glob, "/"), "**") || glob[0] == '*'
}

func compile(c policy.Confinement, roots, grants []string) *bounds {
	patterns := withTwins(c.Forbidden, grants)
	return &bounds{
		Confinement: c, roots: roots, grants: grants,
		forbidden: wildcard.Denying(patterns), anchored: wildcard.Denying(slices.DeleteFunc(slices.Clone(patterns), floats)),
		byName:     wildcard.Denying(slices.DeleteFunc(slices.Clone(patterns), func(glob string) bool { return !strings.HasPrefix(glob, "*") })),
		exceptions: wildcard.Allowing(c.Exceptions), read: wildcard.Allowing(c.Read), write: wildcard.Allowing(c.Write),
		placed: slices.ContainsFunc(c.Exceptions, func(glob string) bool {
			name, floating := strings.CutPrefix(glob, "**/")
			return !floating || strings.Contains(name, "/") || strings.Contains(name, "**")
		}),
		forbids: "rules.forbidden_paths of the policy " + c.Policy, lists: "rules.path_allowlist of the policy " + c.Policy, postures: "the posture of the policy " + c.Policy,
	}
}

// withTwins lets a pattern be spelled through links, as /home/me/secret is where
// /home is one. A cage knows each file by the path that has none.
func withTwins(patterns, grants []string) []string {
	all := slices.Clone(patterns)
	for _, glob := range patterns {
		fixed, rest := glob, ""
		if wild := strings.IndexAny(glob, "*?["); wild >= 0 {
			end := strings.LastIndexByte(glob[:wild], '/') + 1
			fixed, rest = glob[:end], glob[end:]
		}
		starts := grants
		if path.IsAbs(glob) {
			starts = []string{""}
		}
		for _, start := range starts {
			if actual, links, err := hostpath.Trace(start + "/" + fixed); err == nil && len(links) > 0 && fixed != "" {
				all = append(all, path.Join(actual, rest))
			}
		}
	}
	return all
}

func (b *bounds) rule(name string, dir, system bool) cage.Ruling {
	patterns := b.forbidden
	if system {
		patterns = b.anchored
	}
	forbidden := patterns.Trace(name, dir, b.grants)
	if forbidden.Match || forbidden.Above {
		// What is beneath a forbidden directory is hidden with it, but for exceptions.
		if excepted := b.exceptions.Trace(name, dir, b.roots); !excepted.Match && (forbidden.Match || !excepted.Above) {
			return cage.Ruling{
				Effect: cage.Hide, Forbidden: true, Settled: !excepted.Some && !excepted.Above, Origin: b.forbids,
				Pinned: b.placed || !b.byName.Trace("/"+path.Base(name), dir, nil).Match,
			}
		}
	}
	ruling := cage.Ruling{Settled: true}
	if !system {
		ruling = b.listed(name, dir)
	}
	ruling.Settled = ruling.Settled && (ruling.Effect == cage.Hide || !forbidden.Some && !forbidden.Match && !forbidden.Above)
	return ruling
}

// listed lets a directory be written only if every name in it may be, since a tool
// could make any.
func (b *bounds) listed(name string, dir bool) cage.Ruling {
	everything := wildcard.Trace{Match: true, Some: true, All: true}
	read, write := everything, everything
	if b.Listed {
		read, write = b.read.Trace(name, dir, b.roots), b.write.Trace(name, dir, b.roots)
	}
	whyWrite := b.lists
	if b.NoWrite {
		write, whyWrite = wildcard.Trace{}, b.postures
	}
	switch {
	case b.NoRead:
		return cage.Ruling{Effect: cage.Hide, Settled: true, Origin: b.postures}
	case !read.Match:
		return cage.Ruling{Effect: cage.Hide, Settled: !read.Some, Origin: b.lists}
	case !write.Match || dir && (!read.All || !write.All):
		return cage.Ruling{Effect: cage.Protect, Settled: read.All && !write.Some, Origin: whyWrite}
	}
	return cage.Ruling{Settled: true}
}
