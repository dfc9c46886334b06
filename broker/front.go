package broker

import (
	"context"
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
	"sync"
	"time"
)

// A front is the HTTP server that tools talk to. It is its own listener.
type front struct {
	arrivals chan net.Conn
	closed   chan struct{}
	close    func()
}

type linkKey struct{}

// idleTime is how long a connection may stay open between requests.
const idleTime = 10 * time.Minute

// streamWindow is how much of an HTTP/2 upload may wait at the broker.
const streamWindow = 512 << 10

var silentLog = log.New(io.Discard, "", 0)

func (b *Broker) openFront() *front {
	f := &front{arrivals: make(chan net.Conn), closed: make(chan struct{})}
	f.close = sync.OnceFunc(func() { close(f.closed) })
	server := &http.Server{
		Handler: http.HandlerFunc(b.serveRequest), Protocols: new(http.Protocols), DisableGeneralOptionsHandler: true,
		ReadHeaderTimeout: patience, IdleTimeout: idleTime, MaxHeaderBytes: maxHeadersSize, ErrorLog: silentLog, ConnState: watch,
		ConnContext: func(base context.Context, conn net.Conn) context.Context {
			l := linkOf(conn)
			l.awaited.Store(len(l.ahead) > 0)
			// Without the server in its context, the proxy would end a broken body as if it were whole.
			return context.WithValue(context.WithValue(l.era.ctx, http.ServerContextKey, base.Value(http.ServerContextKey)), linkKey{}, l)
		},
	}
	// A client would queue a stream beyond its limit without a word, so the broker's own limit comes first.
	// The connection's window holds every stream's, so an upload that waits holds up no other.
	server.HTTP2 = &http.HTTP2Config{
		MaxConcurrentStreams:          2 * maxRequests,
		MaxReceiveBufferPerStream:     streamWindow,
		MaxReceiveBufferPerConnection: maxRequests * streamWindow,
	}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetHTTP2(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	go server.Serve(f) //nolint:errcheck // It ends when the front is closed.
	return f
}

func linkOf(conn net.Conn) *link {
	if secured, ok := conn.(*tls.Conn); ok {
		conn = secured.NetConn().(*batchWriter).Conn
	}
	return conn.(*link)
}

// watch records the requests that the server refuses before any handler sees them.
func watch(conn net.Conn, state http.ConnState) {
	switch l := linkOf(conn); state {
	case http.StateActive, http.StateIdle:
		l.awaited.Store(state == http.StateActive)
	case http.StateClosed:
		if l.awaited.Load() && l.era.ctx.Err() == nil {
			l.broker.refuse(l.act, object(ProtocolGround, "a request was malformed, had over 64 KiB of headers, or took over %v to send them", patience))
		}
		l.release()
	case http.StateHijacked:
		l.hijacked = true
	case http.StateNew:
	}
}

// take reports whether the server has taken over a link.
func (f *front) take(conn net.Conn) bool {
	select {
	case f.arrivals <- conn:
		return true
	case <-f.closed:
		return false
	}
}

func (f *front) Accept() (net.Conn, error) {
	select {
	case conn := <-f.arrivals:
		return conn, nil
	case <-f.closed:
		return nil, net.ErrClosed
	}
}

func (f *front) Close() error {
	f.close()
	return nil
}

func (*front) Addr() net.Addr { return net.TCPAddrFromAddrPort(entrance4) }
