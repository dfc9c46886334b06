package filetools

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

type writeParams struct{ Path, Content string }

type writeOutput struct {
	Size         int `json:"size"`
	Replacements int `json:"replacements,omitempty"`
}

func write(p writeParams) (writeOutput, error) {
	file, _, err := open(p.Path, os.O_WRONLY|os.O_CREATE)
	if dir, _ := filepath.Split(p.Path); errors.Is(err, fs.ErrNotExist) && dir != "" {
		if err = os.MkdirAll(dir, 0o777); err == nil {
			file, _, err = open(p.Path, os.O_WRONLY|os.O_CREATE)
		}
	}
	if err != nil {
		return writeOutput{}, err
	}
	return writeOutput{Size: len(p.Content)}, errors.Join(overwrite(file, p.Content), file.Close())
}

// overwrite works in place, which keeps a file's links, owner and mode. It claims the
// room first, so that a full disk leaves the old content.
func overwrite(file *os.File, content string) error {
	if err := unix.Fallocate(int(file.Fd()), unix.FALLOC_FL_KEEP_SIZE, 0, int64(len(content))); errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) {
		return &fs.PathError{Op: "write", Path: file.Name(), Err: err}
	}
	if _, err := file.WriteAt([]byte(content), 0); err != nil {
		return err
	}
	return file.Truncate(int64(len(content)))
}

type editParams struct {
	Path string
	Old  string `json:"old_text"`
	New  string `json:"new_text"`
	All  bool   `json:"replace_all"`
}

func edit(p editParams) (o writeOutput, _ error) {
	file, _, err := open(p.Path, os.O_RDONLY)
	if err != nil {
		return o, err
	}
	defer file.Close()
	saved, err := readWhole(file)
	if err != nil {
		return o, err
	}
	text := string(saved)
	// Callers write \n whatever the file has.
	if ends := strings.Count(text, "\r\n"); ends > 0 && (ends == strings.Count(text, "\n") || !strings.Contains(text, p.Old)) {
		crlf := strings.NewReplacer("\r\n", "\r\n", "\n", "\r\n")
		p.Old, p.New = crlf.Replace(p.Old), crlf.Replace(p.New)
	}
	switch o.Replacements = strings.Count(text, p.Old); {
	case o.Replacements == 0 && !isText(saved):
		return o, fmt.Errorf("old_text is not in %s, which is not UTF-8 text", p.Path)
	case o.Replacements == 0 || p.Old == "":
		return o, fmt.Errorf("old_text is not in %s", p.Path)
	case o.Replacements > 1 && !p.All:
		return o, fmt.Errorf("old_text is in %s %d times; give more of it, or set replace_all", p.Path, o.Replacements)
	}
	if o.Size = len(text) + o.Replacements*(len(p.New)-len(p.Old)); o.Size > MaxFileSize {
		return o, fmt.Errorf("%s would be larger than 16 MiB", p.Path)
	}
	_, err = write(writeParams{p.Path, strings.ReplaceAll(text, p.Old, p.New)})
	return o, err
}
