package scrub

import (
	"encoding/binary"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// A server dribbles a secret, and pauses in it once.
func TestAPauseShowsNoMoreThanAHarmlessStart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for pauseAt := range len(echoed) {
			source, sink := io.Pipe()
			go func() {
				defer sink.Close()
				for i := range len(echoed) {
					time.Sleep(pause / 2)
					if i == pauseAt {
						time.Sleep(time.Hour)
					}
					_, _ = sink.Write([]byte{echoed[i]})
				}
			}()
			shown := pauseAt
			if pauseAt > len(echoed)/4 {
				shown = 0
			}
			got, err := io.ReadAll(NewReader(source, currentlyEchoed))
			if string(got) != echoed[:shown]+strings.Repeat("*", len(echoed)-shown) || err != nil {
				t.Errorf("with a pause after %d bytes, the tool gets %q, %v", pauseAt, got, err)
			}
		}
	})
}

// A message that stalled would deadlock the bubble, and one that waited would move its clock.
func TestEachGRPCMessageArrivesAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		random, began := rand.New(rand.NewPCG(9, 10)), time.Now()
		source, sink := io.Pipe()
		reader := NewGRPCReader(source, currentlyEchoed)
		for range 500 {
			text := word(random, random.IntN(5)) + echoed[:random.IntN(len(echoed)+1)]
			message := string(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(text)))) + text
			cut := pieces(random, message)
			go func() {
				for _, piece := range cut {
					_, _ = io.WriteString(sink, piece)
				}
			}()
			got := make([]byte, len(message))
			if _, err := io.ReadFull(reader, got); string(got) != naively(echoedSet, message) {
				t.Fatalf("%q became %q, %v", message, got, err)
			}
		}
		if time.Since(began) != 0 {
			t.Error("a message was delayed")
		}
	})
}
