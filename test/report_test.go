package test

import (
	"bufio"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/chio-node/chio-node/client"
	rows "github.com/chio-node/chio-node/internal/report"
	"github.com/chio-node/chio-node/internal/testhost"
)

// harness has the page in a frame, and uses it as a reader would.
const harness = `<!doctype html><pre id="result"></pre><iframe src="report.html" width="1200" height="800"></iframe><script>
onload = () => {
	const page = frames[0].document, $ = selector => page.querySelector(selector), seen = {};
	const note = name => seen[name] = $("#shown").textContent + "\n" + $("tbody").innerText;
	const search = words => { $("#search").value = words; $("#search").dispatchEvent(new Event("input", {bubbles: true})); };
	seen.verdict = $("#verdict").textContent;
	seen.injected = String(page.querySelectorAll("img, svg, a, iframe").length + page.scripts.length - 2 + (frames[0].hacked ?? 0));
	note("all");
	$("#later").click(); note("later");
	search("API.example.test"); note("searched");
	search("no such thing"); note("none");
	search("");
	for (const box of page.querySelectorAll("#kinds input")) { box.click(); note(box.value); box.click(); }
	$("#session").selectedIndex = 1; search(""); note("session");
	document.querySelector("#result").textContent = JSON.stringify(seen);
};
</script>`

// chromium returns what it prints of a file in the desk's root.
func (d *desk) chromium(file string, flags ...string) string {
	d.Helper()
	path, err := exec.LookPath("chromium")
	if err != nil {
		d.Skip(err)
	} else if os.Geteuid() == 0 {
		flags = append(flags, "--no-sandbox")
	}
	browser := d.command(append([]string{
		path, "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update", "--disable-sync",
		"--host-resolver-rules=MAP * ~NOTFOUND", "--allow-file-access-from-files", "--user-data-dir=" + d.base + "/browser", "file://" + d.root + "/" + file,
	}, flags...)...)
	output, err := browser.Output()
	if failure, ok := errors.AsType[*exec.ExitError](err); ok {
		d.Fatalf("chromium: %v\n%s", err, failure.Stderr)
	}
	testhost.Must(d, err)
	return string(output)
}

// browse returns what the harness has seen of report.html.
func (d *desk) browse() (seen map[string]string) {
	d.Helper()
	testhost.Write(d, d.root+"/harness.html", harness)
	_, result, _ := strings.Cut(d.chromium("harness.html", "--dump-dom"), `<pre id="result">`)
	result, _, _ = strings.Cut(result, "</pre>")
	testhost.Must(d, json.Unmarshal([]byte(html.UnescapeString(result)), &seen))
	return seen
}

// anAgentsDay returns a node in one of whose sessions each kind of thing has happened.
func anAgentsDay(t *testing.T) (s *station, session string) {
	t.Helper()
	testhost.NeedPrograms(t, "curl")
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "[]") }))
	t.Cleanup(site.Close)
	_, port, _ := strings.Cut(site.Listener.Addr().String(), ":")
	dir := testhost.Dir(t)
	testhost.Write(t, dir+"/token", "the-canary-secret")
	testhost.Write(t, dir+"/policy.yaml", "hushspec: '0.1.0'\nrules: {forbidden_paths: {patterns: ['**/.env']}}")
	s = newWatch(t, "", starterRules+cuttingEgress+"policy: "+dir+`/policy.yaml
credentials: [{name: tracker, source: {file: `+dir+`/token}, inject: {type: bearer}, destinations: [{host: api.example.test, port: `+port+`, plain_http: true}]}]`)
	opened, err := s.node.OpenSession(t.Context(), client.Grants{Roots: []string{s.root}, AllowHosts: []string{"docs.example.test:" + port}, Credentials: []string{"tracker"}})
	testhost.Must(t, err)
	for _, call := range [][2]string{
		{"write_file", `{"path": "notes.md", "content": "a plan"}`}, {"run_command", `{"command": "curl -s docs.example.test:` + port + `/guide"}`},
		{"run_command", `{"command": "curl -s api.example.test:` + port + `/issues"}`}, {"read_file", `{"path": ".env"}`}, {"run_command", `{"command": "unshare --user id"}`},
	} {
		s.call(opened.ID, client.Call{Tool: call[0], Params: []byte(call[1])})
	}
	return s, opened.ID
}

