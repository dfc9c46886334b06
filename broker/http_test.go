package broker_test

import (
	"bufio"
	"bytes"
	"compress/zlib"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"github.com/chio-node/chio-node/broker"
	"github.com/chio-node/chio-node/internal/selftest/receiver"
	"github.com/chio-node/chio-node/internal/testhost"
)

var stars = strings.Repeat("*", len(token))

func bothVersions(t *testing.T, test func(r *rig, http2 bool)) {
	t.Helper()
	t.Parallel()
	t.Run("HTTP1", func(t *testing.T) { test(newRig(t), false) })
	t.Run("HTTP2", func(t *testing.T) { test(newRig(t), true) })
}

func TestEitherVersionOnEitherLegWithTrailers(t *testing.T) {
	for upstream, http1Only := range map[string]bool{"HTTP/1.1": true, "HTTP/2.0": false} {
		t.Run("to "+upstream[5:], func(t *testing.T) {
			bothVersions(t, func(r *rig, http2 bool) {
				server := r.serveWith(receiver.Options{Authority: r.authority, HTTP1Only: http1Only}, func(w http.ResponseWriter, in *http.Request) {
					w.Header().Set("Trailer", "Declared")
					w.Header()["Content-Type"] = nil
					receiver.Hello(w, in)
					w.Header().Set("Declared", in.Trailer.Get("Sum"))
					w.Header().Set(http.TrailerPrefix+"Undeclared", in.Header.Get("Authorization"))
				})
				r.credential(server.Port, broker.Injection{Type: "bearer"})
				r.start()
				const target = "/a%2Fb//c?x=1;y=%zz&&"
				request := r.request(http.MethodPost, "https://"+at(server.Port)+target, io.MultiReader(strings.NewReader("body")))
				request.Trailer = http.Header{"Sum": {"42"}}
				request.Header.Set("Authorization", "Bearer placeholder")
				a := do(r.client(http2), request)
				if r.wantHello(a); a.trailer.Get("Declared") != "42" || a.trailer.Get("Undeclared") != "Bearer "+stars || a.header["Content-Type"] != nil {
					r.Errorf("the answer is %+v", a)
				}
				got := server.Requests()[0]
				if got.Proto != upstream || got.Target != target || got.Body != "body" || fmt.Sprint(got.Header["Authorization"]) != "[Bearer "+token+"]" {
					r.Errorf("the server got %+v", got)
				}
			})
		})
	}
}

func TestHTTP2WithoutTLS(t *testing.T) {
	r := newRig(t)
	server := r.serveWith(receiver.Options{}, receiver.Hello)
	r.allow(host, server.Port)
	r.start()
	client := r.client(true)
	client.Transport.(*http.Transport).Protocols = new(http.Protocols)
	client.Transport.(*http.Transport).Protocols.SetUnencryptedHTTP2(true)
	request := r.request(http.MethodGet, "http://"+at(server.Port), nil)
	r.wantHello(do(client, request))
	request.Host = "other.example.test"
	if a, got := do(client, request), server.Requests(); a.status != http.StatusForbidden || len(got) != 1 || got[0].Proto != "HTTP/2.0" {
		t.Errorf("the answer is %+v, and the server got %+v", a, got)
	}
}

// Each side speaks only once it has heard the other, so any buffering stalls the test.
func TestStreamsBothWaysAtOnce(t *testing.T) {
	bothVersions(t, func(r *rig, http2 bool) {
		_, url := r.bearer(func(w http.ResponseWriter, in *http.Request) {
			w.Header().Set("Content-Type", "text/event-stream")
			controller := http.NewResponseController(w)
			_ = controller.Flush()
			for lines := bufio.NewScanner(in.Body); lines.Scan(); _ = controller.Flush() {
				fmt.Fprintf(w, "data: %s\n", lines.Text())
			}
		})
		reader, writer := io.Pipe()
		go fmt.Fprintln(writer, "t0k")
		response, err := r.client(http2).Do(r.request(http.MethodPost, url, reader))
		testhost.Must(r, err)
		defer response.Body.Close()
		events := bufio.NewReader(response.Body)
		for _, want := range []string{"t0k", "next", "next"} {
			if line, err := events.ReadString('\n'); line != "data: "+want+"\n" {
				r.Fatalf("got %q, %v", line, err)
			}
			fmt.Fprintln(writer, "next")
		}
		_ = writer.Close()
	})
}

