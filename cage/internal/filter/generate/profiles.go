//go:build generate && cgo

package main

import (
	"slices"
	"strings"

	seccomp "github.com/seccomp/libseccomp-golang"
	"golang.org/x/sys/unix"
)

type rule struct {
	call   string
	action seccomp.ScmpAction
	when   []seccomp.ScmpCondition
}

// programs has the three profiles, the prefix that each gets when root owns the session,
// and the prefix that shows the supervisor the names that tools make and the sockets that they try.
func programs() map[string][]stage {
	ordinarySockets := sockets(unix.AF_UNIX, unix.AF_INET, unix.AF_INET6, unix.AF_NETLINK)
	noTracing := each(tracing, reported)
	return map[string][]stage{
		"default": {
			{leakChecking(), goOn}, {slices.Concat(always(), noTracing, ordinarySockets), goOn},
			only(essential + convenient),
		},
		"debug":           {{slices.Concat(always(), ordinarySockets), goOn}, only(essential + convenient + tracing)},
		"strict":          {{slices.Concat(always(), noTracing, sockets(unix.AF_UNIX)), goOn}, only(essential)},
		"root-prefix":     {{chownsToRoot(), goOn}, {each("chown fchown lchown fchownat", reported), goOn}},
		"creation-prefix": {{slices.Concat(creations(), unixConnections()), goOn}},
	}
}

// only allows the calls that it lists. Any other gets ENOSYS. That includes clone3, openat2 and
// io_uring, whose arguments a filter cannot see: libraries fall back to the older calls on that error.
func only(calls string) stage { return stage{each(calls, seccomp.ActAllow), errno(unix.ENOSYS)} }

// creations hands the supervisor the calls that make a name, all of which each profile
// allows. One with a set-id mode is left to the profile, which refuses it.
func creations() []rule {
	plain := func(mode uint) seccomp.ScmpCondition { return masked(mode, unix.S_ISUID|unix.S_ISGID, 0) }
	return append(each("mkdir mkdirat rename renameat renameat2 link linkat symlink symlinkat", reported),
		rule{"open", reported, []seccomp.ScmpCondition{hasBit(1, unix.O_CREAT), plain(2)}},
		rule{"openat", reported, []seccomp.ScmpCondition{hasBit(2, unix.O_CREAT), plain(3)}},
		rule{"creat", reported, []seccomp.ScmpCondition{plain(1)}},
		rule{"mknod", reported, []seccomp.ScmpCondition{plain(1)}},
		rule{"mknodat", reported, []seccomp.ScmpCondition{plain(2)}},
	)
}

// unixConnections hands the supervisor each connect whose address has not the size of an IP or netlink one.
func unixConnections() (rules []rule) {
	others := []uint64{unix.SizeofSockaddrNetlink, unix.SizeofSockaddrInet4, unix.SizeofSockaddrInet6}
	for size := uint64(4); size <= unix.SizeofSockaddrInet6; size++ {
		if !slices.Contains(others, size) {
			rules = append(rules, rule{"connect", reported, []seccomp.ScmpCondition{compare(2, seccomp.CompareEqual, size)}})
		}
	}
	return append(rules, rule{"connect", reported, []seccomp.ScmpCondition{compare(2, seccomp.CompareGreater, unix.SizeofSockaddrInet6)}})
}

// leakChecking allows what LeakSanitizer, and so AddressSanitizer, does at exit: it stops the program's
// threads and reads their registers. The same check of the kernel's already lets a tool read
// /proc/PID/mem, and these requests can change neither memory nor registers.
func leakChecking() (rules []rule) {
	requests := []uint64{unix.PTRACE_ATTACH, unix.PTRACE_GETREGS, unix.PTRACE_GETREGSET, unix.PTRACE_DETACH}
	for _, request := range requests {
		when := []seccomp.ScmpCondition{compare(0, seccomp.CompareEqual, request)}
		rules = append(rules, rule{"ptrace", seccomp.ActAllow, when})
	}
	return rules
}

// chownsToRoot allows the changes of owner that root can make without a capability.
func chownsToRoot() (rules []rule) {
	const unchanged = 0xffffffff
	for _, call := range []struct {
		name string
		uid  uint // the argument, which the group follows
	}{{"chown", 1}, {"fchown", 1}, {"lchown", 1}, {"fchownat", 2}} {
		for _, ids := range [][2]uint64{{0, 0}, {0, unchanged}, {unchanged, 0}, {unchanged, unchanged}} {
			when := []seccomp.ScmpCondition{is(call.uid, ids[0]), is(call.uid+1, ids[1])}
			rules = append(rules, rule{call.name, seccomp.ActAllow, when})
		}
	}
	return rules
}

