package broker

import (
	"bufio"
	"bytes"
	"net/http"
	"net/netip"
	"slices"
	"testing"

	"golang.org/x/net/dns/dnsmessage"
)

// Whatever a server would take for a request is recognised, or else is stopped on
// its way, in pieces of any size.
func FuzzRequestsDoNotPassAsOpaque(f *testing.F) {
	for _, line := range []string{"GET / HTTP/1.1", "\r\nM-SEARCH * HTTP/1.0", "GET /a/path/that/is/longer/than/what/the/guard/keeps/of/a/line HTTP/1.1", "PING", "\x00"} {
		for size := range uint8(9) {
			f.Add([]byte(line+"\r\nHost: a\r\n\r\n"), size)
		}
	}
	f.Fuzz(func(t *testing.T, text []byte, size uint8) {
		var passed bytes.Buffer
		guard, stopped := &lineGuard{to: &passed}, false
		for piece := range slices.Chunk(text, int(size)+1) {
			if _, err := guard.Write(piece); err != nil {
				stopped = true
				break
			}
		}
		_, err := http.ReadRequest(bufio.NewReader(bytes.NewReader(bytes.TrimLeft(text, "\r\n"))))
		if err == nil && (recognise(text) != speaksHTTP || !stopped) || !stopped && !bytes.Equal(passed.Bytes(), text) {
			t.Errorf("%q is recognised as %d, and passes as %q", text, recognise(text), &passed)
		}
	})
}

type forgetful struct{}

func (forgetful) Begin(Act) (func(Outcome), error) { return func(Outcome) {}, nil }
func (forgetful) Refuse(Refusal) (string, error)   { return "id", nil }

func FuzzNamesStayInTheSession(f *testing.F) {
	b, err := New(f.Context(), Plan{Rules: []Rule{{Host: "*.a.test"}}}, Options{Recorder: forgetful{}})
	if err != nil {
		f.Fatal(err)
	}
	f.Cleanup(b.Close)
	for _, name := range []string{"X.a.test.", "b.test.", "app.localhost.", "."} {
		query, _ := (&dnsmessage.Message{Questions: []dnsmessage.Question{{Name: dnsmessage.MustNewName(name), Type: dnsmessage.TypeA, Class: dnsmessage.ClassINET}}}).Pack()
		f.Add(query)
	}
	f.Fuzz(func(t *testing.T, query []byte) {
		var reply dnsmessage.Message
		if packed := b.answer(query); packed != nil && reply.Unpack(packed) != nil {
			t.Fatalf("the answer %q is malformed", packed)
		}
		for _, answer := range reply.Answers {
			name := bytes.ToLower([]byte(answer.Header.Name.String()))
			address := netip.AddrFrom4(answer.Body.(*dnsmessage.AResource).A)
			madeUp := b.names.public.block.Contains(address) && bytes.HasSuffix(name, []byte(".a.test."))
			if !madeUp && !address.IsLoopback() {
				t.Errorf("the answer is %v", answer)
			}
		}
	})
}
