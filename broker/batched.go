package broker

import (
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// TLS sends records of 16 KiB, and each would cost the broker a wake-up and two
// system calls. During a bulk download, what is in this file takes many at a time.
// At other times it adds no delay and holds no buffer.

const (
	batchSize  = 256 << 10
	fullRecord = 16 << 10
	// bulkRecords full records make a bulk transfer, whose bytes may wait for batchDelay.
	bulkRecords = 16
	batchDelay  = time.Millisecond
)

var batches = sync.Pool{New: func() any { return new([batchSize]byte) }}

type batchReader struct {
	net.Conn
	// inBulk says that the last read found much waiting.
	inBulk bool
	in     *[batchSize]byte
	unread []byte
}

func (c *batchReader) Read(into []byte) (n int, err error) {
	if len(c.unread) == 0 && !c.inBulk {
		n, err = c.Conn.Read(into)
		c.inBulk = n == len(into) && n >= fullRecord/4
		return n, err
	} else if len(c.unread) == 0 {
		c.in = batches.Get().(*[batchSize]byte)
		n, err = c.Conn.Read(c.in[:])
		c.unread, c.inBulk = c.in[:n], n >= fullRecord
	}
	n = copy(into, c.unread)
	if c.unread = c.unread[n:]; len(c.unread) == 0 {
		batches.Put(c.in)
		c.in, c.unread = nil, nil
	}
	return n, err
}

// A batchWriter must be paused before it is closed.
type batchWriter struct {
	net.Conn

	mu sync.Mutex
	// records counts the full ones since the last pause.
	records int
	out     []byte
	timer   *time.Timer
	failure error
}

func (c *batchWriter) Write(data []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(data) >= fullRecord {
		c.records++
	}
	if len(c.out)+len(data) > batchSize {
		c.flush()
	}
	switch {
	case c.failure != nil:
		return 0, c.failure
	case c.records < bulkRecords:
		return c.Conn.Write(data)
	case c.out == nil:
		c.out = batches.Get().(*[batchSize]byte)[:0]
		c.timer = time.AfterFunc(batchDelay, c.pause)
	}
	c.out = append(c.out, data...)
	return len(data), nil
}

// pause sends what is waiting, and ends the bulk transfer.
func (c *batchWriter) pause() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.flush()
	c.records = 0
}

func (c *batchWriter) flush() {
	if c.out == nil {
		return
	}
	c.timer.Stop()
	if _, err := c.Conn.Write(c.out); err != nil {
		c.failure = err
	}
	batches.Put((*[batchSize]byte)(c.out[:batchSize]))
	c.out = nil
}

// pour copies until from ends. It splices only while bytes flow fast, since a splice
// that waits holds a pipe of 1 MiB, and past 64 of those the kernel shrinks every
// new pipe of the user's.
func pour(to, from net.Conn) (total int64, _ error) {
	tcp, _ := from.(*net.TCPConn)
	for buffer := make([]byte, 2*fullRecord); ; {
		n, err := from.Read(buffer)
		if n > 0 {
			if _, err := to.Write(buffer[:n]); err != nil {
				return total, err
			}
		}
		if total += int64(n); n == len(buffer) && tcp != nil && err == nil {
			var spliced int64
			spliced, err = spliceBulk(to, tcp)
			total += spliced
		}
		if errors.Is(err, io.EOF) {
			return total, nil
		} else if err != nil {
			return total, err
		}
	}
}

// spliceBulk returns once the flow slackens. From its second round the kernel wakes
// it only for a batch, and the deadline fetches a last part that is smaller.
func spliceBulk(to net.Conn, from *net.TCPConn) (total int64, err error) {
	const round, roundTime = 4 * batchSize, 5 * batchDelay
	socket, err := from.SyscallConn()
	if err != nil {
		return 0, err
	}
	wakeAt := func(size int) {
		_ = socket.Control(func(fd uintptr) { _ = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_RCVLOWAT, size) })
	}
	defer wakeAt(1)
	for err == nil {
		if total == round {
			wakeAt(batchSize)
		}
		_ = from.SetReadDeadline(time.Now().Add(roundTime))
		var n int64
		n, err = io.CopyN(to, from, round)
		total += n
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		err = from.SetReadDeadline(time.Time{})
	}
	return total, err
}
