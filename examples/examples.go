// Package examples holds the files that chio new writes out.
package examples

import (
	"embed"
	"fmt"
	"slices"
	"strings"

	"github.com/chio-node/chio-node/internal/embedded"
)

//go:embed agent-loop alerts cross-provider-policy policy rules
var all embed.FS

// Names lists the examples.
func Names() (names []string) {
	entries, _ := all.ReadDir(".")
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

// Files returns those of one example, by their paths within it.
func Files(name string) (map[string][]byte, error) {
	if !slices.Contains(Names(), strings.ToLower(name)) {
		return nil, fmt.Errorf("no example is named %.60q; there are %s", name, strings.Join(Names(), ", "))
	}
	return embedded.Files(all, strings.ToLower(name))
}
