package cover

import (
	"bytes"
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"

	"github.com/chio-node/chio-node/internal/hostpath"
)

// isListening tells a socket in use from a leftover, which a tool may want to
// remove. Connecting a datagram socket delivers nothing to either kind of peer.
func isListening(dir int, name string) bool {
	file, err := hostpath.OpenBeneath(dir, name, nil)
	if err != nil {
		return true
	}
	defer unix.Close(file)
	probe, err := unix.Socket(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return true
	}
	defer unix.Close(probe)
	return !errors.Is(unix.Connect(probe, &unix.SockaddrUnix{Name: hostpath.OfDescriptor(file)}), unix.ECONNREFUSED)
}

// keyWindow leaves room for a chain of certificates before the key.
const keyWindow = 32 << 10

// holdsPrivateKey also says so of a file that it cannot read.
func holdsPrivateKey(dir int, name string) bool {
	var stat unix.Stat_t
	found, err := unix.Openat(dir, name, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return errors.Is(err, unix.EACCES)
	}
	defer unix.Close(found)
	if unix.Fstat(found, &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFREG || stat.Size == 0 {
		return false
	}
	file, err := os.Open(hostpath.OfDescriptor(found))
	if err != nil {
		return true
	}
	defer file.Close()
	start, err := io.ReadAll(io.LimitReader(file, keyWindow))
	return err != nil || bytes.Contains(start, []byte("PRIVATE KEY-----"))
}
