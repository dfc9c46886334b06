package test

import (
	"context"
	"crypto/rand"
	"database/sql"
	"fmt"
	"strconv"

	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/sys/unix"
	_ "modernc.org/sqlite"
)

// This file has the script commands that make and examine what a defence protects.

// runSQL is "sql DATABASE STATEMENTS".
func runSQL(ts *testscript.TestScript, _ bool, args []string) {
	db, err := sql.Open("sqlite", ts.MkAbs(args[0]))
	ts.Check(err)
	defer db.Close()
	_, err = db.ExecContext(context.Background(), args[1])
	ts.Check(err)
}

// listen is "listen NAME tcp|udp|abstract|PATH". It opens a socket of the host's,
// on loopback, and puts its port or name in $NAME.
func listen(ts *testscript.TestScript, _ bool, args []string) {
	family, kind := unix.AF_INET, unix.SOCK_STREAM
	var at unix.Sockaddr = &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}
	switch args[1] {
	case "tcp":
	case "udp":
		kind = unix.SOCK_DGRAM
	case "abstract":
		family, at = unix.AF_UNIX, &unix.SockaddrUnix{Name: "@chio-test-" + rand.Text()}
	default:
		family, at = unix.AF_UNIX, &unix.SockaddrUnix{Name: ts.MkAbs(args[1])}
	}
	fd, err := unix.Socket(family, kind|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	ts.Check(err)
	ts.Defer(func() { _ = unix.Close(fd) })
	ts.Check(unix.Bind(fd, at))
	if kind == unix.SOCK_STREAM {
		ts.Check(unix.Listen(fd, 16))
	}
	bound, err := unix.Getsockname(fd)
	ts.Check(err)
	switch bound := bound.(type) {
	case *unix.SockaddrInet4:
		ts.Setenv(args[0], strconv.Itoa(bound.Port))
	case *unix.SockaddrUnix:
		ts.Setenv(args[0], bound.Name)
	}
	ts.Setenv(args[0]+"_FD", strconv.Itoa(fd))
}

// arrivals is "arrivals NAME N": so many connections or datagrams must have
// reached the socket since the last time.
func arrivals(ts *testscript.TestScript, _ bool, args []string) {
	fd, err := strconv.Atoi(ts.Getenv(args[0] + "_FD"))
	ts.Check(err)
	count := 0
	for ; ; count++ {
		if peer, _, err := unix.Accept4(fd, unix.SOCK_CLOEXEC); err == nil {
			_ = unix.Close(peer)
		} else if _, _, err := unix.Recvfrom(fd, make([]byte, 1), 0); err != nil {
			break
		}
	}
	if fmt.Sprint(count) != args[1] {
		ts.Fatalf("%d arrived at %s, not %s", count, args[0], args[1])
	}
}
