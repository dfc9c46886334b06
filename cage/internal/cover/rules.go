// Package cover finds what must be hidden or protected inside the granted
// trees, so that a cage can put mounts over it. One parallel pass over each tree
// serves all rules.
package cover

import (
	"fmt"
	"slices"
)

// A State is what a tool may do with a path that a grant holds.
type State uint8

// The states, from the least restricted.
const (
	Open State = iota
	Protected
	Hidden
)

// A Rule puts what its glob matches, and all beneath, into a state. An Open rule
// undoes the rules before it that are not final. Otherwise the stricter wins.
type Rule struct {
	Glob   string
	State  State
	Only   Kind
	Final  bool
	Origin string
}

// A Kind narrows a rule to some of what its glob matches.
type Kind string

// The kinds. PrivateKeys are files with such a PEM block near their start.
const (
	Files       Kind = "files"
	PrivateKeys Kind = "private keys"
)

// The rules that have no glob. Their place among the others sets their rank.
var (
	repositoryRule = Rule{State: Protected, Origin: "the protection of git hooks and configuration"}
	socketRule     = Rule{State: Hidden, Final: true, Origin: "the hiding of sockets on which the host listens"}
	unreadableRule = Rule{State: Hidden, Final: true, Origin: "the hiding of directories that cannot be searched for secrets"}
)

// Rules are known by rank, which starts at 1.
const repositoryRank = 1

// A ruleset is the rules in the order of their rank, compiled.
type ruleset struct {
	automaton
	rules                                  []Rule
	socketRank, linkedRank, unreadableRank int
}

func compile(rules []Rule) (*ruleset, error) {
	r := &ruleset{rules: []Rule{{}, repositoryRule}}
	r.nodes = map[string]*node{}
	for _, final := range []bool{false, true} {
		for _, rule := range rules {
			if rule.Final != final {
				continue
			}
			patterns, err := parseGlob(rule.Glob)
			if err != nil {
				return nil, fmt.Errorf("bad glob %.200q from %s: %w", rule.Glob, rule.Origin, err)
			}
			for i := range patterns {
				patterns[i].rule = len(r.rules)
			}
			r.rules, r.patterns = append(r.rules, rule), append(r.patterns, patterns...)
		}
	}
	r.socketRank, r.linkedRank, r.unreadableRank = len(r.rules), len(r.rules)+1, len(r.rules)+2
	r.rules = append(r.rules, socketRule, linkedRule, unreadableRule)
	return r, nil
}

// A verdict holds, for each state, the highest rank that has matched a path or
// a directory above it.
type verdict struct {
	ranks [Hidden + 1]int
	bound Bound // the ceiling's, for this path alone
}

func (v verdict) state() State { return max(v.ruled(), v.bound.State) }

// ruled returns the state that the rules alone give.
func (v verdict) ruled() State {
	switch {
	case v.ranks[Hidden] > v.ranks[Open]:
		return Hidden
	case v.ranks[Protected] > v.ranks[Open]:
		return Protected
	}
	return Open
}

// rank returns the rule that decides among the rules, or zero.
func (v verdict) rank() int { return v.ranks[v.ruled()] }

// decider returns the ceiling as a rule, unless a rule is stricter.
func (r *ruleset) decider(v verdict) Rule {
	if v.bound.State != Open && v.bound.State >= v.ruled() {
		return Rule{State: v.bound.State, Final: true, Origin: v.bound.Origin}
	}
	return r.rules[v.rank()]
}

func (r *ruleset) with(v verdict, rank int) verdict {
	state := r.rules[rank].State
	v.ranks[state] = max(v.ranks[state], rank)
	return v
}

// A nature is what the rules ask about a file besides its name.
type nature struct{ dir, key bool }

var (
	directory  = nature{dir: true}
	privateKey = nature{key: true}
)

// apply adds the patterns that are complete at a node. It also returns how many
// ancestors the restricting ones name.
func (r *ruleset) apply(v verdict, at *node, is nature) (_ verdict, named int) {
	for _, i := range at.complete {
		p := &r.patterns[i]
		rule := &r.rules[p.rule]
		if is.dir && rule.Only == Files || !is.key && rule.Only == PrivateKeys || !is.dir && p.dirsOnly {
			continue
		}
		if v = r.with(v, p.rule); rule.State != Open {
			named = max(named, p.namedAncestors())
		}
	}
	return v, named
}

// mayReveal reports whether anything beneath a hidden directory could be open.
func (r *ruleset) mayReveal(at *node, v verdict) bool {
	return slices.ContainsFunc(at.positions, func(p position) bool {
		rank := r.patterns[p.pattern].rule
		return rank > v.ranks[Hidden] && r.rules[rank].State == Open
	})
}
