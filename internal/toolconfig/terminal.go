package toolconfig

import (
	"cmp"
	"context"
	"path/filepath"
)

// terminalVariables tell programs what the terminal can do, and how to page and colour their output.
var terminalVariables = []string{
	"TERM", "COLORTERM", "COLORFGBG", "VTE_VERSION", "KONSOLE_VERSION", "LS_COLORS", "GREP_COLOR", "GCC_COLORS",
	"LESS", "MORE", "MANPAGER", "MANWIDTH", "TIME_STYLE", "QUOTING_STYLE", "BLOCK_SIZE", "NCURSES_",
}

// carryTerminal passes the terminal's variables, its description and the settings of readline.
func carryTerminal(_ context.Context, u *User, s *Settings) error {
	s.passVariables(u, terminalVariables...)
	descriptions := filepath.SplitList(u.Variables["TERMINFO_DIRS"])
	for _, dir := range append(descriptions, u.Variables["TERMINFO"], u.home(".terminfo")) {
		s.allowRead(u, "", dir)
	}
	text, err := s.read(cmp.Or(u.Variables["INPUTRC"], u.home(".inputrc")))
	if text != "" && !IsSecret("", text) {
		s.Files[".inputrc"] = text
	}
	return err
}
