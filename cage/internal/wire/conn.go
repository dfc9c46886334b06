// Package wire carries messages and descriptors between a supervisor and the
// processes that it starts. Both ends are the same binary, so the encoding has
// no versions. Strings are bytes, as file names and arguments are.
package wire

import (
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"golang.org/x/sys/unix"
)

// A Conn is one end of a blocking Unix stream socket.
type Conn int

// Pair returns two connected ends, both close-on-exec.
func Pair() (Conn, Conn, error) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	return Conn(fds[0]), Conn(fds[1]), err
}

// Close closes this end.
func (c Conn) Close() { _ = unix.Close(int(c)) }

// A frame is the size of its body and the count of its descriptors, then the
// body. The kernel takes few descriptors at a time, so each batch after the
// first rides on a byte of its own behind the body.
const (
	headerSize = 8
	batchSize  = 250
)

var errMalformed = errors.New("malformed control message")

// Send writes one message. The caller keeps its descriptors.
func (c Conn) Send(m Message, fds ...int) error {
	encoder := codec{data: make([]byte, headerSize, 1024)}
	m.fields(&encoder)
	frame := encoder.data
	binary.LittleEndian.PutUint32(frame, uint32(len(frame)-headerSize))
	binary.LittleEndian.PutUint32(frame[4:], uint32(len(fds)))
	for {
		batch := fds[:min(len(fds), batchSize)]
		if err := c.write(frame, batch); err != nil {
			return err
		}
		if fds, frame = fds[len(batch):], []byte{0}; len(fds) == 0 {
			return nil
		}
	}
}

func (c Conn) write(data []byte, fds []int) error {
	var rights []byte
	if len(fds) > 0 {
		rights = unix.UnixRights(fds...)
	}
	for len(data) > 0 {
		n, err := unix.SendmsgN(int(c), data, rights, nil, unix.MSG_NOSIGNAL)
		if errors.Is(err, unix.EINTR) {
			continue
		} else if err != nil {
			return err
		}
		data, rights = data[n:], nil
	}
	return nil
}

// Receive reads one message within the limits of its kind. The caller owns the
// descriptors, which are close-on-exec. A closed peer is io.EOF.
func (c Conn) Receive(m Message) (fds []int, err error) {
	defer func() {
		if err != nil {
			CloseAll(fds)
			fds = nil
		}
	}()
	maxSize, maxFDs := m.limits()
	var header [headerSize]byte
	if err := c.read(header[:], &fds, maxFDs); err != nil {
		return fds, err
	}
	size, count := int(binary.LittleEndian.Uint32(header[:])), int(binary.LittleEndian.Uint32(header[4:]))
	if size > maxSize || count > maxFDs {
		return fds, errMalformed
	}
	body := make([]byte, size)
	if err := c.read(body, &fds, 0); err != nil {
		return fds, err
	}
	for received := batchSize; received < count; received += batchSize {
		if err := c.read(header[:1], &fds, count-received); err != nil {
			return fds, err
		}
	}
	if len(fds) != count {
		return fds, errMalformed
	}
	return fds, decode(body, m)
}

func (c Conn) read(data []byte, fds *[]int, room int) error {
	var control []byte
	if room > 0 {
		control = make([]byte, unix.CmsgSpace(4*min(room, batchSize)))
	}
	for len(data) > 0 {
		n, controlSize, _, _, err := unix.Recvmsg(int(c), data, control, unix.MSG_CMSG_CLOEXEC)
		switch {
		case errors.Is(err, unix.EINTR):
			continue
		case errors.Is(err, unix.ECONNRESET), err == nil && n == 0:
			return io.EOF
		case err != nil:
			return err
		}
		messages, _ := unix.ParseSocketControlMessage(control[:controlSize])
		for _, message := range messages {
			rights, _ := unix.ParseUnixRights(&message)
			*fds = slices.Concat(*fds, rights)
		}
		data = data[n:]
	}
	return nil
}

// CloseAll closes each descriptor.
func CloseAll(fds []int) {
	for _, fd := range fds {
		_ = unix.Close(fd)
	}
}
