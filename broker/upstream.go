package broker

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/http"
	"net/url"
	"sync"
	"time"
)

// An upstream is the broker's side of the world. Its connections serve one session.
type upstream struct {
	policy  *policy
	network Network
	// roots and the transports are made when they are first needed, since reading
	// the system's certificates takes longer than a launch.
	roots, toolRoots func() *x509.CertPool

	mu         sync.Mutex
	transports map[way]*http.Transport
	trials     map[Destination]*trial
}

// A way is how a request travels.
type way int

const (
	overTLS way = iota
	plain
	plainHTTP2
	// plainByProxy hands the proxy a request, since many allow CONNECT to port 443 alone.
	plainByProxy
	// configured goes to where the configuration says, not to where a tool does.
	configured
)

func newUpstream(policy *policy, network Network) *upstream {
	u := &upstream{policy: policy, network: network}
	u.transports, u.trials = map[way]*http.Transport{}, map[Destination]*trial{}
	u.roots = sync.OnceValue(func() *x509.CertPool {
		pool, err := x509.SystemCertPool()
		if err != nil {
			pool = x509.NewCertPool()
		}
		pool.AppendCertsFromPEM(network.Roots)
		return pool
	})
	u.toolRoots = sync.OnceValue(func() *x509.CertPool {
		pool := u.roots().Clone()
		pool.AppendCertsFromPEM(network.ToolRoots)
		return pool
	})
	return u
}

// choose returns the transport for a tool's request.
func (u *upstream) choose(ctx context.Context, d Destination, in *http.Request) (*http.Transport, error) {
	if in.TLS != nil {
		return u.transport(overTLS), nil
	} else if in.ProtoMajor == 2 {
		return u.transport(plainHTTP2), nil
	}
	if proxy, err := u.proxyFor(ctx, "http", d); err != nil {
		return nil, err
	} else if proxy != nil {
		return u.transport(plainByProxy), nil
	}
	return u.transport(plain), nil
}

func (u *upstream) transport(w way) *http.Transport {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.transports[w] == nil {
		u.transports[w] = u.newTransport(w)
	}
	return u.transports[w]
}

func (u *upstream) newTransport(w way) *http.Transport {
	t := &http.Transport{
		Protocols: new(http.Protocols), DisableCompression: true, MaxResponseHeaderBytes: 1 << 20,
		MaxIdleConns: 256, MaxIdleConnsPerHost: 64, IdleConnTimeout: 90 * time.Second,
		TLSHandshakeTimeout: dialTimeout, ExpectContinueTimeout: time.Second,
	}
	t.Protocols.SetHTTP1(w != plainHTTP2)
	t.Protocols.SetHTTP2(w == overTLS)
	t.Protocols.SetUnencryptedHTTP2(w == plainHTTP2)
	if w != plain && w != plainHTTP2 {
		t.TLSClientConfig = &tls.Config{RootCAs: u.roots(), ClientSessionCache: tls.NewLRUClientSessionCache(0)}
	}
	switch w {
	case plain:
		t.DialContext = byDestination(u.dialDirect)
	case overTLS:
		t.TLSClientConfig.RootCAs = u.toolRoots()
		t.DialContext = byDestination(func(ctx context.Context, d Destination) (net.Conn, error) {
			conn, err := u.dial(ctx, d)
			if err != nil {
				return nil, err
			}
			return &batchReader{Conn: conn}, nil
		})
	case plainHTTP2:
		t.DialContext = byDestination(u.dial)
	case plainByProxy, configured:
		if t.DialContext = u.dialConfigured; u.network.Proxy != nil {
			t.Proxy = func(r *http.Request) (*url.URL, error) { return u.network.Proxy(r.URL) }
		}
	}
	return t
}

func byDestination(dial func(context.Context, Destination) (net.Conn, error)) func(context.Context, string, string) (net.Conn, error) {
	return func(ctx context.Context, _, address string) (net.Conn, error) {
		d, err := ParseDestination(address)
		if err != nil {
			return nil, err
		}
		return dial(ctx, d)
	}
}

func (u *upstream) close() {
	u.mu.Lock()
	defer u.mu.Unlock()
	for _, t := range u.transports {
		t.CloseIdleConnections()
	}
}
