package broker_test

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/andybalholm/brotli"
	"github.com/coder/websocket"

	"github.com/chio-node/chio-node/broker"
	"github.com/chio-node/chio-node/internal/selftest/receiver"
	"github.com/chio-node/chio-node/internal/testhost"
)

func gzipped(text string) string {
	var out strings.Builder
	writer := gzip.NewWriter(&out)
	_, _ = io.WriteString(writer, text)
	_ = writer.Close()
	return out.String()
}

func noise(size int) string {
	text := make([]byte, size)
	_, _ = rand.Read(text)
	return string(text)
}

// rawClient asks for no compression by itself, and undoes none.
func (r *rig) rawClient(http2 bool) *http.Client {
	client := r.client(http2)
	client.Transport.(*http.Transport).DisableCompression = true
	return client
}

func TestAStoredObjectArrivesAsStored(t *testing.T) {
	var small bytes.Buffer
	writer := brotli.NewWriter(&small)
	fmt.Fprint(writer, strings.Repeat("stored ", 1000))
	testhost.Must(t, writer.Close())
	objects := map[string]string{
		"gzip": gzipped(noise(3 << 20)), "br": small.String(), "aws-chunked,gzip": gzipped("small"),
		"deflate": "mislabelled", "xz": noise(5000),
	}
	bothVersions(t, func(r *rig, http2 bool) {
		server, url := r.bearer(func(w http.ResponseWriter, in *http.Request) {
			object := objects[in.URL.RawQuery]
			w.Header().Set("Content-Encoding", in.URL.RawQuery)
			w.Header().Set("Content-Length", fmt.Sprint(len(object)))
			w.Header().Set("ETag", `"tag"`)
			http.ServeContent(w, in, "", time.Time{}, strings.NewReader(object))
		})
		client := r.rawClient(http2)
		for coding, object := range objects {
			for part, want := range map[string]string{"": object, "bytes=0-6": object[:7], "bytes=7-": object[7:]} {
				request := r.request(http.MethodGet, url+"?"+coding, nil)
				request.Header.Set("Range", part)
				a := do(client, request)
				headers := fmt.Sprint(a.header["Content-Encoding"], a.header["Content-Length"], a.header["Etag"])
				if a.body != want || a.err != nil || headers != fmt.Sprintf(`[%s] [%d] ["tag"]`, coding, len(want)) {
					r.Errorf("%s %s: %d bytes came, with %s: %v", coding, part, len(a.body), headers, a.err)
				}
			}
		}
		if got := server.Requests()[0].Header["Accept-Encoding"]; got != nil {
			r.Errorf("the server was asked for %q", got)
		}
	})
}

// A few bytes of br can take 16 MiB to decode.
func TestCostlyBodiesTakeTurns(t *testing.T) {
	r := newRig(t)
	server, url := r.bearer(func(w http.ResponseWriter, in *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		w.Header().Set("Content-Encoding", in.URL.RawQuery)
		_ = http.NewResponseController(w).Flush()
		<-in.Context().Done()
	})
	client := r.rawClient(true)
	open := func(coding string) (*http.Response, error) {
		request := r.request(http.MethodGet, url+"?"+coding, nil)
		request.Header.Set("Accept-Encoding", "gzip, br, zstd")
		return client.Do(request)
	}
	var first io.Closer
	for _, coding := range append(slices.Repeat([]string{"br", "zstd"}, 16), "gzip") {
		response, err := open(coding)
		testhost.Must(t, err)
		defer response.Body.Close()
		first = cmp.Or[io.Closer](first, response.Body)
	}
	var freed atomic.Bool
	time.AfterFunc(100*time.Millisecond, func() {
		freed.Store(true)
		_ = first.Close()
	})
	response, err := open("br")
	testhost.Must(t, err)
	defer response.Body.Close()
	if !freed.Load() {
		t.Error("the 33rd body did not wait")
	}
	if got := server.Requests()[0].Header.Get("Accept-Encoding"); got != "gzip" {
		t.Errorf("the server was asked for %q", got)
	}
}