// essential is what every profile allows. The cage's init lives within it too.
const essential = `
	read write readv writev pread64 pwrite64 preadv pwritev preadv2 pwritev2 lseek sendfile copy_file_range splice tee
	open openat creat close close_range dup dup2 dup3 fcntl flock ioctl pipe pipe2
	stat lstat fstat newfstatat statx statfs fstatfs access faccessat faccessat2 getdents getdents64 readlink readlinkat
	getxattr lgetxattr fgetxattr listxattr llistxattr flistxattr
	getcwd chdir fchdir mkdir mkdirat rmdir rename renameat renameat2 link linkat symlink symlinkat unlink unlinkat mknod mknodat
	chmod fchmod fchmodat fchmodat2 chown fchown lchown fchownat umask utime utimes futimesat utimensat
	truncate ftruncate fallocate fsync fdatasync sync_file_range fadvise64 readahead
	brk mmap munmap mremap mprotect madvise mincore msync mlock mlock2 munlock membarrier map_shadow_stack
	clone fork vfork execve exit exit_group wait4 waitid unshare prctl arch_prctl prlimit64 getrlimit setrlimit getrusage
	set_tid_address set_robust_list rseq futex futex_waitv futex_wait futex_wake futex_requeue restart_syscall
	getpid getppid gettid getpgid getpgrp getsid setpgid setsid pidfd_open pidfd_send_signal
	getuid geteuid getgid getegid getresuid getresgid getgroups capget capset
	setuid setgid setreuid setregid setresuid setresgid setfsuid setfsgid setgroups
	kill tkill tgkill rt_sigaction rt_sigprocmask rt_sigreturn rt_sigpending rt_sigsuspend rt_sigtimedwait
	rt_sigqueueinfo rt_tgsigqueueinfo sigaltstack signalfd signalfd4 pause alarm
	sched_yield sched_getaffinity sched_setaffinity sched_getparam sched_getscheduler sched_getattr
	sched_get_priority_max sched_get_priority_min sched_rr_get_interval getpriority setpriority ioprio_get getcpu
	time times gettimeofday clock_gettime clock_getres clock_nanosleep nanosleep getitimer setitimer
	timer_create timer_delete timer_gettime timer_settime timer_getoverrun timerfd_create timerfd_gettime timerfd_settime
	poll ppoll select pselect6 epoll_create epoll_create1 epoll_ctl epoll_wait epoll_pwait epoll_pwait2 eventfd eventfd2
	socket socketpair bind listen accept accept4 connect shutdown getsockname getpeername getsockopt setsockopt
	sendto sendmsg sendmmsg recvfrom recvmsg recvmmsg
	uname sysinfo getrandom seccomp landlock_create_ruleset landlock_add_rule landlock_restrict_self`

// convenient is what some everyday tools need, and the strict profile does without.
const convenient = `
	memfd_create execveat personality vmsplice sync syncfs cachestat mlockall munlockall get_robust_list
	setxattr lsetxattr fsetxattr removexattr lremovexattr fremovexattr
	inotify_init inotify_init1 inotify_add_watch inotify_rm_watch
	shmget shmat shmdt shmctl semget semop semtimedop semctl msgget msgsnd msgrcv msgctl
	mq_open mq_unlink mq_timedsend mq_timedreceive mq_notify mq_getsetattr
	io_setup io_destroy io_submit io_cancel io_getevents io_pgetevents
	get_mempolicy set_mempolicy mbind pkey_alloc pkey_free pkey_mprotect
	sched_setparam sched_setscheduler sched_setattr ioprio_set`

const tracing = `
	ptrace process_vm_readv process_vm_writev pidfd_getfd kcmp`

// reported calls go to the supervisor, which refuses them and tells the user.
// The filter package must know the kind of each.
var reported = seccomp.ActNotify

