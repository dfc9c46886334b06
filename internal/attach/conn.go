// Package attach carries one run between the chio command and a node: the request with
// its descriptors, then signals and the terminal, then the result and questions about it.
//
// The node writes only into pipes, since what root writes to another kind of file can do
// more than its sender could.
package attach

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/chio-node/chio-node/cage"
)

// A connection is upgraded to the protocol at the path.
const (
	Protocol = "chio-attach-1"
	Path     = "/v1/attach"
)

// Limits on a message, which is its size in four bytes and then JSON.
const (
	maxSize = 32 << 20
	maxFDs  = 4 + cage.MaxPipes
)

// A Conn may be written by several goroutines, and read by one.
type Conn struct {
	*net.UnixConn
	sending sync.Mutex
}

// send leaves the descriptors open.
func send[T any](c *Conn, message T, fds ...int) error {
	text, err := json.Marshal(message)
	if err != nil {
		return err
	} else if len(text) > maxSize {
		return errTooLarge
	}
	var rights []byte
	if len(fds) > 0 {
		rights = unix.UnixRights(fds...)
	}
	c.sending.Lock()
	defer c.sending.Unlock()
	frame := append(binary.BigEndian.AppendUint32(nil, uint32(len(text))), text...)
	n, _, err := c.WriteMsgUnix(frame, rights, nil)
	if err == nil && n < len(frame) {
		_, err = c.Write(frame[n:])
	}
	return err
}

var errTooLarge = errors.New("the command, with its grants, is larger than 32 MiB")

// receive returns descriptors that the caller must close.
func receive[T any](c *Conn) (message T, fds []int, err error) {
	defer func() {
		if err != nil {
			closeAll(fds)
			fds = nil
		}
	}()
	header, control := make([]byte, 4), make([]byte, unix.CmsgSpace(4*maxFDs))
	n, controlSize, _, _, err := c.ReadMsgUnix(header, control)
	if err != nil {
		return message, nil, err
	}
	parsed, _ := unix.ParseSocketControlMessage(control[:controlSize])
	for i := range parsed {
		rights, _ := unix.ParseUnixRights(&parsed[i])
		fds = append(fds, rights...)
	}
	if _, err := io.ReadFull(c, header[n:]); err != nil {
		return message, fds, err
	}
	message, err = decode[T](c, binary.BigEndian.Uint32(header))
	return message, fds, err
}

// decode takes memory for what arrives, not for what is announced.
func decode[T any](from io.Reader, size uint32) (message T, _ error) {
	if size > maxSize {
		return message, errTooLarge
	}
	var text bytes.Buffer
	if _, err := io.CopyN(&text, from, int64(size)); err != nil {
		return message, err
	}
	decoder := json.NewDecoder(&text)
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&message); err != nil {
		return message, fmt.Errorf("chio and the node do not understand each other, and may be of different versions: %w", err)
	}
	return message, nil
}

func closeAll(fds []int) {
	for _, fd := range fds {
		_ = unix.Close(fd)
	}
}
