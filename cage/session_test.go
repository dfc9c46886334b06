package cage_test

import (
	"context"
	"errors"
	"io"
	"os"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/chio-node/chio-node/cage"
	"github.com/chio-node/chio-node/internal/testhost"
)

func TestEveryLaunchIsConfinedUnderGCPressure(t *testing.T) {
	testhost.NeedCage(t)
	launches := 1000
	if testing.Short() {
		launches = 20
	}
	base := testhost.Dir(t)
	testhost.Write(t, base+"/root/own", "own\n")
	testhost.Write(t, base+"/outside", "secret\n")
	defer debug.SetGCPercent(debug.SetGCPercent(1))
	var started atomic.Int32
	var workers sync.WaitGroup
	for worker := range 4 {
		plan := rooted(base + "/root")
		// Half of them have Landlock alone between the tool and the file.
		if worker%2 == 0 {
			plan.Without = []cage.Layer{cage.Namespaces, cage.EBPF}
		}
		workers.Go(func() {
			for int(started.Add(1)) <= launches && !t.Failed() {
				session, err := cage.Open(t.Context(), plan, cage.Options{SingleCall: true})
				if err != nil {
					t.Error(err)
					return
				}
				var output strings.Builder
				_, err = session.Run(t.Context(), cage.Call{
					Argv: []string{"grep", "-hE", "^(own|secret|Seccomp:)", "own", "../outside", "/proc/self/status"}, Dir: base + "/root", Stdout: &output,
				})
				if err := errors.Join(err, session.Close()); err != nil || output.String() != "own\nSeccomp:\t2\n" {
					t.Errorf("the tool read %q: %v", &output, err)
				}
			}
		})
	}
	workers.Wait()
}

func TestSessionsLeaveNoDescriptors(t *testing.T) {
	testhost.NeedCage(t)
	root := testhost.Dir(t)
	count := func() int {
		entries, err := os.ReadDir("/proc/self/fd")
		testhost.Must(t, err)
		return len(entries)
	}
	cycle := func(options cage.Options) {
		session := open(t, rooted(root, cage.Rule{Glob: "absent/name", Effect: cage.Protect}), options)
		expect(t, "output", shell(t, session, root, "echo ran"), "ran\n")
		testhost.Must(t, session.Close())
		_, err := cage.Open(t.Context(), rooted(root+"/missing"), options)
		expect(t, "a missing root is refused", errors.Is(err, os.ErrNotExist), true)
	}
	cycle(cage.Options{})
	before := count()
	for i := range 12 {
		cycle(cage.Options{SingleCall: i%2 == 0})
	}
	// A watch is closed in the background, so the last few may still be open.
	if after := count(); after > before+4 {
		t.Errorf("%d descriptors were open before, and %d are now", before, after)
	}
}

func TestAWarmCageIsReused(t *testing.T) {
	root := testhost.Dir(t)
	session := open(t, rooted(root), cage.Options{})
	first, _ := strconv.Atoi(strings.TrimSpace(shell(t, session, root, "echo $$")))
	second, _ := strconv.Atoi(strings.TrimSpace(shell(t, session, root, "echo $$")))
	if first == 0 || second <= first {
		t.Errorf("pids %d and %d are not of one namespace", first, second)
	}
}

// start runs a script until it prints, and returns a way to wait for its end.
func start(ctx context.Context, t *testing.T, session *cage.Session, script string) (wait func() cage.Result) {
	t.Helper()
	reader, writer := io.Pipe()
	done := make(chan cage.Result, 1)
	go func() {
		result, err := session.Run(ctx, cage.Call{Argv: []string{"sh", "-c", script}, Stdout: writer})
		writer.CloseWithError(err)
		done <- result
	}()
	_, err := reader.Read(make([]byte, 100))
	testhost.Must(t, errors.Join(err, reader.Close()))
	return func() cage.Result { return <-done }
}

func TestConcurrentCallsShareFilesButNotProcesses(t *testing.T) {
	session := open(t, cage.Plan{}, cage.Options{})
	wait := start(t.Context(), t, session, "mkfifo /tmp/pipe; echo started; exit $(cat /tmp/pipe)")
	expect(t, "the other's processes", shell(t, session, "", "grep -ls 'mkfif[o]' /proc/[0-9]*/cmdline; echo 7 >/tmp/pipe"), "")
	expect(t, "the first call's status", wait().ExitCode, 7)
}

func TestCancellingAndClosingEndACall(t *testing.T) {
	session := open(t, cage.Plan{}, cage.Options{})
	ctx, cancel := context.WithCancel(t.Context())
	cancelled := start(ctx, t, session, "echo started; sleep 170")
	closed := start(t.Context(), t, session, "echo started; sleep 170")
	cancel()
	expect(t, "the cancelled call", cancelled().Ending, cage.Cancelled)
	expect(t, "the next call", shell(t, session, "", "echo ran"), "ran\n")
	testhost.Must(t, session.Close())
	expect(t, "the call at Close", closed().Ending, cage.Cancelled)
	if _, err := session.Run(t.Context(), cage.Call{Argv: []string{"true"}}); err == nil {
		t.Error("a closed session ran a call")
	}
}

