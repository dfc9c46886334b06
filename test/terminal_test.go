package test

import (
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"github.com/chio-node/chio-node/internal/testhost"
)

// A console is an interactive shell on a terminal, where $R is the way to run a tool.
type console struct {
	*desk
	master *os.File

	mu     sync.Mutex
	screen string // what has been shown, and not yet expected
}

const prompt = "ready> "

func newConsole(d *desk, run []string) *console {
	shell := d.command("bash", "--norc", "--noediting", "-i")
	shell.Env = append(shell.Env, "PS1="+prompt, "R="+strings.Join(run, " "))
	master, err := pty.StartWithSize(shell, &pty.Winsize{Rows: 24, Cols: 80})
	testhost.Must(d, err)
	c := &console{desk: d, master: master}
	d.Cleanup(func() {
		if d.Failed() {
			c.mu.Lock()
			defer c.mu.Unlock()
			d.Logf("the screen has: %q", c.screen)
		}
		_, _ = shell.Process.Signal(unix.SIGHUP), shell.Wait()
		_ = master.Close()
	})
	go func() {
		for buffer := make([]byte, 4096); ; {
			n, err := master.Read(buffer)
			if err != nil {
				return
			}
			c.mu.Lock()
			c.screen += string(buffer[:n])
			c.mu.Unlock()
		}
	}()
	c.expect(prompt)
	return c
}

// press types keys, and waits for each of the texts in turn.
func (c *console) press(keys string, texts ...string) {
	c.Helper()
	_, err := c.master.WriteString(keys)
	testhost.Must(c, err)
	for _, text := range texts {
		c.expect(text)
	}
}

func (c *console) expect(text string) {
	c.Helper()
	await(c, text, func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		_, rest, found := strings.Cut(c.screen, text)
		if found {
			c.screen = rest
		}
		return found
	})
}

func (c *console) script(text string) { testhost.Write(c, c.root+"/tool", text) }

func (c *console) modes() unix.Termios {
	modes, err := unix.IoctlGetTermios(int(c.master.Fd()), unix.TCGETS)
	testhost.Must(c, err)
	return *modes
}

func TestInterrupt(t *testing.T) {
	bothWays(t, func(d *desk, run []string) {
		c := newConsole(d, run)
		before := c.modes()
		c.script("test -t 0 && test -t 1 && echo started >/dev/tty; exec sleep 170")
		c.press("$R sh tool\n", "started")
		c.press("\x03", prompt)
		c.press("echo status $?\n", "status 130", prompt)
		if c.modes() != before {
			d.Error("the terminal's modes have changed")
		}
	})
}

func TestSuspendAndResume(t *testing.T) {
	bothWays(t, func(d *desk, run []string) {
		c := newConsole(d, run)
		before := c.modes()
		c.script(`echo started; read line; echo "got $line"`)
		c.press("$R sh tool\n", "started")
		c.press("\x1a", "Stopped", prompt)
		if c.modes() != before {
			d.Error("the terminal's modes differ while the tool is stopped")
		}
		c.press("fg\n", "sh tool")
		c.press("words\n", "got words", prompt)
		c.press("echo status $?\n", "status 0")
	})
}

func TestResize(t *testing.T) {
	bothWays(t, func(d *desk, run []string) {
		c := newConsole(d, run)
		c.script(`trap 'stty size; exit' WINCH; stty size; for i in $(seq 1700); do sleep 0.1; done`)
		c.press("$R sh tool\n", "24 80")
		testhost.Must(d, pty.Setsize(c.master, &pty.Winsize{Rows: 50, Cols: 132}))
		c.press("", "50 132", prompt)
	})
}

func TestPipelineLeavesTheKeysToItsReader(t *testing.T) {
	bothWays(t, func(d *desk, run []string) {
		c := newConsole(d, run)
		c.script(`echo first; until [ -e typed ]; do sleep 0.05; done`)
		c.press(`$R sh tool | sh -c 'read a; echo "saw $a"; read b </dev/tty; touch typed; echo "then $b"'`+"\n", "saw first")
		c.press("keys\n", "then keys", prompt)
	})
}

func TestPromptInACommandSubstitution(t *testing.T) {
	bothWays(t, func(d *desk, run []string) {
		c := newConsole(d, run)
		c.script(`echo asking >&2; read answer; echo "<$answer>"`)
		c.press(`echo "got $($R sh tool)"`+"\n", "asking")
		c.press("yes\n", "got <yes>", prompt)
	})
}

func TestAToolCannotChangeTheCallersModes(t *testing.T) {
	c := newConsole(newDesk(t), []string{chio, "run", "--"})
	before := c.modes()
	c.press("$R stty raw -echo; echo status $?\n", "status 0", prompt)
	if c.modes() != before {
		t.Error("the terminal's modes have changed")
	}
}

