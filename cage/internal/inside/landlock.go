package inside

import (
	"fmt"

	"github.com/landlock-lsm/go-landlock/landlock"
	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"

	"github.com/chio-node/chio-node/cage/internal/wire"
	"github.com/chio-node/chio-node/internal/hostpath"
)

// minLandlockABI is the first that lets a file move between directories.
const minLandlockABI = 2

const (
	listRights  landlock.AccessFSSet = ll.AccessFSReadDir
	readRights                       = listRights | ll.AccessFSReadFile | ll.AccessFSExecute
	writeRights                      = readRights | ll.AccessFSWriteFile | ll.AccessFSTruncate | ll.AccessFSRefer |
		ll.AccessFSRemoveDir | ll.AccessFSRemoveFile | ll.AccessFSMakeDir | ll.AccessFSMakeReg | ll.AccessFSMakeSym |
		ll.AccessFSMakeSock | ll.AccessFSMakeFifo | ll.AccessFSResolveUnix
	deviceRights = listRights | ll.AccessFSReadFile | ll.AccessFSWriteFile | ll.AccessFSTruncate | ll.AccessFSIoctlDev
	// fileRights are those that mean something for what is not a directory.
	fileRights = ll.AccessFSReadFile | ll.AccessFSExecute | ll.AccessFSWriteFile | ll.AccessFSTruncate |
		ll.AccessFSIoctlDev | ll.AccessFSResolveUnix
)

// A rule gives rights beneath an open file.
type rule struct {
	fd     int
	rights landlock.AccessFSSet
}

func rightsFor(m *wire.Mount) landlock.AccessFSSet {
	rights := [...]landlock.AccessFSSet{
		wire.Read: readRights, wire.Write: writeRights, wire.Connect: ll.AccessFSResolveUnix, wire.Device: deviceRights,
	}[m.Use]
	if m.Kind == wire.Terminals {
		rights = deviceRights
	}
	if !m.Dir {
		rights &= fileRights
	}
	return rights
}

// LandlockABI returns the kernel's Landlock version, if that is enough.
func LandlockABI() (int, error) {
	abi, err := ll.LandlockGetABIVersion()
	if err != nil {
		return 0, fmt.Errorf("the kernel has no Landlock, or was booted without it: %w", err)
	}
	if abi < minLandlockABI {
		return 0, fmt.Errorf("the kernel has Landlock ABI %d, and ABI %d came with Linux 5.19", abi, minLandlockABI)
	}
	return abi, nil
}

// applyLandlock restricts every thread with one ruleset. It handles files and
// scopes. Landlock's network rights would break a tool's own listeners.
func applyLandlock(rules []rule) error {
	if _, err := LandlockABI(); err != nil {
		return err
	}
	paths := make([]landlock.Rule, len(rules))
	for i, r := range rules {
		paths[i] = landlock.PathAccess(r.rights, hostpath.OfDescriptor(r.fd))
	}
	// Given the check above, best effort only drops the rights of later ABIs.
	config := landlock.Config{HandledAccessFS: landlock.V11.HandledAccessFS, Scoped: landlock.V11.Scoped}
	return config.BestEffort().Restrict(paths...)
}