func TestARootThatIsSwappedIsNotMounted(t *testing.T) {
	base := testhost.Dir(t)
	testhost.Write(t, base+"/root/file", "granted\n")
	testhost.Write(t, base+"/other/file", "secret\n")
	session := open(t, rooted(base+"/root"), cage.Options{})
	expect(t, "before", shell(t, session, "", "cat "+base+"/root/file"), "granted\n")
	start(t.Context(), t, session, "echo started; sleep 170") // so that the next call needs a new cage
	testhost.Must(t, errors.Join(os.Rename(base+"/root", base+"/moved"), os.Symlink("other", base+"/root")))
	var output strings.Builder
	_, err := session.Run(t.Context(), cage.Call{Argv: []string{"cat", base + "/root/file"}, Stdout: &output})
	if err == nil && output.String() != "granted\n" || strings.Contains(output.String(), "secret") {
		t.Errorf("the tool read %q: %v", &output, err)
	}
}

func TestCachesShowTheHostsAndKeepTheirOwn(t *testing.T) {
	base := testhost.Dir(t)
	host := testhost.Write(t, base+"/host/file", "host\n")
	plan := cage.Plan{Home: cage.Home{Caches: []cage.Cache{{Path: "cache", Storage: base + "/storage", Beneath: base + "/host"}}}}
	first := open(t, plan, cage.Options{})
	expect(t, "the first session", shell(t, first, "", "cat cache/file; echo first >cache/file"), "host\n")
	expect(t, "a session beside it", shell(t, open(t, plan, cage.Options{}), "", "cat cache/file"), "host\n")
	testhost.Must(t, first.Close())
	expect(t, "a session after it", shell(t, open(t, plan, cage.Options{}), "", "cat cache/file"), "first\n")
	content, _ := os.ReadFile(host)
	expect(t, "the host's file", string(content), "host\n")
}

func TestBadPlansAndCallsAreRefused(t *testing.T) {
	for name, plan := range map[string]cage.Plan{
		"relative grant": rooted("work"),
		"unknown access": {Grants: []cage.Grant{{Path: "/srv"}}},
		"bad glob":       {Rules: []cage.Rule{{Glob: "{a", Effect: cage.Hide}}},
		"unknown effect": {Rules: []cage.Rule{{Glob: "a"}}},
		"unknown layer":  {Without: []cage.Layer{"selinux"}},
		"unknown filter": {Seccomp: "lax"},
		"tiny memory":    {Limits: cage.Limits{Memory: 512}},
		"file past HOME": {Home: cage.Home{Files: map[string]string{"../x": ""}}},
	} {
		if plan.Validate() == nil {
			t.Errorf("%s: the plan is accepted", name)
		}
	}
	session := open(t, cage.Plan{}, cage.Options{})
	for name, call := range map[string]cage.Call{
		"no command":        {},
		"a NUL":             {Argv: []string{"echo", "a\x00b"}},
		"too large":         {Argv: []string{"echo", strings.Repeat("x", 9<<20)}},
		"absent directory":  {Argv: []string{"true"}, Dir: "/srv/absent"},
		"relative location": {Argv: []string{"true"}, Dir: "work"},
	} {
		if _, err := session.Run(t.Context(), call); err == nil || errors.Is(err, cage.ErrUncertain) {
			t.Errorf("%s: got %v", name, err)
		}
	}
	expect(t, "a good call", shell(t, session, "", "echo ran"), "ran\n")
}

func TestAForeignABIIsKilled(t *testing.T) {
	if runtime.GOARCH != "amd64" {
		t.Skip("the program below is x86")
	}
	// An ELF file that makes the 32-bit call exit(7).
	const program = "\x7fELF\x01\x01\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x02\x00\x03\x00\x01\x00\x00\x00\x54\x00\x01\x00\x34\x00\x00\x00" +
		"\x00\x00\x00\x00\x00\x00\x00\x00\x34\x00\x20\x00\x01\x00\x00\x00\x00\x00\x00\x00" +
		"\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x01\x00\x00\x00\x01\x00\x60\x00\x00\x00\x60\x00\x00\x00\x05\x00\x00\x00\x00\x10\x00\x00" +
		"\xb8\x01\x00\x00\x00\xbb\x07\x00\x00\x00\xcd\x80"
	root := testhost.Dir(t)
	testhost.Must(t, os.Chmod(testhost.Write(t, root+"/program", program), 0o755))
	plan := rooted(root)
	plan.Without = []cage.Layer{cage.Seccomp}
	if shell(t, open(t, plan, cage.Options{}), root, "./program; echo $?") != "7\n" {
		t.Skip("this kernel runs no 32-bit programs")
	}
	expect(t, "the status of SIGSYS", shell(t, open(t, rooted(root), cage.Options{}), root, "ulimit -c 0; ./program; echo $?"), "159\n")
}

func TestACeilingNeedsTheNamespaces(t *testing.T) {
	plan := rooted(testhost.Dir(t))
	plan.Without = []cage.Layer{cage.Namespaces, cage.EBPF}
	open(t, plan, cage.Options{})
	plan.Ceiling = func(string, bool, bool) cage.Ruling { return cage.Ruling{Effect: cage.Protect} }
	if session, err := cage.Open(t.Context(), plan, cage.Options{}); err == nil {
		t.Errorf("a session was opened that could not hold it; closing: %v", session.Close())
	}
}
