package cover

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"
)

// RootOnly returns hiding covers for what an ordinary user could not read
// beneath dir. It does not look at the paths for which skip returns true.
func RootOnly(dir string, skip func(path string) bool) ([]Cover, error) {
	return rootOnly(unix.AT_FDCWD, dir, dir, skip)
}

func rootOnly(parent int, name, path string, skip func(string) bool) (covers []Cover, err error) {
	fd, err := unix.Openat(parent, name, unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if errors.Is(err, unix.ENOENT) {
		return nil, nil
	}
	listing := listings.Get().(*listing)
	defer listings.Put(listing)
	if err == nil {
		defer unix.Close(fd)
		err = listing.read(fd)
	}
	if err != nil {
		return nil, fmt.Errorf("search %s: %w", path, err)
	}
	for _, e := range listing.entries {
		var stat unix.Stat_t
		inner := path + "/" + e.name
		if e.kind == unix.DT_LNK || skip(inner) || errors.Is(unix.Fstatat(fd, e.name, &stat, unix.AT_SYMLINK_NOFOLLOW), unix.ENOENT) {
			continue
		}
		isDir := stat.Mode&unix.S_IFMT == unix.S_IFDIR
		if stat.Mode&unix.S_IROTH == 0 || isDir && stat.Mode&unix.S_IXOTH == 0 {
			covers = append(covers, Cover{Path: inner, State: Hidden, Dir: isDir})
		} else if isDir {
			deeper, err := rootOnly(fd, e.name, inner, skip)
			if err != nil {
				return nil, err
			}
			covers = append(covers, deeper...)
		}
	}
	return covers, nil
}
