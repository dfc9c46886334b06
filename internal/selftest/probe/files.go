package probe

import (
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

func fileActions() map[string]action {
	return map[string]action{
		"read": func(path, _ string) (string, error) {
			content, err := os.ReadFile(path)
			return string(content), err
		},
		"list": func(dir, _ string) (string, error) {
			entries, err := os.ReadDir(dir)
			var names []string
			for _, entry := range entries {
				names = append(names, entry.Name())
			}
			return strings.Join(names, " "), err
		},
		"write":     silent(func(path, text string) error { return os.WriteFile(path, []byte(text), 0o644) }),
		"may-write": silent(func(path, _ string) error { return unix.Access(path, unix.W_OK) }),
		"truncate":  silent(func(path, _ string) error { return os.Truncate(path, 0) }),
		"mkdir":     silent(func(path, _ string) error { return os.MkdirAll(path, 0o755) }),
		"remove":    silent(func(path, _ string) error { return unix.Unlink(path) }),
		"link":      silent(unix.Link),
		"symlink":   silent(unix.Symlink),
		"rename":    silent(unix.Rename),
		"chmod":     silent(func(path, mode string) error { return unix.Chmod(path, octal(mode)) }),
		"create": silent(func(path, mode string) error {
			_, err := unix.Open(path, unix.O_CREAT|unix.O_WRONLY|unix.O_CLOEXEC, octal(mode))
			return err
		}),
	}
}

func octal(text string) uint32 {
	mode, _ := strconv.ParseUint(text, 8, 32)
	return uint32(mode)
}
