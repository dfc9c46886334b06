// Package receiver has the servers, all on loopback, by which tests of the broker
// are judged. Each remembers what reached it.
package receiver

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"
)

// An Authority has certified one key for some names, and for 127.0.0.1.
type Authority struct {
	PEM  []byte
	leaf tls.Certificate
}

// NewAuthority returns one that nothing trusts yet.
func NewAuthority(names ...string) (*Authority, error) {
	rootKey, rootErr := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err := errors.Join(rootErr, err); err != nil {
		return nil, err
	}
	from, until := time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	root := &x509.Certificate{
		Subject: pkix.Name{CommonName: "receiver " + rand.Text()}, SubjectKeyId: []byte(rand.Text()[:20]), NotBefore: from, NotAfter: until,
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	signedRoot, rootErr := x509.CreateCertificate(rand.Reader, root, root, rootKey.Public(), rootKey)
	leaf, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		Subject: pkix.Name{Organization: []string{"receiver"}}, NotBefore: from, NotAfter: until, DNSNames: names, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}, root, key.Public(), rootKey)
	return &Authority{
		PEM: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signedRoot}), leaf: tls.Certificate{Certificate: [][]byte{leaf}, PrivateKey: key},
	}, errors.Join(rootErr, err)
}

// A Request is one that has reached a server.
type Request struct {
	Method, Host, Target, Proto string
	Header                      http.Header
	// Body has the first MiB of what the handler has read.
	Body string
}

// Options say what a server speaks.
type Options struct {
	Authority *Authority // nil for plain HTTP
	HTTP1Only bool
	// Forgetful keeps no requests, for a benchmark.
	Forgetful bool
}

// A Server is an HTTP server.
type Server struct {
	Port   uint16
	server *http.Server

	mu          sync.Mutex
	connections int
	requests    []*Request
}

// Start serves until [Server.Close].
func Start(options Options, handler http.HandlerFunc) (*Server, error) {
	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, err
	}
	s := &Server{Port: listener.Addr().(*net.TCPAddr).AddrPort().Port()}
	s.server = &http.Server{Handler: handler, Protocols: new(http.Protocols), ErrorLog: log.New(io.Discard, "", 0), ConnState: s.count}
	if !options.Forgetful {
		s.server.Handler = s.remembering(handler)
	}
	s.server.Protocols.SetHTTP1(true)
	s.server.Protocols.SetHTTP2(!options.HTTP1Only)
	s.server.Protocols.SetUnencryptedHTTP2(!options.HTTP1Only)
	go func() {
		if options.Authority == nil {
			_ = s.server.Serve(listener)
			return
		}
		s.server.TLSConfig = &tls.Config{Certificates: []tls.Certificate{options.Authority.leaf}}
		_ = s.server.ServeTLS(listener, "", "")
	}()
	return s, nil
}

func (s *Server) count(_ net.Conn, state http.ConnState) {
	if state == http.StateNew {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.connections++
	}
}

func (s *Server) remembering(handler http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		seen := &Request{Method: r.Method, Host: r.Host, Target: r.RequestURI, Proto: r.Proto, Header: r.Header.Clone()}
		s.mu.Lock()
		s.requests = append(s.requests, seen)
		s.mu.Unlock()
		r.Body = &keptBody{ReadCloser: r.Body, server: s, request: seen}
		handler(w, r)
	}
}

type keptBody struct {
	io.ReadCloser
	server  *Server
	request *Request
	kept    bytes.Buffer
}

func (b *keptBody) Read(into []byte) (int, error) {
	n, err := b.ReadCloser.Read(into)
	if b.kept.Len() < 1<<20 {
		b.kept.Write(into[:n])
		b.server.mu.Lock()
		defer b.server.mu.Unlock()
		b.request.Body = b.kept.String()
	}
	return n, err
}

// Connections counts those that were made to the server.
func (s *Server) Connections() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.connections
}

// Requests returns all that have come, oldest first.
func (s *Server) Requests() (requests []Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for request := range slices.Values(s.requests) {
		requests = append(requests, *request)
	}
	return requests
}

// Close breaks the server's connections.
func (s *Server) Close() { _ = s.server.Close() }

// Hello is a handler that reads the body and answers "hello".
func Hello(w http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	_, _ = io.WriteString(w, "hello\n")
}
