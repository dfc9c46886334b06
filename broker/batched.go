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

// download splices until from ends. While it flows fast, the kernel wakes the broker
// only for a batch, and a deadline fetches a last part that is smaller.
func download(to *net.TCPConn, from net.Conn) (total int64, _ error) {
	tcp, ok := from.(*net.TCPConn)
	if !ok {
		return io.Copy(to, from)
	}
	socket, err := tcp.SyscallConn()
	if err != nil {
		return 0, err
	}
	const round, roundTime = 4 * batchSize, 5 * batchDelay
	for {
		started := time.Now()
		n, err := io.CopyN(to, tcp, round)
		if total += n; errors.Is(err, io.EOF) {
			return total, nil
		} else if err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
			return total, err
		}
		wakeAt, deadline := 1, time.Time{}
		if err == nil && time.Since(started) < roundTime {
			wakeAt, deadline = batchSize, time.Now().Add(roundTime)
		}
		_ = socket.Control(func(fd uintptr) { _ = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_RCVLOWAT, wakeAt) })
		if err := tcp.SetReadDeadline(deadline); err != nil {
			return total, err
		}
	}
}
