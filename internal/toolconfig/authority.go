package toolconfig

import (
	"encoding/pem"
	"slices"
)

// An Authority has certificates that the user's settings trust, in a file or as text.
type Authority struct {
	File string `json:"file,omitempty"`
	PEM  string `json:"pem,omitempty"`
}

// Certificates returns those of all the authorities in PEM, without any key that lay beside them.
// A file that is missing has none, as it has for the tools.
func (s *Settings) Certificates() ([]byte, error) {
	var certificates []byte
	for i, authority := range s.Authorities {
		if slices.Contains(s.Authorities[:i], authority) {
			continue
		}
		text, err := readFile(authority.File)
		if err != nil {
			return nil, err
		}
		text = trimSpaceAndMark(text+authority.PEM) + "\n"
		for block, rest := pem.Decode([]byte(text)); block != nil; block, rest = pem.Decode(rest) {
			if block.Type == "CERTIFICATE" {
				certificates = append(certificates, pem.EncodeToMemory(block)...)
			}
		}
	}
	return certificates, nil
}
