package terminal

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
)

// This file says which sequences are harmless. Terminals keep inventing strings, so those that
// are not listed here are dropped. Control sequences act on the screen, and few of them are.

// A Kind says what a sequence that was dropped would have done.
type Kind string

// The kinds.
const (
	ClipboardRead  Kind = "reading the clipboard"
	ClipboardWrite Kind = "writing the clipboard"
	FileAccess     Kind = "reading or writing files"
	RemoteControl  Kind = "remote control"
	ScreenRead     Kind = "reading the title or the screen"
	Unknown        Kind = "an unknown or unfinished sequence"

	harmless Kind = ""
)

// tmuxPassthrough begins a string that tmux hands to the terminal around it, once it has halved each pair of ESC.
const tmuxPassthrough = "tmux;"

// maxDepth bounds the passthroughs within each other.
const maxDepth = 3

const (
	digits = "0123456789"
	hex    = digits + "abcdefABCDEF"
)

func consistsOf(text, alphabet string) bool { return strings.Trim(text, alphabet) == "" }

func harmlessIf(condition bool, otherwise Kind) Kind {
	if condition {
		return harmless
	}
	return otherwise
}

// judge returns the kind of the sequence that is held.
func (p *parser) judge() Kind {
	switch p.introducer {
	case esc:
		// This one leaves UTF-8, after which the terminal would see C1 controls inside characters.
		return harmlessIf(p.body[0] != '%' || string(p.body) == "%G", Unknown)
	case csi:
		return judgeControl(p.body)
	}
	body := string(p.body)
	if wrapped, found := strings.CutPrefix(body, tmuxPassthrough); found && p.introducer == dcs {
		return p.judgePassthrough(wrapped)
	}
	kind := Unknown
	switch p.introducer {
	case osc:
		kind = judgeCommand(body)
	case dcs:
		kind = judgeDeviceControl(body)
	case apc:
		kind = judgeGraphics(body)
	}
	if kind == ClipboardWrite && p.clipboard {
		kind = harmless
	}
	// Terminals differ in whether a control character in a string is skipped, or ends it.
	isControl := func(r rune) bool { return r < ' ' && !strings.ContainsRune("\t\r\n", r) }
	if kind == harmless && strings.ContainsFunc(body, isControl) {
		return Unknown
	}
	return kind
}

// judgePassthrough finds it harmless if the filter would leave all that it wraps as it is.
func (p *parser) judgePassthrough(wrapped string) Kind {
	if p.depth == maxDepth {
		return Unknown
	}
	content := []byte(strings.ReplaceAll(wrapped, "\x1b\x1b", "\x1b"))
	inner := parser{clipboard: p.clipboard, depth: p.depth + 1}
	inner.feed(content)
	inner.finish()
	if len(inner.dropped) > 0 {
		return inner.dropped[0]
	}
	return harmlessIf(bytes.Equal(inner.out, content), Unknown)
}

// judgeControl is for a control sequence, of which body has the parameters and the final byte.
func judgeControl(body []byte) Kind {
	parameters, final := body[:len(body)-1], body[len(body)-1]
	switch {
	case final == 'i':
		return FileAccess // printing, which goes to a command or a file
	case final == 'y' && bytes.ContainsRune(parameters, '*'):
		return ScreenRead // the checksum of an area, which can be a single character
	case final == 't' && consistsOf(string(parameters), digits+";:"):
		first, _, _ := strings.Cut(string(parameters), ";")
		// 20 and 21 report the titles. 22 and 23 save and restore them.
		operation, err := strconv.Atoi(first)
		return harmlessIf(err == nil && operation <= 23 && operation != 20 && operation != 21, ScreenRead)
	}
	return harmless
}

// harmlessCommands are the OSC numbers of titles, colours, the directory, hyperlinks, the
// pointer, text sizes, notifications and the marks that shells put around prompts.
var harmlessCommands = []string{
	"0", "1", "2", "4", "5", "7", "8", "10", "11", "12", "13", "14", "15", "16", "17", "18", "19",
	"22", "66", "99", "104", "105", "110", "111", "112", "113", "114", "115", "116", "117",
	"118", "119", "133", "633", "3008",
}