func TestAToolCannotTypeIntoTheCallersShell(t *testing.T) {
	testhost.NeedPrograms(t, "/usr/bin/python3")
	c := newConsole(newDesk(t), []string{chio, "run"})
	c.script(`
import fcntl, termios
try:
    for key in b"touch typed\n":
        fcntl.ioctl(0, termios.TIOCSTI, bytes([key]))
except OSError:
    pass
`)
	c.press("$R -- python3 tool\n", "refused: typing into the terminal", prompt)
	// The terminal is private, so that holds without the filter too.
	c.press("$R --without seccomp -- python3 tool; echo status $?\n", "status 0", prompt)
	c.press("touch by-hand; echo status $?\n", "status 0")
	if got := c.output("ls"); got != "by-hand\ntool\n" {
		t.Errorf("the root holds %q", got)
	}
}

func TestATerminalIsSanitised(t *testing.T) {
	t.Parallel()
	c := newConsole(newDesk(t), []string{chio, "run", "--policy", "builtin:strict", "--"})
	c.script(`printf 'name? '; read name; printf AKIAIOSF >/dev/tty; echo "ODNN7EXAMPLE for $name"`)
	c.press("$R sh tool\n", "name? ")
	c.press("me\n", "[redacted aws_access_key] for me", prompt)
	c.press("echo status $?\n", "status 0")
}

// shown runs a command line, and returns all that reached the terminal meanwhile.
func (c *console) shown(line string) (text string) {
	c.Helper()
	const end = "status 0 at the end"
	c.press(line + "; echo status $? at the end\n")
	await(c, end, func() (found bool) {
		c.mu.Lock()
		defer c.mu.Unlock()
		var rest string
		if text, rest, found = strings.Cut(c.screen, end); found {
			c.screen = rest
		}
		return found
	})
	return text
}

func TestTheClipboardIsOutOfReach(t *testing.T) {
	const query, write, link = "\x1b]52;c;?\a", "\x1b]52;c;YWJj\a", "\x1b[1m\x1b]8;;https://example.test\alink\x1b[6n"
	bothWays(t, func(d *desk, run []string) {
		c, caged := newConsole(d, run), run != nil
		testhost.Write(d, d.root+"/sequences", query+write+link)
		for _, line := range []string{
			"$R cat sequences", "$R cat sequences </dev/null 2>log", "$R sh -c 'cat sequences >&2' </dev/null >log",
			"$R sh -c 'cat sequences >/dev/tty' >log 2>&1", "$R dd status=none bs=1 if=sequences",
		} {
			text := c.shown(line)
			if !strings.Contains(text, link) || strings.Contains(text, query) == caged ||
				strings.Contains(text, write) == caged {
				d.Errorf("%s shows %q", line, text)
			}
		}
		c.shown("$R cat sequences >copy; cmp copy sequences")
		if !caged {
			return
		}
		c.press("$R cat sequences\n", "reading the clipboard, which no flag allows",
			"writing the clipboard (to allow it: --clipboard)")
		testhost.Write(d, d.root+"/copying.yaml", "clipboard: true\n")
		for _, grant := range []string{"--clipboard", "--profile ./copying.yaml"} {
			text := c.shown("${R%--} " + grant + " cat sequences")
			if strings.Contains(text, query) || !strings.Contains(text, write) {
				d.Errorf("%s shows %q", grant, text)
			}
		}
	})
}

func TestASecondTerminalIsFilteredToo(t *testing.T) {
	t.Parallel()
	first := newConsole(newDesk(t), []string{chio, "run", "--"})
	second := newConsole(first.desk, nil)
	second.shown("ln -s $(tty) second")
	first.shown(`$R sh -c 'printf "a\033]52;c;?\007b" >&2' 2>second`)
	second.expect("ab")
}

// The question goes through a pipe, which must keep its bytes, so it is the terminal's answer that is emptied.
func TestTheClipboardsContentDoesNotReachATool(t *testing.T) {
	bothWays(t, func(d *desk, run []string) {
		c := newConsole(d, run)
		c.script(`stty -echo; printf '\033]52;c;?\007'; head -n1 >answer`)
		c.press("$R sh tool | cat\n", "\x1b]52;c;?\a")
		c.press("\x1b]52;c;c2VjcmV0\atyped\n", prompt)
		answer := d.output("cat", "answer")
		if strings.Contains(answer, "c2VjcmV0") != (run == nil) || !strings.Contains(answer, "typed") {
			d.Errorf("the tool read %q", answer)
		}
	})
}
