package policytest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/chio-node/chio-node/policy"
)

// A shuffle is the policies in another order, with each of their lists in another too.
type shuffle struct {
	policies []*policy.Policy
	// names has, by policy, the written names of the rules that are known by their place in a list.
	names map[string]map[string]string
}

func (s *shuffle) fired(o *policy.Outcome) (rules []string) {
	for _, f := range o.Fired {
		rules = append(rules, cmp.Or(s.names[f.Policy][f.Rule], f.Rule))
	}
	return rules
}

// shuffles returns the reverse, so that no two items always keep their order, and two more by chance.
func shuffles(policies []*policy.Policy) (all []shuffle, _ error) {
	for round := range uint64(3) {
		s := shuffle{names: map[string]map[string]string{}}
		for i, original := range policies {
			var d policy.Document
			text, err := json.Marshal(original.Document())
			if err := errors.Join(err, json.Unmarshal(text, &d)); err != nil {
				return nil, err
			}
			d.Name = strconv.Itoa(i)
			s.names[d.Name] = mixDocument(round, &d)
			p, err := policy.Compile(d)
			if err != nil {
				return nil, err
			}
			s.policies = append(s.policies, p)
		}
		mix(round, s.policies)
		all = append(all, s)
	}
	return all, nil
}

func mix[T any](round uint64, lists ...[]T) {
	for _, list := range lists {
		if round == 0 {
			slices.Reverse(list)
		} else {
			rand.New(rand.NewPCG(round, 0)).Shuffle(len(list), func(i, j int) { list[i], list[j] = list[j], list[i] })
		}
	}
}

func orZero[T any](block *T) *T { return cmp.Or(block, new(T)) }

// mixDocument returns the names that have changed.
func mixDocument(round uint64, d *policy.Document) map[string]string {
	r, names := &d.Rules, map[string]string{}
	for block, list := range map[string][]string{"shell_commands": orZero(r.ShellCommands).ForbiddenPatterns, "patch_integrity": orZero(r.PatchIntegrity).ForbiddenPatterns} {
		written := make([]string, len(list))
		for i := range written {
			written[i] = fmt.Sprintf("rules.%s.forbidden_patterns[%d]", block, i)
		}
		places := slices.Clone(written)
		mix(round, list, written)
		for i, place := range places {
			names[place] = written[i]
		}
	}
	forbidden, listed, secrets := orZero(r.ForbiddenPaths), orZero(r.PathAllowlist), orZero(r.SecretPatterns)
	mix(round, forbidden.Patterns, forbidden.Exceptions, listed.Read, listed.Write, listed.Patch, secrets.SkipPaths,
		orZero(r.ComputerUse).AllowedActions, orZero(r.InputInjection).AllowedTypes, orZero(r.HumanInLoop).RequireConfirmation)
	mix(round, secrets.Patterns)
	profiles := orZero(d.Extensions.Origins).Profiles
	mix(round, profiles)
	for _, p := range append(slices.Clone(profiles), policy.Profile{ToolAccess: r.ToolAccess, Egress: r.Egress}) {
		tools, hosts := orZero(p.ToolAccess), orZero(p.Egress)
		mix(round, tools.Allow, tools.Block, tools.RequireConfirmation, hosts.Allow, hosts.Block)
	}
	return names
}