func TestAnObjectsMetadataKeepsItsNames(t *testing.T) {
	r := newRig(t)
	server, _ := r.bearer(func(w http.ResponseWriter, _ *http.Request) {
		w.Header()["x-amz-meta-mtime"] = []string{"7"}
	})
	raw := r.exchangeRaw(server.Port, "GET / HTTP/1.1\r\nHost: "+host+"\r\nConnection: close\r\n\r\n")
	if !strings.Contains(raw, "\nx-amz-meta-mtime: 7") {
		t.Errorf("the answer is %q", raw)
	}
}

func TestAPathKeepsItsEscapes(t *testing.T) {
	r := newRig(t)
	server, _ := r.bearer(receiver.Hello)
	r.exchangeRaw(server.Port, "GET /a%2Fb%2B|é HTTP/1.1\r\nHost: "+host+"\r\nConnection: close\r\n\r\n")
	if got := server.Requests()[0].Target; got != "/a%2Fb%2B%7C%C3%A9" {
		t.Errorf("the server was asked for %s", got)
	}
}

func TestALateEchoUnderCompressionCutsTheResponse(t *testing.T) {
	bothVersions(t, func(r *rig, http2 bool) {
		_, url := r.bearer(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Encoding", "gzip")
			fmt.Fprint(w, gzipped(noise(2<<20)+token+noise(1<<20)))
		})
		a := do(r.client(http2), r.request(http.MethodGet, url, nil))
		if a.err == nil || strings.Contains(a.body, token) {
			r.Errorf("%d bytes came: %v", len(a.body), a.err)
		}
		r.broker.Drain()
		if !strings.Contains(r.ledger.outcomes[0].Failure, "holds a credential's secret") {
			r.Errorf("the record is %+v", r.ledger.outcomes)
		}
	})
}

func TestCompressedEventsOutlastAnEcho(t *testing.T) {
	r := newRig(t)
	heard := make(chan struct{})
	_, url := r.bearer(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		w.Header().Set("Content-Encoding", "gzip")
		for _, data := range []string{token[:3], token} {
			fmt.Fprint(w, gzipped("data: "+data+"\n"))
			_ = http.NewResponseController(w).Flush()
			<-heard
		}
	})
	defer close(heard)
	response, err := r.client(true).Do(r.request(http.MethodGet, url, nil))
	testhost.Must(t, err)
	defer response.Body.Close()
	events := bufio.NewReader(response.Body)
	for _, want := range []string{token[:3], stars} {
		if line, err := events.ReadString('\n'); line != "data: "+want+"\n" {
			t.Fatalf("got %q, %v", line, err)
		}
		heard <- struct{}{}
	}
}

// mirror sends back each piece of a request as it comes, under the request's own type.
func mirror(w http.ResponseWriter, in *http.Request) {
	w.Header().Set("Content-Type", in.Header.Get("Content-Type"))
	for buffer := make([]byte, 1024); ; {
		_ = http.NewResponseController(w).Flush()
		n, err := in.Body.Read(buffer)
		_, _ = w.Write(buffer[:n])
		if err != nil {
			w.Header().Set(http.TrailerPrefix+"Grpc-Status", "0")
			return
		}
	}
}

// A duplex is an open request, whose two bodies make a stream in each direction.
type duplex struct {
	*io.PipeWriter
	response *http.Response
}

func (r *rig) openDuplex(client *http.Client, url, contentType string) duplex {
	reader, writer := io.Pipe()
	request := r.request(http.MethodPost, url, reader)
	request.Header.Set("Content-Type", contentType)
	response, err := client.Do(request)
	testhost.Must(r, err)
	r.Cleanup(func() { _, _ = writer.Close(), response.Body.Close() })
	return duplex{writer, response}
}

func (r *rig) hearBack(stream duplex, say, want string) {
	r.Helper()
	fmt.Fprint(stream, say)
	got := make([]byte, len(want))
	if _, err := io.ReadFull(stream.response.Body, got); string(got) != want {
		r.Fatalf("%q came back as %q: %v", say, got, err)
	}
}

