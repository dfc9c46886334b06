package broker

import (
	"errors"
	"net"
	"net/http"
	"slices"
	"sync"
)

// A Monitor sees all that leaves, and can stop it. It is called concurrently.
type Monitor interface {
	// Open is called before anything of an allowed act leaves, and an error refuses the act.
	Open(*Departure) (Outlet, error)
}

// ErrDecoy is matched by a monitor's error for what holds a decoy's marker. Any other is on [FlowGround].
var ErrDecoy = errors.New("it holds a decoy's marker")

// A Departure is an act on its way out.
type Departure struct {
	Kind Kind
	To   Destination
	// Opaque says that it is a tunnel for TLS.
	Opaque bool

	// The rest is of a request. Its URL always has a port.
	Method, URL string
	// Head has its method with its target, and then each header, as a line.
	Head []string
	// Size is that of the body, or -1 if that is not known.
	Size int64
	// Body reads that whole, up to [MaxPinnedBody], before any is sent.
	Body func() ([]byte, error)
	// Grant may be set by the monitor, to the id of one by which alone the request leaves. It
	// then loses all headers but a short Content-Type and Accept.
	Grant string
}

// An Outlet is the monitor's part in one act.
type Outlet interface {
	// Send is given each piece after it has been read from the tool, and before it leaves. An error ends the act.
	Send(piece []byte) error
	// Receive is called before the tool gets anything.
	Receive() error
}

func stopped(err error) *objection {
	if o, ours := errors.AsType[*objection](err); ours || err == nil {
		return o
	} else if errors.Is(err, ErrDecoy) {
		return &objection{ground: DecoyGround, reason: err.Error(), cause: err}
	}
	return &objection{ground: FlowGround, reason: err.Error(), cause: err}
}

// watch asks the monitor about a connection that is not read.
func (l *link) watch(opaque bool) (refusal *objection) {
	if l.broker.monitor == nil {
		return nil
	}
	outlet, err := l.broker.monitor.Open(&Departure{Kind: l.act.Kind, To: l.destination, Opaque: opaque})
	if l.outlet = outlet; err == nil {
		err = outlet.Receive()
	}
	return stopped(err)
}

// outward returns what bytes that leave the session are written to.
func (l *link) outward(conn net.Conn) net.Conn {
	if l.outlet == nil {
		return conn
	}
	return watchedConn{conn, l.outlet}
}

type watchedConn struct {
	net.Conn
	outlet Outlet
}

func (c watchedConn) Write(piece []byte) (int, error) {
	if refusal := stopped(c.outlet.Send(piece)); refusal != nil {
		return 0, refusal
	}
	return c.Conn.Write(piece)
}

// mustRead reports whether a connection that opens with TLS is to be inspected, though no rule needs that.
func (l *link) mustRead() bool {
	if !l.mayRead() || l.checkHello() != nil {
		return false
	}
	offersHTTP := slices.Contains(l.offered, "h2") || slices.Contains(l.offered, "http/1.1")
	if len(l.offered) > 0 && !offersHTTP {
		return false
	}
	return l.monitorReads(offersHTTP || l.destination.Port == httpsPort) || l.mayRedirect() && l.canStandIn()
}

func (l *link) mayRead() bool { return l.monitorReads(true) || l.mayRedirect() }

func (l *link) monitorReads(certain bool) bool {
	return l.broker.inspects != nil && l.broker.inspects(l.destination, certain)
}

func (l *link) mayRedirect() bool { return covering(l.broker.policy.redirecting, l.destination) != nil }

// An escort is the monitor's part in an exchange.
type escort struct {
	outlet Outlet // nil without a monitor

	mu        sync.Mutex
	refusal   *objection
	receiptID string
}

// maxKeptHeader bounds each that a request keeps when it leaves by a grant.
const maxKeptHeader = 100

func (x *exchange) depart() *objection {
	if x.broker.monitor == nil {
		return nil
	}
	target := x.target.RequestURI()
	d := &Departure{
		Kind: Request, To: x.link.destination, Method: x.in.Method, URL: x.target.Scheme + "://" + x.act.Destination + target, Size: x.in.ContentLength,
		Head: append([]string{x.in.Method + " " + target, "Host: " + x.host}, lines(x.in.Header)...),
		Body: func() ([]byte, error) {
			if refusal := x.readBody(); refusal != nil {
				return nil, refusal
			}
			return x.body, nil
		},
	}
	for name := range x.in.Trailer {
		d.Head = append(d.Head, "Trailer: "+name)
	}
	outlet, err := x.broker.monitor.Open(d)
	if x.escort.outlet, x.act.Declassified = outlet, d.Grant; d.Grant != "" {
		for name, values := range x.in.Header {
			if name != "Content-Type" && name != "Accept" || len(values) > 1 || len(values[0]) > maxKeptHeader {
				delete(x.in.Header, name)
			}
		}
	}
	return stopped(err)
}

func lines(header http.Header) (all []string) {
	for name, values := range header {
		for _, value := range values {
			all = append(all, name+": "+value)
		}
	}
	return all
}

// pass shows the monitor more of a request. With last, that is its trailers too.
func (x *exchange) pass(piece []byte, last bool) (err error) {
	if x.escort.outlet == nil {
		return nil
	} else if len(piece) > 0 {
		err = x.escort.outlet.Send(piece)
	}
	if last {
		for _, line := range lines(x.in.Trailer) {
			if err == nil {
				err = x.escort.outlet.Send([]byte(line))
			}
		}
	}
	return x.halt(err)
}

// halt records a monitor's error, which may be nil, at once, since the response may have begun.
func (x *exchange) halt(err error) error {
	if err == nil {
		return nil
	}
	w := &x.escort
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.refusal == nil {
		w.refusal = stopped(err)
		w.receiptID = x.broker.refuse(x.act, w.refusal)
	}
	return w.refusal
}

func (w *escort) halted() (_ *objection, receiptID string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.refusal, w.receiptID
}
