package cli

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// misleads reports whether a character can drive a terminal, or reorder a line.
func misleads(r rune) bool {
	return unicode.IsControl(r) || unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// printable escapes what in untrusted text would not stay text on a terminal.
func printable(text string) string {
	var out strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		if char := text[:size]; misleads(r) || r == utf8.RuneError && size == 1 {
			out.WriteString(strings.Trim(strconv.QuoteToASCII(char), `"`))
		} else {
			out.WriteString(char)
		}
		text = text[size:]
	}
	return out.String()
}

// printableJSON does the same for compact JSON, without changing its value.
func printableJSON(text []byte) string {
	var out strings.Builder
	out.Grow(len(text))
	for _, r := range string(text) {
		if (r < ' ' || r > '~') && misleads(r) {
			for _, unit := range utf16.AppendRune(nil, r) {
				fmt.Fprintf(&out, `\u%04x`, unit)
			}
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// shellWord quotes text so that it can be pasted into a shell.
func shellWord(text string) string {
	plain := func(r rune) bool {
		return unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("_-+=.,/:@%", r)
	}
	if text != "" && strings.TrimFunc(text, plain) == "" && utf8.ValidString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

func shellWords(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = shellWord(word)
	}
	return strings.Join(quoted, " ")
}

// say prints a line of results.
func say(format string, args ...any) { fmt.Println(printable(fmt.Sprintf(format, args...))) }

// remark prints a line that is no result.
func remark(format string, args ...any) {
	fmt.Fprintln(os.Stderr, "chio: "+printable(fmt.Sprintf(format, args...)))
}

func yesNo(yes bool) string {
	if yes {
		return "yes"
	}
	return "no"
}

func plural(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return strconv.Itoa(n) + " " + many
}

func joined[T ~string](words []T) string {
	var out []string
	for _, word := range words {
		out = append(out, string(word))
	}
	return strings.Join(out, ", ")
}