func grpcMessage(text string) string {
	return string(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(text)))) + text
}

func TestAMessageThatEndsAsTheSecretBeginsArrives(t *testing.T) {
	r := newRig(t)
	_, url := r.bearer(mirror)
	call := r.openDuplex(r.client(true), url, "application/grpc+proto")
	for size := range len(token) {
		r.hearBack(call, grpcMessage(token[:size]), grpcMessage(token[:size]))
	}
	split := grpcMessage(token)
	r.hearBack(call, split[:15], split[:5])
	r.hearBack(call, split[15:], stars)
	_ = call.Close()
	if _, err := io.ReadAll(call.response.Body); err != nil || call.response.Trailer.Get("Grpc-Status") != "0" {
		t.Errorf("the call ended with %v, %v", call.response.Trailer, err)
	}

	unframed := r.openDuplex(r.client(true), url, "application/octet-stream")
	r.hearBack(unframed, "ends in "+token[:2], "ends in "+token[:2])
	r.hearBack(unframed, token[2:], stars[2:])
}

func TestAWebSocketMessageThatEndsAsTheSecretBeginsArrives(t *testing.T) {
	r := newRig(t)
	_, url := r.bearer(func(w http.ResponseWriter, in *http.Request) {
		socket, err := websocket.Accept(w, in, nil)
		if err == nil {
			_ = socket.Write(in.Context(), websocket.MessageBinary, []byte(token[:len(token)-1]))
			_, _, _ = socket.Read(in.Context())
		}
	})
	options := &websocket.DialOptions{HTTPClient: r.client(false)}
	socket, _, err := websocket.Dial(t.Context(), url, options) //nolint:bodyclose // The library does.
	testhost.Must(t, err)
	defer socket.CloseNow() //nolint:errcheck // The message is what counts.
	if _, message, err := socket.Read(t.Context()); string(message) != token[:len(token)-1] {
		t.Errorf("got %q, %v", message, err)
	}
}

// As gRPC's clients do, this one keeps to one connection, and waits when that has no room for a stream.
func TestHundredsOfStreamsShareAConnection(t *testing.T) {
	r := newRig(t)
	_, url := r.bearer(mirror)
	client := r.client(true)
	client.Transport.(*http.Transport).HTTP2 = &http.HTTP2Config{StrictMaxConcurrentRequests: true}
	client.Transport.(*http.Transport).MaxConnsPerHost = 1
	var calls []duplex
	for range 600 {
		calls = append(calls, r.openDuplex(client, url, "application/grpc"))
	}
	for i, call := range calls {
		r.hearBack(call, grpcMessage(fmt.Sprint(i, token[:1])), grpcMessage(fmt.Sprint(i, token[:1])))
	}
}

// endless is a body without an end, which counts what is read of it.
type endless struct{ atomic.Int64 }

func (e *endless) Read(into []byte) (int, error) {
	e.Add(int64(len(into)))
	return len(into), nil
}

func TestAnUploadThatWaitsHoldsUpNoOtherStream(t *testing.T) {
	r := newRig(t)
	// Over HTTP/1.1 the server has a connection for each request, so only the broker could make one wait.
	options := receiver.Options{Authority: r.authority, HTTP1Only: true}
	server := r.serveWith(options, func(w http.ResponseWriter, in *http.Request) {
		_ = http.NewResponseController(w).EnableFullDuplex()
		if in.Method == http.MethodPut {
			<-t.Context().Done()
			return
		}
		mirror(w, in)
	})
	r.credential(server.Port, broker.Injection{Type: "bearer"})
	r.start()
	client, url, upload := r.client(true), "https://"+at(server.Port), &endless{}
	call := r.openDuplex(client, url, "application/grpc")
	go do(client, r.request(http.MethodPut, url, upload))
	for before := int64(0); before == 0 || before != upload.Load(); {
		before = upload.Load()
		for range 100 {
			r.hearBack(call, grpcMessage("ping"), grpcMessage("ping"))
		}
	}
}
