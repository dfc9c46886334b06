package broker_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/chio-node/chio-node/broker"
	"github.com/chio-node/chio-node/cage"
	"github.com/chio-node/chio-node/internal/secret"
	"github.com/chio-node/chio-node/internal/selftest/receiver"
	"github.com/chio-node/chio-node/internal/testhost"
)

const (
	host  = "api.example.test"
	token = "t0ken/with+odd=bytes&more"
)

// A rig is a broker in a real session. The test plays the tool, through sockets
// in that session's namespace.
type rig struct {
	*testing.T
	authority *receiver.Authority
	plan      broker.Plan
	network   broker.Network
	broker    *broker.Broker
	session   *cage.Session
	ledger    ledger
}

func newRig(t *testing.T) *rig {
	t.Helper()
	testhost.NeedCage(t)
	t.Parallel()
	authority, err := receiver.NewAuthority("*.example.test", "localhost")
	testhost.Must(t, err)
	return &rig{T: t, authority: authority, network: broker.Network{Hosts: map[string]netip.Addr{host: netip.MustParseAddr("127.0.0.1")}, Roots: authority.PEM}}
}

func (r *rig) serveWith(options receiver.Options, handler http.HandlerFunc) *receiver.Server {
	server, err := receiver.Start(options, handler)
	testhost.Must(r, err)
	r.Cleanup(server.Close)
	return server
}

func (r *rig) serve(handler http.HandlerFunc) *receiver.Server {
	return r.serveWith(receiver.Options{Authority: r.authority}, handler)
}

// serveTCP returns the port of a server that handles each connection, and closes it.
func (r *rig) serveTCP(address string, handle func(*net.TCPConn)) uint16 {
	listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(netip.MustParseAddrPort(address)))
	if err != nil && strings.HasPrefix(address, "[") {
		r.Skip("this host has no IPv6")
	}
	testhost.Must(r, err)
	r.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.AcceptTCP()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				handle(conn)
			}()
		}
	}()
	return listener.Addr().(*net.TCPAddr).AddrPort().Port()
}

func (r *rig) allow(host string, port uint16) {
	r.plan.Rules = append(r.plan.Rules, broker.Rule{Host: host, Port: port})
}

func (r *rig) credential(port uint16, injection broker.Injection) *broker.Credential {
	r.plan.Credentials = append(r.plan.Credentials, broker.Credential{
		Name: injection.Type, Source: secret.Fixed(token, nil), Injection: injection, Destinations: []broker.Scope{{Rule: broker.Rule{Host: host, Port: port}}},
	})
	return &r.plan.Credentials[len(r.plan.Credentials)-1]
}

// bearer starts a broker that has the token for a new server, and returns that with its URL.
func (r *rig) bearer(handler http.HandlerFunc) (*receiver.Server, string) {
	server := r.serve(handler)
	r.credential(server.Port, broker.Injection{Type: "bearer"})
	r.start()
	return server, "https://" + at(server.Port)
}

func at(port uint16) string { return fmt.Sprint(host, ":", port) }

func (r *rig) start() {
	var err error
	r.broker, err = broker.New(r.Context(), r.plan, broker.Options{Recorder: &r.ledger, Network: r.network})
	testhost.Must(r, err)
	r.session, err = cage.Open(r.Context(), cage.Plan{}, cage.Options{})
	testhost.Must(r, err)
	r.Cleanup(func() {
		r.broker.Close()
		testhost.Must(r, r.session.Close())
		if r.ledger.open != 0 {
			r.Errorf("%d acts were begun and never ended", r.ledger.open)
		}
	})
	testhost.Must(r, r.broker.Attach(r.session))
}

