package scrub

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"slices"
)

// The parts of a frame's first two bytes, from RFC 6455, section 5.2.
const (
	finalBit    = 0x80
	reserved    = 0x70
	opcodeBits  = 0x0f
	controlBit  = 0x08
	maskBit     = 0x80
	maxShort    = 125
	length16    = 126
	length64    = 127
	maxFragment = 256 << 10
)

var errFrame = errors.New("the server sent a WebSocket frame that cannot be scrubbed")

// frames scrubs each message as one text, however the server has cut it up.
type frames struct {
	source  *bufio.Reader
	current func() *Set
	stream  stream
	// first is the first byte of the frame at hand, of which left bytes are unread.
	first   byte
	left    uint64
	payload []byte
	ready   []byte
}

// NewFrameReader scrubs what a server sends on a WebSocket without extensions. It
// cuts a frame over 256 KiB into fragments.
func NewFrameReader(source io.Reader, current func() *Set) io.Reader {
	return &frames{source: bufio.NewReader(source), current: current}
}

func (f *frames) Read(into []byte) (int, error) {
	if len(f.ready) == 0 {
		if err := f.next(); err != nil {
			return 0, err
		}
	}
	n := copy(into, f.ready)
	f.ready = f.ready[n:]
	return n, nil
}

func (f *frames) next() error {
	if f.left == 0 {
		if err := f.readHeader(); err != nil {
			return err
		}
	}
	message := &f.stream
	if f.first&controlBit != 0 {
		message = &stream{} // it may come between the fragments of another
	}
	held, size := len(message.held), int(min(f.left, maxFragment))
	f.payload = slices.Grow(append(f.payload[:0], message.held...), size)[:held+size]
	if _, err := io.ReadFull(f.source, f.payload[held:]); err != nil {
		return err
	}
	first := f.first
	if f.left -= uint64(size); f.left > 0 {
		first, f.first = first&^finalBit, first&^opcodeBits
	}
	f.ready = frame(first, message.pass(f.current(), f.payload, first&finalBit != 0))
	return nil
}

func (f *frames) readHeader() error {
	var header [10]byte
	if _, err := io.ReadFull(f.source, header[:2]); err != nil {
		return err
	}
	f.first, f.left = header[0], uint64(header[1])
	if f.first&reserved != 0 || header[1]&maskBit != 0 || f.first&controlBit != 0 && (f.left > maxShort || f.first&finalBit == 0) {
		return errFrame
	}
	if f.left <= maxShort {
		return nil
	}
	extended := header[2:]
	if f.left == length16 {
		extended = header[8:]
	}
	_, err := io.ReadFull(f.source, extended)
	f.left = binary.BigEndian.Uint64(header[2:])
	return err
}

func frame(first byte, payload []byte) []byte {
	out := append(make([]byte, 0, 10+len(payload)), first)
	switch size := len(payload); {
	case size <= maxShort:
		out = append(out, byte(size))
	case size <= math.MaxUint16:
		out = binary.BigEndian.AppendUint16(append(out, length16), uint16(size))
	default:
		out = binary.BigEndian.AppendUint64(append(out, length64), uint64(size))
	}
	return append(out, payload...)
}
