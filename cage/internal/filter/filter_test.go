package filter

import (
	"encoding/binary"
	"errors"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// evaluate runs a committed program, or several joined by +, as the kernel would, so that the one for the
// other architecture is tested too.
func evaluate(t *testing.T, file string, arch, call uint32, args [6]uint64) uint32 {
	t.Helper()
	// The prefix for root goes first, so each verdict shows that it leaves other calls alone.
	code, err := programs.ReadFile(rootPrefix + file[strings.LastIndexByte(file, '_'):])
	for part := range strings.SplitSeq(file, "+") {
		more, partErr := programs.ReadFile(part)
		code, err = append(code, more...), errors.Join(err, partErr)
	}
	program := make([]unix.SockFilter, len(code)/unix.SizeofSockFilter)
	if _, decodeErr := binary.Decode(code, binary.LittleEndian, program); err != nil || decodeErr != nil {
		t.Fatal(err, decodeErr)
	}
	data, _ := binary.Append(nil, binary.LittleEndian, struct {
		Call, Arch uint32
		Pointer    uint64
		Args       [6]uint64
	}{call, arch, 0, args})
	var a uint32
	for at := 0; ; at++ {
		i := program[at]
		holds, conditional := map[uint16]bool{
			unix.BPF_JMP | unix.BPF_JEQ: a == i.K, unix.BPF_JMP | unix.BPF_JGT: a > i.K, unix.BPF_JMP | unix.BPF_JGE: a >= i.K,
		}[i.Code]
		switch {
		case conditional && holds:
			at += int(i.Jt)
		case conditional:
			at += int(i.Jf)
		case i.Code == unix.BPF_JMP|unix.BPF_JA:
			at += int(i.K)
		case i.Code == unix.BPF_LD|unix.BPF_ABS:
			a = binary.LittleEndian.Uint32(data[i.K:])
		case i.Code == unix.BPF_ALU|unix.BPF_AND:
			a &= i.K
		case i.Code == unix.BPF_RET:
			return i.K
		default:
			t.Fatalf("unknown instruction %+v", i)
		}
	}
}

func TestPrograms(t *testing.T) {
	const (
		allow, report = unix.SECCOMP_RET_ALLOW, unix.SECCOMP_RET_USER_NOTIF
		absent        = unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)
		noFamily      = unix.SECCOMP_RET_ERRNO | uint32(unix.EAFNOSUPPORT)
	)
	all := func(verdict uint32) [3]uint32 { return [3]uint32{verdict, verdict, verdict} }
	for name, c := range map[string]struct {
		amd64, arm64 uint32
		args         [6]uint64
		want         [3]uint32 // strict, default, debug
	}{
		"read":                {0, 63, [6]uint64{}, all(allow)},
		"a thread":            {56, 220, [6]uint64{unix.CLONE_VM | unix.CLONE_THREAD}, all(allow)},
		"a user namespace":    {56, 220, [6]uint64{unix.CLONE_NEWUSER | 17}, all(report)},
		"mount":               {165, 40, [6]uint64{}, all(report)},
		"clone3":              {435, 435, [6]uint64{}, all(absent)},
		"io_uring_setup":      {425, 425, [6]uint64{}, all(absent)},
		"a call yet to come":  {900, 900, [6]uint64{}, all(absent)},
		"ptrace":              {101, 117, [6]uint64{}, [3]uint32{report, report, allow}},
		"reading registers":   {101, 117, [6]uint64{unix.PTRACE_GETREGSET}, [3]uint32{report, allow, allow}},
		"writing registers":   {101, 117, [6]uint64{unix.PTRACE_SETREGSET}, [3]uint32{report, report, allow}},
		"writing memory":      {101, 117, [6]uint64{unix.PTRACE_POKEDATA}, [3]uint32{report, report, allow}},
		"resuming a tracee":   {101, 117, [6]uint64{unix.PTRACE_SYSCALL}, [3]uint32{report, report, allow}},
		"a file for root":     {260, 54, [6]uint64{0, 0, 0, ^uint64(0)}, all(allow)},
		"a file for another":  {260, 54, [6]uint64{0, 0, 1000, 0}, all(report)},
		"memfd_create":        {319, 279, [6]uint64{}, [3]uint32{absent, allow, allow}},
		"an inet socket":      {41, 198, [6]uint64{unix.AF_INET, unix.SOCK_STREAM}, [3]uint32{noFamily, allow, allow}},
		"a vsock":             {41, 198, [6]uint64{unix.AF_VSOCK}, all(noFamily)},
		"a family in a guise": {41, 198, [6]uint64{unix.AF_VSOCK | 1<<32}, all(noFamily)},
		"TIOCSTI in a guise":  {16, 29, [6]uint64{0, unix.TIOCSTI | 1<<32}, all(report)},
		"a set-uid file":      {257, 56, [6]uint64{0, 0, unix.O_CREAT, 0o4755}, all(report)},
		"an unused mode":      {257, 56, [6]uint64{0, 0, unix.O_RDONLY, 0o4755}, all(allow)},
	} {
		for i, profile := range []string{"strict", "default", "debug"} {
			got := [2]uint32{
				evaluate(t, profile+"_amd64.bpf", unix.AUDIT_ARCH_X86_64, c.amd64, c.args),
				evaluate(t, profile+"_arm64.bpf", unix.AUDIT_ARCH_AARCH64, c.arm64, c.args),
			}
			if got != [2]uint32{c.want[i], c.want[i]} {
				t.Errorf("%s under %s: got %#x, want %#x", name, profile, got, c.want[i])
			}
		}
	}
}

