package trust

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// Limits on a file of certificates, and on the files of a directory of them.
const (
	maxFileSize = 8 << 20
	maxFiles    = 4096
)

// certificates are each a block of PEM.
type certificates []string

// with returns the certificates, followed by those of the others that they lack.
func (c certificates) with(others ...certificates) certificates {
	known := map[string]bool{}
	for _, certificate := range c {
		known[certificate] = true
	}
	all := slices.Clone(c)
	for _, certificate := range slices.Concat(others...) {
		if !known[certificate] {
			known[certificate], all = true, append(all, certificate)
		}
	}
	return all
}

func (c certificates) String() string { return strings.Join(c, "") }

// cutCertificates returns those of a text, and nothing else of it, such as a key. It
// does not decode them, which would slow a launch.
func cutCertificates(text string) (found certificates) {
	for _, block := range strings.Split(text, "-----BEGIN ")[1:] {
		kind, rest, _ := strings.Cut(block, "-----")
		body, _, ended := strings.Cut(rest, "-----END "+kind+"-----")
		if ended && (kind == "CERTIFICATE" || kind == "TRUSTED CERTIFICATE") {
			body = strings.ReplaceAll(body, "\r", "")
			found = append(found, "-----BEGIN "+kind+"-----"+body+"-----END "+kind+"-----\n")
		}
	}
	return found
}

// readCertificates reads a file, or each file of a directory.
func readCertificates(path string) (certificates, error) {
	dir, err := os.OpenFile(path, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		text, err := readFile(path)
		return cutCertificates(string(text)), err
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(maxFiles + 1)
	if len(names) > maxFiles {
		return nil, errors.New("it has more than 4,096 files")
	}
	slices.Sort(names)
	var found []certificates
	for _, name := range names {
		text, _ := readFile(filepath.Join(path, name)) // such directories are often left with dead links
		found = append(found, cutCertificates(string(text)))
	}
	return certificates{}.with(found...), nil
}

func readFile(path string) ([]byte, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() || info.Size() > maxFileSize {
		return nil, errors.New("it is not a file of 8 MiB at most")
	}
	text := make([]byte, info.Size())
	_, err = io.ReadFull(file, text)
	return text, err
}
