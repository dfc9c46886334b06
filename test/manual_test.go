package test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/spf13/cobra"

	"github.com/chio-node/chio-node/internal/cli"
	"github.com/chio-node/chio-node/internal/testhost"
)

// This file holds the README and the docs to the product.

// top is absolute, since a script has a directory of its own.
var top, _ = filepath.Abs("..")

// manual returns the text of each page, by its path from the top.
func manual(t *testing.T) map[string]string {
	t.Helper()
	files, err := filepath.Glob(top + "/docs/*.md")
	testhost.Must(t, err)
	pages := map[string]string{}
	for _, file := range append(files, top+"/README.md") {
		text, err := os.ReadFile(file)
		testhost.Must(t, err)
		pages[strings.TrimPrefix(file, top+"/")] = string(text)
	}
	return pages
}

var codeBlock = regexp.MustCompile(`\n\n((?:    .*\n)+)`)

func blocksOf(page string) (blocks []string) {
	for _, match := range codeBlock.FindAllStringSubmatch(page, -1) {
		blocks = append(blocks, strings.ReplaceAll(match[1], "\n    ", "\n")[4:])
	}
	return blocks
}

// exampleIn takes PAGE START [OLD NEW]..., and returns the first block of the page that begins so, with those changes.
func exampleIn(ts *testscript.TestScript, args []string) string {
	blocks := blocksOf(ts.ReadFile(filepath.Join(top, args[0])))
	i := slices.IndexFunc(blocks, func(block string) bool { return strings.HasPrefix(block, args[1]) })
	if i < 0 {
		ts.Fatalf("no example begins so")
	}
	for change := range slices.Chunk(args[2:], 2) {
		if !strings.Contains(blocks[i], change[0]) {
			ts.Fatalf("the example has no %q", change[0])
		}
		blocks[i] = strings.ReplaceAll(blocks[i], change[0], change[1])
	}
	return blocks[i]
}

// saveExample is "save PAGE START [OLD NEW]... FILE". It adds to the file.
func saveExample(ts *testscript.TestScript, _ bool, args []string) {
	last := len(args) - 1
	path := ts.MkAbs(args[last])
	before, _ := os.ReadFile(path)
	ts.Check(errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, append(before, exampleIn(ts, args[:last])...), 0o644)))
}

// followExample is "follow PAGE START [OLD NEW]...". Each of the example's commands must succeed.
func followExample(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(ts.Exec("bash", "-ec", "set -o pipefail\n"+strings.ReplaceAll(exampleIn(ts, args), " && ", "; ")))
}

func TestManual(t *testing.T) { runScripts(t, "manual", hosted) }

func TestEachExampleIsRunOrExcused(t *testing.T) {
	files, _ := filepath.Glob("testdata/manual/*")
	used := map[string][]string{}
	for _, file := range files {
		text, err := os.ReadFile(file)
		testhost.Must(t, err)
		for _, match := range regexp.MustCompile(`(?m)^(?:save|follow|excuse) (\S+) '([^']+)'`).FindAllStringSubmatch(string(text), -1) {
			used[match[1]] = append(used[match[1]], match[2])
		}
	}
	for name, page := range manual(t) {
		blocks := blocksOf(page)
		for i, block := range blocks {
			if !slices.ContainsFunc(used[name], func(start string) bool {
				return i == slices.IndexFunc(blocks, func(first string) bool { return strings.HasPrefix(first, start) })
			}) {
				t.Errorf("no script in testdata/manual has this of %s:\n%s", name, block)
			}
		}
	}
}

var (
	mention  = regexp.MustCompile("(?m)(?:^    |`|[a-z\"] \\| |&& |\\$\\(|sudo )chio ([a-z-][^`#)\n]*)")
	longFlag = regexp.MustCompile(`(?:^|[ \[])--([a-z][a-z-]*)`)
)

// misspelt judges the words after chio. In "a b | c --d", c is b's sibling and takes --d.
func misspelt(root *cobra.Command, words string) (faults error) {
	words, _, _ = strings.Cut(words, " -- ")
	words, _, _ = strings.Cut(strings.ReplaceAll(words, "$(chio", "| chio"), "| chio")
	for _, alternative := range strings.Split(words, " | ") {
		command, rest, _ := root.Find(strings.Fields(alternative))
		if root.HasParent() && command == root {
			continue // another program of a pipeline
		} else if command.HasSubCommands() && len(rest) > 0 && !strings.ContainsAny(rest[0], "-…") {
			faults = errors.Join(faults, fmt.Errorf("%s has no command %s", command.CommandPath(), rest[0]))
		}
		for _, name := range longFlag.FindAllStringSubmatch(alternative, -1) {
			if command.Flag(name[1]) == nil && name[1] != "help" {
				faults = errors.Join(faults, fmt.Errorf("%s has no --%s", command.CommandPath(), name[1]))
			}
		}
		if command.HasParent() {
			root = command.Parent()
		}
	}
	return faults
}

func TestEachCommandAndFlagInTheManualExists(t *testing.T) {
	root, seen := cli.Root(), 0
	root.InitDefaultCompletionCmd()
	for name, page := range manual(t) {
		page = strings.ReplaceAll(page, "\\\n", "")
		for at := mention.FindStringSubmatchIndex(page); at != nil; at = mention.FindStringSubmatchIndex(page) {
			if err := misspelt(root, page[at[2]:at[3]]); err != nil {
				t.Errorf("%s, chio %s: %v", name, page[at[2]:at[3]], err)
			}
			page, seen = page[at[2]:], seen+1
		}
	}
	if seen < 100 || misspelt(root, "receipt lsit") == nil || misspelt(root, "approval list | grant ID --nite TEXT") == nil {
		t.Errorf("%d were found, or a mistake passes", seen)
	}
}

func TestEachLinkInTheManualLeadsSomewhere(t *testing.T) {
	pages := manual(t)
	for name, page := range pages {
		for _, link := range regexp.MustCompile(`\]\(([^:)#]*)(#[^)]*)?\)`).FindAllStringSubmatch(page, -1) {
			target := filepath.Join(filepath.Dir(name), link[1])
			if link[1] == "" {
				target = name
			}
			heading := regexp.MustCompile(`(?mi)^#+ ` + strings.ReplaceAll(strings.TrimPrefix(link[2], "#"), "-", ".") + `$`)
			if _, err := os.Stat(filepath.Join(top, target)); err != nil || link[2] != "" && !heading.MatchString(strings.NewReplacer("'", "", ",", "").Replace(pages[target])) {
				t.Errorf("%s has a link to %s%s", name, link[1], link[2])
			}
		}
	}
}
