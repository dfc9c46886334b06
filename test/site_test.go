package test

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/cgi"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/chio-node/chio-node/internal/selftest/receiver"
)

// This file has the script commands for the servers that tools reach through the broker.

type webKey struct{}

// A web is one script's servers.
type web struct {
	authority *receiver.Authority
	servers   map[string]*receiver.Server
	resolver  *receiver.Resolver
}

// furnishWeb gives a script a configuration that trusts its servers, and sends
// every lookup to a resolver of its own, to which each name is 127.0.0.1.
func furnishWeb(env *testscript.Env) (err error) {
	w := &web{servers: map[string]*receiver.Server{}}
	if w.authority, err = receiver.NewAuthority("*.example.test", "localhost", "github.com", "api.github.com",
		"api.anthropic.com", "api.openai.com", "generativelanguage.googleapis.com"); err != nil {
		return err
	}
	if w.resolver, err = receiver.StartResolver(); err != nil {
		return err
	}
	env.Defer(w.resolver.Close)
	env.Values[webKey{}] = w
	return os.WriteFile(env.WorkDir+"/ca.pem", w.authority.PEM, 0o644)
}

func webOf(ts *testscript.TestScript) *web { return ts.Value(webKey{}).(*web) }

// configure is "configure [FILE]". It writes the user's configuration: the network,
// then the file with its variables expanded.
func configure(ts *testscript.TestScript, _ bool, args []string) {
	text := "network:\n  ca_file: $WORK/ca.pem\n  dns: " + webOf(ts).resolver.Address() + "\n  hosts: {a.example.test: 127.0.0.1, b.example.test: 127.0.0.1}\n"
	for _, name := range args {
		text += ts.ReadFile(name)
	}
	dir := ts.Getenv("HOME") + "/.config/chio"
	ts.Check(os.MkdirAll(dir, 0o755))
	ts.Check(os.WriteFile(dir+"/config.yaml", []byte(os.Expand(text+"$LABELS", ts.Getenv)), 0o644))
}

// serve is "serve NAME [plain|proxy PORT]". It starts a site, or a proxy that leads
// everywhere to a port, and puts its own port in $NAME.
func serve(ts *testscript.TestScript, _ bool, args []string) {
	options, handler := receiver.Options{Authority: webOf(ts).authority}, site(ts.Getenv("WORK")).ServeHTTP
	if len(args) > 1 {
		options.Authority = nil
	}
	if len(args) > 2 {
		handler = proxyTo("127.0.0.1:" + args[2])
	}
	server, err := receiver.Start(options, handler)
	ts.Check(err)
	ts.Defer(server.Close)
	webOf(ts).servers[args[0]] = server
	ts.Setenv(args[0], strconv.Itoa(int(server.Port)))
}

// got is "got NAME|dns". It prints what has reached a server.
func got(ts *testscript.TestScript, _ bool, args []string) {
	if args[0] == "dns" {
		fmt.Fprintln(ts.Stdout(), "asked:", webOf(ts).resolver.Asked())
		return
	}
	server := webOf(ts).servers[args[0]]
	fmt.Fprintln(ts.Stdout(), "connections:", server.Connections())
	for _, r := range server.Requests() {
		fmt.Fprintf(ts.Stdout(), "%s %s [%s] %.100q\n", r.Method, r.Target, r.Header.Get("Authorization")+r.Header.Get("X-Api-Key")+r.Header.Get("X-Goog-Api-Key"), r.Body)
	}
}

func proxyTo(address string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		target, err := new(net.Dialer).DialContext(r.Context(), "tcp", address)
		if err != nil {
			return
		}
		defer target.Close()
		client, _, _ := http.NewResponseController(w).Hijack()
		defer client.Close()
		fmt.Fprint(client, "HTTP/1.1 200 OK\r\n\r\n")
		go io.Copy(client, target) //nolint:errcheck // The client judges.
		_, _ = io.Copy(target, client)
	}
}

func site(work string) *http.ServeMux {
	// guarded wants an Authorization header that is a line of $WORK/accepted.
	guarded := func(handler http.Handler) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			accepted, _ := os.ReadFile(work + "/accepted")
			if given := r.Header.Get("Authorization"); given == "" || !slices.Contains(strings.Split(string(accepted), "\n"), given) {
				w.Header().Set("WWW-Authenticate", `Basic realm="site"`)
				w.WriteHeader(http.StatusUnauthorized)
				return
			}
			handler.ServeHTTP(w, r)
		}
	}
	git, _ := exec.LookPath("git")
	backend := &cgi.Handler{Path: git, Args: []string{"http-backend"}, Root: "/git", Env: []string{"GIT_PROJECT_ROOT=" + work + "/served", "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=user"}}
	files := http.FileServer(http.Dir(work + "/served"))
	mux := http.NewServeMux()
	mux.HandleFunc("/", receiver.Hello)
	mux.Handle("/files/", http.StripPrefix("/files", files))
	mux.Handle("/private/", guarded(http.StripPrefix("/private", files)))
	mux.Handle("/guarded", guarded(http.HandlerFunc(receiver.Hello)))
	mux.Handle("/git/", guarded(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.TransferEncoding = nil // package cgi refuses a body in chunks, and git does not
		backend.ServeHTTP(w, r)
	})))
	mux.HandleFunc("/echo", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Echo", r.Header.Get("Authorization"))
		_ = r.Header.Write(w)
	})
	mux.HandleFunc("/redirect", func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, r.FormValue("to"), http.StatusFound) })
	mux.HandleFunc("/moved/{to...}", func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, "https://"+r.PathValue("to")+"?signature=1", http.StatusFound)
	})
	mux.HandleFunc("/zeros/{mebibytes}", zeros)
	mux.HandleFunc("/sum", func(w http.ResponseWriter, r *http.Request) {
		hash := sha256.New()
		_, _ = io.Copy(hash, r.Body)
		fmt.Fprintf(w, "%x\n", hash.Sum(nil))
	})
	// This one says that the request has arrived, and never answers.
	mux.HandleFunc("/hang", func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		_ = os.WriteFile(work+"/hanging", nil, 0o644)
		<-r.Context().Done()
	})
	mux.HandleFunc("/npm/{registry}/{package...}", npmRegistries(work))
	mux.Handle("/api/", guarded(http.HandlerFunc(receiver.Hello)))
	mux.HandleFunc("/aws/", verifySigV4)
	return mux
}

func zeros(w http.ResponseWriter, r *http.Request) {
	count, _ := strconv.Atoi(r.PathValue("mebibytes"))
	w.Header().Set("Content-Length", strconv.Itoa(count<<20))
	for block := make([]byte, 1<<20); count > 0; count-- {
		_, _ = w.Write(block)
	}
}
