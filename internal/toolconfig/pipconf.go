package toolconfig

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// A pipConf is a pip.conf, which has the syntax of Python's configparser. It is parsed here, since
// an environment that uv made has no pip to ask, and an inert plan may run no program.
type pipConf []pipSection

type pipSection struct {
	name    string
	options []pipOption
}

type pipOption struct{ key, value string }

// pipName returns the name of the flag that a key or the end of a variable's name stands for.
func pipName(key string) string {
	return strings.TrimPrefix(strings.ReplaceAll(strings.ToLower(key), "_", "-"), "--")
}

// parsePipConf accepts keys and sections that are repeated. They are carried, for pip to refuse.
func parsePipConf(path, text string) (pipConf, error) {
	var conf pipConf
	var open *pipOption // which lines that are indented further continue
	openIndent := 0
	for i, line := range strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\n") {
		content := strings.TrimSpace(line)
		indent := strings.Index(line, content)
		closing, delimiter := strings.LastIndexByte(content, ']'), strings.IndexAny(content, "=:")
		switch {
		case !utf8.ValidString(line):
			return nil, fmt.Errorf("line %d of %s is not UTF-8", i+1, path)
		case content == "" || content[0] == '#' || content[0] == ';':
		case open != nil && indent > openIndent:
			open.value += "\n" + content
		case content[0] == '[' && closing > 1:
			conf, open = append(conf, pipSection{name: content[1:closing]}), nil
		case len(conf) == 0 || delimiter < 1:
			return nil, fmt.Errorf("line %d of %s cannot be parsed", i+1, path)
		default:
			section := &conf[len(conf)-1]
			key, value := strings.TrimSpace(content[:delimiter]), strings.TrimSpace(content[delimiter+1:])
			section.options = append(section.options, pipOption{key, value})
			open, openIndent = &section.options[len(section.options)-1], indent
		}
	}
	return conf, nil
}

func (c pipConf) String() string {
	var text strings.Builder
	for _, section := range c {
		fmt.Fprintf(&text, "[%s]\n", section.name)
		for _, option := range section.options {
			fmt.Fprintf(&text, "%s = %s\n", option.key, strings.ReplaceAll(option.value, "\n", "\n\t"))
		}
	}
	return text.String()
}

// addTo puts the options in a map, by SECTION.NAME. Those of the section DEFAULT belong to each other section.
func (c pipConf) addTo(values map[string]string) {
	var defaults []pipOption
	for _, section := range c {
		if section.name == "DEFAULT" {
			defaults = append(defaults, section.options...)
		}
	}
	for _, section := range c {
		for _, options := range [][]pipOption{defaults, section.options} {
			for _, option := range options {
				values[section.name+"."+pipName(option.key)] = option.value
			}
		}
	}
}
