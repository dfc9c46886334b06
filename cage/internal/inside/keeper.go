package inside

import (
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/chio-node/chio-node/cage/internal/wire"
)

// KeeperNamespaces are those that a keeper holds for its session.
const KeeperNamespaces = unix.CLONE_NEWNS | unix.CLONE_NEWNET

// Keep makes a session's commons, then starts inits and opens sockets among them
// until the supervisor hangs up. It is trusted, and no cage can see it.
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
		var errand wire.Errand
		fds, err := supervisor.Receive(&errand)
		if err != nil {
			return
		}
		if fd, reply := run(errand, fds); reply.Failure != "" {
			_ = supervisor.Send(&reply)
		} else {
			_ = supervisor.Send(&reply, fd)
			_ = unix.Close(fd)
		}
		wire.CloseAll(fds)
	}
}

func run(errand wire.Errand, fds []int) (fd int, reply wire.Reply) {
	var err error
	if errand.Family != 0 || len(fds) == 0 {
		if fd, err = unix.Socket(errand.Family, errand.Kind|unix.SOCK_CLOEXEC, errand.Protocol); err != nil {
			reply = failure("", err)
		}
		return fd, reply
	}
	cgroup := -1
	if len(fds) > 1 {
		cgroup = fds[1]
	}
	if fd, err = Start(Init, wire.Conn(fds[0]), CageNamespaces, cgroup); err != nil {
		reply = failure(layerNamespaces, fmt.Errorf("start the init: %w", err))
	}
	return fd, reply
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
