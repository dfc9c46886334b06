package cage

import (
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chio-node/chio-node/cage/internal/cover"
)

// A Plan says what a session's tools may do. Beyond it they get the system
// directories to read, a few harmless devices, and their own HOME and /tmp.
type Plan struct {
	Grants []Grant `json:"grants,omitempty"`
	// Rules apply inside the grants. Their order matters for [Reveal] alone.
	Rules []Rule `json:"rules,omitempty"`
	// Sealed paths are out of reach whatever is granted or revealed.
	Sealed []string `json:"sealed,omitempty"`
	// Ceiling may be nil. It needs the namespaces layer.
	Ceiling Ceiling `json:"-"`
	// ProtectRepositories protects the hooks and configuration of each git
	// repository in a root, as a rule before all others would.
	ProtectRepositories bool `json:"protect_repositories,omitempty"`

	// GuardWrites keeps tools from losing files in the session's own directories. They
	// may make names only in /tmp and its like and under the dot names of HOME, and not in a
	// directory that stands in for one above a grant. What they move there from a root is kept in KeepIn.
	GuardWrites bool `json:"guard_writes,omitempty"`
	// KeepIn is a host directory, which is made if need be. Without one, such a move is refused.
	KeepIn string `json:"keep_in,omitempty"`

	// StandIns are read-only files, by absolute path, that tools find in place of
	// the host's. One is left out if a root holds it or a link on the way to it, or
	// if another grant holds its path and the host has no file there.
	// A text that begins with #! can be executed.
	StandIns map[string]string `json:"-"`
	// Fallbacks are like StandIns, but each is placed only if no grant holds its path.
	Fallbacks map[string]string `json:"-"`
	// Baits are read-only files whose opens are reported, by absolute path or by one that begins
	// with ~/. One is left out if a grant, a cache or a HOME with storage has its place.
	Baits map[string]string `json:"-"`
	// LocalRanges are those that eBPF lets tools address besides loopback. They
	// lead nowhere unless they are given routes through [Session.Socket].
	LocalRanges []netip.Prefix `json:"local_ranges,omitempty"`

	Home    Home    `json:"home,omitzero"`
	Account Account `json:"account,omitzero"`
	// Seccomp names the filter: "default" if empty, "strict", or "debug", which
	// lets tools trace each other.
	Seccomp string `json:"seccomp,omitempty"`
	Limits  Limits `json:"limits,omitzero"`
	// Without lists the layers that are waived.
	Without []Layer `json:"without,omitempty"`
}

// A Grant shows a host path at the same path inside. The links on the way to it
// are shown too.
type Grant struct {
	Path   string `json:"path"`
	Access Access `json:"access"`
	// Origin says who asked for the grant, for messages.
	Origin string `json:"origin,omitempty"`
	// Optional leaves the grant out if it cannot be given, where [Open] would fail.
	Optional bool `json:"optional,omitempty"`
	// Mixed says that a [Toolchain] may hold the user's own files among its programs.
	// All of it is then searched for what the rules hide and the ceiling forbids.
	Mixed bool `json:"mixed,omitempty"`
}

// Access is the kind of a [Grant].
type Access string

const (
	// Root is a writable directory.
	Root Access = "root"
	// Read is a read-only file or directory.
	Read Access = "read"
	// Toolchain is like Read, for paths that were inferred rather than asked for.
	// Relative globs hide only the names at its top, unless it is [Grant.Mixed], and
	// reveal nothing. It is left out if it is missing, if it holds HOME, or if the
	// way to it leads through a root, where a tool could have laid a link.
	Toolchain Access = "toolchain"
	// Socket is one Unix socket to connect to.
	Socket Access = "socket"
	// Device is a device, or a directory of them.
	Device Access = "device"
	// Storage is no grant. It is how [Options.Admit] is asked about that of HOME and the caches.
	Storage Access = "storage"
)

// A Rule hides, protects or reveals what a glob matches, and all beneath it.
//
// Globs have *, ?, [a-z], {a,b} and **. A relative one applies in each [Root] and
// [Read] grant: at any depth if it has no slash, and otherwise from the top. One
// that ends in a slash matches directories only. If a match is a link, the rule
// extends to its target.
type Rule struct {
	Glob   string `json:"glob"`
	Effect Effect `json:"effect"`
	// Only narrows the rule to [Files] or [PrivateKeys].
	Only Kind `json:"only,omitempty"`
	// Origin says who asked for the rule, for messages.
	Origin string `json:"origin,omitempty"`
}

// A Kind is a sort of file to which a [Rule] can be narrowed.
type Kind string

// Files are all but directories. PrivateKeys have such a PEM block in their first 32 KiB.
const (
	Files       = Kind(cover.Files)
	PrivateKeys = Kind(cover.PrivateKeys)
)

// An Effect is what a [Rule] does.
type Effect string

// Hide makes a path unreadable, and outranks Protect, which makes it read-only.
// Reveal undoes the rules before it.
const (
	Hide    Effect = "hide"
	Protect Effect = "protect"
	Reveal  Effect = "reveal"
)

var states = map[Effect]cover.State{Hide: cover.Hidden, Protect: cover.Protected, Reveal: cover.Open}

// Literal returns the glob that matches exactly the given path.
func Literal(path string) string { return cover.Escape(path) }

