package toolconfig

import (
	"encoding/json"
	"strings"
	"unicode"
)

// This file edits the lines of an .npmrc. npm cannot be asked for them, as it
// masks parts of what it prints, and is slow to start. A line that needs no change
// stays as it was written, for each tool to read in its own way.

// An editor returns the value that a setting has in the cage, and whether it is
// there at all. keys lead to the setting, from the top of its file.
type editor func(keys []string, value string) (edited string, keep bool)

var (
	iniSection = lazyRegexp(`^\[[^\]]*\]\s*$`)
	// bareSetting tells a switch that is on from a secret that was pasted on a line of its own.
	bareSetting = lazyRegexp(`^[a-z]+(-[a-z]+)*$`)
)

// editNpmrc returns an .npmrc with its settings edited. It drops the comments, where old tokens are often kept.
func editNpmrc(text string, edit editor) (string, error) {
	var edited strings.Builder
	var section []string
	for _, line := range settingLines(text) {
		if line[0] == '[' && iniSection().MatchString(line) {
			section = []string{line}
			edited.WriteString(line + "\n")
			continue
		}
		writtenKey, writtenValue, assigned := strings.Cut(line, "=")
		key, writtenKey := iniText(writtenKey)
		value, writtenValue := iniText(writtenValue)
		if !assigned && !bareSetting().MatchString(key) {
			continue
		}
		if !assigned {
			writtenKey, value, writtenValue = key, "true", "true"
		}
		carried, keep := edit(append(section, npmKeys(key)...), value)
		if carried != value {
			writtenValue = iniQuote(carried)
		}
		if keep {
			edited.WriteString(writtenKey + "=" + writtenValue + "\n")
		}
	}
	return edited.String(), nil
}

// settingLines returns the lines that are neither blank nor comments. A line with
// a NUL is in UTF-16, which means nothing to the tools and would disguise a secret.
func settingLines(text string) (lines []string) {
	for line := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '\r' || r == '\n' }) {
		trimmed := trimSpaceAndMark(line)
		if trimmed != "" && trimmed[0] != '#' && trimmed[0] != ';' && !strings.Contains(line, "\x00") {
			lines = append(lines, line)
		}
	}
	return lines
}

// trimSpaceAndMark trims as JavaScript does, to which a byte order mark is a space.
func trimSpaceAndMark(text string) string {
	return strings.TrimFunc(text, func(r rune) bool { return unicode.IsSpace(r) || r == '\uFEFF' })
}

// iniText returns what a key or value means, and its spelling without the text of a comment.
func iniText(written string) (meaning, spelling string) {
	written = trimSpaceAndMark(written)
	if len(written) > 1 && strings.ContainsRune(`"'`, rune(written[0])) && written[0] == written[len(written)-1] {
		meaning = written
		if written[0] == '\'' {
			meaning = written[1 : len(written)-1]
		}
		_ = json.Unmarshal([]byte(meaning), &meaning) // what is not JSON stands for itself
		return meaning, written
	}
	var plain strings.Builder
	for i := 0; i < len(written); i++ {
		if written[i] == ';' || written[i] == '#' {
			// The comment's mark stays, since quotes before one are part of the value.
			return trimSpaceAndMark(plain.String()), written[:i+1]
		}
		if written[i] == '\\' && i+1 < len(written) && strings.ContainsRune(`\;#`, rune(written[i+1])) {
			i++
		}
		plain.WriteByte(written[i])
	}
	return plain.String(), written
}

func iniQuote(value string) string {
	if strings.ContainsAny(value, "\"'\\;#\r\n") || value != trimSpaceAndMark(value) {
		return jsonQuote(value)
	}
	return value
}

func jsonQuote(text string) string {
	var quoted strings.Builder
	encoder := json.NewEncoder(&quoted)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // a string always has an encoding
	return strings.TrimSuffix(quoted.String(), "\n")
}

// npmKeys splits a key such as //host/path/:@scope:name into its address, scope and name.
func npmKeys(key string) []string {
	last := strings.LastIndexByte(key, ':')
	if last < 0 {
		return []string{key}
	}
	if address, scope, scoped := strings.Cut(key[:last], ":@"); scoped {
		return []string{address, "@" + scope, key[last+1:]}
	}
	return []string{key[:last], key[last+1:]}
}
