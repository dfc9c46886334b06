package testhost

import (
	"os/exec"
	"strings"
	"testing"
)

// Assemble returns the module for WebAssembly text, valid or not.
func Assemble(t testing.TB, text string) []byte {
	t.Helper()
	NeedPrograms(t, "wat2wasm")
	var complaints strings.Builder
	command := exec.CommandContext(t.Context(), "wat2wasm", "--no-check", "-", "--output=-")
	command.Stdin, command.Stderr = strings.NewReader(text), &complaints
	binary, err := command.Output()
	if err != nil {
		t.Fatal(err, complaints.String())
	}
	return binary
}
