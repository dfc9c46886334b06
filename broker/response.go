package broker

import (
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/chio-node/chio-node/broker/internal/scrub"
)

// cleanse returns a response as the tool gets it: counted, and scrubbed of the secrets
// that its destination knows.
func (x *exchange) cleanse(arrived *http.Response) (*http.Response, error) {
	// The body may be read ahead, which fills in the trailers of the original.
	response := new(*arrived)
	response.Trailer = arrived.Trailer.Clone()
	body := &receivedBody{arrived: &arrivingBody{response: arrived}, x: x, response: response}
	body.source = body.arrived
	// The session has no UDP, and a tool would try HTTP/3 in vain.
	delete(response.Header, "Alt-Svc")
	x.scrubHeader(response.Header)
	x.noteLead(response)
	if socket, ok := arrived.Body.(io.Writer); ok && response.StatusCode == http.StatusSwitchingProtocols {
		if !x.isWebSocket() {
			return nil, errors.New("it switched protocols unasked")
		}
		for _, c := range x.echoes {
			body.source = scrub.NewFrameReader(body.source, c.secrets.Load)
		}
		response.Status, response.Body = "", &webSocket{body, socket}
		return response, nil
	}
	if len(x.echoes) > 0 && response.ContentLength != 0 && x.in.Method != http.MethodHead {
		var err error
		body.source, err = x.screen(response, body.source)
		if err != nil {
			return nil, err
		}
		newReader := scrub.NewReader
		if isGRPC(response.Header) {
			newReader = scrub.NewGRPCReader
		}
		for _, c := range x.echoes {
			body.source = newReader(body.source, c.secrets.Load)
		}
	}
	response.Body = body
	if len(response.Trailer) > 0 {
		delete(response.Header, "Content-Length") // in HTTP/1.1, trailers need chunks
	}
	x.keepMetadataNames(response.Header)
	return response, nil
}

// screen keeps secrets from reaching the tool under compression. Where it decodes the body for
// that, it says so in the headers.
func (x *exchange) screen(response *http.Response, body io.Reader) (io.Reader, error) {
	codings := scrub.ParseCodings(response.Header["Content-Encoding"])
	part := response.Header.Get("Content-Range")
	if len(codings) == 0 || part != "" && !strings.HasPrefix(part, "bytes 0-") {
		return body, nil // nothing can be decoded from its middle
	}
	if codings.Costly() {
		if err := x.awaitTurnToDecode(); err != nil {
			return nil, err
		}
	}
	// A stream of events is never a stored object, and should outlast an echo in any of them.
	decoded := response.ContentLength < 0 && hasType(response.Header, "text/event-stream")
	if decoded {
		body = codings.Decode(body)
	} else {
		var secrets []func() *scrub.Set
		for _, c := range x.echoes {
			secrets = append(secrets, c.secrets.Load)
		}
		body, decoded = codings.Screen(x.in.Context(), body, secrets)
	}
	if decoded {
		delete(response.Header, "Content-Encoding")
		delete(response.Header, "Content-Length")
		response.ContentLength = -1
	}
	return body, nil
}

// maxCostlyBodies bounds the memory that a session's decoders take.
const maxCostlyBodies = 32

// awaitTurnToDecode takes a turn that lasts as long as the request.
func (x *exchange) awaitTurnToDecode() error {
	ctx, turns := x.in.Context(), x.broker.costlyBodies
	select {
	case turns <- struct{}{}:
		context.AfterFunc(ctx, func() { <-turns })
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func hasType(header http.Header, prefix string) bool {
	return strings.HasPrefix(strings.ToLower(header.Get("Content-Type")), prefix)
}

// isGRPC reports whether a body is a series of messages in gRPC's framing.
func isGRPC(header http.Header) bool {
	framed := hasType(header, "application/grpc") || hasType(header, "application/connect+")
	return framed && !hasType(header, "application/grpc-web-text") && header["Content-Encoding"] == nil
}

// keepMetadataNames passes on the headers that hold an object's metadata in lower case, as stores send
// them. The library would capitalise them, and clients make the metadata's keys from these names.
func (x *exchange) keepMetadataNames(header http.Header) {
	for name, values := range header {
		if strings.HasPrefix(name, "X-Amz-Meta-") || strings.HasPrefix(name, "X-Goog-Meta-") {
			x.w.Header()[strings.ToLower(name)] = values
			delete(header, name)
		}
	}
}

func (x *exchange) scrubHeader(header http.Header) {
	for _, c := range x.echoes {
		secrets := c.secrets.Load()
		for _, values := range header {
			for i := range values {
				values[i] = secrets.Text(values[i])
			}
		}
	}
}

// knownTo returns the credentials that a destination may have been sent. No other
// is scrubbed from its responses: a server that could see which of its bytes are
// held back would learn a secret one byte at a time.
func (c *policy) knownTo(d Destination) (known []*credential) {
	for _, candidate := range c.credentials {
		if slices.ContainsFunc(candidate.Destinations, func(s Scope) bool { return s.covers(Destination{Host: d.Host}) }) {
			known = append(known, candidate)
		}
	}
	return known
}

// An arrivingBody is a body as its server sends it, which may be read ahead of the tool.
type arrivingBody struct {
	response *http.Response
	reading  sync.Mutex
}

func (b *arrivingBody) Read(into []byte) (int, error) {
	b.reading.Lock()
	defer b.reading.Unlock()
	return b.response.Body.Read(into)
}

// close returns the trailers, once no read can add to them.
func (b *arrivingBody) close() (http.Header, error) {
	err := b.response.Body.Close()
	b.reading.Lock()
	defer b.reading.Unlock()
	return b.response.Trailer.Clone(), err
}

// A receivedBody is a body as the tool gets it.
type receivedBody struct {
	arrived  *arrivingBody
	source   io.Reader
	x        *exchange
	response *http.Response
}

func (b *receivedBody) Read(into []byte) (int, error) {
	if read := b.x.received.Load(); read > 0 && read < b.response.ContentLength && isSmall(b.response) {
		_ = http.NewResponseController(b.x.w).Flush()
	}
	n, err := b.source.Read(into)
	if b.x.received.Add(int64(n)); err != nil {
		b.x.link.batch.pause()
	}
	if err != nil && !errors.Is(err, io.EOF) && b.response.StatusCode != http.StatusSwitchingProtocols {
		b.x.outcome.Failure = "the response was cut short: " + err.Error()
	}
	return n, err
}

// Close comes before the trailers are passed on.
func (b *receivedBody) Close() error {
	trailer, err := b.arrived.close()
	b.x.scrubHeader(trailer)
	if trailer != nil {
		b.response.Trailer = trailer
	}
	return err
}

type webSocket struct {
	*receivedBody
	to io.Writer
}

func (s *webSocket) Write(data []byte) (int, error) {
	if err := s.x.pass(data, false); err != nil {
		return 0, err
	}
	n, err := s.to.Write(data)
	s.x.sent.Add(int64(n))
	return n, err
}
