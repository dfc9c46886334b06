package scrub

import (
	"bytes"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"errors"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"
)

const echoed = "sk-0123456789abcdefghij"

var echoedSet = (*Set)(nil).With(echoed)

func currentlyEchoed() *Set { return echoedSet }

type compressor interface {
	io.WriteCloser
	Flush() error
}

// compressors has a writer for each coding. What follows a space in a name tells two of one coding apart.
var compressors = map[string]func(io.Writer) compressor{
	"gzip":    func(w io.Writer) compressor { return gzip.NewWriter(w) },
	"deflate": func(w io.Writer) compressor { return zlib.NewWriter(w) },
	"br":      func(w io.Writer) compressor { return brotli.NewWriterLevel(w, 2) },
	"deflate without a header": func(w io.Writer) compressor {
		writer, _ := flate.NewWriter(w, flate.BestSpeed)
		return writer
	},
	"zstd": func(w io.Writer) compressor {
		writer, _ := zstd.NewWriter(w, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<17))
		return writer
	},
}

func eachCoding(t *testing.T, test func(t *testing.T, codings Codings, compress func(io.Writer) compressor)) {
	t.Helper()
	for name, compress := range compressors {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, Codings{strings.Fields(name)[0]}, compress)
		})
	}
}

// compressed flushes after each part.
func compressed(compress func(io.Writer) compressor, parts ...string) []byte {
	var out bytes.Buffer
	writer := compress(&out)
	for _, part := range parts {
		_, _ = io.WriteString(writer, part)
		_ = writer.Flush()
	}
	_ = writer.Close()
	return out.Bytes()
}

func noise(seed byte, size int) string {
	text := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(text)
	return string(text)
}

func screenAll(t *testing.T, codings Codings, source io.Reader) (body []byte, decoded bool, err error) {
	t.Helper()
	reader, decoded := codings.Screen(t.Context(), source, []func() *Set{currentlyEchoed})
	body, err = io.ReadAll(reader)
	return body, decoded, err
}

func TestACompressedBodyWithoutASecretIsUnchanged(t *testing.T) {
	eachCoding(t, func(t *testing.T, codings Codings, compress func(io.Writer) compressor) {
		random := rand.New(rand.NewPCG(5, 6))
		for i := range 20 {
			parts := pieces(random, word(random, 30)+echoed[:random.IntN(len(echoed))]+word(random, random.IntN(3)))
			if i == 0 {
				parts = append(parts, noise(1, 2*lookAhead), echoed[:20])
			}
			whole := compressed(compress, parts...)
			for _, stored := range [][]byte{whole, whole[:len(whole)/2], whole[1:], append(whole, "junk"...), nil} {
				source := io.Reader(bytes.NewReader(stored))
				if i%2 == 1 {
					source = iotest.OneByteReader(source)
				}
				body, decoded, err := screenAll(t, codings, source)
				if !bytes.Equal(body, stored) || decoded || err != nil {
					t.Fatalf("%d bytes became %d: %v", len(stored), len(body), err)
				}
			}
		}
	})
}

// Wherever a secret stands and however it is cut, the tool can decode no more than a harmless start of it.
func TestASecretNeverPassesCompressed(t *testing.T) {
	eachCoding(t, func(t *testing.T, codings Codings, compress func(io.Writer) compressor) {
		random := rand.New(rand.NewPCG(7, 8))
		for i := range 8 {
			before, cut := noise(byte(i), i%2*(lookAhead+200_000)+random.IntN(70_000)), random.IntN(len(echoed))
			stored := compressed(compress, before+echoed[:cut], echoed[cut:]+"after")
			start, end := stored[:len(stored)-100], stored[len(stored)-100:]
			source := io.MultiReader(bytes.NewReader(start), iotest.OneByteReader(bytes.NewReader(end)))
			body, decoded, err := screenAll(t, codings, source)
			if decoded && string(body) == before+echoed+"after" && i%2 == 0 {
				continue
			}
			text, _ := io.ReadAll(codings.Decode(bytes.NewReader(body)))
			if !errors.Is(err, ErrEcho) || len(text) > len(before)+echoedSet.harmless() {
				t.Errorf("%d bytes of the secret passed: %v", len(text)-len(before), err)
			}
		}
	})
}

func TestASecretUnderTwoCodingsIsFound(t *testing.T) {
	stored := compressed(compressors["br"], string(compressed(compressors["gzip"], "a", echoed)))
	body, decoded, err := screenAll(t, ParseCodings([]string{"GZIP, aws-chunked", "br"}), bytes.NewReader(stored))
	if decoded != (string(body) == "a"+echoed) || !decoded && !errors.Is(err, ErrEcho) {
		t.Errorf("the body is %q: %v", body, err)
	}
}

// The server says more only once the tool has heard it, so whatever is held back stalls the test.
func TestACompressedStreamDoesNotStall(t *testing.T) {
	eachCoding(t, func(t *testing.T, codings Codings, compress func(io.Writer) compressor) {
		source, sink := io.Pipe()
		defer source.Close()
		body, _ := codings.Screen(t.Context(), source, []func() *Set{currentlyEchoed})
		writer, text := compress(sink), codings.Decode(body)
		for _, message := range []string{"first\n", "ends in " + echoed[:2], "last\n"} {
			flushed := make(chan error)
			go func() {
				_, _ = io.WriteString(writer, message)
				flushed <- writer.Flush()
			}()
			got := make([]byte, len(message))
			if _, err := io.ReadFull(text, got); string(got) != message {
				t.Fatalf("got %q, %v", got, err)
			}
			<-flushed
		}
	})
}

func FuzzScreen(f *testing.F) {
	for name, compress := range compressors {
		f.Add(strings.Fields(name)[0], compressed(compress, "some ", "text"))
	}
	f.Fuzz(func(t *testing.T, header string, stored []byte) {
		body, decoded, err := screenAll(t, ParseCodings([]string{header}), bytes.NewReader(stored))
		if !decoded && err == nil && !bytes.Equal(body, stored) {
			t.Errorf("%q became %q", stored, body)
		}
	})
}
