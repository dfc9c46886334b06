// Package filter holds the compiled seccomp programs, and answers the calls
// that they hand to the supervisor.
//
// The programs are compiled ahead of time, so that a launch needs neither
// libseccomp nor cgo. Their source is in the generate directory.
package filter

import (
	"embed"
	"fmt"
	"runtime"
)

//go:generate go run -tags generate ./generate

//go:embed *.bpf
var programs embed.FS

const rootPrefix = "root-prefix"

// ForRoot makes a program report the changes of owner that root could make outside the cage.
// Tools that run as root count on those, and some fail without a word.
func ForRoot(program string) string {
	prefix, _ := programs.ReadFile(rootPrefix + "_" + runtime.GOARCH + ".bpf")
	return string(prefix) + program
}

// Program returns a profile's classic BPF instructions for this architecture.
func Program(profile string) (string, error) {
	program, err := programs.ReadFile(profile + "_" + runtime.GOARCH + ".bpf")
	if err != nil || profile == rootPrefix || profile == creationPrefix {
		return "", fmt.Errorf("no seccomp profile is named %q; there are default, strict and debug", profile)
	}
	return string(program), nil
}
