// Package scrub overwrites secrets in what a server sends back. Each is replaced
// by as many asterisks, so lengths and offsets stay true.
package scrub

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"net/url"
	"slices"
	"strings"
)

// MinSize is that of the shortest secret that can be scrubbed.
const MinSize = 4

// maxSecrets bounds a set. The oldest go first.
const maxSecrets = 256

// A Set is the secrets to overwrite. It never changes, and nil is the empty one.
type Set struct {
	secrets []string
	forms   [][]byte
	// Searching for each form would cost more than TLS does. So a text is sampled:
	// of any stride places in a row, one is looked up in grams, which has a bit
	// for the MinSize bytes at each of the first stride places of each form.
	stride  int
	grams   [1 << gramBits / 64]uint64
	longest int
	// starts has the first byte of each form.
	starts [256]bool
}

const gramBits = 16

func gram(text []byte) (word uint32, bit uint64) {
	hash := binary.LittleEndian.Uint32(text) * 0x9e3779b1 >> (32 - gramBits)
	return hash / 64, 1 << (hash % 64)
}

// Has reports whether the set needs no addition for a secret.
func (s *Set) Has(secret string) bool {
	return len(secret) < MinSize || s != nil && slices.Contains(s.secrets, secret)
}

// With returns a set that has the secret too.
func (s *Set) With(secret string) *Set {
	if s.Has(secret) {
		return s
	}
	next := &Set{secrets: []string{secret}, stride: len(secret)}
	if s != nil {
		next.secrets = append(next.secrets, s.secrets[:min(len(s.secrets), maxSecrets-1)]...)
	}
	for _, secret := range next.secrets {
		for _, form := range forms(secret) {
			next.forms, next.starts[form[0]] = append(next.forms, []byte(form)), true
			next.stride, next.longest = min(next.stride, len(form)-MinSize+1), max(next.longest, len(form))
		}
	}
	for _, form := range next.forms {
		for i := range next.stride {
			word, bit := gram(form[i:])
			next.grams[word] |= bit
		}
	}
	return next
}

// minEncoded is the length below which a piece of base64 turns up by chance.
const minEncoded = 8

// forms returns the spellings in which servers echo a value.
func forms(secret string) []string {
	all := []string{secret, url.QueryEscape(secret), url.PathEscape(secret), strings.ReplaceAll(url.QueryEscape(secret), "+", "%20")}
	for _, escapeHTML := range []bool{false, true} {
		var quoted strings.Builder
		encoder := json.NewEncoder(&quoted)
		encoder.SetEscapeHTML(escapeHTML)
		_ = encoder.Encode(secret)
		bare := quoted.String()[1 : quoted.Len()-2]
		all = append(all, bare, strings.ReplaceAll(bare, "/", `\/`))
	}
	// Within a longer text, base64 spells a value in three ways. Each is cut down to
	// the characters that the value alone decides.
	for shift := range 3 {
		for _, encoding := range []*base64.Encoding{base64.RawStdEncoding, base64.RawURLEncoding} {
			encoded := encoding.EncodeToString([]byte("  "[:shift] + secret))
			if own := encoded[(shift*8+5)/6 : (shift+len(secret))*8/6]; len(own) >= minEncoded {
				all = append(all, own)
			}
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

type span struct{ start, end int }

// find returns every place where a form stands whole, overlapping ones too.
func (s *Set) find(text []byte) (spans []span) {
	if s == nil {
		return nil
	}
	for at := s.stride - 1; at+MinSize <= len(text); at += s.stride {
		if word, bit := gram(text[at:]); s.grams[word]&bit == 0 {
			continue
		}
		for start := at - s.stride + 1; start <= at; start++ {
			if !s.starts[text[start]] {
				continue
			}
			for _, form := range s.forms {
				if bytes.HasPrefix(text[start:], form) {
					spans = append(spans, span{start, start + len(form)})
				}
			}
		}
	}
	return spans
}

// undecided returns where the longest end of text begins that may yet become a form.
func (s *Set) undecided(text []byte) int {
	if s == nil {
		return len(text)
	}
	for start := max(0, len(text)-s.longest+1); start < len(text); start++ {
		rest := text[start:]
		if s.starts[rest[0]] && slices.ContainsFunc(s.forms, func(form []byte) bool { return len(form) > len(rest) && bytes.HasPrefix(form, rest) }) {
			return start
		}
	}
	return len(text)
}

// harmless returns how much of a secret's start may be shown so that a stream does not stall: a
// quarter of the shortest form, and 8 bytes at most.
func (s *Set) harmless() int {
	if s == nil {
		return 0
	}
	return min(8, (s.stride+MinSize-1)/4)
}

func overwrite(text []byte, spans ...span) {
	for _, found := range spans {
		for i := found.start; i < min(found.end, len(text)); i++ {
			text[i] = '*'
		}
	}
}

// Text returns a whole text with its secrets overwritten.
func (s *Set) Text(text string) string {
	data := []byte(text)
	spans := s.find(data)
	if spans == nil {
		return text
	}
	overwrite(data, spans...)
	return string(data)
}