func TestTheReportInABrowser(t *testing.T) {
	t.Parallel()
	s, session := anAgentsDay(t)
	s.submit(secretRead(session))
	s.call(session, client.Call{Tool: "run_command", Params: []byte(`{"command": "curl -s paste.example.test"}`)})
	s.awaitPlan(session, client.Active)
	if picture := os.Getenv("CHIO_TEST_SCREENSHOT"); picture != "" {
		s.chio("report", "--output", "report.html")
		s.chromium("report.html", "--window-size=1400,790", "--hide-scrollbars", "--screenshot="+picture)
	}
	const hostile = `</script ></script><img src=x onerror="hacked=1"><script>hacked=1</script><!--{{script}}`
	other := s.open()
	s.call(other, client.Call{Tool: hostile + "\u202e\x1b[2J"})
	s.call(other, client.Command("", "echo", hostile, strings.Repeat("x", 3000)))
	s.call(other, client.Command("", "echo", "genuine"))
	db, err := sql.Open("sqlite", s.node.dir+"/state/receipts.db")
	testhost.Must(t, err)
	_, err = db.ExecContext(t.Context(), "UPDATE receipts SET receipt = replace(receipt, 'genuine', 'altered')")
	testhost.Must(t, errors.Join(err, db.Close()))

	s.chio("report", "--output", "report.html")
	seen := s.browse()
	for view, wanted := range map[string][]string{
		"verdict": {"1 of ", "do not verify"}, "injected": {"0"}, "none": {"No rows"}, "unverified": {"1 to 1 of 1", "altered", "✗"},
		"call": {"write_file notes.md", "exit 0", "✓", hostile}, "destination": {"docs.example.test"}, "credential": {"GET /issues, with tracker", "200, "},
		"refusal": {"rules.forbidden_paths.patterns", "paste.example.test", "layer seccomp", hostile + `\u202e\x1b[2J`},
		"finding": {"Secret read, then a refused destination", "critical"}, "containment": {"restrict_egress: in_force", "finding-"},
		"searched": {"1 to 2 of 2"}, "session": {"notes.md"},
	} {
		for _, text := range wanted {
			if !strings.Contains(seen[view], text) {
				t.Errorf("%s lacks %q: %s", view, text, seen[view])
			}
		}
	}
	if seen["injected"] != "0" || strings.Contains(seen["session"], "altered") || strings.Contains(seen["call"], "\trefusal\t") || strings.Contains(s.read("report.html"), "canary-secret") {
		t.Errorf("%v", seen)
	}
	// It replaces a report, and nothing else. Without the node it reads the files.
	s.output(chio, "--state-dir", s.node.dir+"/state", "report", session, "--output", "report.html")
	if page := s.read("report.html"); !strings.Contains(page, `"kind":"finding"`) || strings.Contains(page, other) {
		t.Error("the report of one session has other rows")
	} else if s.command(chio, "--node", s.node.socket, "report", "--output", "notes.md").Run() == nil || s.read("notes.md") != "a plan" {
		t.Error("a report has replaced another file")
	}
}

func TestALargeReportShowsOnePageAtATime(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.fillLog(1000)
	d.output(chio, "report", "--output", "report.html")
	if seen := d.browse(); seen["verdict"] != "All 1000 rows verify" || !strings.HasPrefix(seen["later"], "201 to 400 of 1000\n") || strings.Count(seen["later"], "/bin/true") != 200 {
		t.Errorf("%.100s: %.100s", seen["verdict"], seen["later"])
	}
}

// BenchmarkReport has 10,000 calls. The browser starts, opens the page, and then pages, searches and filters it. The baseline has 1,000.
func BenchmarkReport(b *testing.B) {
	var making, browsing []func()
	for _, calls := range []int{10_000, 1000} {
		d := newDesk(b)
		d.fillLog(calls)
		making, browsing = append(making, d.running(nil, chio, "report", "--output", "report.html")), append(browsing, func() { d.browse() })
	}
	for i, contenders := range [][]func(){making, browsing} {
		b.Run([]string{"making", "browsing"}[i], func(b *testing.B) {
			times := medians(5, contenders...)
			report(b, times[0], times[1])
		})
	}
}

func TestWatchFollowsASession(t *testing.T) {
	t.Parallel()
	s, session := anAgentsDay(t)
	for _, flags := range [][]string{{"--json"}, nil} {
		watch := s.command(append([]string{chio, "--node", s.node.socket, "session", "watch", session}, flags...)...)
		stdout, err := watch.StdoutPipe()
		testhost.Must(t, errors.Join(err, watch.Start()))
		lines := bufio.NewScanner(stdout)
		until := func(text string) string {
			for lines.Scan() {
				if strings.Contains(lines.Text(), "elsewhere") {
					t.Errorf("another session's call shows: %s", lines.Text())
				} else if strings.Contains(lines.Text(), text) {
					return lines.Text()
				}
			}
			t.Fatalf("no line has %q", text)
			return ""
		}
		until("with tracker")
		mark := fmt.Sprint("live", len(flags))
		s.call(s.open(), client.Command("", "echo", "elsewhere"))
		s.call(session, client.Command("", "echo", mark+"\x1b[2J"))
		var row rows.Row
		if line := until(mark); strings.Contains(line, "\x1b") || flags == nil && !strings.HasSuffix(line, "] verified") ||
			flags != nil && (json.Unmarshal([]byte(line), &row) != nil || row.Kind != rows.Call || row.Fault != "") {
			t.Errorf("%q", line)
		}
		_, _ = watch.Process.Kill(), watch.Wait()
	}
}
