package broker_test

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"sync/atomic"
	"testing"

	"github.com/chio-node/chio-node/broker"
	"github.com/chio-node/chio-node/internal/selftest/receiver"
	"github.com/chio-node/chio-node/internal/testhost"
)

func TestTheGateOverrulesTheRules(t *testing.T) {
	for way, name := range map[string]string{"a fixed address": host, "a resolved one": "other.example.test"} {
		t.Run(way, func(t *testing.T) {
			r := newRig(t)
			resolver, err := receiver.StartResolver()
			testhost.Must(t, err)
			defer resolver.Close()
			server := r.serve(receiver.Hello)
			var namesShut, addressesShut atomic.Bool
			r.network.Resolver = resolver.Client()
			r.plan.Rules = []broker.Rule{{Host: name, AnyPort: true, Private: true}}
			r.plan.Gate = func(_ string, address netip.Addr) error {
				if address.IsValid() && addressesShut.Load() || !address.IsValid() && namesShut.Load() {
					return errors.New("shut")
				}
				return nil
			}
			r.start()
			url := fmt.Sprint("https://", name, ":", server.Port)
			testhost.Must(t, r.get(url).err)
			for _, shut := range []*atomic.Bool{&namesShut, &addressesShut} {
				shut.Store(true)
				if got := r.get(url); server.Connections() != 1 {
					t.Errorf("the server had %d connections: %+v", server.Connections(), got)
				}
				shut.Store(false)
			}
		})
	}
}

func TestAnyPortLeavesLoopbackToTheSession(t *testing.T) {
	r := newRig(t)
	var arrivals atomic.Int32
	port, other := r.serveTCP("127.0.0.1:0", echo), r.serveTCP("127.0.0.1:0", func(*net.TCPConn) { arrivals.Add(1) })
	r.plan.Rules = []broker.Rule{{Host: "127.0.0.1", AnyPort: true}, {Host: "127.0.0.1", Port: port}}
	r.start()
	r.converse(r.dial(fmt.Sprint("127.0.0.1:", port)), "ping\n", "ping\n")
	route, err := broker.Explain(r.plan, r.network, broker.Destination{Host: "127.0.0.1", Port: other})
	testhost.Must(t, err)
	if _, err := r.dialContext(t.Context(), "tcp", fmt.Sprint("127.0.0.1:", other)); err == nil || arrivals.Load() != 0 || route.Allowed {
		t.Errorf("another port is open: %v, %+v", err, route)
	}
}
