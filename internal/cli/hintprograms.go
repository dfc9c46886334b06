package cli

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/chio-node/chio-node/cage"
	"github.com/chio-node/chio-node/internal/advice"
	"github.com/chio-node/chio-node/internal/hostpath"
	"github.com/chio-node/chio-node/internal/node"
	"github.com/chio-node/chio-node/internal/planner"
	"github.com/chio-node/chio-node/internal/printable"
)

// This file explains a program that exists on the host and does not run in the cage.

// missingFor returns what a program needs and the cage was not granted.
func missingFor(view node.View, launch *planner.Launch, program string) []string {
	var missing []string
	for _, path := range planner.Needs(program, os.Getenv("HOME")) {
		sight, err := view.Explain(path)
		if err == nil && sight.Grant.Path == "" && !sight.Furnished && !sight.Secret && mayWiden(launch, &sight) {
			missing = append(missing, sight.Path)
		}
	}
	slices.SortFunc(missing, hostpath.Compare)
	var outermost []string
	for _, path := range missing {
		if len(outermost) == 0 || !hostpath.Within(path, outermost[len(outermost)-1]) {
			outermost = append(outermost, path)
		}
	}
	return outermost
}

func readFlags(paths []string) string {
	flags := make([]string, len(paths))
	for i, path := range paths {
		flags[i] = "--read " + printable.Word(path)
	}
	return strings.Join(flags, " ")
}

func isExecutable(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}

// programHint names all that a program lacks, if the path is that of a program.
func (s *summary) programHint(path string) string {
	if !isExecutable(path) {
		return ""
	}
	missing := missingFor(s.view, s.launch, path)
	if len(missing) == 0 {
		return ""
	}
	if slices.Equal(missing, []string{path}) {
		return fmt.Sprintf("%s is not granted (to allow it: %s)", path, readFlags(missing))
	}
	return fmt.Sprintf("%s needs what is not granted (to allow it: %s)", path, readFlags(missing))
}

// startError says why a tool did not start, and names what the cage lacks.
func startError(view node.View, launch *planner.Launch, command string, result *cage.Result) error {
	failure := &advice.Error{
		Err: fmt.Errorf("cannot run %s: %w", command, result.Cause), Code: advice.IO,
		Fix: "check that it is a program which you may execute",
	}
	if result.Ending == cage.NotFound {
		failure.Err, failure.Fix = fmt.Errorf("%s: command not found", command), "check its spelling, and that it is on your PATH"
	}
	program := findOnHost(launch, command)
	if program == "" {
		return failure
	}
	if missing := missingFor(view, launch, program); len(missing) > 0 {
		failure.Err = fmt.Errorf("cannot run %s: %s is not granted", command, missing[0])
		failure.Fix = "pass " + readFlags(missing)
		return failure
	}
	for _, path := range []string{program, interpreterOf(program)} {
		if path == "" {
			continue
		}
		sight, err := view.Explain(path)
		if err != nil || sight.ByMode {
			continue
		}
		if _, err := os.Stat(path); err != nil {
			failure.Err = fmt.Errorf("cannot run %s: its interpreter %s does not exist", command, path)
			failure.Fix = "correct the first line of " + program
			return failure
		}
		if sight.Readable {
			continue
		}
		failure.Err = fmt.Errorf("cannot run %s: %s is %s", command, sight.Path, explain(&sight))
		failure.Fix = "pass " + allowing(&sight)
		if sight.Final || sight.Secret || !mayWiden(launch, &sight) {
			failure.Fix = "keep the program in a place that tools may read"
		}
		return failure
	}
	return failure
}

func findOnHost(launch *planner.Launch, command string) string {
	dirs := []string{""}
	for _, variable := range launch.Env {
		if search, ok := strings.CutPrefix(variable, "PATH="); ok && !strings.Contains(command, "/") {
			dirs = filepath.SplitList(search)
		}
	}
	for _, dir := range dirs {
		path := filepath.Join(dir, command)
		if !filepath.IsAbs(path) {
			path = filepath.Join(launch.Dir, path)
		}
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			return path
		}
	}
	return ""
}

func interpreterOf(script string) string {
	file, err := os.OpenFile(cmp.Or(script, os.DevNull), os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return ""
	}
	defer file.Close()
	return planner.Interpreter(file)
}