func TestForeignABIsAreKilled(t *testing.T) {
	const x32 = 1 << 30
	for _, profile := range []string{"strict", "default", "debug"} {
		for _, got := range []uint32{
			evaluate(t, profile+"_amd64.bpf", unix.AUDIT_ARCH_I386, 1, [6]uint64{}),
			evaluate(t, profile+"_amd64.bpf", unix.AUDIT_ARCH_X86_64, x32|1, [6]uint64{}),
			evaluate(t, profile+"_arm64.bpf", unix.AUDIT_ARCH_ARM, 1, [6]uint64{}),
		} {
			if got != unix.SECCOMP_RET_KILL_PROCESS {
				t.Errorf("%s: got %#x", profile, got)
			}
		}
	}
}

func TestCreationsGoToTheSupervisor(t *testing.T) {
	const allow, report = unix.SECCOMP_RET_ALLOW, unix.SECCOMP_RET_USER_NOTIF
	for name, c := range map[string]struct {
		amd64, arm64 uint32
		args         [6]uint64
		want         uint32
	}{
		"a new file":      {257, 56, [6]uint64{0, 0, unix.O_CREAT | unix.O_WRONLY, 0o644}, report},
		"a rename":        {316, 276, [6]uint64{}, report},
		"a directory":     {258, 34, [6]uint64{0, 0, 0o2755}, report},
		"a Unix socket":   {42, 203, [6]uint64{0, 0, unix.SizeofSockaddrUnix}, report},
		"an IP address":   {42, 203, [6]uint64{0, 0, unix.SizeofSockaddrInet4}, allow},
		"an old file":     {257, 56, [6]uint64{0, 0, unix.O_RDWR}, allow},
		"an unknown call": {900, 900, [6]uint64{}, unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)},
	} {
		got := [2]uint32{
			evaluate(t, creationPrefix+"_amd64.bpf+default_amd64.bpf", unix.AUDIT_ARCH_X86_64, c.amd64, c.args),
			evaluate(t, creationPrefix+"_arm64.bpf+default_arm64.bpf", unix.AUDIT_ARCH_AARCH64, c.arm64, c.args),
		}
		if got != [2]uint32{c.want, c.want} {
			t.Errorf("%s: got %#x, want %#x", name, got, c.want)
		}
	}
	// Whatever judges names, a set-id mode is refused.
	setID := notice{number: unix.SYS_OPENAT, args: [6]uint64{0, 0, unix.O_CREAT, 0o4755}}
	if _, isCreation := setID.creation(); isCreation {
		t.Error("a set-uid file would be let through")
	}
}
