package inside

import (
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/chio-node/chio-node/cage/internal/wire"
)

// KeeperNamespaces are those that a keeper holds for its session.
const KeeperNamespaces = unix.CLONE_NEWNS | unix.CLONE_NEWNET

// Keep makes a session's commons, then starts inits among them until the
// supervisor hangs up. It is trusted, and no cage can see it.
//
// The calling thread must be in KeeperNamespaces of its own. For root, that is a
// thread of the supervisor. Anyone else needs a user namespace too, which takes
// a process, as a Go program cannot enter one.
func Keep(supervisor wire.Conn) {
	var commons wire.Commons
	if _, err := supervisor.Receive(&commons); err != nil {
		return
	}
	var reply wire.Reply
	// As a slave, this namespace lets go of what the host unmounts.
	err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, "")
	if err == nil {
		err = makeCommons(&commons, &reply)
	}
	if err != nil {
		reply = failure(layerNamespaces, err)
	}
	if supervisor.Send(&reply) != nil || err != nil {
		return
	}
	for {
		fds, err := supervisor.Receive(&wire.StartCage{})
		if err != nil || len(fds) == 0 {
			return
		}
		cgroup := -1
		if len(fds) > 1 {
			cgroup = fds[1]
		}
		if pidfd, err := Start(Init, wire.Conn(fds[0]), CageNamespaces, cgroup); err != nil {
			reply := failure(layerNamespaces, fmt.Errorf("start the init: %w", err))
			_ = supervisor.Send(&reply)
		} else {
			_ = supervisor.Send(&wire.Reply{}, pidfd)
			_ = unix.Close(pidfd)
		}
		wire.CloseAll(fds)
	}
}

// The layers that can fail in here, by the names that package cage gives them.
const (
	layerNamespaces = "namespaces"
	layerLandlock   = "landlock"
	layerSeccomp    = "seccomp"
)

func failure(layer string, err error) wire.Reply {
	return wire.Reply{Layer: layer, Failure: fmt.Sprintf("%.8000s", err)}
}
