// Package jsonlines reads one JSON value a line from a file or a pipe, and never gives up on the rest for one bad line.
package jsonlines

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"iter"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxSize bounds a line.
const maxSize = 1 << 20

// ErrTooLong is that of a line past 1 MiB.
var ErrTooLong = errors.New("the line is longer than 1 MiB")

// A Line has no line break. One with an error other than [ErrTooLong] is the last.
type Line struct {
	Number int
	Text   []byte
	Err    error
}

// Read passes over blank lines. An object that is indented as jq prints it counts as its first line.
func Read(from io.Reader) iter.Seq[Line] {
	return func(yield func(Line) bool) {
		reader := bufio.NewReaderSize(transform.NewReader(from, unicode.BOMOverride(transform.Nop)), 64<<10)
		var value Line
		for number, indented := 1, false; ; number++ {
			text, err := readLine(reader)
			if err != nil && !errors.Is(err, io.EOF) {
				yield(Line{Number: number, Err: err})
				return
			} else if !indented {
				value = Line{Number: number}
			}
			if value.Text = append(value.Text, text...); len(value.Text) > maxSize || value.Err != nil {
				value.Text, value.Err = nil, ErrTooLong
			}
			indented = err == nil && (string(text) == "{" || indented && string(text) != "}")
			if !indented && (len(value.Text) > 0 || value.Err != nil) && !yield(value) || err != nil {
				return
			}
		}
	}
}

// readLine returns enough of one to show that it is too long, without the space at its end.
func readLine(reader *bufio.Reader) (line []byte, _ error) {
	for {
		piece, err := reader.ReadSlice('\n')
		if len(line) <= maxSize {
			line = append(line, piece...)
		}
		if errors.Is(err, bufio.ErrBufferFull) {
			continue
		} else if len(line) > maxSize {
			return line, err
		}
		return bytes.TrimRight(line, " \t\r\n"), err
	}
}
