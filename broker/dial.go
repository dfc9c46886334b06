package broker

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"syscall"
	"time"
)

// Network says how the host reaches destinations. It allows none.
type Network struct {
	// Hosts gives names, in lower case, a fixed address, which may be private.
	Hosts map[string]netip.Addr
	// Roots has certificates in PEM that are trusted beside the system's.
	Roots []byte
	// ToolRoots has more that are trusted for tools' destinations, but not for a proxy or a token's URL.
	ToolRoots []byte
	// Proxy, if not nil, returns the HTTP proxy for a URL, or nil for none. A tunnel
	// is asked about as https.
	Proxy func(*url.URL) (*url.URL, error)
	// Resolver is the system's if nil.
	Resolver *net.Resolver
}

const (
	dialTimeout = 30 * time.Second
	// lookupTimeout bounds a lookup whose answer a proxy does not need.
	lookupTimeout = 2 * time.Second
)

// dial connects to an allowed destination, through the proxy if it has one.
func (u *upstream) dial(ctx context.Context, d Destination) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	proxy, err := u.proxyFor(ctx, "https", d)
	if err != nil {
		return nil, err
	} else if proxy != nil {
		return u.connectThrough(ctx, proxy, d)
	}
	return u.dialDirect(ctx, d)
}

// dialDirect judges each address as it is about to be used, so no second lookup
// can give another.
func (u *upstream) dialDirect(ctx context.Context, d Destination) (net.Conn, error) {
	dialer := net.Dialer{Resolver: u.network.Resolver, Timeout: dialTimeout}
	if address, ok := u.known(d); ok {
		if refusal := u.policy.consult(d, address); refusal != nil {
			return nil, refusal
		}
		return dialer.DialContext(ctx, "tcp", netip.AddrPortFrom(address, d.Port).String())
	}
	dialer.Control = func(_, resolved string, _ syscall.RawConn) error {
		to, err := netip.ParseAddrPort(resolved)
		if err != nil {
			return err
		} else if refusal := u.policy.admitAddress(d, to.Addr()); refusal != nil {
			return refusal
		}
		return nil
	}
	return dialer.DialContext(ctx, "tcp", d.String())
}

// known returns the address that a rule or the configuration spells out.
func (u *upstream) known(d Destination) (netip.Addr, bool) {
	if address, ok := u.network.Hosts[d.Host]; ok {
		return address, true
	}
	return d.address()
}

// dialConfigured connects to a host that the configuration names, wherever it is.
func (u *upstream) dialConfigured(ctx context.Context, network, address string) (net.Conn, error) {
	if d, err := ParseDestination(address); err == nil {
		if fixed, ok := u.known(d); ok {
			address = netip.AddrPortFrom(fixed, d.Port).String()
		}
	}
	return (&net.Dialer{Resolver: u.network.Resolver, Timeout: dialTimeout}).DialContext(ctx, network, address)
}

// proxyFor returns a destination's proxy, if it has one. The proxy resolves the
// name, so its addresses are judged only if this host can resolve it too.
func (u *upstream) proxyFor(ctx context.Context, scheme string, d Destination) (*url.URL, error) {
	if u.network.Proxy == nil {
		return nil, nil
	}
	proxy, err := u.network.Proxy(&url.URL{Scheme: scheme, Host: d.String()})
	if _, known := u.known(d); proxy == nil || known {
		return proxy, err
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	addresses, _ := u.network.Resolver.LookupNetIP(ctx, "ip", d.Host)
	for _, address := range addresses {
		if refusal := u.policy.admitAddress(d, address); refusal != nil {
			return nil, refusal
		}
	}
	return proxy, nil
}

func (u *upstream) connectThrough(ctx context.Context, proxy *url.URL, d Destination) (net.Conn, error) {
	if proxy.Scheme != "http" && proxy.Scheme != "https" {
		return nil, fmt.Errorf("the proxy %s is not an HTTP proxy", proxy.Redacted())
	}
	conn, err := u.dialConfigured(ctx, "tcp", net.JoinHostPort(proxy.Hostname(), cmp.Or(proxy.Port(), strconv.Itoa(int(defaultPort(proxy.Scheme))))))
	if err != nil {
		return nil, fmt.Errorf("reach the proxy: %w", err)
	}
	raw := conn
	defer context.AfterFunc(ctx, func() { _ = raw.Close() })()
	if proxy.Scheme == "https" {
		conn = tls.Client(conn, &tls.Config{ServerName: proxy.Hostname(), RootCAs: u.roots()})
	}
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: d.String()}, Host: d.String(), Header: http.Header{}}
	if password, _ := proxy.User.Password(); proxy.User != nil {
		request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(proxy.User.Username()+":"+password)))
	}
	var response *http.Response
	if err = request.Write(conn); err == nil {
		response, err = http.ReadResponse(bufio.NewReader(io.LimitReader(bytewise{conn}, maxHeadersSize)), request) //nolint:bodyclose // It is the connection.
	}
	if err == nil && response.StatusCode/100 != 2 {
		err = fmt.Errorf("it answered %d", response.StatusCode)
	}
	if err != nil {
		_ = conn.Close()
		return nil, fmt.Errorf("ask the proxy for %s: %w", d, err)
	}
	return conn, nil
}

// bytewise keeps a buffer from reading past the proxy's answer, into a server's greeting.
type bytewise struct{ io.Reader }

func (r bytewise) Read(into []byte) (int, error) { return r.Reader.Read(into[:min(len(into), 1)]) }
