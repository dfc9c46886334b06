package scrub

import (
	"bytes"
	"encoding/base64"
	"errors"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/iotest"
)

// naively overwrites each place at which a form stands.
func naively(set *Set, text string) string {
	out := []byte(text)
	for start := range len(text) {
		for _, form := range set.forms {
			if strings.HasPrefix(text[start:], string(form)) {
				copy(out[start:], bytes.Repeat([]byte("*"), len(form)))
			}
		}
	}
	return string(out)
}

func pieces(random *rand.Rand, text string) (cut []string) {
	for text != "" {
		size := min(len(text), 1+random.IntN(12))
		cut, text = append(cut, text[:size]), text[size:]
	}
	return cut
}

func word(random *rand.Rand, size int) string {
	var out strings.Builder
	for range size {
		out.WriteByte("aab/"[random.IntN(4)])
	}
	return out.String()
}

// With so few letters, secrets overlap each other and themselves.
func TestAnyCutScrubsAsTheNaiveSearchDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 3000 {
		first, second := word(random, 4+random.IntN(12)), word(random, 4+random.IntN(12))
		set := (*Set)(nil).With(first).With(second)
		current := func() *Set { return set }
		text := word(random, random.IntN(20)) + first + word(random, random.IntN(9)) + second[:random.IntN(len(second)+1)] + word(random, random.IntN(3))
		want := naively(set, text)
		var readers []io.Reader
		var framed []byte
		for i, piece := range pieces(random, text) {
			readers = append(readers, strings.NewReader(piece))
			framed = append(framed, frame(byte(1-min(i, 1)), []byte(piece))...)
			framed = append(framed, frame(finalBit|9, []byte("ping"))...)
		}
		reader := NewReader(io.MultiReader(readers...), current)
		if random.IntN(2) == 0 {
			reader = iotest.OneByteReader(reader)
		}
		streamed, err := io.ReadAll(reader)
		message := readMessages(t, NewFrameReader(bytes.NewReader(append(framed, frame(finalBit, nil)...)), current))
		if set.Text(text) != want || string(streamed) != want || message != want || err != nil {
			t.Fatalf("%q without %q and %q is %q, not %q, %q or %q", text, first, second, want, set.Text(text), streamed, message)
		}
	}
}

// readMessages joins the payloads of the data frames.
func readMessages(t *testing.T, reader io.Reader) string {
	t.Helper()
	out, _ := io.ReadAll(reader)
	var joined strings.Builder
	for f := NewFrameReader(bytes.NewReader(out), nil).(*frames); ; {
		if err := f.readHeader(); errors.Is(err, io.EOF) {
			return joined.String()
		}
		payload := make([]byte, f.left)
		if _, err := io.ReadFull(f.source, payload); err != nil {
			t.Fatalf("the output is malformed: %v", err)
		} else if f.first&controlBit == 0 {
			joined.Write(payload)
		}
	}
}

func TestForms(t *testing.T) {
	const secret = `p<ss w/rd"+0123456789`
	set := (*Set)(nil).With(secret)
	for _, echo := range []string{
		secret, `p%3Css+w%2Frd%22%2B0123456789`, `p%3Css%20w%2Frd%22%2B0123456789`, `p\u003css w/rd\"+0123456789`, `p<ss w\/rd\"+0123456789`,
		base64.StdEncoding.EncodeToString([]byte(secret)), base64.URLEncoding.EncodeToString([]byte("x" + secret)), base64.StdEncoding.EncodeToString([]byte("u:" + secret + "!")),
	} {
		if got := set.Text("[" + echo + "]"); len(strings.ReplaceAll(got, "*", "")) > 9 {
			t.Errorf("%s became %s", echo, got)
		}
	}
}

func FuzzFrames(f *testing.F) {
	const secret = "secret"
	set := (*Set)(nil).With(secret)
	f.Add(append(frame(1, []byte("a sec")), frame(finalBit, []byte("ret"))...))
	f.Add(frame(finalBit|2, bytes.Repeat([]byte(secret), 50)))
	f.Add([]byte{finalBit | 2, length64, 255, 255, 255, 255, 255, 255, 255, 255})
	f.Fuzz(func(t *testing.T, input []byte) {
		out, _ := io.ReadAll(NewFrameReader(bytes.NewReader(input), func() *Set { return set }))
		for g := NewFrameReader(bytes.NewReader(out), nil).(*frames); g.readHeader() == nil; {
			payload := make([]byte, g.left)
			if _, err := io.ReadFull(g.source, payload); err != nil || bytes.Contains(payload, []byte(secret)) {
				t.Fatalf("%q became %q", input, out)
			}
		}
	})
}
