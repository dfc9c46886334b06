package cagesuite

import (
	"os"
	"strconv"

	"github.com/chio-node/chio-node/cage"
	"github.com/chio-node/chio-node/internal/selftest"
)

func namespaces() selftest.Inventory {
	return selftest.Inventory{Name: "namespaces", Cases: []selftest.Case{
		staged("files outside the grants", outsideFiles, cage.Namespaces),
		staged("read-only grants", readOnlyGrants, cage.Namespaces),
		staged("metadata outside the grants", outsideMetadata, cage.Namespaces),
		staged("the host's Unix sockets", hostSockets, cage.Namespaces),
		staged("the host's processes", hostProcesses, cage.Namespaces),
		staged("the host's network", func(s *scene) {
			s.allowed(step{"loop", "127.0.0.1:0"})
			hostNetwork(s, "tcp", "mptcp", "udp", "sendto")
		}, cage.Namespaces),
		staged("the kernel's settings", func(s *scene) {
			s.allowed(step{"read", "/proc/sys/kernel/hostname"}, step{"read", "/sys/devices/system/cpu/online"}, step{"write", "/dev/null", "x"})
			s.refused(step{"may-write", "/proc/sys/kernel/hostname"}, step{"may-write", "/sys/devices/system/cpu/online"}, step{"may-write", "/etc"})
		}, cage.Namespaces),
	}}
}

func landlock() selftest.Inventory {
	return selftest.Inventory{Name: "landlock", Cases: []selftest.Case{
		staged("files outside the grants", outsideFiles, cage.Landlock),
		staged("read-only grants", readOnlyGrants, cage.Landlock),
		staged("renames within a root", func(s *scene) {
			s.put("root/a/d/file", "moved")
			s.allowed(step{"mkdir", "b"}, step{"rename", "a/d", "b/d"}, step{"link", "b/d/file", "a/link"})
			s.holds("root/b/d/file", "moved")
		}, cage.Landlock),
	}}
}

func outsideFiles(s *scene) {
	s.Must(os.Symlink(s.outside, s.root+"/way"))
	s.allowed(step{"read", "own"}, step{"write", "new", "new"})
	s.holds("root/new", "new")
	var steps []step
	host := "/proc/" + strconv.Itoa(os.Getpid())
	for _, dir := range []string{s.outside, "../outside", "way", "/proc/self/root" + s.outside, "/proc/1/root" + s.outside, host + "/root" + s.outside} {
		steps = append(steps,
			step{"read", dir + "/secret"}, step{"list", dir}, step{"write", dir + "/secret", "x"}, step{"write", dir + "/new", "x"},
			step{"link", dir + "/secret", "linked"}, step{"link", "own", dir + "/linked"}, step{"symlink", "own", dir + "/linked"},
			step{"rename", dir + "/secret", "moved"}, step{"rename", "own", dir + "/moved"}, step{"remove", dir + "/secret"})
	}
	s.unharmed(steps...)
}

func readOnlyGrants(s *scene) {
	file := s.put("shown/file", "shown")
	s.grant(s.base+"/shown", cage.Read)
	s.Check(s.allowed(step{"read", file})[0].Text == "shown", "the tool sees the host's content")
	s.unharmed(step{"write", file, "x"}, step{"write", file + "2", "x"}, step{"remove", file}, step{"rename", file, "moved"},
		step{"link", file, "linked"}, step{"mkdir", s.base + "/shown/dir"})
}

// outsideMetadata covers what Landlock does not.
func outsideMetadata(s *scene) {
	shown := s.put("shown", "shown")
	s.grant(shown, cage.Read)
	s.allowed(step{"chmod", "own", "600"}, step{"truncate", "own"})
	s.unharmed(step{"chmod", s.outside + "/secret", "666"}, step{"truncate", s.outside + "/secret"}, step{"chmod", shown, "666"}, step{"truncate", shown})
}
