package shell

import (
	"path"
	"slices"
	"strings"
)

var (
	shells    = []string{"sh", "bash", "dash", "zsh", "ksh", "ash", "su"}
	elevators = []string{"sudo", "doas", "su", "pkexec", "run0"}
	// wrappers run the rest of their arguments.
	wrappers = []string{"sudo", "doas", "pkexec", "run0", "env", "command", "builtin", "exec", "nohup", "nice", "ionice", "time", "timeout",
		"xargs", "setsid", "stdbuf", "busybox", "flock", "chroot"}
	destroyers = []string{"dd", "shred", "wipefs", "truncate", "mkfs"}
)

func isShell(argv []string) bool { return len(argv) > 0 && slices.Contains(shells, path.Base(argv[0])) }

// program returns the command that wrappers lead to, if it is one that matters here.
// Their options are not parsed: the first word that names such a program is taken for it.
func program(argv []string) []string {
	if len(argv) == 0 || !slices.Contains(wrappers, path.Base(argv[0])) {
		return argv
	}
	for i, word := range argv {
		name := path.Base(word)
		if isShell(argv[i:]) || name == "rm" || name == "git" || name == "eval" || word == "-S" && i > 0 && path.Base(argv[i-1]) == "env" || slices.Contains(destroyers, name) {
			return argv[i:]
		}
	}
	return nil
}

func hasFlag(arguments []string, letters, long string) bool {
	return slices.ContainsFunc(arguments, func(word string) bool {
		if name, isLong := strings.CutPrefix(word, "--"); isLong {
			return name != "" && (strings.HasPrefix(long, name) || strings.HasPrefix(name, long))
		}
		return strings.HasPrefix(word, "-") && strings.ContainsAny(word, letters)
	})
}

// scriptOf returns the text that a command has a shell run.
func scriptOf(argv []string) (string, bool) {
	if argv[0] == "eval" || argv[0] == "-S" {
		return strings.Join(argv[1:], " "), true
	}
	asked := false
	for i := 1; isShell(argv) && i < len(argv); i++ {
		switch word := argv[i]; {
		case strings.HasPrefix(word, "-") || strings.HasPrefix(word, "+"):
			asked = asked || hasFlag(argv[i:i+1], "c", "command")
			if !strings.HasPrefix(word, "--") && strings.ContainsAny(word, "oO") {
				i++ // the option's name
			}
		case asked:
			return word, true
		}
	}
	return "", false
}

func (s *Script) weigh(name string, arguments []string) {
	name, _, _ = strings.Cut(name, ".") // mkfs.ext4
	has := func(word string) bool { return slices.Contains(arguments, word) }
	switch {
	case name == "rm" && hasFlag(arguments, "rR", "recursive"):
		s.Destructive = true
		s.RemovesRoot = s.RemovesRoot || slices.ContainsFunc(arguments, func(word string) bool {
			clean := path.Clean(word)
			return clean == "/" || clean == "/*"
		})
	case slices.Contains(destroyers, name), name == "find" && has("-delete"),
		name == "git" && ((has("push") || has("clean")) && hasFlag(arguments, "f", "force") || has("reset") && has("--hard")):
		s.Destructive = true
	}
}
