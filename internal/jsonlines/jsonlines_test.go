package jsonlines

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

func TestEachValueKeepsTheNumberOfItsLine(t *testing.T) {
	random := rand.New(rand.NewPCG(9, 9))
	for range 300 {
		text, end := []string{"", "\ufeff"}[random.IntN(2)], []string{"\n", "\r\n", " \n"}[random.IntN(3)]
		var want []string
		for range random.IntN(6) {
			number := strings.Count(text, "\n") + 1
			switch random.IntN(30) {
			case 0:
				text, want = text+strings.Repeat("x", maxSize+1)+end, append(want, fmt.Sprint(number, " ", ErrTooLong))
			case 1, 2, 3, 4, 5:
				text += end
			case 6, 7, 8, 9:
				text, want = text+strings.Join([]string{"{", ` "a": {`, " }", "}", ""}, end), append(want, fmt.Sprint(number, ` { "a": { }}<nil>`))
			default:
				text, want = text+`{"a":1}`+end, append(want, fmt.Sprint(number, ` {"a":1}<nil>`))
			}
		}
		var got []string
		for line := range Read(iotest.HalfReader(strings.NewReader(strings.TrimSuffix(text, []string{"", end}[random.IntN(2)])))) {
			got = append(got, fmt.Sprintf("%d %s%v", line.Number, line.Text, line.Err))
		}
		if !slices.Equal(got, want) {
			t.Fatalf("%.200q gives %q", text, got)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add([]byte("{\n}\r\n\n{\"a\":1}"))
	f.Fuzz(func(t *testing.T, text []byte) {
		last := 0
		for line := range Read(bytes.NewReader(text)) {
			if line.Number <= last || bytes.Contains(line.Text, []byte("\n")) || len(line.Text) == 0 && line.Err == nil {
				t.Fatalf("%+v after line %d", line, last)
			}
			last = line.Number
		}
	})
}
