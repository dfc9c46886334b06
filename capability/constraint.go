package capability

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/chio-node/chio-node/internal/arguments"
	"github.com/chio-node/chio-node/internal/canonical"
	"github.com/chio-node/chio-node/internal/hostpath"
	"github.com/chio-node/chio-node/internal/wildcard"
)

// A Constraint narrows a grant. These types are enforced:
//
//	path_prefix                "/dir"                    there is a path among the arguments, and all lie in it
//	domain_exact, domain_glob  "*.example.com"           there is a host among them, and all match
//	max_length                 N                         no string has more bytes
//	max_args_size              N                         the arguments' compact JSON has no more
//	custom                     ["key", "text"]           that member occurs at some depth
//	require_approval_above     {"threshold_units": N}    a dearer call needs approval; with 0, any does
//	minimum_runtime_assurance  "basic"                   the call has that [Tier]
type Constraint struct {
	Type  string          `json:"type"`
	Value json.RawMessage `json:"value,omitempty"`
}

func (c Constraint) String() string {
	return strings.TrimSpace(fmt.Sprintf("%.60s %.200s", c.Type, string(c.Value)))
}

func (c Constraint) equals(other Constraint) bool {
	a, errA := canonical.Marshal(c)
	b, errB := canonical.Marshal(other)
	return errA == nil && errB == nil && bytes.Equal(a, b)
}

// A Tier says how well the place in which a tool runs is known.
type Tier string

// The tiers, from the lowest. The empty one is None.
const (
	None     Tier = "none"
	Basic    Tier = "basic"
	Attested Tier = "attested"
	Verified Tier = "verified"
)

var tiers = []Tier{None, Basic, Attested, Verified}

// Valid reports whether the tier is one of the four.
func (t Tier) Valid() bool { return slices.Contains(tiers, t) }

// Meets reports whether the tier is at least the wanted one.
func (t Tier) Meets(wanted Tier) bool {
	return wanted == "" || wanted.Valid() && max(slices.Index(tiers, t), 0) >= slices.Index(tiers, wanted)
}

var errUnmet = errors.New("does not hold")

// A test reports whether a constraint holds. It may add to what the match depends on.
type test func(*Call, *Match) (bool, error)

type threshold struct {
	Units uint64 `json:"threshold_units"`
}

func (c Constraint) compile() (test, error) {
	switch c.Type {
	case "path_prefix":
		return typed(c, func(prefix string, call *Call, _ *Match) (bool, error) {
			return allAndAny(call, asPath, func(found string) bool { return hostpath.Within(found, wildcard.Clean(prefix)) })
		})
	case "domain_exact":
		return typed(c, func(domain string, call *Call, _ *Match) (bool, error) {
			return allAndAny(call, asHost, func(found string) bool { return strings.EqualFold(found, domain) })
		})
	case "domain_glob":
		return typed(c, func(glob string, call *Call, _ *Match) (bool, error) {
			pattern, err := regexp.Compile("(?i)^" + strings.ReplaceAll(regexp.QuoteMeta(glob), `\*`, ".*") + "$")
			if err != nil {
				return false, err
			}
			return allAndAny(call, asHost, pattern.MatchString)
		})
	case "max_length":
		return typed(c, func(size uint64, call *Call, _ *Match) (bool, error) {
			leaves, err := arguments.Leaves(call.Arguments)
			return !slices.ContainsFunc(leaves, func(leaf arguments.Leaf) bool { return uint64(len(leaf.Text)) > size }), err
		})
	case "max_args_size":
		return typed(c, func(size uint64, call *Call, _ *Match) (bool, error) {
			compact, err := canonical.Marshal(call.Arguments)
			return uint64(len(compact)) <= size, err
		})
	case "custom":
		return typed(c, func(member [2]string, call *Call, _ *Match) (bool, error) {
			leaves, err := arguments.Leaves(call.Arguments)
			return slices.Contains(leaves, arguments.Leaf{Key: member[0], Text: member[1]}), err
		})
	case "require_approval_above":
		return typed(c, func(limit threshold, _ *Call, m *Match) (bool, error) {
			m.NeedsApproval = m.NeedsApproval || limit.Units == 0 || m.Cost.Units > limit.Units
			return true, nil
		})
	case "minimum_runtime_assurance":
		if tier := Tier(strings.Trim(string(c.Value), `"`)); !tier.Valid() {
			return nil, fmt.Errorf("the constraint %s names no tier", c)
		}
		return typed(c, func(tier Tier, call *Call, _ *Match) (bool, error) { return call.Assurance.Meets(tier), nil })
	}
	return nil, fmt.Errorf("the constraint %.60q is not supported", c.Type)
}

func typed[T any](c Constraint, holds func(T, *Call, *Match) (bool, error)) (test, error) {
	value, err := parse[T](c.Value)
	if err != nil {
		return nil, fmt.Errorf("the constraint %s has the wrong kind of value", c)
	}
	return func(call *Call, m *Match) (bool, error) { return holds(value, call, m) }, nil
}

// allAndAny reports whether some strings among the arguments are of a sort, and all of those fit.
func allAndAny(call *Call, sort func(arguments.Leaf) (string, bool), fits func(string) bool) (found bool, _ error) {
	leaves, err := arguments.Leaves(call.Arguments)
	for _, leaf := range leaves {
		if text, is := sort(leaf); is {
			if found = fits(text); !found {
				break
			}
		}
	}
	return found, err
}

func asPath(leaf arguments.Leaf) (string, bool) {
	key := strings.ToLower(leaf.Key)
	return wildcard.Clean(leaf.Text), strings.Contains(key, "path") || slices.Contains([]string{"file", "dir", "directory", "root", "cwd"}, key) ||
		!strings.Contains(leaf.Text, "://") && strings.ContainsAny(leaf.Text, `/\`)
}

func asHost(leaf arguments.Leaf) (string, bool) {
	host := arguments.Host(leaf.Text)
	// A URL's host counts whatever it looks like, or http://2130706433 would pass unseen.
	return host, host == "localhost" || strings.Contains(leaf.Text, "://") && host != "" || strings.Contains(host, ".") && !strings.ContainsAny(host, " \n")
}
