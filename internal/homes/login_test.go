package homes

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/chio-node/chio-node/internal/testhost"
)

func TestMembers(t *testing.T) {
	for _, c := range []struct {
		members          Members
		from, into, want string
	}{
		{nil, "any bytes\n", "old", "any bytes\n"},
		{Members{"user"}, `{"user": 1, "hooks": "evil"}`, `{"user": 0, "history": 2}`, `{"history":2,"user":1}`},
		{Members{"user"}, "\ufeff{\r\n\"user\": 1}\r\n", "", `{"user":1}`},
		{Members{"a.b"}, `{"a": {"b": 1, "hooks": 2}}`, `{"a": {"c": 3}}`, `{"a":{"b":1,"c":3}}`},
		{Members{"a.b"}, `{"a": 1}`, `{"a": {"b": 3}, "c": 4}`, `{"c":4}`},
		{Members{"!own"}, `{"token": 1, "own": 2}`, `{"old": 0, "own": 3}`, `{"own":3,"token":1}`},
		{Members{"!own"}, `{ "token": 1 }`, "", `{ "token": 1 }`},
		{Members{"!own"}, "", `{"token": 0, "own": 3}`, `{"own":3}`},
	} {
		login, err := c.members.extract([]byte(c.from))
		if got := c.members.insert([]byte(c.into), login); err != nil || string(got) != c.want {
			t.Errorf("%q of %s into %s gives %s, not %s: %v", c.members, c.from, c.into, got, c.want, err)
		}
	}
}

func TestAnObjectThatCannotBeParsedIsNoLogin(t *testing.T) {
	tooDeep := strings.Repeat("[", 20_000) + strings.Repeat("]", 20_000) // other parsers take it
	for _, content := range []string{`{"own": "private", "token": "cut sh`, `{"own": 1, "a": ` + tooDeep + "}"} {
		if login, err := (Members{"!own"}).extract([]byte(content)); login != nil || err == nil {
			t.Errorf("%.40s passes for a login", login)
		}
	}
}

// A family is a named HOME and its projects, whose login is the file "login".
type family struct {
	testing.TB
	dir string
}

func (f family) open(name string) int {
	path := filepath.Join(f.dir, name)
	testhost.Must(f, os.MkdirAll(path, 0o700))
	fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
	testhost.Must(f, err)
	f.Cleanup(func() { _ = unix.Close(fd) })
	return fd
}

// begin starts a call in a project.
func (f family) begin(project string) *Exchange {
	e := &Exchange{
		Project: f.open(project), Named: f.open("named"), Records: f.open("records"), Name: project,
		Files: map[string]Members{"login": nil},
	}
	testhost.Must(f, e.Start())
	e.Run(Before)
	return e
}

// save is how an agent does it. An empty login is a logout.
func (f family) save(home, login string) {
	if login == "" {
		_ = os.Remove(filepath.Join(f.dir, home, "login"))
		return
	}
	testhost.Must(f, writeFile(f.open(home), "login", []byte(login)))
}

func (f family) expect(home, want string) {
	f.Helper()
	if got, _ := os.ReadFile(filepath.Join(f.dir, home, "login")); string(got) != want {
		f.Fatalf("%s has the login %q, not %q", home, got, want)
	}
}

func TestEachRunStartsWithTheLatestLogin(t *testing.T) {
	f, random, latest := family{t, t.TempDir()}, rand.New(rand.NewPCG(3, 4)), ""
	for step := range 100 {
		project := fmt.Sprint("project", random.IntN(3))
		e := f.begin(project)
		f.expect(project, latest)
		latest = []string{latest, "", fmt.Sprint("token", step), fmt.Sprint("token", step)}[random.IntN(4)]
		f.save(project, latest)
		e.Run(After)
	}
}

func TestALoginOutlivesARunThatWasKilled(t *testing.T) {
	f := family{t, t.TempDir()}
	f.save("named", "old")
	f.begin("a")
	f.save("a", "refreshed")
	f.begin("a")
	f.expect("named", "refreshed")
}

func TestALoginThatIsBeingSavedIsNoLogout(t *testing.T) {
	f := family{t, t.TempDir()}
	f.save("named", "token")
	e := f.begin("a")
	f.save("a", "")
	e.Run(During)
	f.expect("named", "token")
	f.expect("a", "")
}

func TestALinkIsNoLogin(t *testing.T) {
	f := family{t, t.TempDir()}
	e := f.begin("a")
	testhost.Must(t, os.Symlink(testhost.Write(t, f.dir+"/a/history", "private"), f.dir+"/a/login"))
	e.Run(After)
	f.expect("named", "")
}
