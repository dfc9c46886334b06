// Package filetools reads, writes and searches text files for a caller. It runs in a
// cage's init, after that has confined itself, and so reaches what a tool would.
package filetools

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"
)

// Limits on a call.
const (
	// MaxFileSize bounds a file that is edited or searched, and the parameters.
	MaxFileSize = 16 << 20
	// maxContent bounds what one read or search returns.
	maxContent = 1 << 20
)

// A Failure is the output of a tool that could not do its work.
type Failure struct {
	Error string `json:"error"`
}

// Run reads a tool's parameters and writes its output, both as JSON. It reports whether
// the tool did its work.
func Run(tool string, in io.Reader, out io.Writer) bool {
	var err error
	switch tool {
	case "read_file":
		err = serve(read, in, out)
	case "write_file":
		err = serve(lasting(write), in, out)
	case "edit_file":
		err = serve(lasting(edit), in, out)
	case "list_directory":
		err = serve(list, in, out)
	case "create_directory":
		err = serve(lasting(makeDir), in, out)
	case "search_files":
		err = serve(search, in, out)
	default:
		err = fmt.Errorf("no file tool is named %q", tool)
	}
	if err != nil {
		_ = json.NewEncoder(out).Encode(Failure{fmt.Sprintf("%.5000s", err)})
	}
	return err == nil
}

func serve[P, O any](work func(P) (O, error), in io.Reader, out io.Writer) error {
	var params P
	if err := json.NewDecoder(in).Decode(&params); err != nil {
		return err
	}
	output, err := work(params)
	if err != nil {
		return err
	}
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(output)
}

// open refuses all but a regular file, and does not wait for the other end of a pipe.
func open(path string, flags int) (*os.File, int64, error) {
	file, err := os.OpenFile(path, flags|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0o666)
	if err != nil {
		return nil, 0, err
	}
	info, err := file.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = &fs.PathError{Op: "open", Path: path, Err: errors.New("it is not a regular file")}
	}
	if err != nil {
		_ = file.Close()
		return nil, 0, err
	}
	return file, info.Size(), nil
}

func readWhole(file *os.File) ([]byte, error) {
	text, err := io.ReadAll(io.LimitReader(file, MaxFileSize+1))
	if len(text) > MaxFileSize {
		return nil, fmt.Errorf("%s is larger than 16 MiB", file.Name())
	}
	return text, err
}
