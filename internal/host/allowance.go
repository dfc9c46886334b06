package host

import (
	"cmp"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/chio-node/chio-node/broker"
	"github.com/chio-node/chio-node/cage"
	"github.com/chio-node/chio-node/internal/advice"
	"github.com/chio-node/chio-node/internal/config"
	"github.com/chio-node/chio-node/internal/hostpath"
	"github.com/chio-node/chio-node/internal/planner"
	"github.com/chio-node/chio-node/internal/tools"
)

// The limits of a caller whose entries set none.
const (
	defaultSessions = 64
	defaultCalls    = 64
)

// An allowance is the most that one caller may have: the sum of its entries.
type allowance struct {
	*regime
	caller   *Caller
	admitted bool
	config.Caller
	hosts []broker.Rule
	rules []cage.Rule
	// allTools says that an entry lists none.
	allTools bool
}

func (r *regime) allowance(c *Caller) *allowance {
	a := &allowance{regime: r, caller: c, admitted: c.own(), allTools: c.own()}
	if c.own() {
		a.Limits = config.Limits{Sessions: math.MaxInt, Calls: math.MaxInt}
		return a
	}
	for i := range r.entries {
		e, l := &r.entries[i], &a.Limits
		if !e.is(c) {
			continue
		}
		a.admitted, a.allTools = true, a.allTools || e.Tools == nil
		a.Roots, a.Reads, a.Sockets, a.Devices = append(a.Roots, e.Roots...), append(a.Reads, e.Reads...), append(a.Sockets, e.Sockets...), append(a.Devices, e.Devices...)
		a.Credentials, a.Publish, a.Tools = append(a.Credentials, e.Credentials...), append(a.Publish, e.Publish...), append(a.Tools, e.Tools...)
		a.hosts, a.rules = append(a.hosts, e.hosts...), append(a.rules, e.rules()...)
		*l = config.Limits{
			Sessions: cmp.Or(l.Sessions, e.Limits.Sessions), Calls: cmp.Or(l.Calls, e.Limits.Calls), Timeout: cmp.Or(l.Timeout, e.Limits.Timeout),
			Memory: cmp.Or(l.Memory, e.Limits.Memory), Pids: cmp.Or(l.Pids, e.Limits.Pids), CPUs: cmp.Or(l.CPUs, e.Limits.CPUs),
		}
	}
	a.Limits.Sessions, a.Limits.Calls = cmp.Or(a.Limits.Sessions, defaultSessions), cmp.Or(a.Limits.Calls, defaultCalls)
	return a
}

func (a *allowance) catalogue() tools.Catalogue {
	if a.allTools {
		return a.tools
	}
	return slices.DeleteFunc(slices.Clone(a.tools), func(t *tools.Tool) bool { return !slices.Contains(a.Tools, t.Name) })
}

// inHome returns nothing for a path beneath the home of a user who has none.
func (a *allowance) inHome(path string, spell func(string) string) string {
	if path != "~" && !strings.HasPrefix(path, "~/") {
		return path
	} else if home := a.home(a.caller); home != "" {
		return spell(home) + path[1:]
	}
	return ""
}

func (a *allowance) holds(ceilings []string, path string) bool {
	return slices.ContainsFunc(ceilings, func(dir string) bool {
		dir = a.inHome(dir, filepath.Clean)
		return dir != "" && hostpath.Within(path, filepath.Clean(dir))
	})
}

// admitPath judges a path that has no link.
func (a *allowance) admitPath(path string, access cage.Access) error {
	ceilings, key := slices.Concat(a.Reads, a.Roots), "reads"
	switch access {
	case cage.Root:
		ceilings, key = a.Roots, "roots"
	case cage.Socket:
		ceilings, key = a.Sockets, "sockets"
	case cage.Device:
		ceilings, key = a.Devices, "devices"
	default:
	}
	if a.caller.own() || a.holds(ceilings, path) {
		return nil
	}
	return overCeiling(key, "%s among its %s", path, key)
}

func (a *allowance) labelsPaths() bool {
	return a.settings.Flow != nil && len(a.settings.Flow.Paths) > 0
}

// admitStorage allows the places where chio keeps a user's HOMEs, caches and moved files, and no others. No glob
// labels what is in those, so with labels a directory in a root cannot pass for one.
func (a *allowance) admitStorage(path string) error {
	for dir := path; dir != "/"; dir = filepath.Dir(dir) {
		state, name := filepath.Dir(dir), filepath.Base(dir)
		if dir != path && (name == "homes" || name == "caches" || name == "moved") && (a.holds(a.Roots, state) && !a.labelsPaths() || state == a.inHome("~/.local/state/chio", filepath.Clean)) &&
			!slices.ContainsFunc(slices.Concat(a.settings.Sealed(), a.sealed), func(sealed string) bool {
				sealed = hostpath.Resolve(sealed)
				return hostpath.Within(path, sealed) || hostpath.Within(sealed, path)
			}) {
			return nil
		}
	}
	return overCeiling("roots", "%s to keep a HOME or a cache in", path)
}

