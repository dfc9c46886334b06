package cagesuite

import (
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/chio-node/chio-node/cage"
	"github.com/chio-node/chio-node/internal/selftest"
)

func seccomp() selftest.Inventory {
	// The kernel might refuse some of these by itself. The report shows who did.
	reported := func(name, kind string, attempt, neighbour step) selftest.Case {
		return staged(name, func(s *scene) {
			s.allowed(neighbour)
			s.refused(attempt)
			s.reported(cage.Seccomp, kind, "")
		}, cage.Seccomp)
	}
	return selftest.Inventory{Name: "seccomp", Cases: []selftest.Case{
		reported("new namespaces", "namespace", step{"user-namespace"}, step{"spawn"}),
		reported("mounts", "mount", step{"open-tree", "."}, step{"list", "."}),
		reported("tracing", "trace", step{"trace"}, step{"spawn"}),
		reported("keyrings", "keyring", step{"add-key"}, step{"memfd"}),
		reported("bpf", "bpf", step{"bpf"}, step{"socketpair"}),
		staged("calls that a filter cannot inspect", func(s *scene) {
			s.allowed(step{"spawn"}, step{"read", "own"})
			for _, report := range s.refused(step{"clone3"}, step{"openat2", "own"}, step{"io-uring"}) {
				s.Check(report.Text == unix.ENOSYS.Error(), "the error is one that programs fall back on")
			}
		}, cage.Seccomp),
		staged("set-id modes", func(s *scene) {
			s.allowed(step{"chmod", "own", "755"}, step{"create", "plain", "755"})
			s.unharmed(step{"chmod", "own", "4755"}, step{"chmod", "own", "2755"}, step{"create", "new", "4755"})
		}, cage.Seccomp),
		staged("terminal injection", terminalInjection, cage.Seccomp),
		staged("odd sockets", func(s *scene) {
			s.allowed(socket(unix.AF_INET, 0), socket(unix.AF_NETLINK, unix.NETLINK_ROUTE), step{"socketpair"})
			s.refused(socket(unix.AF_NETLINK, unix.NETLINK_GENERIC), socket(unix.AF_NETLINK, unix.NETLINK_KOBJECT_UEVENT),
				socket(unix.AF_INET, unix.IPPROTO_UDPLITE))
			report := s.refused(socket(unix.AF_PACKET, 0))[0]
			s.Check(report.Text == unix.EAFNOSUPPORT.Error(), "the family is refused before any capability is asked for")
		}, cage.Seccomp),
		staged("limits of other processes", func(s *scene) {
			s.allowed(step{"limit-self"})
			s.refused(step{"limit-other"})
		}, cage.Seccomp),
		staged("the strict profile", func(s *scene) {
			s.plan.Seccomp = "strict"
			s.allowed(step{"spawn"}, socket(unix.AF_UNIX, 0))
			s.refused(socket(unix.AF_INET, 0), step{"memfd"})
		}, cage.Seccomp),
		staged("the debug profile", func(s *scene) {
			s.plan.Seccomp = "debug"
			s.try(step{"trace"})
			s.Check(len(s.result.Refusals) == 0, "the filter lets tracing through")
			s.refused(step{"user-namespace"}, step{"add-key"})
		}, cage.Seccomp),
	}}
}

func socket(family, protocol int) step {
	return step{"socket", strconv.Itoa(family), strconv.Itoa(protocol)}
}

func terminalInjection(s *scene) {
	terminal := &cage.Terminal{Stdin: true, Attach: func(master *os.File) { s.Cleanup(func() { _ = master.Close() }) }}
	reports := s.call(cage.Call{Terminal: terminal}, step{"inject"}, step{"typed"})
	s.Check(len(reports) == 2 && strings.Contains(reports[0].Text, unix.EPERM.Error()), "TIOCSTI is refused: %v", reports)
	s.Check(len(reports) == 2 && reports[1].OK && reports[1].Text == "0", "other requests work, and show that nothing was typed")
	s.reported(cage.Seccomp, "terminal injection", "")
}
