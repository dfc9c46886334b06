package broker

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

// A link is one connection of a tool's. Reading it gives first what was read ahead.
type link struct {
	net.Conn
	tcp         *net.TCPConn
	broker      *Broker
	destination Destination
	act         Act
	era         era
	ahead       []byte
	batch       batchWriter // used only beneath TLS
	outlet      Outlet      // nil unless a monitor watches a tunnel
	offered     []string    // the protocols in its TLS hello
	// awaited says that a request has begun, and has not reached the handler.
	awaited atomic.Bool
	// hijacked says that the server has left the link to its handler.
	hijacked bool
	// release ends the link's count, once.
	release func()
}

// newLink counts a connection. If there are too many, it breaks it and returns nil.
func (b *Broker) newLink(conn *net.TCPConn, d Destination, kind Kind) *link {
	l := &link{Conn: conn, tcp: conn, broker: b, destination: d, act: Act{Kind: kind, Destination: d.String()}}
	var ok bool
	if l.era, ok = b.enter(&b.connections, maxConnections); !ok {
		b.refuse(l.act, object(LimitGround, "the session has %d connections open", maxConnections))
		abort(conn)
		return nil
	}
	stop := context.AfterFunc(l.era.ctx, func() { abort(conn) })
	l.release = sync.OnceFunc(func() {
		stop()
		_ = conn.Close()
		b.leave(&b.connections)
	})
	return l
}

// abort closes a connection so that its peer sees a failure, not an end.
func abort(conn net.Conn) {
	if tcp, ok := conn.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0)
	}
	_ = conn.Close()
}

func (l *link) Read(into []byte) (int, error) {
	if len(l.ahead) == 0 {
		return l.Conn.Read(into)
	}
	n := copy(into, l.ahead)
	l.ahead = l.ahead[n:]
	return n, nil
}

func (l *link) CloseWrite() error { return l.tcp.CloseWrite() }

// readAhead waits for more bytes, without end if wait is zero.
func (l *link) readAhead(wait time.Duration) error {
	if wait > 0 {
		_ = l.SetReadDeadline(time.Now().Add(wait))
		defer l.SetReadDeadline(time.Time{}) //nolint:errcheck // The next read fails then.
	}
	var buffer [4096]byte
	n, err := l.Conn.Read(buffer[:])
	l.ahead = append(l.ahead, buffer[:n]...)
	return err
}

func (l *link) refuse(o *objection) {
	l.broker.refuse(l.act, o)
	abort(l.tcp)
}

// How long the broker waits for a tool to speak first, before it lets the server.
const (
	briefWait = 20 * time.Millisecond
	webWait   = time.Second
)

func (l *link) serve() {
	handedOver := false
	defer func() {
		if !handedOver {
			l.release()
		}
	}()
	policy, d := l.broker.policy, l.destination
	denial, wait := policy.admit(d), briefWait
	onlyByLead := denial == nil && covering(policy.all, d) == nil
	inspected := onlyByLead || policy.inspects(d)
	if inspected {
		wait = patience
	} else if d.Port == httpPort || d.Port == httpsPort || l.mayRead() {
		wait = webWait
	}
	err := l.readAhead(wait)
	opening := l.sniff()
	switch {
	case opening == speaksHTTP:
		handedOver = l.broker.front.take(l) // even a refusal, so that it can be read
	case denial != nil:
		l.refuse(denial)
	case !inspected && (opening != speaksTLS || !l.mustRead()):
		handedOver = l.tunnel(opening) && l.broker.front.take(l)
	case opening == speaksTLS:
		secured := l.terminate()
		handedOver = secured != nil && l.broker.front.take(secured)
	case opening != silent:
		l.refuse(object(ProtocolGround, "%s has HTTP rules or a credential, so it takes nothing but HTTP", d))
	case errors.Is(err, os.ErrDeadlineExceeded):
		l.refuse(object(ProtocolGround, "no request came within %v", patience))
	}
}

// checkName judges a TLS name or a Host header, and returns it in its normal form.
// A tunnel to an address may carry any, as all that is there was granted.
func (l *link) checkName(what, name string) (Destination, *objection) {
	d := l.destination
	if name == "" {
		return d, nil
	}
	claimed, err := ParseDestination(name)
	_, isAddress := d.address()
	if err != nil || !d.answersTo(claimed) && (!isAddress || l.broker.policy.inspects(d)) {
		return d, object(NameGround, "the %s is %.300q, and the connection is to %s", what, name, d)
	}
	if claimed.Port == 0 {
		claimed.Port = d.Port
	}
	return claimed, nil
}

// terminate ends the tool's TLS. It returns nil if that fails.
func (l *link) terminate() net.Conn {
	var refusal *objection
	l.batch.Conn = l
	secured := tls.Server(&l.batch, &tls.Config{
		NextProtos: []string{"h2", "http/1.1"}, SessionTicketsDisabled: true, DynamicRecordSizingDisabled: true,
		GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
			if _, refusal = l.checkName("TLS name", hello.ServerName); refusal != nil {
				return nil, refusal
			}
			return l.broker.authority.certify(l.destination)
		},
	})
	ctx, cancel := context.WithTimeout(l.era.ctx, patience)
	defer cancel()
	switch err := secured.HandshakeContext(ctx); {
	case err == nil:
		return secured
	case refusal != nil:
		l.broker.refuse(l.act, refusal)
	case ctx.Err() != nil:
		l.broker.refuse(l.act, object(ProtocolGround, "the TLS handshake stalled"))
	case !errors.Is(err, io.EOF):
		l.broker.refuse(l.act, object(ProtocolGround, "the TLS handshake failed; the tool may not trust the certificates in $SSL_CERT_FILE"))
	}
	return nil
}
