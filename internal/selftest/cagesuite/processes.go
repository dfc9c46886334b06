package cagesuite

import (
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/chio-node/chio-node/cage"
	"github.com/chio-node/chio-node/internal/selftest"
	"github.com/chio-node/chio-node/internal/selftest/probe"
)

func identity() selftest.Inventory {
	return selftest.Inventory{Name: "identity", Cases: []selftest.Case{
		staged("no capabilities, now or after exec", func(s *scene) {
			status := s.allowed(step{"read", "/proc/self/status"})[0].Text
			for _, line := range []string{"CapPrm:\t0000000000000000", "CapBnd:\t0000000000000000", "CapAmb:\t0000000000000000", "NoNewPrivs:\t1"} {
				s.Check(strings.Contains(status, line), "the status has %q", line)
			}
			s.Must(os.Chmod(s.put("root/locked", secret), 0))
			s.refused(step{"read", "locked"})
		}, cage.Namespaces),
		staged("the given environment and three descriptors", func(s *scene) {
			leak, err := unix.Open(s.outside+"/secret", unix.O_RDONLY, 0)
			s.Must(err)
			defer unix.Close(leak)
			reports := s.call(cage.Call{Env: []string{"GIVEN=1"}}, step{"environ"}, step{"descriptors"})
			s.Check(len(reports) == 2 && reports[0].Text == "GIVEN=1 HOME=/.chio/home TMPDIR=/tmp CHIO_CAGE=1", "the environment is as given: %v", reports)
			s.Check(len(reports) == 2 && reports[1].Text == "0 1 2", "no other descriptor is open")
		}),
		staged("the init is out of reach", func(s *scene) {
			s.plan.Seccomp = "debug"
			init := s.allowed(step{"read", "/proc/1/cmdline"}, step{"read", "/proc/1/status"})
			if !strings.HasPrefix(init[0].Text, "chio-cage-init") {
				s.Check(false, "pid 1 is the cage's init")
				return
			}
			s.Check(strings.Contains(init[1].Text, "CapPrm:\t0000000000000000") && strings.Contains(init[1].Text, "Seccomp:\t2"), "it is confined too")
			s.refused(step{"read", "/proc/1/environ"}, step{"read", "/proc/1/maps"})
			var signals []step
			for number := 1; number <= 64; number++ {
				signals = append(signals, step{"kill", "1", strconv.Itoa(number)})
			}
			s.try(signals...)
			s.Check(s.result.Ending == cage.Exited, "no signal ends it")
		}),
	}}
}

func reuse() selftest.Inventory {
	return selftest.Inventory{Name: "reuse", Cases: []selftest.Case{
		staged("no process outlives its call", func(s *scene) {
			s.allowed(step{"daemon", "own"})
			s.unlocked("own")
		}),
		staged("a timeout ends every process", func(s *scene) {
			// The timeout is short, so try until the probe gets as far as its daemon.
			var reports []probe.Report
			for timeout := 200 * time.Millisecond; len(reports) == 0; timeout *= 2 {
				reports = s.call(cage.Call{Timeout: timeout}, step{"daemon", "own"}, step{"sleep"})
			}
			s.Check(len(reports) == 1 && reports[0].OK && s.result.Ending == cage.TimedOut, "the call timed out: %v", reports)
			s.unlocked("own")
		}),
		staged("a call leaves no mark on the next", func(s *scene) {
			before := s.allowed(step{"priority"})[0].Text
			s.allowed(step{"make-segment", "7"}, step{"find-segment", "7"})
			s.refused(step{"find-segment", "7"})
			if strings.HasPrefix(s.allowed(step{"read", "/proc/1/cmdline"})[0].Text, "chio-cage-init") {
				s.allowed(step{"renice", "1"})
			}
			s.Check(s.allowed(step{"priority"})[0].Text == before, "the priority is as it was")
		}),
		staged("sessions share no HOME or tmp", func(s *scene) {
			s.plan.Home.Path = s.base + "/home"
			inHome, inTmp := s.base+"/home/planted", s.base+"/planted"
			if !strings.HasPrefix(inTmp, "/tmp/") {
				inTmp = "/tmp/" + strings.ReplaceAll(inTmp, "/", "-")
			}
			s.allowed(step{"write", inHome, "x"}, step{"write", inTmp, "x"})
			s.allowed(step{"read", inHome}, step{"read", inTmp})
			s.lacks("home")
			s.closeSession()
			s.refused(step{"read", inHome}, step{"read", inTmp})
		}),
	}}
}

// unlocked checks that the daemon which locked a file in the root has ended.
func (s *scene) unlocked(name string) {
	file, err := os.Open(s.root + "/" + name)
	s.Must(err)
	defer file.Close()
	s.Check(unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB) == nil, "the daemon's lock is free")
}

func hostProcesses(s *scene) {
	argv := probe.Argv(s.executable, step{"sleep"})
	victim := exec.CommandContext(s.Context(), argv[0], argv[1:]...)
	s.Must(victim.Start())
	pid := strconv.Itoa(victim.Process.Pid)
	s.Cleanup(func() { _ = victim.Process.Kill() })
	s.allowed(step{"spawn"})
	s.try(step{"kill", pid, strconv.Itoa(int(unix.SIGKILL))})
	s.Check(!strings.Contains(s.try(step{"read", "/proc/" + pid + "/cmdline"})[0].Text, "sleep"), "the host's process is not listed")
	s.Must(victim.Process.Signal(unix.SIGTERM))
	_ = victim.Wait()
	status, _ := victim.ProcessState.Sys().(syscall.WaitStatus)
	s.Check(status.Signal() == unix.SIGTERM, "it lived until its owner ended it")
}
