// Package redact takes secrets and bulk out of text that is about to be signed.
// A receipt cannot be edited afterwards, so this is the only chance.
package redact

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/chio-node/chio-node/internal/canonical"
)

// MaxText is the longest text that is kept. A longer one is replaced by its
// size and hash.
const MaxText = 16 << 10

type pattern struct {
	name string
	// A match always holds clue, once lowercased. Most texts hold no clue, and
	// then cost no compiling.
	clue   string
	regexp func() *regexp.Regexp
}

func secret(name, clue, expression string) pattern {
	return pattern{name, clue, sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })}
}

const assigned = `['"]?\s*[:=]\s*['"]?`

// Where an expression has a group, only the group is the secret.
var patterns = []pattern{
	secret("private_key", "private", `(?s)-----BEGIN[ A-Z]*PRIVATE\s+KEY[ A-Z]*-----.*?(?:-----END[ A-Z]*-----|$)`),
	secret("aws_access_key", "akia", `AKIA[0-9A-Z]{16}`),
	secret("aws_secret_key", "aws", `(?i)aws[_-]?secret[_-]?access[_-]?key`+assigned+`([A-Za-z0-9/+=]{40})`),
	secret("github_token", "gh", `gh[opsu]_[A-Za-z0-9]{36,}`),
	secret("github_pat", "github_pat_", `github_pat_[A-Za-z0-9]{22}_[A-Za-z0-9]{59}`),
	secret("gitlab_pat", "glpat-", `glpat-[\w-]{20,}`),
	secret("anthropic_key", "sk-ant-", `sk-ant-[\w-]{90,}`),
	secret("openai_key", "sk-", `sk-(?:proj-[\w-]{48,}|[A-Za-z0-9]{48})`),
	secret("npm_token", "npm_", `npm_[A-Za-z0-9]{36}`),
	secret("slack_token", "xox", `xox[baprs]-[0-9]{10,13}-[0-9]{10,13}[a-zA-Z0-9-]*`),
	secret("stripe_key", "k_live_", `[sr]k_live_[A-Za-z0-9]{24,}`),
	secret("azure_key_vault_token", "azure", `(?i)azure[_-]?(?:key[_-]?vault|kv)[_-]?(?:secret|token|key)`+assigned+`([\w+/=-]{32,})`),
	secret("authorization", "authorization", `(?i)authorization`+assigned+`(?:bearer|basic|token)\s+([\w.~+/=-]{8,})`),
	secret("url_password", "://", `://[^\s/:@]*:([^\s/@]+)@`),
	secret("generic_api_key", "api", `(?i)api[_-]?key`+assigned+`([A-Za-z0-9]{32,})`),
	secret("generic_secret", "secret", `(?i)secret`+assigned+`([^\s'"\[][^\s'"]{7,})`),
	secret("generic_secret", "passw", `(?i)passw(?:or)?d`+assigned+`([^\s'"\[][^\s'"]{7,})`),
	secret("generic_secret", "pwd", `(?i)pwd`+assigned+`([A-Za-z0-9!@#$%^&*]{8,})`),
}

// Text returns text fit for a receipt: secrets are replaced by the name of
// their kind, bulk by its hash, and bytes that are not UTF-8 by U+FFFD.
func Text(text string) string {
	if len(text) > MaxText {
		return fmt.Sprintf("[%d bytes, sha256 %s]", len(text), canonical.Hash([]byte(text)))
	}
	text = strings.ToValidUTF8(text, string(utf8.RuneError))
	lower := strings.ToLower(text)
	for _, p := range patterns {
		if !strings.Contains(lower, p.clue) {
			continue
		}
		for _, match := range slices.Backward(p.regexp().FindAllStringSubmatchIndex(text, -1)) {
			start, end := match[len(match)-2], match[len(match)-1]
			text = text[:start] + "[redacted " + p.name + "]" + text[end:]
		}
	}
	return text
}