func TestBodyOfKnownLengthIsNotHeldBack(t *testing.T) {
	r := newRig(t)
	_, url := r.bearer(func(w http.ResponseWriter, in *http.Request) {
		w.Header().Set("Content-Length", in.URL.RawQuery)
		fmt.Fprintln(w, "so far")
		_ = http.NewResponseController(w).Flush()
		<-in.Context().Done()
	})
	for _, length := range []string{"100", "100000"} {
		response, err := r.client(false).Do(r.request(http.MethodGet, url+"?"+length, nil))
		testhost.Must(t, err)
		if line, err := bufio.NewReader(response.Body).ReadString('\n'); line != "so far\n" {
			t.Errorf("got %q, %v", line, err)
		}
		_ = response.Body.Close()
	}
}

// Batches must leave nothing behind, whether the server then pauses or ends.
func TestBulkArrivesWhole(t *testing.T) {
	bothVersions(t, func(r *rig, http2 bool) {
		content := make([]byte, 24<<20+12345)
		_, _ = rand.Read(content)
		handler := func(w http.ResponseWriter, in *http.Request) {
			_, _ = w.Write(content)
			if _ = http.NewResponseController(w).Flush(); in.URL.Path == "/pause" {
				<-in.Context().Done()
			}
		}
		tunnelled := r.serve(handler)
		r.allow(host, tunnelled.Port)
		_, terminated := r.bearer(handler)
		for _, url := range []string{terminated, terminated + "/pause", "https://" + at(tunnelled.Port), "https://" + at(tunnelled.Port) + "/pause"} {
			request, got := r.request(http.MethodGet, url, nil), make([]byte, len(content)-len(token))
			request.Close = true
			response, err := r.client(http2).Do(request)
			testhost.Must(r, err)
			if _, err := io.ReadFull(response.Body, got); err != nil || !bytes.HasPrefix(content, got) {
				r.Errorf("%s: %v", url, err)
			}
			_ = response.Body.Close()
		}
	})
}

func TestServerThatDiesMidBody(t *testing.T) {
	bothVersions(t, func(r *rig, http2 bool) {
		_, url := r.bearer(func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprint(w, "so far ", token[:10])
			_ = http.NewResponseController(w).Flush()
			panic(http.ErrAbortHandler)
		})
		if a := do(r.client(http2), r.request(http.MethodGet, url, nil)); a.err == nil || strings.Contains(a.body, token[:3]) {
			r.Errorf("the answer is %+v", a)
		}
		if r.broker.Drain(); len(r.ledger.outcomes) != 1 || r.ledger.outcomes[0].Failure == "" {
			r.Errorf("the record is %+v", r.ledger.outcomes)
		}
	})
}

func TestAnswerBeforeTheBodyIsRead(t *testing.T) {
	bothVersions(t, func(r *rig, http2 bool) {
		_, url := r.bearer(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTeapot) })
		client := r.client(http2)
		for range 5 {
			if a := do(client, r.request(http.MethodPut, url, bytes.NewReader(make([]byte, 200<<10)))); a.status != http.StatusTeapot {
				r.Errorf("the answer is %+v", a)
			}
		}
		r.wantRefusals()
	})
}

func TestWebSocket(t *testing.T) {
	r := newRig(t)
	server, url := r.bearer(func(w http.ResponseWriter, in *http.Request) {
		socket, err := websocket.Accept(w, in, &websocket.AcceptOptions{CompressionMode: websocket.CompressionContextTakeover, CompressionThreshold: 1})
		if err != nil {
			return
		}
		defer socket.CloseNow() //nolint:errcheck // The client judges.
		socket.SetReadLimit(-1)
		for {
			kind, message, err := socket.Read(in.Context())
			if err != nil {
				return
			}
			fragments, _ := socket.Writer(in.Context(), kind)
			for _, fragment := range []string{string(message), token[:5], token[5:]} {
				_, _ = io.WriteString(fragments, fragment)
			}
			_ = fragments.Close()
		}
	})
	socket, _, err := websocket.Dial(t.Context(), url, &websocket.DialOptions{HTTPClient: r.client(false), CompressionMode: websocket.CompressionContextTakeover}) //nolint:bodyclose // The library does.
	testhost.Must(t, err)
	socket.SetReadLimit(-1)
	for _, message := range []string{"", "short", strings.Repeat(rand.Text(), 40000)} {
		testhost.Must(t, socket.Write(t.Context(), websocket.MessageText, []byte(message)))
		if _, echo, err := socket.Read(t.Context()); string(echo) != message+stars {
			t.Errorf("%d bytes came back as %d: %.60q, %v", len(message), len(echo), echo, err)
		}
	}
	testhost.Must(t, socket.Close(websocket.StatusNormalClosure, ""))
	if r.wantRefusals(); server.Requests()[0].Header.Get("Authorization") != "Bearer "+token {
		t.Errorf("the server got %+v", server.Requests())
	}
	if r.ledger.acts[0].Safe {
		t.Error("it was recorded as a request that changes nothing")
	}
}

