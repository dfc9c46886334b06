package broker_test

import (
	"fmt"
	"net"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/chio-node/chio-node/broker"
	"github.com/chio-node/chio-node/internal/testhost"
)

// knock tries a port of the session's loopback in both families, as a client of localhost does.
func (r *rig) knock(port uint16) {
	for _, address := range []string{"[::1]", "127.0.0.1"} {
		if conn, err := r.connect(unix.SOCK_STREAM, fmt.Sprint(address, ":", port)); err == nil {
			_ = conn.Close()
		}
	}
}

func TestAHostsPortIsReportedAtTheAddressThatServesIt(t *testing.T) {
	for address, want := range map[string]string{"127.0.0.1": "localhost", "[::1]": "[::1]"} {
		t.Run(want, func(t *testing.T) {
			r := newRig(t)
			port := r.serveTCP(address+":0", echo)
			r.start()
			r.knock(port)
			refusals := r.broker.Drain()
			if len(refusals) != 1 || refusals[0].Destination != fmt.Sprint(want, ":", port) {
				t.Fatalf("the refusals are %+v", refusals)
			}
			r.wantRefusals()

			advised, err := broker.ParseHost(refusals[0].Destination)
			testhost.Must(t, err)
			next := &rig{T: t, plan: broker.Plan{Rules: []broker.Rule{advised}}}
			next.start()
			next.knock(port)
			next.converse(next.dial(fmt.Sprint(address, ":", port)), "ping\n", "ping\n")
			next.broker.Reset()
			next.wantRefusals()
		})
	}
}

func TestAPortThatAToolTriesAndThenListensOnIsItsOwn(t *testing.T) {
	r := newRig(t)
	port := r.serveTCP("127.0.0.1:0", func(*net.TCPConn) {})
	r.start()
	r.knock(port)
	own, err := r.socket(unix.SOCK_STREAM, fmt.Sprint("127.0.0.1:", port), unix.Bind)
	testhost.Must(t, err)
	defer own.Close()
	testhost.Must(t, unix.Listen(int(own.Fd()), 1))
	for deadline := time.Now().Add(patience); !r.broker.HasSeenServer(port); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the server was not noticed")
		}
	}
	r.wantRefusals()
}
