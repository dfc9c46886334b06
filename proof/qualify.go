package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	gomodule "golang.org/x/mod/module"

	"github.com/chio-node/chio-node/internal/printable"
	"github.com/chio-node/chio-node/internal/release"
)

const (
	qualificationDir  = "dist/qualification"
	qualificationFile = qualificationDir + "/" + release.Qualified + ".json"
)

func slowGates() []release.Gate {
	return []release.Gate{
		{Name: "mutants", Command: "go run ./proof mutate-afresh"},
		{Name: "race", Command: "make race"},
		{Name: "fuzz", Command: "proof/fuzz " + printable.Word(cmp.Or(os.Getenv("FUZZTIME"), "2m"))},
		{Name: "kernels", Command: "test/guest/image dist/guest && test/guest/run dist/guest " + qualificationDir + "/kernels selftest"},
		{Name: "reproducible", Command: "proof/reproduce"},
	}
}

// checkout returns the source of one that is clean, with the time of its commit. Without a tag it has Go's pseudo-version.
func checkout(ctx context.Context, root string) (source release.Source, committed time.Time, _ error) {
	git := func(args ...string) (string, error) {
		output, err := exec.CommandContext(ctx, "git", append([]string{"-C", root}, args...)...).Output()
		return strings.TrimSpace(string(output)), err
	}
	changes, err := git("status", "--porcelain")
	if err != nil || changes != "" {
		return source, committed, errors.Join(errors.New("this needs a git checkout with all its changes committed"), err)
	}
	head, err := git("log", "-1", "--format=%H %ct")
	commit, seconds, _ := strings.Cut(head, " ")
	unix, parseErr := strconv.ParseInt(seconds, 10, 64)
	if err := errors.Join(err, parseErr); err != nil {
		return source, committed, err
	}
	tag, _ := git("describe", "--tags", "--match=v[0-9]*", "--exact-match")
	older, _ := git("describe", "--tags", "--match=v[0-9]*", "--abbrev=0")
	committed = time.Unix(unix, 0).UTC()
	return release.Source{Version: cmp.Or(tag, gomodule.PseudoVersion("", older, committed, commit[:12])), Commit: commit}, committed, nil
}

// qualify runs the named gates, or else all. What the others have shown of the same commit stays.
func qualify(ctx context.Context, root string, gates []release.Gate, named []string) error {
	for _, name := range named {
		if !slices.ContainsFunc(gates, func(g release.Gate) bool { return g.Name == name }) {
			return fmt.Errorf("no gate is named %q: docs/releases.md lists them", name)
		}
	}
	source, _, err := checkout(ctx, root)
	file := filepath.Join(root, qualificationFile)
	earlier, readErr := readJSON[release.Qualification](file)
	if err := errors.Join(err, readErr); err != nil {
		return err
	}
	q, due := release.Qualification{Source: source}, []int{}
	for i, g := range gates {
		g.Source, g.Outcome, g.Status = source, release.Incomplete, -1
		if len(named) == 0 || slices.Contains(named, g.Name) {
			due = append(due, i)
		} else if j := slices.IndexFunc(earlier.Gates, func(e release.Gate) bool { return e.Name == g.Name && e.Source == source }); j >= 0 {
			g = earlier.Gates[j]
		}
		q.Gates = append(q.Gates, g)
	}
	// A run that is killed leaves this.
	err = writeJSON(file, q)
	for i := 0; i < len(due) && err == nil && ctx.Err() == nil; i++ {
		runGate(ctx, root, &q.Gates[due[i]])
		err = writeJSON(file, q)
	}
	summary, checkErr := q.Check()
	if err := errors.Join(err, checkErr); err != nil {
		return fmt.Errorf("%s is not qualified: %w", source.Version, err)
	}
	log.Print(summary, " for ", source.Version)
	return nil
}

func runGate(ctx context.Context, root string, g *release.Gate) {
	log.Printf("== %s: %s", g.Name, g.Command)
	var output strings.Builder
	command := exec.CommandContext(ctx, "sh", "-c", g.Command)
	command.Dir, command.Stdout, command.SysProcAttr = root, io.MultiWriter(&output, os.Stderr), &syscall.SysProcAttr{Setpgid: true}
	command.Stderr, command.WaitDelay = command.Stdout, 10*time.Second
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGTERM) }
	err := command.Run()
	g.Output, g.Status = output.String(), command.ProcessState.ExitCode()
	// What has changed the source meanwhile has shown nothing of it.
	if after, _, _ := checkout(ctx, root); after != g.Source || g.Status < 0 {
		return
	} else if g.Outcome = release.Passed; err != nil {
		g.Outcome = release.Failed
	}
}
