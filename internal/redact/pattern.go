package redact

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// A Pattern finds one kind of secret.
type Pattern struct {
	Name string
	// A match always holds clue, once lowercased. Most texts hold no clue, and
	// then cost no compiling.
	clue    string
	regexp  func() *regexp.Regexp
	grouped bool
}

// Known returns a pattern of ours. If its expression has a group, only that is the secret.
func Known(name, clue, expression string) Pattern {
	return Pattern{name, clue, sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) }), true}
}

// Custom returns a pattern of which the whole match is the secret.
func Custom(name string, expression *regexp.Regexp) Pattern {
	return Pattern{Name: name, regexp: func() *regexp.Regexp { return expression }}
}

// Find returns the names of the patterns that match.
func Find(patterns []Pattern, text string) (names []string) {
	lower := strings.ToLower(text)
	for _, p := range patterns {
		if strings.Contains(lower, p.clue) && p.regexp().MatchString(text) {
			names = append(names, p.Name)
		}
	}
	return names
}

// Replace puts the name of its kind in the place of each secret, and returns those names too.
func Replace(patterns []Pattern, text string) (_ string, names []string) {
	lower := strings.ToLower(text)
	for _, p := range patterns {
		if !strings.Contains(lower, p.clue) {
			continue
		}
		var out strings.Builder
		kept := 0
		for _, match := range p.regexp().FindAllStringSubmatchIndex(text, -1) {
			if p.grouped {
				match = match[len(match)-2:]
			}
			if match[0] < match[1] {
				out.WriteString(text[kept:match[0]] + "[redacted " + p.Name + "]")
				kept = match[1]
			}
		}
		if kept > 0 {
			if text = out.String() + text[kept:]; !slices.Contains(names, p.Name) {
				names = append(names, p.Name)
			}
		}
	}
	return text, names
}