func always() []rule {
	rules := each(`setns mount umount2 pivot_root chroot open_tree move_mount fsopen fsconfig fsmount fspick mount_setattr
		bpf perf_event_open add_key request_key keyctl`, reported)
	add := func(call string, action seccomp.ScmpAction, when ...seccomp.ScmpCondition) {
		rules = append(rules, rule{call, action, when})
	}

	for _, namespace := range []uint64{
		unix.CLONE_NEWNS, unix.CLONE_NEWCGROUP, unix.CLONE_NEWUTS, unix.CLONE_NEWIPC, unix.CLONE_NEWUSER, unix.CLONE_NEWPID, unix.CLONE_NEWNET,
	} {
		add("clone", reported, hasBit(0, namespace))
		add("unshare", reported, hasBit(0, namespace))
	}
	add("unshare", reported, hasBit(0, unix.CLONE_NEWTIME))

	add("ioctl", reported, is(1, unix.TIOCSTI))
	add("ioctl", reported, is(1, unix.TIOCLINUX))

	// The bit that O_TMPFILE adds to O_DIRECTORY.
	const temporary = unix.O_TMPFILE &^ unix.O_DIRECTORY
	for _, bit := range []uint64{unix.S_ISUID, unix.S_ISGID} {
		for _, call := range []string{"chmod", "fchmod", "creat", "mknod"} {
			add(call, reported, hasBit(1, bit))
		}
		for _, call := range []string{"fchmodat", "fchmodat2", "mknodat"} {
			add(call, reported, hasBit(2, bit))
		}
		for _, creating := range []uint64{unix.O_CREAT, temporary} {
			add("open", reported, hasBit(1, creating), hasBit(2, bit))
			add("openat", reported, hasBit(2, creating), hasBit(3, bit))
		}
	}

	// The init's limits would pass to the next call.
	add("prlimit64", errno(unix.EPERM), compare(0, seccomp.CompareNotEqual, 0), compare(2, seccomp.CompareNotEqual, 0))
	// A tool's own listener would outrank ours, and could let reported calls through.
	add("seccomp", errno(unix.EPERM), hasBit(1, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER))
	return rules
}

// sockets refuses every other family, and the odd protocols of these.
func sockets(families ...uint64) []rule {
	var rules []rule
	refuse := func(call string, code unix.Errno, when ...seccomp.ScmpCondition) {
		rules = append(rules, rule{call, errno(code), when})
	}
	refuse("socketpair", unix.EAFNOSUPPORT, compare(0, seccomp.CompareNotEqual, unix.AF_UNIX))
	refuse("socket", unix.EAFNOSUPPORT, compare(0, seccomp.CompareGreater, slices.Max(families)))
	for family := range slices.Max(families) + 1 {
		is0 := compare(0, seccomp.CompareEqual, family)
		switch {
		case !slices.Contains(families, family):
			refuse("socket", unix.EAFNOSUPPORT, is0)
		case family == unix.AF_NETLINK:
			refuse("socket", unix.EPROTONOSUPPORT, is0, compare(2, seccomp.CompareNotEqual, unix.NETLINK_ROUTE))
		case family != unix.AF_UNIX:
			for _, protocol := range []uint64{unix.IPPROTO_DCCP, unix.IPPROTO_L2TP, unix.IPPROTO_SCTP, unix.IPPROTO_UDPLITE, unix.IPPROTO_SMC} {
				refuse("socket", unix.EPROTONOSUPPORT, is0, is(2, protocol))
			}
			// These two types choose SCTP and DCCP when no protocol is given.
			for _, kind := range []uint64{unix.SOCK_SEQPACKET, unix.SOCK_DCCP} {
				refuse("socket", unix.EPROTONOSUPPORT, is0, masked(1, 0xf, kind))
			}
		}
	}
	return rules
}

func each(calls string, action seccomp.ScmpAction) (rules []rule) {
	for call := range strings.FieldsSeq(calls) {
		rules = append(rules, rule{call: call, action: action})
	}
	return rules
}

func errno(code unix.Errno) seccomp.ScmpAction {
	return seccomp.ActErrno.SetReturnCode(int16(code))
}

func compare(argument uint, op seccomp.ScmpCompareOp, value uint64) seccomp.ScmpCondition {
	return seccomp.ScmpCondition{Argument: argument, Op: op, Operand1: value}
}

func masked(argument uint, mask, value uint64) seccomp.ScmpCondition {
	return seccomp.ScmpCondition{Argument: argument, Op: seccomp.CompareMaskedEqual, Operand1: mask, Operand2: value}
}

func hasBit(argument uint, bit uint64) seccomp.ScmpCondition { return masked(argument, bit, bit) }

// is compares as the kernel does with an int, whatever the upper half holds.
func is(argument uint, value uint64) seccomp.ScmpCondition {
	return masked(argument, 0xffffffff, value)
}
