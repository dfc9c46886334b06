// Command ledger merges the "go test -json" streams of the hosts and guests. It
// fails if a test failed anywhere, or passed nowhere.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"os"
	"slices"
	"strings"
)

type event struct{ Action, Package, Test, Output string }

// A ledger says of each test whether it has passed anywhere.
type ledger struct {
	passed   map[string]bool
	failures []string
}

func main() {
	l := ledger{passed: map[string]bool{}}
	for _, path := range os.Args[1:] {
		file, err := os.Open(path)
		if err == nil {
			err = errors.Join(l.add(path, file), file.Close())
		}
		if err != nil {
			log.Fatalf("%s: %v", path, err)
		}
	}
	passed, failures := l.verdict()
	for _, failure := range failures {
		fmt.Println("FAIL", failure)
	}
	fmt.Printf("%d passed, %d failed\n", passed, len(failures))
	if len(failures) > 0 || passed == 0 {
		os.Exit(1)
	}
}

func (l *ledger) add(source string, stream io.Reader) error {
	// What began and has not ended, with its output. A package is among these.
	running := map[string][]byte{}
	ran := false
	for decoder := json.NewDecoder(stream); ; {
		var e event
		if err := decoder.Decode(&e); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		name := strings.TrimSpace(e.Package + " " + e.Test)
		switch e.Action {
		case "start", "run":
			running[name] = nil
		case "output":
			if output, ok := running[name]; ok {
				running[name] = append(output, e.Output...)
			}
		case "pass", "skip":
			if delete(running, name); e.Test != "" {
				ran, l.passed[name] = true, l.passed[name] || e.Action == "pass"
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(running)) {
		l.failures = append(l.failures, fmt.Sprintf("%s in %s\n%s", name, source, running[name]))
	}
	if !ran {
		l.failures = append(l.failures, source+" holds no test that ended well")
	}
	return nil
}

func (l *ledger) verdict() (passed int, failures []string) {
	failures = l.failures
	for _, name := range slices.Sorted(maps.Keys(l.passed)) {
		if l.passed[name] {
			passed++
		} else {
			failures = append(failures, name+" passed nowhere")
		}
	}
	return passed, failures
}
