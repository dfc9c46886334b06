package wire

import "encoding/binary"

// A Message is a struct that can cross a [Conn].
type Message interface {
	// fields passes each field to the codec, which writes it or fills it in.
	fields(*codec)
	// limits bounds what a receiver accepts.
	limits() (size, fds int)
}

type codec struct {
	data      []byte
	decoding  bool
	malformed bool
}

func decode(body []byte, m Message) error {
	decoder := codec{data: body, decoding: true}
	if m.fields(&decoder); decoder.malformed || len(decoder.data) > 0 {
		return errMalformed
	}
	return nil
}

func number[T ~int | ~int64 | ~uint8 | ~uint32 | ~uint64 | ~uintptr](c *codec, value *T) {
	if !c.decoding {
		c.data = binary.AppendUvarint(c.data, uint64(*value))
		return
	}
	decoded, size := binary.Uvarint(c.data)
	if size <= 0 {
		c.malformed, c.data, size = true, nil, 0
	}
	*value, c.data = T(decoded), c.data[size:]
}

// length codes a count of items, each of which takes a byte or more.
func length(c *codec, n int) int {
	if number(c, &n); c.decoding && (n < 0 || n > len(c.data)) {
		c.malformed = true
		return 0
	}
	return n
}

func flag(c *codec, value *bool) {
	var bit uint8
	if *value {
		bit = 1
	}
	if number(c, &bit); c.decoding {
		*value = bit != 0
	}
}

func text(c *codec, value *string) {
	if n := length(c, len(*value)); c.decoding {
		*value, c.data = string(c.data[:n]), c.data[n:]
	} else {
		c.data = append(c.data, *value...)
	}
}

func list[T any](c *codec, values *[]T, each func(*codec, *T)) {
	if n := length(c, len(*values)); c.decoding {
		*values = make([]T, n)
	}
	for i := range *values {
		each(c, &(*values)[i])
	}
}
