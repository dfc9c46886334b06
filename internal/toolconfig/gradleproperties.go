package toolconfig

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf16"
)

// A property is an entry of a file in the format of java.util.Properties.
type property struct{ name, value string }

const propertySpaces = " \t\f"

// parseProperties reads each byte as a character of ISO 8859-1, as Java does.
func parseProperties(text string) []property {
	var properties []property
	entry := ""
	for line := range strings.SplitSeq(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)+"\n", "\n") {
		line = strings.TrimLeft(line, propertySpaces)
		if entry == "" && (line == "" || line[0] == '#' || line[0] == '!') {
			continue
		}
		if backslashes := len(line) - len(strings.TrimRight(line, `\`)); backslashes%2 == 1 {
			entry += line[:len(line)-1]
			continue
		}
		properties, entry = append(properties, splitProperty(entry+line)), ""
	}
	return properties
}

func splitProperty(entry string) property {
	end := 0
	for end < len(entry) && !strings.ContainsRune("=:"+propertySpaces, rune(entry[end])) {
		if entry[end] == '\\' {
			end++
		}
		end++
	}
	end = min(end, len(entry))
	value := strings.TrimLeft(entry[end:], propertySpaces)
	if value != "" && (value[0] == '=' || value[0] == ':') {
		value = strings.TrimLeft(value[1:], propertySpaces)
	}
	return property{unescapeProperty(entry[:end]), unescapeProperty(value)}
}

func unescapeProperty(text string) string {
	var units []uint16
	for i := 0; i < len(text); i++ {
		unit := uint16(text[i])
		if unit == '\\' && i+1 < len(text) {
			i++
			unit = uint16(text[i])
			code, err := strconv.ParseUint(text[i+1:min(i+5, len(text))], 16, 16)
			if control := strings.IndexByte("tnrf", text[i]); control >= 0 {
				unit = uint16("\t\n\r\f"[control])
			} else if unit == 'u' && err == nil {
				unit, i = uint16(code), i+4
			}
		}
		units = append(units, unit)
	}
	return string(utf16.Decode(units))
}

func escapeProperty(text string) string {
	var escaped strings.Builder
	for _, unit := range utf16.Encode([]rune(text)) {
		switch {
		case unit < ' ' || unit > '~':
			fmt.Fprintf(&escaped, `\u%04x`, unit)
		case strings.ContainsRune(`\ =:#!`, rune(unit)):
			escaped.WriteString(`\` + string(rune(unit)))
		default:
			escaped.WriteByte(byte(unit))
		}
	}
	return escaped.String()
}
