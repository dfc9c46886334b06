package test

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/chio-node/chio-node/internal/testhost"
)

// TestWork runs each script with R as no more than a prefix, as a control, and
// then with R as "chio run --". Those that turn on streams or paths run through a node too.
func TestWork(t *testing.T) {
	if t.Run("unconfined", func(t *testing.T) { runScripts(t, "work", unconfined) }) {
		t.Run("caged", func(t *testing.T) { runScripts(t, "work", embedded) })
		t.Run("hosted", func(t *testing.T) { runScripts(t, "work", hosted, "git", "home", "odd-roots", "status", "stdin") })
		t.Run("watched", func(t *testing.T) { runScripts(t, "work", watched) })
	}
}

func TestHold(t *testing.T)    { runScripts(t, "hold", embedded) }
func TestNetwork(t *testing.T) { runScripts(t, "network", embedded) }
func TestWatchedNetwork(t *testing.T) {
	runScripts(t, "network", watched, "agents", "bulk", "curl", "git", "go", "grants", "node", "python", "sigv4", "ssh", "tcp")
}
func TestCommands(t *testing.T)   { runScripts(t, "commands", embedded) }
func TestFlow(t *testing.T)       { runScripts(t, "flow", embedded) }
func TestExtensions(t *testing.T) { runScripts(t, "extensions", embedded) }
func TestPolicy(t *testing.T)     { runScripts(t, "policy", embedded) }

func TestSettings(t *testing.T)   { runWithAndWithoutNode(t, "settings") }
func TestRegistries(t *testing.T) { runWithAndWithoutNode(t, "registries") }
func TestResults(t *testing.T)    { runWithAndWithoutNode(t, "results") }

func runWithAndWithoutNode(t *testing.T, dir string) {
	t.Helper()
	t.Run("caged", func(t *testing.T) { runScripts(t, dir, embedded) })
	t.Run("hosted", func(t *testing.T) { runScripts(t, dir, hosted) })
}

// A mode says what runs a script's tools.
type mode int

const (
	unconfined mode = iota
	embedded
	hosted
	// watched is embedded, with labels and the starter decoys, of which no script may trip one.
	watched
)

// runScripts starts each script, or each that is named, in $WORK/w, with $WORK/home for a home.
func runScripts(t *testing.T, dir string, m mode, names ...string) {
	t.Helper()
	testhost.NeedCage(t)
	files, err := filepath.Glob(filepath.Join("testdata", dir, "*.txtar"))
	testhost.Must(t, err)
	testscript.Run(t, testscript.Params{
		Files: slices.DeleteFunc(files, func(file string) bool {
			return len(names) > 0 && !slices.Contains(names, strings.TrimSuffix(filepath.Base(file), ".txtar"))
		}),
		Setup: func(env *testscript.Env) error {
			if err := furnish(env, m != unconfined); err != nil || m < hosted {
				return err
			} else if m == watched {
				return furnishWatch(env)
			}
			d, err := furnishNode(env, env.WorkDir+"/.commands")
			if err != nil || dir == "node" { // those start it themselves
				return err
			}
			if dir == "registries" {
				err = d.configure(env.Values[webKey{}].(*web).nodeNetwork(env.WorkDir))
			}
			return errors.Join(err, d.start())
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"status": status, "await": awaitFile, "sql": runSQL, "listen": listen, "arrivals": arrivals,
			"configure": configure, "serve": serve, "got": got, "port": freePort, "node": controlNode, "capture": capture, "call": callTool,
			"witness": controlWitness, "eventually": eventually, "save": saveExample, "follow": followExample,
			"advised": followAdvice,
		},
		Condition: func(name string) (bool, error) {
			if name == "cargo-logins" {
				return cargoHasLogins(), nil
			}
			holds, known := map[string]bool{"caged": m != unconfined, "root": os.Geteuid() == 0, "limits": testhost.CanLimit()}[name]
			if !known {
				return false, fmt.Errorf("no condition is named %q", name)
			}
			return holds, nil
		},
		RequireExplicitExec: true,
	})
}

func furnish(env *testscript.Env, caged bool) error {
	home, bin := env.WorkDir+"/home", env.WorkDir+"/.commands"
	env.Cd, env.Values[cosignersKey{}] = env.WorkDir+"/w", map[string]*cosigner{}
	env.Setenv("HOME", home)
	env.Setenv("STATE", home+"/.local/state/chio")
	env.Setenv("PATH", bin+":"+filepath.Dir(chio)+":"+env.Getenv("PATH"))
	env.Setenv("CHIO_NODE", "none")
	env.Setenv("LANG", "C.UTF-8")
	env.Setenv("GOTOOLCHAIN", "local")
	// The scripts use the toolchains of whoever runs the tests.
	for name, inHome := range map[string]string{"PYENV_ROOT": ".pyenv", "RUSTUP_HOME": ".rustup"} {
		env.Setenv(name, cmp.Or(os.Getenv(name), filepath.Join(os.Getenv("HOME"), inHome)))
	}
	// A script that has no need to compile the standard library may use their build cache too.
	env.Setenv("WARM_GOCACHE", cmp.Or(os.Getenv("GOCACHE"), filepath.Join(os.Getenv("HOME"), ".cache/go-build")))
	prefix := ""
	if caged {
		prefix = "chio run -- "
	}
	for _, dir := range []string{home, bin, env.Cd} {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		}
	}
	return errors.Join(
		furnishWeb(env),
		install(bin+"/R", "#!/bin/sh\nexec "+prefix+"\"$@\"\n"),
		os.WriteFile(home+"/.gitconfig", []byte("[user]\n\tname = Test User\n\temail = user@example.test\n[init]\n\tdefaultBranch = main\n"), 0o644),
	)
}

// install has another process write a script. One that this process wrote could still be open in a child being forked.
func install(path, script string) error {
	return exec.Command("sh", "-c", `printf %s "$1" >"$0" && chmod +x "$0"`, path, script).Run() //nolint:noctx // It ends at once.
}

// status is "status N PROGRAM [ARG...]": the program must exit with N.
func status(ts *testscript.TestScript, _ bool, args []string) {
	got := 0
	if err := ts.Exec(args[1], args[2:]...); err != nil {
		exit, ok := errors.AsType[*exec.ExitError](err)
		if !ok {
			ts.Fatalf("%v", err)
		}
		got = exit.ExitCode()
	}
	if strconv.Itoa(got) != args[0] {
		ts.Fatalf("the exit status is %d, not %s", got, args[0])
	}
}

// freePort is "port NAME". It puts in $NAME a port of loopback's on which nothing listens.
func freePort(ts *testscript.TestScript, _ bool, args []string) {
	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	ts.Check(err)
	ts.Setenv(args[0], strconv.Itoa(listener.Addr().(*net.TCPAddr).Port))
	ts.Check(listener.Close())
}

// awaitFile is "await FILE": it returns once the file exists.
func awaitFile(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(ts.Exec("timeout", fmt.Sprint(patience.Seconds()), "sh", "-c", `until [ -e "$0" ]; do sleep 0.02; done`, args[0]))
}

// eventually is "eventually SHELL-TEXT": it returns once that succeeds.
func eventually(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(ts.Exec("timeout", fmt.Sprint(patience.Seconds()), "sh", "-c", `until sh -c "$0" >/dev/null 2>&1; do sleep 0.02; done`, args[0]))
}
