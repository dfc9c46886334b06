package cage

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/chio-node/chio-node/cage/internal/inside"
	"github.com/chio-node/chio-node/cage/internal/wire"
)

// A keeper holds the namespaces that a session's cages share, and starts them.
type keeper struct {
	control wire.Conn
	pidfd   int // -1 if the keeper is a thread
}

// userNamespace returns the flag that an ordinary user needs to make the others.
func userNamespace() uintptr {
	if os.Geteuid() == 0 {
		return 0
	}
	return unix.CLONE_NEWUSER
}

func startKeeper(commons *wire.Commons) (*keeper, wire.Reply, error) {
	ours, theirs, err := wire.Pair()
	if err != nil {
		return nil, wire.Reply{}, err
	}
	k := &keeper{control: ours, pidfd: -1}
	if os.Geteuid() == 0 {
		unshared := make(chan error)
		onSpentThread(func() {
			defer theirs.Close()
			err := unix.Unshare(unix.CLONE_FS | inside.KeeperNamespaces)
			if unshared <- err; err == nil {
				inside.Keep(theirs)
			}
		})
		err = <-unshared
	} else {
		k.pidfd, err = inside.Start(inside.Keeper, theirs, unix.CLONE_NEWUSER|inside.KeeperNamespaces, -1)
		theirs.Close()
	}
	if err != nil {
		ours.Close()
		return nil, wire.Reply{}, &LayerError{Namespaces, fmt.Errorf("create them: %w", err)}
	}
	reply, _, err := ask(ours, commons)
	if err != nil {
		k.close()
		return nil, reply, err
	}
	return k, reply, nil
}

func (k *keeper) startInit(control wire.Conn, cgroup int) (pidfd int, err error) {
	fds := []int{int(control)}
	if cgroup >= 0 {
		fds = append(fds, cgroup)
	}
	if _, fds, err = ask(k.control, &wire.Errand{}, fds...); err != nil {
		return -1, err
	}
	return fds[0], nil
}

// A SocketKind holds the arguments of [Session.Socket].
type SocketKind struct{ Family, Kind, Protocol int }

// Socket returns a new socket in the session's network namespace, which the caller
// must close. The layers do not bind it. A session of a single call has this only
// with [Options.Sockets] or [Options.Stock].
func (s *Session) Socket(family, kind, protocol int) (int, error) {
	if err := s.Ready(); err != nil {
		return -1, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	wanted := SocketKind{family, kind, protocol}
	if socket, stocked := s.stock[wanted]; stocked && !s.closed {
		delete(s.stock, wanted)
		return socket, nil
	}
	if s.closed || s.keeper == nil {
		return -1, errors.New("the session is closed, or has no way into its network namespace")
	}
	_, fds, err := ask(s.keeper.control, &wire.Errand{Family: family, Kind: kind, Protocol: protocol})
	if err != nil {
		return -1, fmt.Errorf("open a socket in the session: %w", err)
	}
	return fds[0], nil
}

// stockErrands asks the init that founds a session's namespaces for the sockets of [Options.Stock].
func (s *Session) stockErrands() (errands []wire.Errand) {
	if !s.has(Namespaces) {
		return nil
	}
	for _, kind := range s.options.Stock[:min(len(s.options.Stock), wire.MaxStock)] {
		errands = append(errands, wire.Errand(kind))
	}
	return errands
}

// takeStock keeps the sockets at the start of a reply's descriptors, and returns the others.
func (s *Session) takeStock(reply *wire.Reply, fds []int) []int {
	for i, errand := range reply.Stock {
		if s.stock == nil {
			s.stock = map[SocketKind]int{}
		}
		s.stock[SocketKind(errand)] = fds[i]
	}
	return fds[len(reply.Stock):]
}

func (k *keeper) close() {
	if k.control.Close(); k.pidfd >= 0 {
		inside.Stop(k.pidfd)
	}
}

// ask sends a request to a keeper, or to an init that has run no tool yet.
func ask(control wire.Conn, request wire.Message, fds ...int) (reply wire.Reply, received []int, err error) {
	if err = control.Send(request, fds...); err == nil {
		received, err = control.Receive(&reply)
	}
	switch {
	case err != nil:
		err = fmt.Errorf("the cage ended while it was being built: %w", err)
	case reply.Layer != "":
		err = &LayerError{Layer(reply.Layer), errors.New(reply.Failure)}
	case reply.Failure != "":
		err = errors.New(reply.Failure)
	}
	return reply, received, err
}
