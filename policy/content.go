package policy

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/chio-node/chio-node/internal/redact"
	"github.com/chio-node/chio-node/internal/wildcard"
)

const assigned = `['"]?\s*[:=]\s*['"]?`

// builtinSecrets are Chio's. The private key also has its body, so that an output loses that too.
var builtinSecrets = []redact.Pattern{
	redact.Known("aws_access_key", "akia", `AKIA[0-9A-Z]{16}`),
	redact.Known("aws_secret_key", "aws", `(?i)aws[_-]?secret[_-]?access[_-]?key`+assigned+`([A-Za-z0-9/+=]{40})`),
	redact.Known("github_token", "gh", `gh[ps]_[A-Za-z0-9]{36}`),
	redact.Known("github_pat", "github_pat_", `github_pat_[A-Za-z0-9]{22}_[A-Za-z0-9]{59}`),
	redact.Known("openai_key", "sk-", `sk-[A-Za-z0-9]{48}`),
	redact.Known("openai_project_key", "sk-proj-", `sk-proj-[A-Za-z0-9]{48,}`),
	redact.Known("anthropic_api03_key", "sk-ant-api03-", `sk-ant-api03-[\w-]{93}`),
	redact.Known("anthropic_key", "sk-ant-", `sk-ant-[A-Za-z0-9-]{95}`),
	redact.Known("private_key", "-----begin", `-----BEGIN\s+(?:[A-Z]+\s+)?PRIVATE\s+KEY-----(?:(?:[\r\n]|\\[rn])+[ \t]*[A-Za-z0-9+/=]+)*`),
	redact.Known("npm_token", "npm_", `npm_[A-Za-z0-9]{36}`),
	redact.Known("slack_token", "xox", `xox[baprs]-[0-9]{10,13}-[0-9]{10,13}[a-zA-Z0-9-]*`),
	redact.Known("stripe_secret_key", "sk_live_", `sk_live_[A-Za-z0-9]{24,}`),
	redact.Known("stripe_restricted_key", "rk_live_", `rk_live_[A-Za-z0-9]{24,}`),
	redact.Known("gcp_service_account", "service_account", `"type"\s*:\s*"(service_account)"`),
	redact.Known("azure_key_vault_token", "azure", `(?i)azure[_-]?(?:key[_-]?vault|kv)[_-]?(?:secret|token|key)`+assigned+`([\w+/=-]{32,})`),
	redact.Known("gitlab_pat", "glpat-", `glpat-[\w-]{20,}`),
	redact.Known("generic_api_key", "api", `(?i)api[_-]?key`+assigned+`([A-Za-z0-9]{32,})`),
	redact.Known("generic_secret", "secret", `(?i)secret`+genericValue),
	redact.Known("generic_secret", "passw", `(?i)passw(?:or)?d`+genericValue),
	redact.Known("generic_secret", "pwd", `(?i)pwd`+genericValue),
}

const genericValue = assigned + `([A-Za-z0-9!@#$%^&*]{8,})`

// expressions compiles those that have been validated.
func expressions(texts []string) (compiled []*regexp.Regexp) {
	for _, text := range texts {
		compiled = append(compiled, regexp.MustCompile(text))
	}
	return compiled
}

func (p *Policy) compileContent() {
	if b := p.rules.SecretPatterns; b != nil {
		p.skipped = wildcard.Allowing(b.SkipPaths)
		for _, pattern := range b.Patterns {
			p.secrets = append(p.secrets, redact.Custom(pattern.Name, regexp.MustCompile(pattern.Pattern)))
		}
	}
	if b := p.rules.PatchIntegrity; b != nil {
		p.patch = expressions(b.ForbiddenPatterns)
	}
	if b := p.rules.ShellCommands; b != nil {
		p.shell = expressions(b.ForbiddenPatterns)
	}
}

func (j *judgement) secret(d *deed) {
	if !j.on.has(secretPatterns) {
		return
	} else if d.lies(j.skipped) {
		j.allowedBy = "rules.secret_patterns.skip_paths"
		return
	}
	names, under := redact.Find(j.secrets, d.Content), "patterns."
	if len(names) == 0 && j.live {
		names, under = slices.Compact(redact.Find(builtinSecrets, d.Content)), "builtin."
	}
	for _, name := range names {
		f := j.fire(Deny, secretGuard, "rules.secret_patterns."+under+name, "the content has a secret of the kind %s", name)
		if f.signal = PatternMatch; slices.ContainsFunc(j.rules.SecretPatterns.Patterns, func(p SecretPattern) bool { return p.Name == name && p.Severity == "critical" }) {
			f.critical = true
		}
	}
}

// changes returns the counts of a diff, and its added lines.
func changes(diff string) (additions, deletions uint64, added []string) {
	previous := ""
	for line := range strings.Lines(diff) {
		if header := strings.HasPrefix(line, "+++ ") && strings.HasPrefix(previous, "--- "); line[0] == '+' && !header {
			added = append(added, strings.TrimRight(line, "\r\n"))
		}
		if previous = line; line[0] == '+' && !strings.HasPrefix(line, "+++") {
			additions++
		} else if line[0] == '-' && !strings.HasPrefix(line, "---") {
			deletions++
		}
	}
	return additions, deletions, added
}

func (j *judgement) diff(text string) {
	if !j.on.has(patchIntegrity) {
		return
	}
	const under = "rules.patch_integrity."
	b := j.rules.PatchIntegrity
	additions, deletions, added := changes(text)
	for i, expression := range j.patch {
		if slices.ContainsFunc(added, func(line string) bool { return expression.MatchString(line[1:]) || expression.MatchString(line) }) {
			j.fire(Deny, patchGuard, fmt.Sprintf(under+"forbidden_patterns[%d]", i), "an added line matches %s", expression).signal = PatternMatch
		}
	}
	if additions > *b.MaxAdditions {
		j.fire(Deny, patchGuard, under+"max_additions", "the patch adds %d lines, and may add %d", additions, *b.MaxAdditions)
	}
	if deletions > *b.MaxDeletions {
		j.fire(Deny, patchGuard, under+"max_deletions", "the patch deletes %d lines, and may delete %d", deletions, *b.MaxDeletions)
	}
	if ratio := float64(max(additions, deletions)) / float64(max(1, min(additions, deletions))); *b.RequireBalance && ratio > *b.MaxImbalanceRatio {
		j.fire(Deny, patchGuard, under+"max_imbalance_ratio", "the patch adds %d lines and deletes %d, a ratio above %v", additions, deletions, *b.MaxImbalanceRatio)
	}
}
