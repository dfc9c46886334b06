package planner

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chio-node/chio-node/cage"
	"github.com/chio-node/chio-node/internal/config"
	"github.com/chio-node/chio-node/internal/profile"
	"github.com/chio-node/chio-node/internal/testhost"
)

func request(t *testing.T, environ ...string) (r Request, home string) {
	t.Helper()
	home = testhost.Dir(t)
	testhost.Write(t, home+"/project/file", "")
	for i := range environ {
		environ[i] = strings.ReplaceAll(environ[i], "~", home)
	}
	settings := config.Config{StateDir: home + "/state", SessionDB: home + "/state/sessions.db", ReceiptDB: home + "/state/receipts.db"}
	return Request{Dir: home + "/project", Environ: append(environ, "HOME="+home), Settings: settings}, home
}

func plan(t *testing.T, r Request) Launch {
	t.Helper()
	launch, err := Plan(t.Context(), r)
	testhost.Must(t, err)
	return launch
}

func TestTheEnvironmentIsAnAllowList(t *testing.T) {
	r, _ := request(t, "LC_ALL=C", "AWS_SECRET_ACCESS_KEY=secret", "SSH_AUTH_SOCK=secret", "LD_PRELOAD=secret", "ASKED=passed")
	r.Flags.Env = []string{"ASKED", "UNSET", "GIVEN=$HOME=x"}
	env := plan(t, r).Env
	for _, variable := range []string{"LC_ALL=C", "ASKED=passed", "GIVEN=$HOME=x"} {
		if !slices.Contains(env, variable) {
			t.Errorf("%s is not in %q", variable, env)
		}
	}
	if all := strings.Join(env, " "); strings.Contains(all, "secret") || strings.Contains(all, "UNSET") {
		t.Errorf("got %q", env)
	}
}

func TestPATHGrantsToolchainsAndNoMore(t *testing.T) {
	r, home := request(t, "PATH=~/sdk/bin:~/other-project/bin:~/bin:~:~/project/bin:.")
	for _, file := range []string{"sdk/bin/go", "sdk/pkg/tool/compile", "other-project/bin/tool", "other-project/source", "bin/tool", "secrets/bin/tool"} {
		testhost.Must(t, os.Chmod(testhost.Write(t, home+"/"+file, ""), 0o755))
	}
	testhost.Link(t, home+"/secrets/bin", home+"/project/bin") // as a tool could have
	var granted []string
	for _, grant := range plan(t, r).Plan.Grants {
		if grant.Origin == pathOrigin {
			granted = append(granted, strings.TrimPrefix(grant.Path, home))
		}
	}
	if want := []string{"/sdk/bin", "/sdk", "/other-project/bin", "/bin"}; !slices.Equal(granted, want) {
		t.Errorf("got %q, want %q", granted, want)
	}
}

func TestAHomeIsNoRootByDefault(t *testing.T) {
	r, home := request(t)
	for _, r.Dir = range []string{home, "/"} {
		if _, err := Plan(t.Context(), r); !errors.Is(err, ErrWideRoot) {
			t.Errorf("in %s: got %v", r.Dir, err)
		}
	}
	r.Flags.Roots = []string{"~/project"}
	if launch := plan(t, r); launch.Dir != home+"/project" {
		t.Errorf("the working directory is %s", launch.Dir)
	}
}

func TestFlagsOutrankProfiles(t *testing.T) {
	r, home := request(t)
	r.Flags = profile.Profile{Include: []string{testhost.Write(t, home+"/p.yaml", "timeout: 1h\npids: 50\nhide: [a]")}, Pids: 9, Reveal: []string{"a"}}
	launch := plan(t, r)
	rules := slices.DeleteFunc(launch.Plan.Rules, func(rule cage.Rule) bool { return rule.Glob != "a" })
	if launch.Timeout != time.Hour || launch.Plan.Limits.Pids != 9 || len(rules) != 2 || rules[1].Effect != cage.Reveal {
		t.Errorf("got %+v", launch)
	}
}

func TestCachesAreApartUnlessTheSameFilesAreWritable(t *testing.T) {
	r, home := request(t)
	storage := func(flags profile.Profile) string {
		r.Flags = flags
		return plan(t, r).Plan.Home.Caches[0].Storage
	}
	usual := storage(profile.Profile{})
	if storage(profile.Profile{Roots: []string{"."}, Env: []string{"A=1"}}) != usual {
		t.Error("the same project has another cache")
	}
	for _, flags := range []profile.Profile{{Roots: []string{home + "/other"}}, {Read: []string{"."}}, {Protect: []string{"src"}}} {
		if storage(flags) == usual {
			t.Errorf("%+v shares the project's cache", flags)
		}
	}
}
