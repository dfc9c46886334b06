package toolconfig

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

var scriptExtensions = []string{".sh", ".py", ".js", ".mjs", ".pl", ".rb", ".awk", ".sed", ".jq"}

// commandWords splits a shell command roughly, and expands the user's home in each word.
func (u *User) commandWords(command string) []string {
	command = strings.NewReplacer("${HOME}", "~", "$HOME", "~").Replace(command)
	words := strings.FieldsFunc(command, func(r rune) bool { return strings.ContainsRune(" \t\n\"'!;|&()<>=", r) })
	for i, word := range words {
		words[i] = u.expandHome(word)
	}
	return words
}

// allowPrograms grants the programs and scripts that a setting's command names by
// path. Its other files stay outside, since a command may be handed a key.
func (s *Settings) allowPrograms(u *User, command string) {
	if !strings.Contains(command, "/") {
		return
	}
	for _, word := range u.commandWords(command) {
		if filepath.IsAbs(word) && !u.Shows(word) && isProgram(word) {
			s.allowRead(u, "", word)
		}
	}
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

func isProgram(path string) bool {
	if !isFile(path) {
		return false
	}
	if slices.Contains(scriptExtensions, filepath.Ext(path)) {
		return true
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, 4))
	return hasAnyPrefix(string(start), []string{"#!", "\x7fELF"})
}

// standIn shows the cage a text in place of a file of the user's. A file that lies
// in a root is there already, and only the links that lead to it are needed.
func (s *Settings) standIn(u *User, path, text string) {
	if u.InRoot(path) {
		s.Reads = append(s.Reads, path)
		return
	}
	s.StandIns[path] = text
}

// commandHasSecret reports whether a shell command has a secret written into it.
func commandHasSecret(command string) bool {
	if IsSecret("", command) || strings.Contains(command, "sshpass -p") || strings.Contains(command, " pass:") {
		return true
	}
	return slices.ContainsFunc(strings.Fields(command), func(word string) bool {
		name, value, _ := strings.Cut(word, "=")
		value = strings.Trim(value, `"'`)
		return !strings.ContainsAny(value, "$`%") && !hasAnyPrefix(value, []string{"/", "~"}) && IsSecret(name, value)
	})
}
