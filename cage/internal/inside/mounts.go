package inside

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// Clone returns a detached copy of a tree of mounts. An empty path means dir itself.
func Clone(dir int, path string) (int, error) {
	return unix.OpenTree(dir, path, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE|unix.AT_EMPTY_PATH|unix.AT_SYMLINK_NOFOLLOW)
}

// newFileSystem returns a detached mount. Options come as a key, then its value.
func newFileSystem(kind string, flags int, options ...string) (int, error) {
	context, err := unix.Fsopen(kind, unix.FSOPEN_CLOEXEC)
	if err != nil {
		return -1, fmt.Errorf("open %s: %w", kind, err)
	}
	defer unix.Close(context)
	for i := 0; i < len(options); i += 2 {
		if err := unix.FsconfigSetString(context, options[i], options[i+1]); err != nil {
			return -1, fmt.Errorf("set %s on %s: %w", options[i], kind, err)
		}
	}
	if err := unix.FsconfigCreate(context); err != nil {
		return -1, fmt.Errorf("create %s: %w", kind, err)
	}
	return unix.Fsmount(context, unix.FSMOUNT_CLOEXEC, flags|unix.MOUNT_ATTR_NOSUID)
}

func restrict(mount int, at uint, flags uint64) error {
	return unix.MountSetattr(mount, "", at|unix.AT_EMPTY_PATH, &unix.MountAttr{Attr_set: flags})
}
