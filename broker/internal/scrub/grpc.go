package scrub

import (
	"encoding/binary"
	"io"
)

// NewGRPCReader is like [NewReader] for messages that each follow a flag byte and a length of four
// bytes, as those of gRPC and Connect do. No secret runs on into such a header, so the end of a
// message is never held back.
func NewGRPCReader(source io.Reader, current func() *Set) io.Reader {
	messages := &messageCounter{Reader: source}
	return &reader{source: lateReader{Reader: messages}, current: current, atMessageEnd: messages.atEnd}
}

// A messageCounter follows the lengths of the messages that are read through it.
type messageCounter struct {
	io.Reader
	header [5]byte
	// inHeader counts the bytes of a header that has not come whole, and left those that its message lacks.
	inHeader int
	left     int64
}

func (c *messageCounter) atEnd() bool { return c.inHeader == 0 && c.left == 0 }

func (c *messageCounter) Read(into []byte) (int, error) {
	n, err := c.Reader.Read(into)
	for rest := into[:n]; len(rest) > 0; {
		skipped := min(c.left, int64(len(rest)))
		c.left -= skipped
		copied := copy(c.header[c.inHeader:], rest[skipped:])
		c.inHeader += copied
		rest = rest[int(skipped)+copied:]
		if c.inHeader == len(c.header) {
			c.inHeader, c.left = 0, int64(binary.BigEndian.Uint32(c.header[1:]))
		}
	}
	return n, err
}
