package toolconfig

import (
	"regexp"
	"slices"
	"strings"

	"github.com/chio-node/chio-node/internal/redact"
)

var (
	// assignment matches a name that is given a literal, in a shell, Groovy, Kotlin or TOML, or in a comment.
	// Its groups are the name, and then the literal: in double quotes, in single quotes, or bare as in a shell.
	assignment = lazyRegexp(`([A-Za-z_][\w.-]*)(?:(?:["'][\])]?[ \t]*(?:[=:,]|\?:)|[ \t]*[=:(]?)[ \t]*` +
		`(?:"((?:\\.|[^"\\\n])*)"|'([^'\n]*)')|=([^\s"';)]+))`)
	longWord = lazyRegexp(`[\w-]{20,}`)
)

// textWithoutSecrets withholds the secrets that can be known by their form alone.
func textWithoutSecrets(text string) string {
	return longWord().ReplaceAllStringFunc(WithoutPasswords(withheldKeys(text)), func(word string) string {
		if redact.HasSecret(word) {
			return withheld
		}
		return word
	})
}

// scriptWithoutSecrets is textWithoutSecrets for a text that has no parser here, such
// as a script. It also knows secrets by the names that they are assigned to.
func scriptWithoutSecrets(text string) string {
	return withoutAssigned(textWithoutSecrets(strings.ToValidUTF8(text, "?")), true)
}

// codeWithoutSecrets is scriptWithoutSecrets for a language in which a bare word is no literal.
func codeWithoutSecrets(text string) string {
	return withoutAssigned(textWithoutSecrets(strings.ToValidUTF8(text, "?")), false)
}

func withoutAssigned(text string, bareWords bool) string {
	var clean strings.Builder
	done := 0
	for done < len(text) {
		match := assignment().FindStringSubmatchIndex(text[done:])
		if match == nil {
			break
		}
		start, end := done+max(match[4], match[6], match[8]), done+max(match[5], match[7], match[9])
		name, value := text[done+match[2]:done+match[3]], text[start:end]
		isLiteral := (bareWords || match[8] < 0) && !isReference(value)
		// A literal that stays is searched too, since it may hold options or be a name.
		clean.WriteString(text[done:start])
		done = start
		if isLiteral && (hasSecretName(name, value) || hasAnyPrefix(value, []string{"Bearer ", "Basic "})) {
			clean.WriteString(withheld)
			done = end
		}
	}
	return clean.String() + text[done:]
}

// isReference reports whether a value is no more than the name of a variable or property.
func isReference(value string) bool {
	name, isBraced := strings.CutPrefix(value, "${")
	if isBraced {
		return strings.IndexByte(name, '}') == len(name)-1 && !strings.Contains(name, ":")
	}
	return len(value) > 1 && value[0] == '$' && strings.Trim(value[1:], "ABCDEFGHIJKLMNOPQRSTUVWXYZ_") == ""
}

// withheldKeys withholds private keys, which span lines.
func withheldKeys(text string) string {
	if !strings.Contains(text, "PRIVATE KEY") {
		return text
	}
	key := regexp.MustCompile(`(?s)-----BEGIN[ A-Z]*PRIVATE KEY.*?(?:-----END[ A-Z]*-----|$)`)
	return key.ReplaceAllString(text, withheld)
}

// passReferences passes the variables whose names a settings file has after one of
// some prefixes. Its line may show a variable to be a secret where its name does not.
func (a adapter) passReferences(text string, prefixes ...string) {
	if !a.trusted {
		return
	}
	for line := range strings.Lines(text) {
		if !slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.Contains(line, prefix) }) {
			continue
		}
		for name, value := range a.user.Variables {
			if cageOwns(name) || !mentions(line, name, prefixes) {
				continue
			}
			_, carried := a.settings.Env[name]
			assignedTo, _, _ := strings.Cut(line, name)
			if hasSecretName(name, value) || hasSecretName(strings.ReplaceAll(assignedTo, withheld, ""), value) {
				a.settings.Env[name] = withheld
			} else if !carried {
				a.settings.Env[name] = withoutSecrets(value)
			}
		}
	}
}

// cageOwns reports whether a variable's value outside would be wrong in a cage.
func cageOwns(name string) bool {
	return name == "HOME" || name == "TMPDIR" || name == "GRADLE_USER_HOME" || strings.HasPrefix(name, "XDG_") ||
		strings.HasSuffix(strings.ToLower(name), "_proxy")
}

func mentions(text, name string, prefixes []string) bool {
	for _, prefix := range prefixes {
		for _, after := range strings.Split(text, prefix+name)[1:] {
			if after == "" || !strings.ContainsRune("ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_", rune(after[0])) {
				return true
			}
		}
	}
	return false
}
