package broker

import (
	"context"
	"crypto/tls"
	"errors"
	"sync"
)

// To see a registry's redirects the broker must end the tool's TLS, and make its own to the server.
// That would break a tool which has its own way to trust the server, or to prove itself to it. So
// the broker first tries a handshake, and leaves a tunnel where it could not do what the tool can.

// A trial holds the outcome of that handshake for one destination.
type trial struct {
	mu            sync.Mutex
	ended, passed bool
}

// canStandIn reports whether the broker can speak TLS to the link's destination in place of the tool.
func (l *link) canStandIn() bool {
	u := l.broker.upstream
	u.mu.Lock()
	if u.trials[l.destination] == nil {
		u.trials[l.destination] = &trial{}
	}
	t := u.trials[l.destination]
	u.mu.Unlock()

	t.mu.Lock()
	defer t.mu.Unlock()
	if t.ended {
		return t.passed
	}
	act := l.act
	act.Rule = "a trial of the certificate, for " + covering(l.broker.policy.redirecting, l.destination).describe()
	end, refusal := l.broker.begin(act)
	if refusal != nil {
		return false // the tunnel will be refused too
	}
	ending, err := u.tryHandshake(l.era.ctx, l.destination)
	outcome := Outcome{Ending: ending}
	if err != nil {
		outcome.Failure = err.Error()
	}
	end(outcome)
	// A connection that broke says nothing of the server, so the next one tries again.
	_, unverified := errors.AsType[*tls.CertificateVerificationError](err)
	t.ended, t.passed = err == nil || unverified || errors.Is(err, errClientCertificate), err == nil
	return t.passed
}

var errClientCertificate = errors.New("the server asks for a client's certificate")

func (u *upstream) tryHandshake(ctx context.Context, d Destination) (Ending, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	conn, err := u.dial(ctx, d)
	if _, refused := errors.AsType[*objection](err); refused {
		return Withdrawn, err
	}
	if err != nil {
		return Unsent, err
	}
	secured := tls.Client(conn, &tls.Config{
		ServerName: d.Host, RootCAs: u.toolRoots(),
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			return nil, errClientCertificate
		},
	})
	defer secured.Close()
	return Delivered, secured.HandshakeContext(ctx)
}
