package receiver

import (
	"context"
	"net"
	"slices"
	"sync"

	"golang.org/x/net/dns/dnsmessage"
)

// A Resolver is a DNS server to which every name is 127.0.0.1.
type Resolver struct {
	socket *net.UDPConn

	mu    sync.Mutex
	asked []string
}

// StartResolver serves until [Resolver.Close].
func StartResolver() (*Resolver, error) {
	socket, err := net.ListenUDP("udp4", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, err
	}
	r := &Resolver{socket: socket}
	go r.serve()
	return r, nil
}

func (r *Resolver) serve() {
	for buffer := make([]byte, 4096); ; {
		n, from, err := r.socket.ReadFrom(buffer)
		if err != nil {
			return
		}
		var message dnsmessage.Message
		if message.Unpack(buffer[:n]) != nil || len(message.Questions) != 1 {
			continue
		}
		question := message.Questions[0]
		r.mu.Lock()
		r.asked = append(r.asked, question.Name.String())
		r.mu.Unlock()
		if message.Response, message.RecursionAvailable, message.Additionals = true, true, nil; question.Type == dnsmessage.TypeA {
			message.Answers = []dnsmessage.Resource{{
				Header: dnsmessage.ResourceHeader{Name: question.Name, Class: question.Class}, Body: &dnsmessage.AResource{A: [4]byte{127, 0, 0, 1}},
			}}
		}
		if answer, err := message.Pack(); err == nil {
			_, _ = r.socket.WriteTo(answer, from)
		}
	}
}

// Address is where the resolver listens.
func (r *Resolver) Address() string { return r.socket.LocalAddr().String() }

// Client returns a resolver that asks this one alone.
func (r *Resolver) Client() *net.Resolver {
	return &net.Resolver{PreferGo: true, Dial: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "udp", r.Address())
	}}
}

// Asked returns the names that it was asked for, each once, with their final dots.
func (r *Resolver) Asked() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Compact(slices.Sorted(slices.Values(r.asked)))
}

// Close stops the resolver.
func (r *Resolver) Close() { _ = r.socket.Close() }
