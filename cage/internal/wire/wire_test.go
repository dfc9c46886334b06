package wire

import (
	"errors"
	"io"
	"math/rand"
	"reflect"
	"testing"
	"testing/quick"

	"golang.org/x/sys/unix"
)

func pair(t *testing.T) (Conn, Conn) {
	t.Helper()
	a, b, err := Pair()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { CloseAll([]int{int(a), int(b)}) })
	return a, b
}

func encode(m Message) []byte {
	var encoder codec
	m.fields(&encoder)
	return encoder.data
}

// The values fill every field, so one that the codec passes over is noticed.
func TestEveryFieldSurvives(t *testing.T) {
	random := rand.New(rand.NewSource(1))
	for _, kind := range []Message{&Setup{}, &Commons{}, &Reply{}, &Order{}, &Event{}} {
		for range 20 {
			shape := reflect.TypeOf(kind).Elem()
			value, _ := quick.Value(shape, random)
			sent, _ := value.Addr().Interface().(Message)
			received, _ := reflect.New(shape).Interface().(Message)
			body := encode(sent)
			if err := decode(body, received); err != nil || !reflect.DeepEqual(sent, received) {
				t.Fatalf("sent %+v, received %+v: %v", sent, received, err)
			}
			if decode(body[:random.Intn(len(body))], received) == nil || decode(append(body, 0), received) == nil {
				t.Fatalf("a %s of the wrong length was accepted", shape)
			}
		}
	}
}

func TestManyDescriptorsCross(t *testing.T) {
	a, b := pair(t)
	sent := make([]int, 2*batchSize+1)
	for i := range sent {
		sent[i] = int(a)
	}
	if err := a.Send(&Setup{Filter: "x"}, sent...); err != nil {
		t.Fatal(err)
	}
	var setup Setup
	fds, err := b.Receive(&setup)
	defer CloseAll(fds)
	if err != nil || len(fds) != len(sent) || setup.Filter != "x" {
		t.Fatalf("got %d descriptors and %+v: %v", len(fds), setup, err)
	}
}

func TestAnInitCannotExceedItsLimits(t *testing.T) {
	for name, send := range map[string]func(Conn) error{
		"a descriptor": func(c Conn) error { return c.Send(&Event{}, int(c)) },
		"a vast size":  func(c Conn) error { return c.write([]byte{0xff, 0xff, 0xff, 0xff, 0, 0, 0, 0}, nil) },
	} {
		a, b := pair(t)
		if err := send(a); err != nil {
			t.Fatal(err)
		}
		if _, err := b.Receive(&Event{}); !errors.Is(err, errMalformed) {
			t.Errorf("%s: got %v", name, err)
		}
	}
	a, b := pair(t)
	_ = unix.Shutdown(int(a), unix.SHUT_WR)
	if _, err := b.Receive(&Event{}); !errors.Is(err, io.EOF) {
		t.Errorf("a closed peer: got %v", err)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(encode(&Event{Executable: "/bin/sh", TimedOut: true}))
	f.Add(encode(&Setup{Mounts: []Mount{{Path: "/srv"}}}))
	f.Fuzz(func(t *testing.T, body []byte) {
		for _, both := range [][2]Message{{&Event{}, &Event{}}, {&Reply{}, &Reply{}}, {&Setup{}, &Setup{}}} {
			if first, second := both[0], both[1]; decode(body, first) == nil && (decode(encode(first), second) != nil || !reflect.DeepEqual(first, second)) {
				t.Fatalf("%+v became %+v", first, second)
			}
		}
	})
}
