package shell

import (
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

func unquoteAll(words []*syntax.Word) (texts []string) {
	for _, word := range words {
		texts = append(texts, unquote(word))
	}
	return texts
}

// unquote returns what a word stands for. A variable stays as $NAME, and any other
// expansion becomes $_.
func unquote(word *syntax.Word) string {
	if word == nil {
		return ""
	}
	var text strings.Builder
	writeParts(&text, word.Parts, false)
	return text.String()
}

func writeParts(text *strings.Builder, parts []syntax.WordPart, quoted bool) {
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			for i, value := 0, part.Value; i < len(value); i++ {
				if value[i] == '\\' && i+1 < len(value) && (!quoted || strings.IndexByte("$`\"\\", value[i+1]) >= 0) {
					i++
				}
				text.WriteByte(value[i])
			}
		case *syntax.SglQuoted:
			writeEscaped(text, part.Value, part.Dollar)
		case *syntax.DblQuoted:
			writeParts(text, part.Parts, true)
		case *syntax.ParamExp:
			if text.WriteByte('$'); part.Param != nil {
				text.WriteString(part.Param.Value)
			}
		default:
			text.WriteString("$_")
		}
	}
}

// writeEscaped reads the escapes of $'...' that Go has too.
func writeEscaped(text *strings.Builder, value string, escapes bool) {
	for value != "" {
		if escapes && value[0] == '\\' {
			if r, _, rest, err := strconv.UnquoteChar(value, '\''); err == nil {
				text.WriteRune(r)
				value = rest
				continue
			}
		}
		text.WriteByte(value[0])
		value = value[1:]
	}
}
