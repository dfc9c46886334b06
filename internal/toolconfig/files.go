package toolconfig

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/chio-node/chio-node/internal/hostpath"
)

// maxFileSize is the size of the largest settings file that is read.
const maxFileSize = 4 << 20

// read returns the text of a settings file, and lists the file among the sources.
// A file that is absent, or that the user may not read, has no text. Nor has one
// that a link in a root leads to, since a tool could have aimed that link at any secret.
func (s *Settings) read(path string) (string, error) {
	text, actual, err := readAndLocate(path)
	if text == "" {
		return "", err
	}
	if link := s.linkInRoot(path, actual); link != "" {
		s.note("the settings in " + path + " were left out, as a tool could have aimed the link " +
			link + " at any file")
		return "", err
	}
	s.Sources = append(s.Sources, actual)
	return text, err
}

// note adds a note, unless it is there already.
func (s *Settings) note(text string) {
	if !slices.Contains(s.Notes, text) {
		s.Notes = append(s.Notes, text)
	}
}

// linkInRoot returns a link in a root by which a path has led to actual, or nothing.
func (s *Settings) linkInRoot(path, actual string) string {
	if path == actual || s.inRoot == nil {
		return ""
	}
	resolved, links, _ := hostpath.Trace(path)
	for _, link := range links {
		if s.inRoot(filepath.Dir(link.Path)) {
			return link.Path
		}
	}
	if resolved != actual {
		return path // it was changed meanwhile
	}
	return ""
}

// readFile is like read for a file whose text does not go into the cage.
func readFile(path string) (string, error) {
	text, _, err := readAndLocate(path)
	return text, err
}

// readAndLocate also returns where the links in the path led when the file was opened.
// A relative path has no text. It leads into the project, though no root would seem to hold it.
func readAndLocate(path string) (text, actual string, _ error) {
	if !filepath.IsAbs(path) {
		return "", "", nil
	}
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY, 0)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, fs.ErrPermission) {
		return "", "", nil
	}
	if err != nil {
		return "", "", err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return "", "", err
	}
	actual, err = os.Readlink(hostpath.OfDescriptor(int(file.Fd())))
	if err != nil {
		return "", "", err
	}
	content, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if len(content) > maxFileSize {
		return "", "", fmt.Errorf("the settings in %s are larger than %d MiB", path, maxFileSize>>20)
	}
	return string(content), actual, err
}
