// Package guardkit is for the authors of guards: templates, the build, and fixtures.
package guardkit

import (
	"bytes"
	"embed"
	"fmt"
	"strings"

	"github.com/chio-node/chio-node/internal/embedded"
)

//go:embed c go/guard*.go go/chio/chio.go go/chio/native.go go/chio/wasip1.go fixtures.yaml
var templates embed.FS

// Template returns the files of a new guard, in go or c. One in Go has its own copy of the
// SDK, and so builds offline.
func Template(language string) (map[string][]byte, error) {
	const home, module = "github.com/chio-node/chio-node/internal/guardkit/go", "guard"
	dir := strings.ToLower(language)
	if dir != "go" && dir != "c" {
		return nil, fmt.Errorf("there are templates for go and c, and none for %.40q", dir)
	}
	files, err := embedded.Files(templates, dir)
	for name, text := range files {
		files[name] = bytes.ReplaceAll(text, []byte(home), []byte(module))
	}
	if files["fixtures.yaml"], _ = templates.ReadFile("fixtures.yaml"); dir == "go" {
		files["go.mod"] = []byte("module " + module + "\n\ngo 1.24\n")
	}
	return files, err
}
