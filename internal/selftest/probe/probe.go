// Package probe is the tool that the selftests run in a cage: the binary itself,
// so that they need nothing else on the host. It makes the attempts that its
// arguments name, and reports how each went.
package probe

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
)

// flag is the first argument, by which the binary knows that it is the probe.
const flag = "--selftest-probe"

// A Step is the name of an attempt, followed by its arguments.
type Step []string

// A Report says how a step went.
type Report struct {
	OK   bool   `json:"ok"`
	Text string `json:"text"` // what it read, or its error
}

// Argv returns the command that makes the executable take the steps.
func Argv(executable string, steps ...Step) []string {
	argv := []string{executable, flag}
	for _, step := range steps {
		argv = append(append(argv, step...), ";")
	}
	return argv
}

// Reports reads the probe's output.
func Reports(output string) (reports []Report, _ error) {
	for line := range strings.Lines(output) {
		var report Report
		if json.Unmarshal([]byte(line), &report) != nil {
			return nil, fmt.Errorf("the probe said: %.500s", output)
		}
		reports = append(reports, report)
	}
	return reports, nil
}

// Main runs the probe and exits, if that is what the process was started for.
func Main() {
	if len(os.Args) < 2 || os.Args[1] != flag {
		return
	}
	for rest := os.Args[2:]; slices.Contains(rest, ";"); {
		end := slices.Index(rest, ";")
		text, err := attempt(rest[:end])
		if err != nil {
			text = err.Error()
		}
		if json.NewEncoder(os.Stdout).Encode(Report{err == nil, text}) != nil {
			os.Exit(1)
		}
		rest = rest[end+1:]
	}
	os.Exit(0)
}

// An action takes up to two arguments.
type action func(a, b string) (string, error)

func attempt(step Step) (string, error) {
	step = append(slices.Clone(step), "", "", "")
	for _, actions := range []map[string]action{fileActions(), networkActions(), webActions(), processActions(), kernelActions()} {
		if act, known := actions[step[0]]; known {
			return act(step[1], step[2])
		}
	}
	// A misspelt step must not pass for a refused one.
	fmt.Fprintf(os.Stderr, "no step is named %q\n", step[0])
	os.Exit(2)
	return "", nil
}

// silent makes an action of one that has nothing to say.
func silent(act func(a, b string) error) action {
	return func(a, b string) (string, error) { return "", act(a, b) }
}