// judgeCommand is for an OSC string.
func judgeCommand(body string) Kind {
	number, rest, _ := strings.Cut(body, ";")
	switch number {
	case "52":
		selection, data, _ := strings.Cut(rest, ";")
		if consistsOf(selection, "cpqs"+digits) && !strings.Contains(data, "?") {
			return ClipboardWrite
		}
		return ClipboardRead
	case "5522": // kitty's clipboard
		metadata, _, _ := strings.Cut(rest, ";")
		if strings.HasPrefix(metadata, "type=w") && strings.Count(metadata, "type") == 1 {
			return ClipboardWrite
		}
		return ClipboardRead
	case "5113": // kitty's file transfer
		return FileAccess
	case "83": // a command for GNU screen
		return RemoteControl
	case "9": // a notification, but for ConEmu's numbered commands, of which 4 shows progress and 9 names the directory
		command, _, _ := strings.Cut(rest, ";")
		return harmlessIf(!consistsOf(command, digits) || command == "4" || command == "9", RemoteControl)
	case "50":
		return harmlessIf(strings.HasPrefix(rest, "CursorShape="), Unknown)
	case "777":
		return harmlessIf(strings.HasPrefix(rest, "notify;"), Unknown)
	case "1337":
		return judgeITerm(rest)
	}
	// A terminal may repeat a part of a question as if it were typed, and a newline would then run it.
	mayType := strings.Contains(rest, "?") && strings.ContainsAny(rest, "\r\n")
	return harmlessIf(slices.Contains(harmlessCommands, number) && !mayType, Unknown)
}

// judgeITerm is for the commands of iTerm2, which WezTerm and others have taken up.
func judgeITerm(command string) Kind {
	name, value, _ := strings.Cut(command, "=")
	switch name {
	case "File", "MultipartFile":
		// A picture is shown inline. Any other file is saved among the downloads.
		arguments, _, _ := strings.Cut(value, ":")
		inline := slices.Contains(strings.Split(arguments, ";"), "inline=1") && strings.Count(arguments, "inline") == 1
		return harmlessIf(inline, FileAccess)
	case "RequestUpload", "SetBackgroundImageFile":
		return FileAccess
	case "Copy", "CopyToClipboard", "EndCopy":
		return ClipboardWrite
	case "ReportVariable":
		return ScreenRead
	case "FilePart", "FileEnd", "SetMark", "CursorShape", "CurrentDir", "ReportCellSize", "Capabilities",
		"ClearScrollback":
		return harmless
	}
	return RemoteControl
}

// judgeDeviceControl is for a DCS string.
func judgeDeviceControl(body string) Kind {
	switch {
	case strings.HasPrefix(body, "@kitty-"), strings.HasPrefix(body, "1000p"): // the second is tmux's control mode
		return RemoteControl
	case strings.HasPrefix(body, "$q"):
		// A question about a setting. Some terminals repeat it as if it were typed, so it must be short.
		return harmlessIf(len(body) <= len("$q>4;m") && !strings.ContainsAny(body, "\t\r\n"), Unknown)
	case strings.HasPrefix(body, "+q"): // a question about terminfo
		return harmlessIf(consistsOf(body[2:], hex+";"), Unknown)
	case body == "=1s", body == "=2s": // a synchronised update
		return harmless
	}
	isSixelPicture := strings.HasPrefix(strings.TrimLeft(body, digits+";"), "q")
	return harmlessIf(isSixelPicture, Unknown)
}

// judgeGraphics is for an APC string. kitty's pictures may name a file of the host's, to show or to delete.
func judgeGraphics(body string) Kind {
	keys, isPicture := strings.CutPrefix(body, "G")
	keys, _, _ = strings.Cut(keys, ";")
	if !isPicture || strings.ContainsAny(keys, " \t\r\n") {
		return Unknown
	}
	return harmlessIf(strings.Count(keys, "t=") == strings.Count(keys, "t=d"), FileAccess)
}
