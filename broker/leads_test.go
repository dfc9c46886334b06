package broker_test

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chio-node/chio-node/broker"
	"github.com/chio-node/chio-node/internal/selftest/receiver"
	"github.com/chio-node/chio-node/internal/testhost"
)

const bucketHost = "bucket.example.test"

// redirecting answers with a redirect to the parameter "to", if there is one.
func redirecting(w http.ResponseWriter, in *http.Request) {
	if to := in.URL.Query().Get("to"); to != "" {
		http.Redirect(w, in, to, http.StatusFound)
		return
	}
	receiver.Hello(w, in)
}

// A registryScene has a registry that the plan allows, and a bucket that it does not.
type registryScene struct {
	*rig
	registry, bucket *receiver.Server
	object           string
}

func newRegistryScene(t *testing.T) *registryScene {
	t.Helper()
	r := newRig(t)
	s := &registryScene{rig: r, registry: r.serve(redirecting), bucket: r.serve(redirecting)}
	s.object = fmt.Sprintf("https://%s:%d/zips/a%%2Bb.zip?signature=x%%2Fy", bucketHost, s.bucket.Port)
	r.network.Hosts[bucketHost] = netip.MustParseAddr("127.0.0.1")
	r.plan.Rules = []broker.Rule{{Host: host, Port: s.registry.Port, Private: true, Redirects: true}}
	return s
}

func (s *registryScene) leadingTo(target string) string {
	return "https://" + at(s.registry.Port) + "/?to=" + url.QueryEscape(target)
}

func TestARedirectAllowsOneDownloadAndNoMore(t *testing.T) {
	s := newRegistryScene(t)
	s.start()
	if a := s.get(s.object); a.err == nil {
		t.Errorf("before any redirect, the answer is %+v", a)
	}
	s.broker.Drain()
	s.wantHello(s.get(s.leadingTo(s.object)))
	s.wantHello(s.get(strings.Replace(s.object, "%2B", "+", 1)))
	for _, request := range []*http.Request{
		s.request(http.MethodPut, s.object, nil),
		s.request(http.MethodGet, s.object, strings.NewReader("stolen")),
		s.request(http.MethodGet, s.object+"&stolen", nil),
		s.request(http.MethodGet, strings.Replace(s.object, "zips", "other", 1), nil),
	} {
		if a := do(s.client(false), request); a.status != http.StatusForbidden {
			t.Errorf("%s %s: the answer is %+v", request.Method, request.URL, a)
		}
	}
	got := s.bucket.Requests()
	if len(got) != 2 || !strings.HasSuffix(s.object, got[0].Target) || got[1].Target != got[0].Target {
		t.Errorf("the bucket got %+v", got)
	}
	s.broker.Drain()
	if !slices.ContainsFunc(s.ledger.acts, func(act broker.Act) bool {
		return act.Path == "/zips/a%2Bb.zip" && act.Rule == "a redirect from "+at(s.registry.Port)
	}) {
		t.Errorf("the record is %+v", s.ledger.acts)
	}
}

func TestABucketMayRedirectAgain(t *testing.T) {
	s := newRegistryScene(t)
	s.start()
	s.wantHello(s.get(s.leadingTo(s.object + "&to=/moved")))
}

func TestNoCredentialFollowsARedirect(t *testing.T) {
	s := newRegistryScene(t)
	s.credential(s.registry.Port, broker.Injection{Type: "bearer"})
	s.start()
	client := s.client(true)
	client.CheckRedirect = func(next *http.Request, _ []*http.Request) error {
		next.Header = http.Header{"Authorization": {"own"}, "Cookie": {"own"}, "Range": {"bytes=0-"}}
		return nil
	}
	s.wantHello(do(client, s.request(http.MethodGet, s.leadingTo(s.object+"&echo="+url.QueryEscape(token)), nil)))
	got := s.bucket.Requests()[0]
	text := fmt.Sprint(got)
	if strings.Contains(text, "own") || strings.Contains(text, token[:5]) || got.Header["Range"] == nil {
		t.Errorf("the bucket got %+v", got)
	}
}

func TestWhereARedirectCannotLead(t *testing.T) {
	for name, arrange := range map[string]func(*registryScene){
		"from a plain rule": func(s *registryScene) {
			s.plan.Rules[0].Redirects, s.plan.Rules[0].Paths = false, []string{"/**"}
		},
		"past the ceiling": func(s *registryScene) {
			s.plan.MayLeadTo = func(broker.Destination) bool { return false }
		},
		"to an address": func(s *registryScene) {
			s.object = strings.Replace(s.object, bucketHost, "127.0.0.1", 1)
		},
		"past the gate": func(s *registryScene) {
			s.plan.Gate = func(name string, _ netip.Addr) error {
				return map[string]error{bucketHost: errors.New("denied")}[name]
			}
		},
		"to a name with a private address": func(s *registryScene) {
			resolver, err := receiver.StartResolver()
			testhost.Must(s, err)
			s.Cleanup(resolver.Close)
			s.network.Resolver = resolver.Client()
			delete(s.network.Hosts, bucketHost)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newRegistryScene(t)
			arrange(s)
			s.start()
			a := s.get(s.leadingTo(s.object))
			if len(s.registry.Requests()) != 1 || s.bucket.Connections() != 0 || len(s.broker.Drain()) == 0 {
				t.Errorf("the answer is %+v, and the bucket had %d connections", a, s.bucket.Connections())
			}
		})
	}
}

func TestOnlyADownloadIsRedirected(t *testing.T) {
	s := newRegistryScene(t)
	s.start()
	if a := do(s.client(false), s.request(http.MethodPost, s.leadingTo(s.object), nil)); s.bucket.Connections() != 0 {
		t.Errorf("the answer is %+v", a)
	}
}

func TestARegistryThatOnlyTheToolTrustsIsTunnelled(t *testing.T) {
	s := newRegistryScene(t)
	s.network.Roots = nil
	s.start()
	conn := tls.Client(s.dial(at(s.registry.Port)), &tls.Config{ServerName: host, RootCAs: s.tlsConfig().RootCAs})
	testhost.Must(t, conn.HandshakeContext(t.Context()))
	if issuer := conn.ConnectionState().PeerCertificates[0].Issuer.CommonName; !strings.HasPrefix(issuer, "receiver") {
		t.Errorf("the certificate is from %s", issuer)
	}
	s.wantHello(s.get("https://" + at(s.registry.Port)))
}

func TestATrialThatBreaksOffIsMadeAgain(t *testing.T) {
	s := newRegistryScene(t)
	var connections atomic.Int32
	flaky := s.serveTCP("127.0.0.1:0", func(conn *net.TCPConn) {
		if connections.Add(1) == 1 {
			return
		}
		registry, err := new(net.Dialer).DialContext(t.Context(), "tcp", fmt.Sprint("127.0.0.1:", s.registry.Port))
		if err != nil {
			return
		}
		defer registry.Close()
		go func() { _, _ = io.Copy(conn, registry) }()
		_, _ = io.Copy(registry, conn)
	})
	s.plan.Rules[0].Port = flaky
	s.start()
	s.get("https://" + at(flaky))
	s.wantHello(s.get("https://" + at(flaky) + "/?to=" + url.QueryEscape(s.object)))
}
