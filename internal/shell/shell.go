// Package shell works out what a command line says, as far as that can be told
// without running it. It expands no variable and no glob.
package shell

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Limits on what is read. MaxSize is also the kernel's, on the argument of sh -c.
const (
	MaxSize     = 128 << 10
	maxDepth    = 4
	maxBrackets = 200
)

// A Script is a command line, with the scripts that it hands to other shells.
type Script struct {
	// Texts has each script as it is written, and each command and pipeline without its quotes.
	Texts []string
	// Paths has the words that could name a file, and the targets of redirections.
	Paths []string
	// RemovesRoot says that it has a recursive rm of / or /*.
	RemovesRoot bool
	// Destructive says that it removes trees, writes devices or rewrites history.
	Destructive bool
	// Elevated says that it uses sudo or the like.
	Elevated bool
	// Unread says why some of it could not be read.
	Unread error
}

// Read takes shell text.
func Read(text string) *Script {
	s := &Script{}
	s.read(text, 0)
	return s
}

// ReadArgv takes a command that no shell will see.
func ReadArgv(argv []string) *Script {
	s := &Script{}
	s.command(argv, 0)
	return s
}

func (s *Script) read(text string, depth int) {
	s.Texts = append(s.Texts, text)
	switch {
	case depth > maxDepth:
		s.Unread = fmt.Errorf("it has shells within shells more than %d deep", maxDepth)
	case len(text) > MaxSize:
		s.Unread = errors.New("it is longer than 128 KiB")
	case nesting(text) > maxBrackets:
		s.Unread = fmt.Errorf("it has brackets more than %d deep", maxBrackets)
	default:
		file, err := syntax.NewParser().Parse(strings.NewReader(text), "")
		if err != nil {
			// A shell runs the lines before one that it cannot parse, and dialects differ.
			s.skim(text, depth)
			return
		}
		syntax.Walk(file, func(node syntax.Node) bool {
			s.visit(node, depth)
			return true
		})
	}
}

func nesting(text string) (deepest int) {
	depth := 0
	for _, c := range []byte(text) {
		switch c {
		case '(', '{':
			depth++
		case ')', '}':
			depth = max(depth-1, 0)
		}
		deepest = max(deepest, depth)
	}
	return deepest
}

func (s *Script) skim(text string, depth int) {
	text = strings.NewReplacer(`"`, "", "'", "", `\`, "", "<", " ", ">", " ").Replace(text)
	for command := range strings.FieldsFuncSeq(text, func(r rune) bool { return strings.ContainsRune("\n;|&()`", r) }) {
		s.command(append([]string{"command"}, strings.Fields(command)...), depth)
	}
}

func (s *Script) visit(node syntax.Node, depth int) {
	switch node := node.(type) {
	case *syntax.Stmt:
		for _, redirect := range node.Redirs {
			if redirect.Hdoc == nil && redirect.Op != syntax.WordHdoc {
				s.Paths = append(s.Paths, unquote(redirect.Word))
			} else if isShell(program(words(node))) {
				s.read(unquote(cmp.Or(redirect.Hdoc, redirect.Word)), depth+1)
			}
		}
	case *syntax.CallExpr:
		for _, assignment := range node.Assigns {
			s.addPath(unquote(assignment.Value))
		}
		s.command(unquoteAll(node.Args), depth)
	case *syntax.BinaryCmd:
		if node.Op == syntax.Pipe || node.Op == syntax.PipeAll {
			left := node.X
			if inner, ok := left.Cmd.(*syntax.BinaryCmd); ok {
				left = inner.Y
			}
			s.Texts = append(s.Texts, strings.Join(words(left), " ")+" | "+strings.Join(words(node.Y), " "))
		}
	}
}

func words(statement *syntax.Stmt) []string {
	if call, ok := statement.Cmd.(*syntax.CallExpr); ok {
		return unquoteAll(call.Args)
	}
	return nil
}

func (s *Script) addPath(word string) {
	if word != "" && !strings.Contains(word, "://") && (!strings.ContainsAny(word, " \t\n") || strings.ContainsAny(word[:1], "/.~$")) {
		s.Paths = append(s.Paths, strings.TrimLeft(word[strings.IndexByte(word, '=')+1:], "@"))
	}
}

func (s *Script) command(argv []string, depth int) {
	if len(argv) == 0 {
		return
	}
	s.Texts = append(s.Texts, strings.Join(argv, " "))
	for _, word := range argv[1:] {
		s.addPath(word)
	}
	inner := program(argv)
	s.Elevated = s.Elevated || slices.ContainsFunc(argv[:max(len(argv)-len(inner), 1)], func(word string) bool {
		return slices.Contains(elevators, path.Base(word))
	})
	if len(inner) == 0 {
		return
	}
	s.weigh(path.Base(inner[0]), inner[1:])
	if script, found := scriptOf(inner); found {
		s.read(script, depth+1)
	}
}
