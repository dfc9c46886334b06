// Package gitfiles reads the files of git's that a tool or a node's caller may have
// written. It runs no git, which would obey them.
package gitfiles

import (
	"io"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// maxFileSize bounds what is read of any file. A larger one counts as absent.
const maxFileSize = 1 << 20

// readFile returns a regular file's text, and otherwise nothing.
func readFile(path string) string {
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY, 0)
	if err != nil {
		return ""
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() || info.Size() > maxFileSize {
		return ""
	}
	text, _ := io.ReadAll(io.LimitReader(file, maxFileSize))
	return string(text)
}

// A setting is one line of a git configuration. Section and name are in lower case.
type setting struct {
	section, subsection, name, value string
}

// parseConfig returns the settings up to the first thing that git would reject.
func parseConfig(text string) (settings []setting) {
	text = strings.ReplaceAll(strings.TrimPrefix(text, "\uFEFF"), "\r\n", "\n")
	var current setting
	for ok := true; ok; {
		switch text = strings.TrimLeft(text, " \t\n"); {
		case text == "":
			ok = false
		case text[0] == '#' || text[0] == ';':
			_, text, _ = strings.Cut(text, "\n")
		case text[0] == '[':
			current, text, ok = parseHeader(text[1:])
		default:
			current.name, text = cutName(text)
			current.value = "true"
			if rest, assigned := strings.CutPrefix(strings.TrimLeft(text, " \t"), "="); assigned {
				current.value, text = parseValue(rest)
			}
			if ok = current.name != ""; ok {
				settings = append(settings, current)
			}
		}
	}
	return settings
}

func cutName(text string) (name, rest string) {
	rest = strings.TrimLeftFunc(text, func(r rune) bool {
		return r == '-' || r == '.' || r >= '0' && r <= '9' || r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z'
	})
	return strings.ToLower(text[:len(text)-len(rest)]), rest
}

func parseHeader(text string) (header setting, rest string, ok bool) {
	header.section, text = cutName(text)
	if text, ok = strings.CutPrefix(strings.TrimLeft(text, " \t"), `"`); ok {
		var subsection []byte
		for ; text != "" && text[0] != '"'; text = text[1:] {
			if text[0] == '\\' && len(text) > 1 {
				text = text[1:]
			}
			subsection = append(subsection, text[0])
		}
		header.subsection, text = string(subsection), strings.TrimPrefix(text, `"`)
	}
	rest, ok = strings.CutPrefix(text, "]")
	return header, rest, ok
}

// parseValue reads to the end of a line, or to a comment.
func parseValue(text string) (value, rest string) {
	var out []byte
	quoted, significant := false, 0
	for ; text != "" && text[0] != '\n' && (quoted || text[0] != '#' && text[0] != ';'); text = text[1:] {
		switch char := text[0]; {
		case char == '"':
			quoted = !quoted
		case char == '\\' && len(text) > 1:
			text = text[1:]
			if i := strings.IndexByte(`ntb"\`, text[0]); i >= 0 {
				out = append(out, "\n\t\b\"\\"[i])
			}
		case !quoted && (char == ' ' || char == '\t'):
			if len(out) > 0 {
				out = append(out, char)
			}
			continue
		default:
			out = append(out, char)
		}
		significant = len(out)
	}
	return string(out[:significant]), text
}

func (s setting) String() string {
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)
	return "[" + s.section + "]\n\t" + s.name + ` = "` + quote.Replace(s.value) + "\"\n"
}
