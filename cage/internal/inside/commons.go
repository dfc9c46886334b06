package inside

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/chio-node/chio-node/cage/internal/wire"
)

// Stage is where the scratch file system is mounted while cages are built. It
// exists on every host, and nothing beneath it can be granted.
const Stage = "/dev/pts"

// The directories of the scratch file system that a cage may mount.
const (
	ScratchHome   = "home"
	ScratchTmp    = "tmp"
	ScratchVarTmp = "var-tmp"
	ScratchShm    = "shm"
)

// ScratchOverlay names the directory that holds the nth overlay.
func ScratchOverlay(n int) string { return "overlay-" + strconv.Itoa(n) }

// ScratchText names the file that holds the nth text.
func ScratchText(n int) string { return "text-" + strconv.Itoa(n) }

const (
	maskFile = Stage + "/mask-file"
	maskDir  = Stage + "/mask-dir"
	viewDir  = Stage + "/view"
)

func makeCommons(commons *wire.Commons, reply *wire.Reply) (err error) {
	if reply.Cookie, err = raiseLoopback(); err != nil {
		return fmt.Errorf("bring up loopback: %w", err)
	}
	allowPing(commons.Owner.GID)
	if err := makeScratch(commons.Owner); err != nil {
		return fmt.Errorf("make the scratch file system: %w", err)
	}
	for n, text := range commons.Texts {
		path := Stage + "/" + ScratchText(n)
		mode := os.FileMode(0o444)
		if strings.HasPrefix(text, "#!") {
			mode = 0o555
		}
		if err := errors.Join(os.WriteFile(path, []byte(text), mode), os.Chmod(path, mode)); err != nil {
			return err
		}
	}
	for n, overlay := range commons.Overlays {
		layered, err := mountOverlay(overlay, commons.Owner, Stage+"/"+ScratchOverlay(n))
		if err != nil {
			return fmt.Errorf("mount the cache over %s: %w", overlay.Lower.Path, err)
		}
		if !layered {
			reply.Unlayered = append(reply.Unlayered, overlay.Lower.Path)
		}
	}
	return nil
}

func raiseLoopback() (cookie uint64, err error) {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0, err
	}
	defer unix.Close(socket)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return 0, err
	}
	request.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK | unix.IFF_RUNNING)
	if err := unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request); err != nil {
		return 0, err
	}
	return unix.GetsockoptUint64(socket, unix.SOL_SOCKET, unix.SO_NETNS_COOKIE)
}

func makeScratch(owner wire.Owner) error {
	if err := unix.Mount("chio", Stage, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, "mode=755"); err != nil {
		return err
	}
	// Masks are unreadable, not empty, or git would stage a hidden file as emptied.
	err := errors.Join(unix.Mknod(maskFile, unix.S_IFREG, 0), unix.Mkdir(maskDir, 0), unix.Mkdir(viewDir, 0o755))
	for name, mode := range map[string]uint32{ScratchHome: 0o700, ScratchTmp: 0o1777, ScratchVarTmp: 0o1777, ScratchShm: 0o1777} {
		path := Stage + "/" + name
		err = errors.Join(err, unix.Mkdir(path, mode), unix.Chmod(path, mode), unix.Chown(path, owner.UID, owner.GID))
	}
	return err
}

// reopen finds, in this mount namespace, the file that the supervisor holds.
func reopen(source wire.Source) (int, error) {
	fd, err := unix.Open(source.Path, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return -1, err
	}
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil || stat.Dev != source.Device || stat.Ino != source.Inode {
		_ = unix.Close(fd)
		return -1, errors.New("it was replaced after it was granted")
	}
	return fd, nil
}