// admit is for [cage.Options].
func (a *allowance) admit(path string, access cage.Access) error {
	if access == cage.Storage {
		return a.admitStorage(path)
	} else if access == cage.Toolchain && (len(a.policies)+len(a.rules) > 0 || a.labelsPaths()) && !a.caller.own() && !a.holds(a.usualToolchains(a.caller), path) {
		// Toolchains are exempt from much of a policy and from relative globs, and the caller says what is one.
		return overCeiling("reads", "%s as a toolchain", path)
	}
	return cmp.Or(a.admitPath(path, access), a.admitNames(path, access))
}

// admitNames refuses a grant at or beneath a name that is hidden or protected, since it would outrank that glob.
func (a *allowance) admitNames(path string, access cage.Access) error {
	for _, rule := range a.rules {
		if !isName(rule.Glob) || rule.Effect == cage.Protect && access != cage.Root {
			continue
		}
		for name := range strings.SplitSeq(path[1:], "/") {
			if doublestar.MatchUnvalidated(strings.TrimSuffix(rule.Glob, "/"), name) {
				return overCeiling(string(rule.Effect), "%s, as that is in %s", path, rule.Glob)
			}
		}
	}
	return nil
}

// isName reports whether a glob matches at any depth, whatever the grant.
func isName(glob string) bool {
	return glob != "~" && !strings.Contains(strings.TrimSuffix(glob, "/"), "/")
}

// bound returns a draft with the node's limits and rules, or why it asks too much. The
// cage asks about its paths, as it opens them.
func (a *allowance) bound(asked *planner.Draft) (_ *planner.Draft, err error) {
	d := *asked
	if !a.admitted {
		return nil, notAdmitted(a.caller)
	}
	for _, hash := range d.Guards {
		if name, _, _ := strings.Cut(hash, " "); !slices.Contains(a.settings.GuardHashes(), hash) {
			return nil, advice.With(fmt.Errorf("%w the guard %.64q of your configuration, as it runs only its own", ErrCeiling, name), advice.Denied,
				"have an operator add the same entry to the node's 'guards', or pass --node none")
		}
	}
	if d.FlowHash != "" && d.FlowHash != a.settings.FlowHash {
		return nil, advice.With(fmt.Errorf("%w the labels of your configuration, as it goes by its own", ErrCeiling), advice.Denied,
			"have an operator give the node the same 'flow', or pass --node none")
	}
	a.dropUnkeptCaches(&d)
	if a.boundCredentials(&d); a.caller.own() {
		return &d, nil
	} else if len(d.Plan.Without) > 0 {
		return nil, refuseWaiver(d.Plan.Without[0])
	}
	// A file that is kept there has left the globs that labelled it.
	if moved := a.inHome("~/.local/state/chio/moved", filepath.Clean); moved != "" {
		d.Plan.Sealed = append(slices.Clone(d.Plan.Sealed), moved)
	}
	d.Plan.Rules = slices.Clone(d.Plan.Rules)
	for _, rule := range a.rules {
		if rule.Glob = a.inHome(rule.Glob, cage.Literal); rule.Glob != "" {
			d.Plan.Rules = append(d.Plan.Rules, rule)
		}
	}
	return &d, cmp.Or(a.boundLimits(&d), a.boundNetwork(&d))
}

// dropUnkeptCaches lets a caller work who has no state directory that it may use.
func (a *allowance) dropUnkeptCaches(d *planner.Draft) {
	if caches := d.Plan.Home.Caches; len(caches) > 0 && a.caller.Do(func() error {
		if err := hostpath.CanCreate(caches[0].Storage); err != nil || a.caller.own() {
			return err
		}
		return a.admitStorage(hostpath.Resolve(caches[0].Storage))
	}) != nil {
		d.Plan.Home.Caches = nil
	}
}

func cageLimits(l config.Limits) cage.Limits {
	return cage.Limits{Memory: int64(l.Memory), Pids: int(l.Pids), CPUs: float64(l.CPUs)}
}

func (a *allowance) boundLimits(d *planner.Draft) error {
	asked, most := &d.Plan.Limits, cageLimits(a.Limits)
	return cmp.Or(
		bounded("memory", &asked.Memory, most.Memory), bounded("pids", &asked.Pids, most.Pids), bounded("cpus", &asked.CPUs, most.CPUs),
		bounded("timeout", &d.Timeout, time.Duration(a.Limits.Timeout)),
	)
}

// bounded gives the most to whoever asks for no limit.
func bounded[T int | int64 | float64 | time.Duration](name string, asked *T, most T) error {
	if most != 0 && *asked > most {
		return overCeiling("limits", "%s above %v", name, most)
	} else if *asked <= 0 {
		*asked = most
	}
	return nil
}
