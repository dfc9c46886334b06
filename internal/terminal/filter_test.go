package terminal

import (
	"bytes"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// filtered writes text to a filter in pieces, whose sizes next gives.
func filtered(text string, clipboard bool, next func() int) (string, []Kind) {
	var screen bytes.Buffer
	f := NewFilter(&screen, clipboard)
	for text != "" {
		n := min(next(), len(text))
		_, _ = f.Write([]byte(text[:n]))
		text = text[n:]
	}
	dropped := f.Finish()
	return screen.String(), dropped
}

func atOnce() int     { return 1 << 30 }
func byteByByte() int { return 1 }

func throughTmux(sequence string) string {
	return "\x1bPtmux;" + strings.ReplaceAll(sequence, "\x1b", "\x1b\x1b") + "\x1b\\"
}

var everyday = []string{
	"plain\ttext\r\n\a\b", "“Ý” ✳ 😝 £ °", "caf\xe9 in Latin-1",
	"\x1b[1;38:2::255:0:0m", "\x1b[?1049h\x1b[H\x1b[2J", "\x1b[6n", "\x1b[c", "\x1b[>q", "\x1b[?2026$p",
	"\x1b[>1u", "\x1b[2 q",
	"\x1b[14t", "\x1b[22;0;0t", "\x1b[23;0;0t", "\x1b7\x1b8\x1bM\x1b=\x1b(0\x1b(B\x1b%G",
	"\x1bkname\x1b\\", "\u009b31m",
	"\x1b]0;✳ title\a", "\x1b]8;;https://example.test/?a=1\x1b\\link\x1b]8;;\x1b\\",
	"\x1b]11;?\x1b\\", "\x1b]4;1;?\a", "\x1b]112\a",
	"\x1b]133;A\a", "\x1b]9;done\a", "\x1b]9;4;1;50\a", "\x1b]777;notify;a;b\a",
	"\x1b]1337;File=size=3;inline=1:YWJj\a",
	"\x1bP$qm\x1b\\", "\x1bP+q544e;5463\x1b\\", "\x1bP0;1q#0~~\n-\x1b\\", "\x1b_Ga=T,f=100,t=d;YWJj\x1b\\",
	throughTmux("\x1b]9;done\a"), throughTmux(throughTmux("\x1b_Ga=q;YWJj\x1b\\")),
}

var hostile = map[string]Kind{
	"\x1b]52;c;?\a": ClipboardRead, "\x1b]52;;?\x1b\\": ClipboardRead, "\x9d52;c;?\x9c": ClipboardRead,
	"\u009d52;c;?\u009c": ClipboardRead, "\x1b\x7f]52;c;?\a": ClipboardRead, "\x1b]52;?\a": ClipboardRead,
	"\x1b]52;c;?\x18": ClipboardRead, "\x1b]052;c;?\a": Unknown, "\x1b]5\x002;c;?\a": Unknown,
	throughTmux("\x1b]52;c;?\a"): ClipboardRead, throughTmux(throughTmux("\x1b]52;c;?\x1b\\")): ClipboardRead,
	throughTmux("\x1b]52;c;"): ClipboardWrite, throughTmux("\x1b"): Unknown,
	"\x1b]5522;type=read;dGV4dA==\x1b\\": ClipboardRead, "\x1b]5522;type=write:type=read\x1b\\": ClipboardRead,
	"\x1b]52;c;YWJj\a": ClipboardWrite, "\x1b]5522;type=write\x1b\\": ClipboardWrite,
	"\x1b]1337;Copy=:YWJj\a":     ClipboardWrite,
	"\x1b]5113;ac=receive\x1b\\": FileAccess, "\x1b]1337;File=name=YQ==:YWJj\a": FileAccess, "\x1b[5i": FileAccess,
	"\x1b]1337;File=inline=1;inline=0:YWJj\a": FileAccess, "\x1b_Ga=T,t=t;L3RtcC9h\x1b\\": FileAccess,
	"\x1bP@kitty-cmd{}\x1b\\": RemoteControl, "\x1bP1000p\x1b\\": RemoteControl, "\x1b]9;7;calc\a": RemoteControl,
	"\x1b]1337;OpenURL=:YQ==\a": RemoteControl, "\x1b]83;exec true\a": RemoteControl,
	"\x1b[21t": ScreenRead, "\x1b[020;0t": ScreenRead, "\x9b21t": ScreenRead, "\x1b[65557t": ScreenRead,
	"\x1b[1;1;1;1;1;1*y": ScreenRead, "\x1bP$q;date\n\x1b\\": Unknown, "\x1b%@": Unknown, "\x1b]50;?\a": Unknown,
	"\x1b]4;\ndate\n;?\a":                             Unknown,
	"\x1b[" + strings.Repeat("0", maxControl) + "21t": Unknown,
}

func TestEverydaySequencesPassUntouched(t *testing.T) {
	for _, text := range everyday {
		if got, dropped := filtered(text, false, byteByByte); got != text || dropped != nil {
			t.Errorf("%q became %q, without %q", text, got, dropped)
		}
	}
}

func TestHostileSequencesAreDropped(t *testing.T) {
	for sequence, kind := range hostile {
		got, dropped := filtered("a"+sequence+"b", false, byteByByte)
		if got != "ab" || !slices.Equal(dropped, []Kind{kind}) {
			t.Errorf("%.80q became %q, without %q", sequence, got, dropped)
		}
		if got, _ := filtered(sequence, true, atOnce); got != "" && kind != ClipboardWrite {
			t.Errorf("the grant of the clipboard lets %.80q through", sequence)
		}
	}
}

func TestTheGrantAllowsWritingTheClipboard(t *testing.T) {
	for _, text := range []string{
		"\x1b]52;c;YWJj\r\nYWJj\a", throughTmux("\x1b]52;c;YWJj\a"), "\x1b]1337;Copy=:YWJj\a",
	} {
		if got, dropped := filtered(text, true, atOnce); got != text || dropped != nil {
			t.Errorf("%q became %q, without %q", text, got, dropped)
		}
	}
}

func TestBrokenSequences(t *testing.T) {
	for text, want := range map[string]string{
		"a\x1b]52;c;":                  "a",
		"a\x1b]52;c;?\x1b[mb":          "a\x1b[mb",
		"\x1bP\x1b]52;c;?\a\x1b\\b":    "\x1b\\b", // GNU screen's passthrough
		"\x1b\x1b]52;c;?\a]52;c;?\a":   "]52;c;?\a",
		"\x1b\n]52;c;?\a":              "\n",
		"â€\u009d she said\nand left.": "â€ she said\nand left.",
		"\xe0\x9d52;c;?\a":             "\xe0",
		"\x1b_Ga=T\x9c,t=t;YQ==\x1b\\": "\x1b_Ga=T\x1b\\,t=t;YQ==\x1b\\",
	} {
		if got, _ := filtered(text, false, atOnce); got != want {
			t.Errorf("%q became %q, not %q", text, got, want)
		}
	}
}

// clipboardQuery is an oracle that shares no code with the filter, and skips controls where terminals do.
var clipboardQuery = regexp.MustCompile(`(\x1b[\x00-\x17\x19\x1c-\x1f\x7f]*\]|\x{9d})` +
	`[\x00-\x06\x08-\x17]*0*52;[^\x07\x1b\x18\x1a\x{9c}\x{fffd}]*\?`)

// checkProperties holds for any bytes.
func checkProperties(t *testing.T, text string, clipboard bool, next func() int) {
	t.Helper()
	whole, _ := filtered(text, clipboard, atOnce)
	if split, _ := filtered(text, clipboard, next); split != whole {
		t.Fatalf("%q became %q at once, and %q in pieces", text, whole, split)
	}
	if clipboardQuery.MatchString(whole) {
		t.Fatalf("%q became %q, which asks for the clipboard", text, whole)
	}
	// Nothing that was dropped has joined its neighbours into a sequence, or left one open for the next program.
	if again, dropped := filtered(whole+"52;c;?\a", clipboard, atOnce); dropped != nil {
		t.Fatalf("%q became %q, and a second filter left %q, without %q", text, whole, again, dropped)
	}
}

func TestFilterProperties(t *testing.T) {
	pieces := []string{
		"\x1b", "\x1b", "]", "[", "P", "_", "\\", "\x1b]", "\x1bPtmux;", "\x1b\x1b", "\x1b\\", "52;c;",
		"?", "0;", "21", "t", "m", "q",
		"\a", "\n", "\x00", "\x18", "\x7f", "\xc2", "\x9d", "\x9c", "\x9b", "\x90", "\xe2",
		"\xe0", "\x80", "é", "\x1b]52;c;?\a",
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 50_000 {
		var text strings.Builder
		for range random.IntN(14) {
			text.WriteString(pieces[random.IntN(len(pieces))])
		}
		checkProperties(t, text.String(), random.IntN(2) == 0, func() int { return 1 + random.IntN(4) })
	}
}

func FuzzFilter(f *testing.F) {
	for _, text := range everyday {
		f.Add(text, false)
	}
	for text := range hostile {
		f.Add(text, true)
	}
	f.Fuzz(func(t *testing.T, text string, clipboard bool) { checkProperties(t, text, clipboard, byteByByte) })
}

func TestClipboardRepliesAreEmptied(t *testing.T) {
	const typed = "a\x1b\x1b[A\x1b]11;rgb:0/0/0\a\x1b]52;c;c2VjcmV0\x1b\\b" +
		"\x1b]5522;type=read;c2VjcmV0\aé\x1b]52;x\x03\u009d52;x\r”52;Н52;x"
	const want = "a\x1b\x1b[A\x1b]11;rgb:0/0/0\a\x1b]52;\x1b\\b\x1b]5522;\aé\x1b]52;\x03\u009d52;\r”52;Н52;x"
	for size := 1; size <= len(typed); size++ {
		var c replyCensor
		var got []byte
		for keys := range slices.Chunk([]byte(typed), size) {
			got = append(got, c.censor(keys)...)
		}
		if string(got) != want {
			t.Fatalf("in pieces of %d, the tool got %q", size, got)
		}
	}
}
