package cage

import (
	"errors"
	"fmt"
	"os"
	"runtime"

	"golang.org/x/sys/unix"

	"github.com/chio-node/chio-node/cage/internal/wire"
)

// An Owner is the user for whom a session runs tools.
type Owner struct {
	UID, GID int
	Groups   []int
}

func ownerOf(options Options) (wire.Owner, error) {
	self := wire.Owner{UID: os.Geteuid(), GID: os.Getegid()}
	if options.Owner == nil || options.Owner.UID == self.UID && options.Owner.GID == self.GID {
		return self, nil
	}
	if self.UID != 0 {
		return self, errors.New("only root can run tools for another user")
	}
	return wire.Owner(*options.Owner), nil
}

// asOwner runs work with the owner's rights to files, so that root is no deputy.
// Goroutines that work starts do not share them.
func asOwner(owner wire.Owner, work func() error) error {
	if owner.UID == os.Geteuid() && owner.GID == os.Getegid() {
		return work()
	}
	done := make(chan error)
	onSpentThread(func() {
		// These three change the calling thread alone. The last two report no failure.
		err := unix.Setgroups(owner.Groups)
		_, _ = unix.Setfsgid(owner.GID), unix.Setfsuid(owner.UID)
		gid, _ := unix.SetfsgidRetGid(-1)
		uid, _ := unix.SetfsuidRetUid(-1)
		if err != nil || uid != owner.UID || gid != owner.GID {
			done <- fmt.Errorf("cannot take on the rights of user %d", owner.UID)
			return
		}
		done <- work()
	})
	return <-done
}

// onSpentThread starts work on a thread that ends with it, so that work may
// change the thread as it likes. That is never the main thread, which cannot end
// and which /proc/self describes.
func onSpentThread(work func()) {
	locked := make(chan struct{})
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() == os.Getpid() {
			onSpentThread(work)
			runtime.UnlockOSThread()
			close(locked)
			return
		}
		close(locked)
		work()
	}()
	<-locked
}
