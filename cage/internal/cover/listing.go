package cover

import (
	"bytes"
	"encoding/binary"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// An entry's name points into its listing, and is good only while that is.
type entry struct {
	name string
	kind uint8
}

// A listing holds a directory's entries without an allocation for each.
type listing struct {
	data    []byte
	entries []entry
}

var listings = sync.Pool{New: func() any { return new(listing) }}

func (l *listing) read(fd int) error {
	const chunk = 32 << 10
	l.entries = l.entries[:0]
	for free := l.data; ; {
		if len(free) < chunk/4 {
			l.data = make([]byte, max(chunk, min(2*len(l.data), 32*chunk)))
			free = l.data
		}
		n, err := unix.Getdents(fd, free)
		if n <= 0 {
			return err
		}
		// struct linux_dirent64: inode, offset, length, type, name.
		for records := free[:n]; len(records) > 0; records = records[binary.NativeEndian.Uint16(records[16:]):] {
			if name := unsafe.String(&records[19], bytes.IndexByte(records[19:], 0)); name != "." && name != ".." {
				l.entries = append(l.entries, entry{name, records[18]})
			}
		}
		free = free[n:]
	}
}
