package test

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/chio-node/chio-node/internal/testhost"
)

func TestBinaryDataPassesUnchanged(t *testing.T) {
	bothWays(t, func(d *desk, run []string) {
		data := make([]byte, 20<<20)
		_, _ = rand.NewChaCha8([32]byte{}).Read(data)
		cat := d.command(append(run, "cat")...)
		cat.Stdin = bytes.NewReader(data)
		if output, err := cat.Output(); err != nil || !bytes.Equal(output, data) {
			d.Fatalf("%d of %d bytes came back, or others: %v", len(output), len(data), err)
		}
	})
}

func TestAReaderThatLeavesEndsTheTool(t *testing.T) {
	bothWays(t, func(d *desk, run []string) {
		script := `"$@" yes | head -1; echo "${PIPESTATUS[0]}"`
		if got := d.output(append([]string{"bash", "-c", script, "bash"}, run...)...); got != "y\n141\n" {
			d.Fatalf("got %q, and want one line and the status of SIGPIPE", got)
		}
	})
}

func TestStreamsThatAreFiles(t *testing.T) {
	bothWays(t, func(d *desk, run []string) {
		in, inErr := os.Open(testhost.Write(d, d.base+"/in", "given\n"))
		out, outErr := os.OpenFile(testhost.Write(d, d.base+"/out", ""), os.O_WRONLY|os.O_APPEND, 0)
		testhost.Must(d, errors.Join(inErr, outErr))
		defer in.Close()
		defer out.Close()
		tool := d.command(append(run, "sh", "-ec", "cat /dev/stdin; echo said >>/dev/stderr")...)
		tool.Stdin, tool.Stdout, tool.Stderr = in, out, out
		testhost.Must(d, tool.Run())
		if got, _ := os.ReadFile(out.Name()); string(got) != "given\nsaid\n" {
			d.Fatalf("the file holds %q", got)
		}
	})
}

func TestStreamsThatAreSockets(t *testing.T) {
	bothWays(t, func(d *desk, run []string) {
		fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
		testhost.Must(d, err)
		ours, theirs := os.NewFile(uintptr(fds[0]), "ours"), os.NewFile(uintptr(fds[1]), "theirs")
		defer ours.Close()
		tool := d.command(append(run, "tr", "a-z", "A-Z")...)
		tool.Stdin, tool.Stdout, tool.Stderr = theirs, theirs, theirs
		testhost.Must(d, errors.Join(tool.Start(), theirs.Close()))
		_, err = ours.WriteString("given")
		testhost.Must(d, errors.Join(err, unix.Shutdown(fds[0], unix.SHUT_WR)))
		got, err := io.ReadAll(ours)
		if err := errors.Join(err, tool.Wait()); err != nil || string(got) != "GIVEN" {
			d.Fatalf("got %q: %v", got, err)
		}
	})
}

func TestLostOutputIsAFailure(t *testing.T) {
	got := newDesk(t).output("sh", "-c", `"$0" run -- echo lost >/dev/full; echo "status $?"`, chio)
	if !strings.Contains(got, "output was lost") || !strings.HasSuffix(got, "status 125\n") {
		t.Fatalf("got %q", got)
	}
}
