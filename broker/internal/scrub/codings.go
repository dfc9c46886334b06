package scrub

import (
	"bufio"
	"bytes"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"
)

// Codings are the compressions of a body that this package can read, in the order in which they were applied.
type Codings []string

// maxCodings bounds the decoders of one body, and maxWindow the memory of one for zstd.
const (
	maxCodings = 3
	maxWindow  = 16 << 20
)

func isReadable(coding string) bool {
	return slices.Contains([]string{"gzip", "x-gzip", "deflate", "br", "zstd"}, coding)
}

func isCostly(coding string) bool { return coding == "br" || coding == "zstd" }

// Costly reports whether a body may take tens of MiB to search, however short it is.
func (c Codings) Costly() bool { return len(c) > 1 || slices.ContainsFunc(c, isCostly) }

// ParseCodings reads the values of Content-Encoding. It passes over other words, such as
// aws-chunked or utf-8, which are common there and compress nothing.
func ParseCodings(values []string) (codings Codings) {
	for word := range strings.SplitSeq(strings.ToLower(strings.Join(values, ",")), ",") {
		if coding := strings.TrimSpace(word); isReadable(coding) {
			codings = append(codings, coding)
		}
	}
	return codings[max(0, len(codings)-maxCodings):]
}

// Acceptable returns a value of Accept-Encoding without the codings that could hide a secret from this package.
// Where gzip will do, the costly ones go too.
func Acceptable(value string) string {
	offers := strings.Split(value, ",")
	takesGzip := slices.ContainsFunc(offers, func(offer string) bool { return strings.TrimSpace(offer) == "gzip" })
	kept := slices.DeleteFunc(offers, func(offer string) bool {
		coding, _, _ := strings.Cut(strings.ToLower(offer), ";")
		coding = strings.TrimSpace(coding)
		isUnreadable := !isReadable(coding) && !slices.Contains([]string{"identity", "*", ""}, coding)
		return isUnreadable || takesGzip && isCostly(coding)
	})
	if len(kept) == 0 {
		return "identity"
	}
	return strings.Join(kept, ",")
}

// Decode returns a body without its compression. It reads nothing before it is read itself.
func (c Codings) Decode(body io.Reader) io.Reader {
	for _, coding := range slices.Backward(c) {
		body = &decoder{coding: coding, source: body}
	}
	return body
}

type decoder struct {
	coding         string
	source, opened io.Reader
}

func (d *decoder) Read(into []byte) (int, error) {
	if d.opened == nil {
		opened, err := d.open()
		if err != nil {
			return 0, err
		}
		d.opened = opened
	}
	return d.opened.Read(into)
}

func (d *decoder) open() (io.Reader, error) {
	switch d.coding {
	case "br":
		return brotli.NewReader(d.source), nil
	case "zstd":
		// With these options it starts no goroutine, and so needs no closing.
		return zstd.NewReader(d.source, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow))
	case "deflate":
		return openDeflate(withReadByte(d.source))
	}
	source := withReadByte(d.source)
	member, err := gzip.NewReader(source)
	return &gzipMembers{source: source, member: member}, err
}

// openDeflate takes the data with the zlib header that HTTP asks for, or without, as some servers send it.
func openDeflate(source flate.Reader) (io.Reader, error) {
	var start [2]byte
	if _, err := io.ReadFull(source, start[:]); err != nil {
		return nil, err
	}
	whole := &rejoined{bytes.NewReader(start[:]), source}
	if start[0]&0x0f == 8 && (int(start[0])<<8|int(start[1]))%31 == 0 {
		return zlib.NewReader(whole)
	}
	return flate.NewReader(whole), nil
}

// rejoined puts bytes back before their source.
type rejoined struct {
	start *bytes.Reader
	rest  flate.Reader
}

func (r *rejoined) next() flate.Reader {
	if r.start.Len() > 0 {
		return r.start
	}
	return r.rest
}

func (r *rejoined) Read(into []byte) (int, error) { return r.next().Read(into) }
func (r *rejoined) ReadByte() (byte, error)       { return r.next().ReadByte() }

// withReadByte leaves alone a source that has the method. A decoder then takes from it no more than it needs.
func withReadByte(source io.Reader) flate.Reader {
	if exact, ok := source.(flate.Reader); ok {
		return exact
	}
	return bufio.NewReader(source)
}

// gzipMembers reads one member after another. The library would keep the end of each until the next began.
type gzipMembers struct {
	source flate.Reader
	member *gzip.Reader
	ended  bool
}

func (g *gzipMembers) Read(into []byte) (int, error) {
	if g.ended {
		if err := g.member.Reset(g.source); err != nil {
			return 0, err
		}
	}
	g.member.Multistream(false)
	n, err := g.member.Read(into)
	g.ended = errors.Is(err, io.EOF)
	if g.ended {
		return n, nil
	}
	return n, err
}