// Home describes the session's HOME.
type Home struct {
	// Path is where HOME appears. If that is empty, or a grant holds it, HOME
	// appears elsewhere. The tools' environment has the place in $HOME.
	Path string `json:"path,omitempty"`
	// Storage is a host directory that keeps HOME. If it is empty, HOME lives in
	// memory and ends with the session.
	Storage string  `json:"storage,omitempty"`
	Caches  []Cache `json:"caches,omitempty"`
	// Login may be nil. It needs Storage.
	Login *Login `json:"login,omitempty"`
	// Files are written into HOME unless they exist, by relative path.
	Files map[string]string `json:"-"`
	// Copies are like Files, for the user's settings. In storage, each is kept up to
	// date until a tool changes it. Where a grant shows the user's real home, a copy
	// takes the place of its original if that is hidden.
	Copies map[string]string `json:"-"`
}

// A Cache is a directory in HOME that outlives the session.
type Cache struct {
	Path    string `json:"path"`    // relative to HOME
	Storage string `json:"storage"` // a host directory, which is made if need be
	// Beneath is a host directory whose content shows through, if it exists. It is
	// never written. Sessions at the same time then each keep their own changes.
	Beneath string `json:"beneath,omitempty"`
}

// Limits bound all of a session's tools together. Zero is no limit.
type Limits struct {
	Memory int64   `json:"memory,omitempty"` // bytes, HOME and /tmp included; there is no swap
	Pids   int     `json:"pids,omitempty"`   // processes and threads
	CPUs   float64 `json:"cpus,omitempty"`
}

// A Layer is one of the mechanisms that confine a tool.
type Layer string

// The layers.
const (
	Namespaces Layer = "namespaces"
	Landlock   Layer = "landlock"
	Seccomp    Layer = "seccomp"
	EBPF       Layer = "ebpf"
)

var allLayers = []Layer{Namespaces, Landlock, Seccomp, EBPF}

// A LayerError says that a layer could not be applied, and so nothing ran.
type LayerError struct {
	Layer Layer
	Err   error
}

func (e *LayerError) Error() string {
	return fmt.Sprintf("the %s layer cannot be applied: %v", e.Layer, e.Err)
}

func (e *LayerError) Unwrap() error { return e.Err }

// ErrLimits is matched by the error for limits that this host cannot enforce.
var ErrLimits = errors.New("the limits cannot be enforced")

// Limits on a plan.
const (
	maxGrants = 2000
	maxRules  = 2000
)

// Validate checks what can be checked without looking at the host.
func (p Plan) Validate() error {
	if len(p.Grants) > maxGrants || len(p.Rules) > maxRules {
		return fmt.Errorf("a plan may have %d grants and %d rules at most", maxGrants, maxRules)
	}
	return errors.Join(p.validatePaths(), p.validateRules(), p.validateLayers(), p.Limits.validate(), p.Home.Login.validate())
}

func (p Plan) validatePaths() error {
	absolute := slices.AppendSeq(slices.Clone(p.Sealed), maps.Keys(p.StandIns))
	absolute = slices.AppendSeq(absolute, maps.Keys(p.Fallbacks))
	for _, grant := range p.Grants {
		if !slices.Contains([]Access{Root, Read, Toolchain, Socket, Device}, grant.Access) {
			return fmt.Errorf("unknown access %q to %s", grant.Access, grant.Path)
		}
		absolute = append(absolute, grant.Path)
	}
	optional := []string{p.KeepIn, p.Home.Path, p.Home.Storage}
	var relative []string
	for _, cache := range p.Home.Caches {
		absolute, optional, relative = append(absolute, cache.Storage), append(optional, cache.Beneath), append(relative, cache.Path)
	}
	for path := range p.Baits {
		if inHome, found := strings.CutPrefix(path, "~/"); found {
			relative = append(relative, inHome)
		} else {
			absolute = append(absolute, path)
		}
	}
	relative = slices.AppendSeq(relative, maps.Keys(p.Home.Files))
	relative = slices.AppendSeq(relative, maps.Keys(p.Home.Copies))
	for _, path := range slices.Concat(absolute, slices.DeleteFunc(optional, func(path string) bool { return path == "" })) {
		if !filepath.IsAbs(path) || strings.Contains(path, "\x00") {
			return fmt.Errorf("%q is not an absolute path", path)
		}
	}
	for _, path := range relative {
		if !filepath.IsLocal(path) || filepath.Clean(path) == "." {
			return fmt.Errorf("%q is not a path inside HOME", path)
		}
	}
	return nil
}

func (p Plan) validateRules() error {
	for _, rule := range p.Rules {
		if _, known := states[rule.Effect]; !known || !slices.Contains([]Kind{"", Files, PrivateKeys}, rule.Only) {
			return fmt.Errorf("the glob %q has an unknown effect or kind", rule.Glob)
		}
		if err := cover.Check(rule.Glob); err != nil {
			return fmt.Errorf("bad glob %.200q%s: %w", rule.Glob, from(rule.Origin), err)
		}
	}
	return nil
}

func (p Plan) validateLayers() error {
	for _, layer := range p.Without {
		if !slices.Contains(allLayers, layer) {
			return fmt.Errorf("no layer is named %q; there are namespaces, landlock, seccomp and ebpf", layer)
		}
	}
	if p.Ceiling != nil && slices.Contains(p.Without, Namespaces) {
		return errCeiling
	}
	_, err := p.filter()
	return err
}

func from(origin string) string {
	if origin == "" {
		return ""
	}
	return " (from " + origin + ")"
}
