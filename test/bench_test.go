package test

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/chio-node/chio-node/cage"
	"github.com/chio-node/chio-node/internal/testhost"
)

// medians times the contenders in turn, so that a change in the machine's load
// meets them all alike. The first round warms the caches.
func medians(rounds int, contenders ...func()) []time.Duration {
	times := make([][]time.Duration, len(contenders))
	for round := range rounds + 1 {
		for turn := range contenders {
			i := (turn + round) % len(contenders)
			started := time.Now()
			if contenders[i](); round > 0 {
				times[i] = append(times[i], time.Since(started))
			}
		}
	}
	middle := make([]time.Duration, len(times))
	for i := range times {
		middle[i] = median(times[i])
	}
	return middle
}

func median(times []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(times))[len(times)/2]
}

// report gives a time beside its baseline's.
func report(b *testing.B, measured, baseline time.Duration) {
	b.Helper()
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(measured.Seconds()*1000, "ms")
	b.ReportMetric(baseline.Seconds()*1000, "baseline-ms")
	b.ReportMetric(float64(measured)/float64(baseline), "x-baseline")
}

// running returns a contender that runs a command, as the user if that is not nil.
func (d *desk) running(user *syscall.Credential, argv ...string) func() {
	return func() {
		command := d.command(argv...)
		command.SysProcAttr = &syscall.SysProcAttr{Credential: user}
		testhost.Must(d, command.Run())
	}
}

// bubblewrap returns the contender that is the baseline of a launch.
func (d *desk) bubblewrap(user *syscall.Credential) func() {
	return d.running(user, "bwrap", "--unshare-all", "--die-with-parent", "--new-session", "--ro-bind", "/usr", "/usr", "--symlink", "usr/lib", "/lib",
		"--symlink", "usr/lib64", "/lib64", "--symlink", "usr/bin", "/bin", "--ro-bind", "/etc", "/etc", "--proc", "/proc", "--dev", "/dev",
		"--tmpfs", "/tmp", "--bind", d.root, d.root, "/bin/true")
}

func BenchmarkLaunch(b *testing.B) {
	users := map[string]*syscall.Credential{"rootless": nil}
	if os.Geteuid() == 0 {
		users = map[string]*syscall.Credential{"root": nil, "rootless": {Uid: 65534, Gid: 65534}}
	}
	for _, name := range []string{"root", "rootless"} {
		user, possible := users[name]
		if !possible {
			continue
		}
		b.Run(name, func(b *testing.B) {
			d := newDesk(b)
			if user != nil {
				d.output("chown", "-R", "65534:65534", d.base)
			}
			times := medians(500, d.running(user, chio, "run", "--", "/bin/true"), d.bubblewrap(user))
			report(b, times[0], times[1])
			b.ReportMetric(d.peakMemory(user), "MiB")
		})
	}
}

// peakMemory adds up the peak resident sizes of chio and its init. That counts
// twice the pages of the binary that both have touched.
func (d *desk) peakMemory(user *syscall.Credential) float64 {
	run := d.command(chio, "run", "--", "sh", "-c", "grep VmHWM /proc/1/status; read line")
	run.SysProcAttr = &syscall.SysProcAttr{Credential: user}
	stdin, err := run.StdinPipe()
	testhost.Must(d, err)
	stdout, err := run.StdoutPipe()
	testhost.Must(d, err)
	testhost.Must(d, run.Start())
	var init float64
	_, err = fmt.Fscanf(stdout, "VmHWM: %f", &init)
	testhost.Must(d, err)
	supervisor := d.peakSize(run.Process.Pid)
	_, _ = fmt.Fprintln(stdin)
	testhost.Must(d, run.Wait())
	return (init + supervisor) / 1024
}

// peakSize returns a process's peak resident size in KiB.
func (d *desk) peakSize(pid int) (size float64) {
	_, err := fmt.Sscanf(d.output("grep", "VmHWM", fmt.Sprintf("/proc/%d/status", pid)), "VmHWM: %f", &size)
	testhost.Must(d, err)
	return size
}

func BenchmarkWarmCall(b *testing.B) {
	d := newDesk(b)
	plan := cage.Plan{Grants: []cage.Grant{{Path: d.root, Access: cage.Root}}, Rules: []cage.Rule{{Glob: ".env", Effect: cage.Hide}}, ProtectRepositories: true}
	session, err := cage.Open(b.Context(), plan, cage.Options{})
	testhost.Must(b, err)
	defer session.Close()
	times := medians(3000, func() {
		if result, err := session.Run(b.Context(), cage.Call{Argv: []string{"/bin/true"}, Dir: d.root}); err != nil || result.Ending != cage.Exited {
			b.Fatal(result, err)
		}
	}, func() {
		pid, err := syscall.ForkExec("/bin/true", []string{"true"}, nil)
		testhost.Must(b, err)
		_, _ = syscall.Wait4(pid, nil, 0, nil)
	})
	report(b, times[0], times[1])
}

// build returns a command whose last argument is GOROOT.
func (d *desk) build() []string {
	goroot, err := exec.CommandContext(d.Context(), "go", "env", "GOROOT").Output()
	testhost.Must(d, err)
	return []string{"sh", "-c", `GOCACHE=$PWD/cache CGO_ENABLED=0 $0/bin/go build encoding/json && rm -r cache`, string(goroot[:len(goroot)-1])}
}

// BenchmarkBuild compiles part of Go's standard library afresh. The caged time
// includes the launch.
func BenchmarkBuild(b *testing.B) {
	d := newDesk(b)
	build := d.build()
	times := medians(9, d.running(nil, slices.Concat([]string{chio, "run", "--read", build[3], "--"}, build)...), d.running(nil, build...))
	report(b, times[0], times[1])
	b.ReportMetric(100*float64(times[1])/float64(times[0]), "%-of-speed")
}

// BenchmarkLargeRoot compares what 200,000 files add to a launch with one find over them.
func BenchmarkLargeRoot(b *testing.B) {
	d := newDesk(b)
	large := d.base + "/large"
	for i := range 200000 {
		testhost.Write(b, fmt.Sprintf("%s/package-%d/dir-%d/file-%d.js", large, i/200, i/10, i), "")
	}
	times := medians(21, d.running(nil, chio, "run", "--root", large, "--", "/bin/true"), d.running(nil, chio, "run", "--", "/bin/true"),
		d.running(nil, "find", large, "-name", ".env"))
	report(b, times[0]-times[1], times[2])
}

// BenchmarkNewFiles unpacks an archive of small files, each of which waits for chio. The caged time includes the launch.
func BenchmarkNewFiles(b *testing.B) {
	d := newDesk(b)
	for i := range 10000 {
		testhost.Write(b, fmt.Sprintf("%s/tree/dir-%d/file-%d.js", d.base, i/10, i), "module.exports = 1\n")
	}
	d.output("tar", "-cf", "tree.tar", "-C", d.base, "tree")
	unpack := []string{"sh", "-c", "tar -xf tree.tar && rm -r tree"}
	times := medians(9, d.running(nil, append([]string{chio, "run", "--"}, unpack...)...), d.running(nil, unpack...))
	report(b, times[0], times[1])
}