func TestEchoesInOddPlaces(t *testing.T) {
	r := newRig(t)
	server, url := r.bearer(func(w http.ResponseWriter, in *http.Request) {
		switch in.URL.Path {
		case "/deflate":
			w.Header().Set("Content-Encoding", "deflate")
			compressed := zlib.NewWriter(w)
			fmt.Fprint(compressed, token)
			_ = compressed.Close()
		case "/br":
			w.Header().Set("Content-Encoding", "br")
			fmt.Fprint(w, token)
		case "/hints":
			w.Header().Set("Link", token)
			w.WriteHeader(http.StatusEarlyHints)
		}
	})
	request := r.request(http.MethodGet, url+"/deflate", nil)
	request.Header.Set("Accept-Encoding", "br, deflate, dcb;q=0.9, zstd")
	a := do(r.client(false), request)
	if a.body != stars || server.Requests()[0].Header.Get("Accept-Encoding") != "br, deflate, zstd" {
		t.Errorf("deflate: the answer is %+v", a)
	}
	if a := r.get(url + "/br"); a.body != stars {
		t.Errorf("br: the answer is %+v", a)
	}
	if raw := r.exchangeRaw(server.Port, "GET /hints HTTP/1.1\r\nHost: "+host+"\r\nConnection: close\r\n\r\n"); !strings.Contains(raw, "200 OK") || strings.Contains(raw, token) {
		t.Errorf("hints: the answer is %q", raw)
	}
}

func TestAnErrorThatQuotesTheServerIsScrubbed(t *testing.T) {
	r := newRig(t)
	server := r.serveWith(receiver.Options{Authority: r.authority, HTTP1Only: true}, func(w http.ResponseWriter, _ *http.Request) {
		conn, _, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		fmt.Fprint(conn, token, "\r\n\r\n")
	})
	r.credential(server.Port, broker.Injection{Type: "bearer"})
	r.start()
	if a := r.get("https://" + at(server.Port)); a.status != http.StatusBadGateway || !strings.Contains(a.body, stars) || strings.Contains(a.body, token) {
		t.Errorf("the answer is %+v", a)
	}
}

func TestHeadersThatLeadPastTheRulesAreDropped(t *testing.T) {
	r := newRig(t)
	server := r.serveWith(receiver.Options{}, receiver.Hello)
	r.allow(host, server.Port)
	r.start()
	request := r.request(http.MethodGet, "http://"+at(server.Port), nil)
	request.Header = http.Header{"Connection": {"Upgrade"}, "X-Harmless": {"kept"}}
	dropped := []string{"Upgrade", "X-Original-Url", "X-Rewrite-Url", "X-Host", "X-Forwarded-Server", "X-Http-Host-Override", "X-Forwarded-Host", "Forwarded"}
	for _, name := range dropped {
		request.Header.Set(name, "h2c")
	}
	r.wantHello(do(r.client(false), request))
	got := server.Requests()[0].Header
	if got.Get("X-Harmless") != "kept" || slices.ContainsFunc(dropped, func(name string) bool { return got[name] != nil }) {
		t.Errorf("the server got %v", got)
	}
}

// A server that does not have the secret must not be able to test guesses of it.
func TestOnlyItsOwnDestinationsAreScrubbedOfASecret(t *testing.T) {
	r := newRig(t)
	guesser := r.serve(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, token) })
	r.plan.Rules = []broker.Rule{{Host: "127.0.0.1", Port: guesser.Port, Methods: []string{"GET"}}}
	r.bearer(receiver.Hello)
	if a := r.get(fmt.Sprint("https://127.0.0.1:", guesser.Port)); a.body != token {
		t.Errorf("the answer is %+v", a)
	}
}
