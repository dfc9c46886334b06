// Package redact takes secrets and bulk out of text that is about to be signed.
// A receipt cannot be edited afterwards, so this is the only chance.
package redact

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/chio-node/chio-node/internal/canonical"
)

// maxText is the longest text that is kept. A longer one is replaced by its
// size and hash.
const maxText = 16 << 10

const assigned = `['"]?\s*[:=]\s*['"]?`

var patterns = []Pattern{
	Known("private_key", "private", `(?s)-----BEGIN[ A-Z]*PRIVATE\s+KEY[ A-Z]*-----.*?(?:-----END[ A-Z]*-----|$)`),
	Known("aws_access_key", "akia", `AKIA[0-9A-Z]{16}`),
	Known("aws_secret_key", "aws", `(?i)aws[_-]?secret[_-]?access[_-]?key`+assigned+`([A-Za-z0-9/+=]{40})`),
	Known("github_token", "gh", `gh[opsu]_[A-Za-z0-9]{36,}`),
	Known("github_pat", "github_pat_", `github_pat_[A-Za-z0-9]{22}_[A-Za-z0-9]{59}`),
	Known("gitlab_pat", "glpat-", `glpat-[\w-]{20,}`),
	Known("anthropic_key", "sk-ant-", `sk-ant-[\w-]{90,}`),
	Known("openai_key", "sk-", `sk-(?:proj-[\w-]{48,}|[A-Za-z0-9]{48})`),
	Known("npm_token", "npm_", `npm_[A-Za-z0-9]{36}`),
	Known("slack_token", "xox", `xox[baprs]-[0-9]{10,13}-[0-9]{10,13}[a-zA-Z0-9-]*`),
	Known("stripe_key", "k_live_", `[sr]k_live_[A-Za-z0-9]{24,}`),
	Known("azure_key_vault_token", "azure", `(?i)azure[_-]?(?:key[_-]?vault|kv)[_-]?(?:secret|token|key)`+assigned+`([\w+/=-]{32,})`),
	Known("authorization", "authorization", `(?i)authorization`+assigned+`(?:bearer|basic|token)\s+([\w.~+/=-]{8,})`),
	Known("url_password", "://", `://[^\s/:@]*:([^\s/@]+)@`),
	Known("generic_api_key", "api", `(?i)api[_-]?key`+assigned+`([A-Za-z0-9]{32,})`),
	Known("generic_secret", "secret", `(?i)secret`+assigned+`([^\s'"\[][^\s'"]{7,})`),
	Known("generic_secret", "passw", `(?i)passw(?:or)?d`+assigned+`([^\s'"\[][^\s'"]{7,})`),
	Known("generic_secret", "pwd", `(?i)pwd`+assigned+`([A-Za-z0-9!@#$%^&*]{8,})`),
}

// Text returns text fit for a receipt: secrets are replaced by the name of
// their kind, bulk by its hash, and bytes that are not UTF-8 by U+FFFD.
func Text(text string) string {
	if len(text) > maxText {
		return fmt.Sprintf("[%d bytes, sha256 %s]", len(text), canonical.Hash([]byte(text)))
	}
	text, _ = Replace(patterns, strings.ToValidUTF8(text, string(utf8.RuneError)))
	return text
}

// HasSecret reports whether a text holds a secret of a known form.
func HasSecret(text string) bool { return len(Find(patterns, text)) > 0 }