// socket returns one in the session that has connected, or else is bound.
func (r *rig) socket(kind int, address string, use func(int, unix.Sockaddr) error) (*os.File, error) {
	to := netip.MustParseAddrPort(address)
	family, sockaddr := unix.AF_INET6, unix.Sockaddr(&unix.SockaddrInet6{Addr: to.Addr().As16(), Port: int(to.Port())})
	if to.Addr().Is4() {
		family, sockaddr = unix.AF_INET, &unix.SockaddrInet4{Addr: to.Addr().As4(), Port: int(to.Port())}
	}
	fd, err := r.session.Socket(family, kind, 0)
	if err != nil {
		return nil, err
	}
	if err := use(fd, sockaddr); err != nil {
		return nil, errors.Join(err, unix.Close(fd))
	}
	return os.NewFile(uintptr(fd), address), nil
}

func (r *rig) connect(kind int, address string) (net.Conn, error) {
	file, err := r.socket(kind, address, unix.Connect)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return net.FileConn(file)
}

func (r *rig) dialContext(ctx context.Context, _, address string) (net.Conn, error) {
	name, port, _ := net.SplitHostPort(address)
	resolver := net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		return r.connect(unix.SOCK_DGRAM, "127.0.0.1:53")
	}}
	if _, err := netip.ParseAddr(name); err != nil {
		addresses, err := resolver.LookupHost(ctx, name+".")
		if err != nil {
			return nil, err
		}
		name = addresses[0]
	}
	return r.connect(unix.SOCK_STREAM, net.JoinHostPort(name, port))
}

// patience is how long a test waits for what must come, even under emulation.
const patience = 2 * time.Minute

func (r *rig) dial(address string) *net.TCPConn {
	r.Helper()
	conn, err := r.dialContext(r.Context(), "tcp", address)
	testhost.Must(r, err)
	r.Cleanup(func() { _ = conn.Close() })
	testhost.Must(r, conn.SetDeadline(time.Now().Add(patience)))
	return conn.(*net.TCPConn)
}

func (r *rig) tlsConfig() *tls.Config {
	pool := x509.NewCertPool()
	pool.AppendCertsFromPEM(slices.Concat(r.broker.Authority(), r.authority.PEM))
	return &tls.Config{RootCAs: pool}
}

func (r *rig) client(http2 bool) *http.Client {
	transport := &http.Transport{DialContext: r.dialContext, TLSClientConfig: r.tlsConfig(), ForceAttemptHTTP2: http2}
	r.Cleanup(transport.CloseIdleConnections)
	return &http.Client{Transport: transport, Timeout: patience}
}

func (r *rig) request(method, url string, body io.Reader) *http.Request {
	request, err := http.NewRequestWithContext(r.Context(), method, url, body)
	testhost.Must(r, err)
	return request
}

// An answer is a response that has been read.
type answer struct {
	status          int
	header, trailer http.Header
	body            string
	err             error
}

func do(client *http.Client, request *http.Request) answer {
	response, err := client.Do(request)
	if err != nil {
		return answer{err: err}
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return answer{response.StatusCode, response.Header, response.Trailer, string(body), err}
}

func (r *rig) get(url string) answer { return do(r.client(false), r.request(http.MethodGet, url, nil)) }

func (r *rig) wantHello(a answer) {
	if r.Helper(); a.err != nil || a.body != "hello\n" {
		r.Errorf("the answer is %+v", a)
	}
}

// wantRefusals drains the broker, and compares the grounds of its refusals.
func (r *rig) wantRefusals(want ...broker.Ground) {
	r.Helper()
	refusals := r.broker.Drain()
	if !slices.EqualFunc(refusals, want, func(refusal broker.Refusal, ground broker.Ground) bool { return refusal.Ground == ground }) {
		r.Errorf("the refusals are %+v, not on the grounds %q", refusals, want)
	}
}

// A ledger is a recorder that keeps all in memory.
type ledger struct {
	mu             sync.Mutex
	open, refusals int
	acts           []broker.Act
	outcomes       []broker.Outcome
}

func (l *ledger) Begin(act broker.Act) (func(broker.Outcome), error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.open, l.acts = l.open+1, append(l.acts, act)
	return func(outcome broker.Outcome) {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.open, l.outcomes = l.open-1, append(l.outcomes, outcome)
	}, nil
}

func (l *ledger) Refuse(broker.Refusal) (string, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.refusals++
	return fmt.Sprint("refusal-", l.refusals), nil
}
