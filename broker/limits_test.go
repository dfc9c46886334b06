package broker_test

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chio-node/chio-node/broker"
	"github.com/chio-node/chio-node/internal/selftest/receiver"
	"github.com/chio-node/chio-node/internal/testhost"
)

func (r *rig) dialTLS(port uint16) net.Conn {
	config := r.tlsConfig()
	config.ServerName = host
	return tls.Client(r.dial(at(port)), config)
}

// exchangeRaw sends a text over TLS, and returns all that comes before the broker hangs up.
func (r *rig) exchangeRaw(port uint16, text string) string {
	conn := r.dialTLS(port)
	_, _ = io.WriteString(conn, text)
	answer, _ := io.ReadAll(conn)
	return string(answer)
}

func TestMalformedAndOversizedRequests(t *testing.T) {
	r := newRig(t)
	server, url := r.bearer(receiver.Hello)
	start := "POST / HTTP/1.1\r\nConnection: close\r\nHost: " + host + "\r\n"
	for request, want := range map[string]string{
		"\x00\x01 junk\r\n\r\n": "400",
		start + "Content-Length: 1\r\nContent-Length: 2\r\n\r\nab":               "400",
		start + "Host: other.example.test\r\n\r\n":                               "400",
		start + "Transfer-Encoding: gzip, chunked\r\n\r\n":                       "501",
		start + "Big: " + strings.Repeat("x", 80<<10) + "\r\n\r\n":               "431",
		strings.Replace(start, "/", "https://other.test/", 1) + "\r\n":           "403",
		strings.Replace(start, "POST /", "CONNECT "+host+":1", 1) + "\r\n":       "403",
		strings.Replace(start, "POST /", "CONNECT "+at(server.Port), 1) + "\r\n": "403",
	} {
		if answer := r.exchangeRaw(server.Port, request); !strings.HasPrefix(answer, "HTTP/1.1 "+want) {
			t.Errorf("%.100q was answered with %.100q", request, answer)
		}
		if refusals := r.broker.Drain(); len(refusals) != 1 {
			t.Errorf("%.100q is on record as %+v", request, refusals)
		}
	}
	conn := r.dial(at(server.Port))
	fmt.Fprint(conn, "\x00not HTTP")
	if answer, _ := io.ReadAll(conn); len(answer) > 0 || server.Connections() != 0 {
		t.Errorf("the answer is %q, and the server has had %d connections", answer, server.Connections())
	}
	r.wantHello(r.get(url))
}

// The broker's patience with a request's start does not extend to a pause in a response.
func TestStallsEndAndPausesDoNot(t *testing.T) {
	r := newRig(t)
	tunnelled, stallsEnded := r.serve(receiver.Hello), make(chan struct{})
	r.allow(host, tunnelled.Port)
	server, url := r.bearer(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "hel")
		_ = http.NewResponseController(w).Flush()
		<-stallsEnded
		time.Sleep(time.Second)
		fmt.Fprint(w, "lo\n")
	})
	var stalls, pause sync.WaitGroup
	pause.Go(func() { r.wantHello(r.get(url)) })
	for _, stall := range []struct {
		conn net.Conn
		text string
	}{{r.dial(at(server.Port)), ""}, {r.dial(at(server.Port)), "\x16\x03"}, {r.dial(at(tunnelled.Port)), "\x16\x03"}, {r.dialTLS(server.Port), "GET / HTTP/1.1\r\nHo"}} {
		stalls.Go(func() {
			fmt.Fprint(stall.conn, stall.text)
			if _, err := io.ReadAll(stall.conn); err != nil && strings.Contains(err.Error(), "timeout") {
				t.Errorf("the stall after %q never ended", stall.text)
			}
		})
	}
	stalls.Wait()
	close(stallsEnded)
	pause.Wait()
	r.wantRefusals(broker.ProtocolGround, broker.ProtocolGround, broker.ProtocolGround, broker.ProtocolGround)
}

func TestTooManyConnectionsSpareOtherSessions(t *testing.T) {
	r := newRig(t)
	port := r.serveTCP(anyPort, func(conn *net.TCPConn) {
		fmt.Fprint(conn, "hi")
		_, _ = conn.Read(make([]byte, 8))
	})
	r.allow("127.0.0.1", port)
	neighbour := &rig{T: t, plan: r.plan}
	r.start()
	neighbour.start()
	address := fmt.Sprint("127.0.0.1:", port)
	var open []net.Conn
	for range 512 {
		open = append(open, r.dial(address))
	}
	for _, conn := range open {
		r.converse(conn, "", "hi")
	}
	for range 3 {
		if conn, err := r.dialContext(t.Context(), "tcp", address); err == nil {
			if answer, _ := io.ReadAll(conn); len(answer) > 0 {
				t.Errorf("one too many was answered with %q", answer)
			}
			_ = conn.Close()
		}
	}
	neighbour.converse(neighbour.dial(address), "", "hi")
	for _, conn := range open {
		_ = conn.Close()
	}
	if refusals := r.broker.Drain(); len(refusals) != 1 || refusals[0].Ground != broker.LimitGround || refusals[0].Count != 3 {
		t.Errorf("the refusals are %+v", refusals)
	}
	r.converse(r.dial(address), "", "hi")
}

func TestFloodOfRefusalsIsCounted(t *testing.T) {
	r := newRig(t)
	server := r.serve(receiver.Hello)
	r.credential(server.Port, broker.Injection{Type: "bearer"}).Destinations[0].Paths = []string{"/"}
	r.start()
	client := r.client(false)
	for i := range 300 {
		do(client, r.request(http.MethodGet, fmt.Sprint("https://", at(server.Port), "/", i), nil))
	}
	r.wantHello(do(client, r.request(http.MethodGet, "https://"+at(server.Port), nil)))
	client.CloseIdleConnections()
	if refusals := r.broker.Drain(); r.ledger.refusals != 257 || refusals[256].Count != 44 {
		t.Errorf("%d receipts were written", r.ledger.refusals)
	}
}

func TestTooManyRequestsOnFewConnections(t *testing.T) {
	r := newRig(t)
	server, url := r.bearer(func(w http.ResponseWriter, in *http.Request) {
		_ = http.NewResponseController(w).Flush()
		<-in.Context().Done()
	})
	client := r.client(true)
	for i := range 1025 {
		response, err := client.Do(r.request(http.MethodGet, url, nil))
		testhost.Must(t, err)
		defer response.Body.Close()
		if refused := response.StatusCode == http.StatusForbidden; refused != (i == 1024) {
			t.Fatalf("request %d was answered with %s", i, response.Status)
		}
	}
	if got := len(server.Requests()); got != 1024 {
		t.Errorf("the server got %d requests", got)
	}
}
