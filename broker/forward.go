package broker

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/http/httputil"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/chio-node/chio-node/broker/internal/scrub"
)

const (
	// flushInterval bounds the delay of a response whose length is known. Others have none.
	flushInterval = 5 * time.Millisecond
	// A small response is spared that timer. Its headers wait for its first bytes.
	smallResponse = 4096
)

func isSmall(response *http.Response) bool {
	return response.ContentLength >= 0 && response.ContentLength <= smallResponse
}

func (x *exchange) forward() {
	if x.in.ContentLength != 0 {
		_ = http.NewResponseController(x.w).EnableFullDuplex()
	}
	x.w.Header()["Content-Type"] = nil // or the server would guess one
	x.outcome.Ending, x.echoes = Unsent, x.broker.policy.knownTo(x.link.destination)
	proxy := httputil.ReverseProxy{Rewrite: x.rewrite, Transport: x, ErrorHandler: x.fail, BufferPool: buffers{}, ErrorLog: silentLog}
	proxy.ModifyResponse = func(response *http.Response) error {
		if !isSmall(response) {
			proxy.FlushInterval = flushInterval
		}
		return nil
	}
	proxy.ServeHTTP(x.w, x.in)
}

type buffers struct{}

const bufferSize = 128 << 10

var bufferPool = sync.Pool{New: func() any { return new([bufferSize]byte) }}

func (buffers) Get() []byte       { return bufferPool.Get().(*[bufferSize]byte)[:] }
func (buffers) Put(buffer []byte) { bufferPool.Put((*[bufferSize]byte)(buffer)) }

// Some servers route by these headers rather than by what the rules have judged.
// The library drops Forwarded and X-Forwarded-Host.
var reroutingHeaders = []string{"X-Original-Url", "X-Rewrite-Url", "X-Host", "X-Forwarded-Server", "X-Http-Host-Override"}

func (x *exchange) rewrite(r *httputil.ProxyRequest) {
	out, target := r.Out, *x.target
	out.URL, out.Host, out.Trailer = &target, x.host, r.In.Trailer
	for _, name := range reroutingHeaders {
		delete(out.Header, name)
	}
	// After any other upgrade, the broker could judge no request.
	if !x.isWebSocket() {
		delete(out.Header, "Upgrade")
		delete(out.Header, "Connection")
	}
	if len(x.echoes) > 0 {
		// Ask for nothing that cannot be scrubbed.
		delete(out.Header, "Sec-Websocket-Extensions")
		for i, accepted := range out.Header["Accept-Encoding"] {
			out.Header["Accept-Encoding"][i] = scrub.Acceptable(accepted)
		}
	}
	if out.Body != nil {
		out.Body = &sentBody{out.Body, x}
	}
}

type sentBody struct {
	io.ReadCloser
	x *exchange
}

func (b *sentBody) Read(into []byte) (int, error) {
	n, err := b.ReadCloser.Read(into)
	if err := b.x.pass(into[:n], errors.Is(err, io.EOF)); err != nil {
		return 0, err
	}
	if sent := b.x.sent.Add(int64(n)); errors.Is(err, io.EOF) || sent == b.x.in.ContentLength {
		b.x.sentAll.Store(true)
	}
	return n, err
}

// RoundTrip sends the request with its credentials, and scrubs the response.
func (x *exchange) RoundTrip(out *http.Request) (*http.Response, error) {
	response, err := x.send(out)
	// A secret that was rotated on the way is worth one more try.
	if err == nil && response.StatusCode == http.StatusUnauthorized && x.renew() && out.Body == nil && x.act.Pin == nil {
		_ = response.Body.Close()
		response, err = x.send(out)
	}
	if err != nil {
		return nil, err
	}
	x.outcome.Ending, x.outcome.Status = Delivered, response.StatusCode
	if x.act.Pin != nil {
		x.conclude() // before the tool can know, and ask for the next use
	}
	x.closeIfUnread()
	if x.escort.outlet != nil {
		err = x.halt(x.escort.outlet.Receive())
	}
	var cleansed *http.Response
	if err == nil {
		cleansed, err = x.cleanse(response)
	}
	if err != nil {
		_ = response.Body.Close()
	}
	return cleansed, err
}

// renew reports whether a credential that was rejected has a new value.
func (x *exchange) renew() (changed bool) {
	for i, c := range x.permit.credentials {
		if value, err := x.broker.value(x.in.Context(), c, x.values[i]); err == nil && value != x.values[i] {
			x.values[i], changed = value, true
		}
	}
	return changed
}

func (x *exchange) send(out *http.Request) (*http.Response, error) {
	// This context lacks the library's trace, which would pass on informational
	// responses unscrubbed.
	var connected atomic.Bool
	ctx := httptrace.WithClientTrace(x.in.Context(), &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	out = out.WithContext(ctx)
	for i, c := range x.permit.credentials {
		c.inject(x.values[i], out)
	}
	if i := slices.IndexFunc(x.permit.credentials, func(c *credential) bool { return c.Injection.Type == "sigv4" }); i >= 0 {
		if err := x.sign(x.permit.credentials[i], x.values[i], out); err != nil {
			return nil, err
		}
	}
	transport, err := x.broker.upstream.choose(ctx, x.link.destination, x.in)
	if err != nil {
		return nil, err
	} else if x.act.Pin != nil {
		return x.sendOnce(transport, out)
	}
	response, err := transport.RoundTrip(out)
	if connected.Load() {
		x.outcome.Ending = Unknown
	}
	return response, err
}

// sendOnce uses a connection of its own. On one that was kept, a failure would not
// tell whether the request arrived, and the library might send it again.
func (x *exchange) sendOnce(transport *http.Transport, out *http.Request) (*http.Response, error) {
	conn, err := transport.NewClientConn(out.Context(), out.URL.Scheme, x.link.destination.String())
	if err != nil {
		return nil, err
	}
	context.AfterFunc(out.Context(), func() { _ = conn.Close() })
	x.outcome.Ending = Unknown
	return conn.RoundTrip(out)
}
