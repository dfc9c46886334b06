package toolconfig

import (
	"slices"
	"strings"
	"unicode"

	"github.com/chio-node/chio-node/internal/redact"
)

var (
	// secretParts mark the name of a secret wherever they occur in it.
	secretParts = []string{"token", "secret", "password", "passwd", "passphrase", "credential", "apikey", "cookie"}
	// secretWords mark it only as whole words, so that "author" and "keywords" do not.
	secretWords = []string{"auth", "authorization", "key", "pass", "pw", "pwd", "pat", "pin", "otp", "jwt", "bearer"}
	switches    = []string{"0", "1", "true", "false", "yes", "no", "y", "n", "on", "off"}
)

// IsSwitch reports whether a value says no more than on or off.
func IsSwitch(value string) bool { return slices.Contains(switches, strings.ToLower(value)) }

// IsSecret reports whether a setting or variable looks like a secret, by its name or its value.
func IsSecret(name, value string) bool {
	if value == "" || IsSwitch(value) {
		return false
	}
	return isSecretName(name) || redact.HasSecret(value)
}

func isSecretName(name string) bool {
	lower := strings.ToLower(name)
	return slices.ContainsFunc(secretParts, func(part string) bool { return strings.Contains(lower, part) }) ||
		slices.ContainsFunc(words(name), func(word string) bool { return slices.Contains(secretWords, word) })
}

// words splits a name such as signingKey or NPM_AUTH into words in lower case.
func words(name string) []string {
	var spaced strings.Builder
	afterLower := false
	for _, r := range name {
		if afterLower && unicode.IsUpper(r) {
			spaced.WriteByte(' ')
		}
		spaced.WriteRune(unicode.ToLower(r))
		afterLower = unicode.IsLower(r)
	}
	return strings.FieldsFunc(spaced.String(), func(r rune) bool { return !unicode.IsLetter(r) })
}

// WithoutPasswords takes the user and password out of each HTTP URL in a text,
// since the user may be a token. Other URLs keep their user, which ssh needs.
func WithoutPasswords(text string) string {
	var clean strings.Builder
	for {
		before, rest, found := strings.Cut(text, "://")
		clean.WriteString(before)
		if !found {
			return clean.String()
		}
		clean.WriteString("://")
		authority := rest
		if end := strings.IndexAny(rest, "/?# \t\r\n\""); end >= 0 {
			authority = rest[:end]
		}
		at := strings.LastIndexByte(authority, '@')
		scheme := strings.ToLower(before)
		if at >= 0 && !strings.HasSuffix(scheme, "http") && !strings.HasSuffix(scheme, "https") {
			user, _, _ := strings.Cut(authority[:at], ":")
			clean.WriteString(user + "@")
		}
		text = rest[at+1:]
	}
}
