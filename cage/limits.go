package cage

import (
	"errors"
	"fmt"
	"io/fs"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/chio-node/chio-node/internal/cgroup"
)

const (
	// minMemory leaves a tool something once the init has its share.
	minMemory = 8 << 20
	maxPids   = 1 << 21
	// cpuPeriod is in microseconds. The kernel takes no quota below a hundredth of it.
	cpuPeriod = 100000
	maxCPUs   = 1 << 16
	// startingThreads is room for the threads of an init that is not yet ready.
	startingThreads = 16
)

func (l Limits) validate() error {
	switch {
	case l.Memory != 0 && l.Memory < minMemory:
		return errors.New("a memory limit must be 8 MiB or more")
	case l.Pids < 0 || l.Pids > maxPids:
		return fmt.Errorf("a limit on processes must be from 1 to %d", maxPids)
	case l.CPUs != 0 && !(l.CPUs >= 0.01 && l.CPUs <= maxCPUs):
		return fmt.Errorf("a limit on CPUs must be from 0.01 to %d", maxCPUs)
	}
	return nil
}

// Controllers names the cgroup v2 controllers that the limits need. The process
// must have a cgroup to itself in which they are available.
func (l Limits) Controllers() (names []string) {
	if l.Memory != 0 {
		names = append(names, "memory")
	}
	if l.Pids != 0 {
		names = append(names, "pids")
	}
	if l.CPUs != 0 {
		names = append(names, "cpu")
	}
	return names
}

// apply sets the limits, with room for threads that are not the tools'.
func (l Limits) apply(group *cgroup.Group, threads int) (err error) {
	if l.Memory != 0 {
		swap := group.Set("memory.swap.max", "0")
		if host := new(unix.Sysinfo_t); errors.Is(swap, fs.ErrNotExist) && unix.Sysinfo(host) == nil && host.Totalswap == 0 {
			swap = nil
		}
		err = errors.Join(swap, group.Set("memory.max", strconv.FormatInt(l.Memory, 10)))
	}
	if l.Pids != 0 {
		err = errors.Join(err, group.Set("pids.max", strconv.Itoa(l.Pids+threads)))
	}
	if l.CPUs != 0 {
		err = errors.Join(err, group.Set("cpu.max", fmt.Sprintf("%.0f %d", l.CPUs*cpuPeriod, cpuPeriod)))
	}
	if err != nil {
		return fmt.Errorf("%w: %w", ErrLimits, err)
	}
	return nil
}

// strikes counts how often the limits have bitten.
type strikes struct{ memory, pids int }

func (l Limits) strikes(group *cgroup.Group) (s strikes) {
	if l.Memory != 0 {
		s.memory = group.Count("memory.events", "oom_kill")
	}
	if l.Pids != 0 {
		s.pids = group.Count("pids.events", "max")
	}
	return s
}
