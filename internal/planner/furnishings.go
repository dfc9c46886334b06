package planner

import (
	"maps"
	"path/filepath"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/chio-node/chio-node/cage"
)

// SecretsOrigin is that of the rules which hide secrets by default.
const SecretsOrigin = "profile secrets"

// furnish gives the plan the texts of the caller's settings. It leaves out those of
// the files that a policy or an absolute glob hides, as a grant of the file would be.
// The default globs do not count, since the texts have no secrets.
func (p *planner) furnish(texts Furnishings) {
	plan := &p.Plan
	plan.StandIns, plan.Home.Copies, plan.Fallbacks = maps.Clone(texts.StandIns), maps.Clone(texts.Copies), texts.Fallbacks
	maps.DeleteFunc(plan.StandIns, func(path, _ string) bool { return p.hidesByPath(path) })
	maps.DeleteFunc(plan.Home.Copies, func(path, _ string) bool { return p.hidesByPath(filepath.Join(plan.Home.Path, path)) })
}

func (p *planner) hidesByPath(path string) bool {
	if ceiling := p.Plan.Ceiling; ceiling != nil && ceiling(path, false, true).Effect == cage.Hide {
		return true
	}
	hidden := false
	for _, rule := range p.Plan.Rules {
		if !filepath.IsAbs(rule.Glob) || rule.Origin == SecretsOrigin || rule.Effect == cage.Protect {
			continue
		}
		if doublestar.MatchUnvalidated(strings.TrimSuffix(rule.Glob, "/")+"/**", path) {
			hidden = rule.Effect == cage.Hide
		}
	}
	return hidden
}
