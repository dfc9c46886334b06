package policy

import (
	"fmt"
	"regexp"
	"slices"
	"sync"

	"github.com/chio-node/chio-node/internal/wildcard"
)

// builtinCommands are Chio's, for a block that has no patterns.
var builtinCommands = sync.OnceValue(func() []*regexp.Regexp {
	return expressions([]string{
		`(?i)\brm\s+(-rf?|--recursive)\s+/\s*(?:$|\*)`,
		`(?i)\b(curl|wget)\s+[^|]*\|\s*(bash|sh|zsh)\b`,
		`(?i)\bnc\s+[^\n]*\s+-e\s+`,
		`(?i)\bbash\s+-i\s+>&\s+/dev/tcp/`,
		`(?i)\bbase64\s+[^|]*\|\s*(curl|wget|nc)\b`,
	})
})

func (j *judgement) command(d *deed) {
	if !j.on.has(shellCommands) {
		return
	}
	texts, before := []string{d.Target}, len(j.fired)
	if j.live {
		texts = d.script.Texts
	}
	for i, expression := range j.shell {
		if slices.ContainsFunc(texts, expression.MatchString) {
			j.fire(Deny, shellGuard, fmt.Sprintf("rules.shell_commands.forbidden_patterns[%d]", i), "the command matches %s", expression).signal = PatternMatch
		}
	}
	if !j.live || len(j.fired) > before {
		return
	}
	if objection := j.builtinObjection(d); objection != "" {
		j.fire(Deny, shellGuard, "rules.shell_commands.builtin", "the command %s", objection).signal = PatternMatch
	}
}

func (j *judgement) builtinObjection(d *deed) string {
	if d.script.Unread != nil {
		return "cannot be judged: " + d.script.Unread.Error()
	} else if d.script.RemovesRoot {
		return "removes the root directory"
	}
	for _, word := range d.script.Paths {
		name := wildcard.Clean(word)
		excepted := j.on.has(forbiddenPaths) && j.exceptions.Trace(name, false, d.Roots).Match
		if !excepted && builtinForbidden().Trace(name, false, nil).Match {
			return fmt.Sprintf("names the forbidden path %.300s", word)
		}
	}
	if len(j.shell) == 0 {
		for _, expression := range builtinCommands() {
			if slices.ContainsFunc(d.script.Texts, expression.MatchString) {
				return "matches " + expression.String()
			}
		}
	}
	return ""
}
