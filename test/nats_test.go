package test

import (
	"fmt"
	"io"
	"net"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/chio-node/chio-node/internal/testhost"
)

// This file has the NATS servers of a fleet's tests, and the links to them.

type natsServer struct {
	testing.TB
	address, file string
	process       *exec.Cmd
}

// startNATS makes a cluster of more than one. Each has some more of its configuration.
func startNATS(t testing.TB, count int, more string) (servers []*natsServer) {
	t.Helper()
	testhost.NeedPrograms(t, "nats-server")
	dir, routes := testhost.Dir(t), make([]string, count)
	for i := range routes {
		routes[i] = fmt.Sprint("127.0.0.1:", testhost.FreePort(t))
	}
	for i := range count {
		s := &natsServer{TB: t, address: fmt.Sprint("127.0.0.1:", testhost.FreePort(t))}
		text := fmt.Sprintf("server_name: s%d\nlisten: %q\njetstream {store_dir: \"%s/%[1]d\"}\n%[4]s\n", i, s.address, dir, more)
		if count > 1 {
			// A client must not learn of a way round its link.
			text += fmt.Sprintf("cluster {name: c, listen: %q, no_advertise: true, routes: [\"nats://%s\"]}", routes[i], strings.Join(routes, `", "nats://`))
		}
		s.file, servers = testhost.Write(t, fmt.Sprint(dir, "/", i, ".conf"), text), append(servers, s)
		s.start()
		t.Cleanup(s.kill)
	}
	return servers
}

func (s *natsServer) start() {
	s.process = exec.CommandContext(s.Context(), "nats-server", "-c", s.file)
	s.process.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	testhost.Must(s, s.process.Start())
	await(s, "NATS", func() bool {
		conn, err := new(net.Dialer).DialContext(s.Context(), "tcp", s.address)
		return err == nil && conn.Close() == nil
	})
}

func (s *natsServer) kill() { _, _ = s.process.Process.Kill(), s.process.Wait() }

// client stands for whoever else is on the bus.
func (s *natsServer) client() jetstream.JetStream {
	conn, err := nats.Connect(s.address)
	testhost.Must(s, err)
	s.Cleanup(conn.Close)
	streams, err := jetstream.New(conn)
	testhost.Must(s, err)
	return streams
}

// A cable leads to each server, and can be cut.
type cable struct {
	addresses []string

	mu    sync.Mutex
	cut   bool
	conns []net.Conn
}

func newCable(t testing.TB, servers []*natsServer) *cable {
	t.Helper()
	c := &cable{}
	t.Cleanup(func() { c.set(true) })
	for _, server := range servers {
		listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
		testhost.Must(t, err)
		t.Cleanup(func() { listener.Close() })
		c.addresses = append(c.addresses, listener.Addr().String())
		go func() {
			for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
				far, err := new(net.Dialer).DialContext(t.Context(), "tcp", server.address)
				if err != nil {
					near.Close()
					continue
				}
				c.join(near, far)
			}
		}()
	}
	return c
}

func (c *cable) join(near, far net.Conn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, ends := range [][2]net.Conn{{near, far}, {far, near}} {
		if c.conns = append(c.conns, ends[0]); c.cut {
			ends[0].Close()
		}
		go func() {
			_, _ = io.Copy(ends[0], ends[1])
			ends[0].Close()
		}()
	}
}

func (c *cable) set(cut bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for i := 0; cut && i < len(c.conns); i++ {
		c.conns[i].Close()
	}
	c.cut = cut
}
