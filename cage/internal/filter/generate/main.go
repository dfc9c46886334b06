//go:build generate && cgo

// Command generate compiles the seccomp profiles with libseccomp, and writes
// them to the current directory.
package main

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"log"
	"os"

	seccomp "github.com/seccomp/libseccomp-golang"
	"golang.org/x/sys/unix"
)

func main() {
	for name, p := range profiles() {
		for goarch, arch := range map[string]seccomp.ScmpArch{"amd64": seccomp.ArchAMD64, "arm64": seccomp.ArchARM64} {
			program, err := p.compile(arch)
			if err == nil {
				err = os.WriteFile(name+"_"+goarch+".bpf", program, 0o644)
			}
			if err != nil {
				log.Fatalf("%s for %s: %v", name, goarch, err)
			}
		}
	}
}

// compile makes two programs, because one libseccomp filter cannot say "allow
// this call unless an argument is such". What the refusals let through falls
// on into the allow-list.
func (p profile) compile(arch seccomp.ScmpArch) ([]byte, error) {
	refusals, err := compile(arch, seccomp.ActAllow, p.refused)
	if err != nil {
		return nil, err
	}
	allowList, err := compile(arch, errno(unix.ENOSYS), each(p.allowed, seccomp.ActAllow))
	if err != nil {
		return nil, err
	}
	for i, instruction := range refusals {
		if instruction.Code == unix.BPF_RET|unix.BPF_K && instruction.K == unix.SECCOMP_RET_ALLOW {
			refusals[i] = unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JA, K: uint32(len(refusals) - i - 1)}
		}
	}
	return binary.Append(nil, binary.LittleEndian, append(refusals, allowList...))
}

// binaryTree makes a program quick to load too, since the kernel then tries it on
// every call's number to see which it can cache.
const binaryTree = 2

func compile(arch seccomp.ScmpArch, otherwise seccomp.ScmpAction, rules []rule) ([]unix.SockFilter, error) {
	filter, err := seccomp.NewFilter(otherwise)
	if err != nil {
		return nil, err
	}
	defer filter.Release()
	if err := errors.Join(filter.RemoveArch(seccomp.ArchNative), filter.AddArch(arch), filter.SetBadArchAction(seccomp.ActKillProcess),
		filter.SetOptimize(binaryTree)); err != nil {
		return nil, err
	}
	for _, r := range rules {
		if number, err := seccomp.GetSyscallFromNameByArch(r.call, arch); err != nil {
			return nil, fmt.Errorf("%s: %w", r.call, err)
		} else if number < 0 {
			continue // this architecture has no such call
		}
		number, err := seccomp.GetSyscallFromName(r.call)
		if err == nil {
			err = filter.AddRuleConditional(number, r.action, r.when)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", r.call, err)
		}
	}
	return export(filter)
}

func export(filter *seccomp.ScmpFilter) ([]unix.SockFilter, error) {
	file, err := os.CreateTemp("", "filter")
	if err != nil {
		return nil, err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	if err := filter.ExportBPF(file); err != nil {
		return nil, err
	}
	size, err := file.Seek(0, io.SeekCurrent)
	if err != nil {
		return nil, err
	}
	program := make([]unix.SockFilter, size/unix.SizeofSockFilter)
	return program, binary.Read(io.NewSectionReader(file, 0, size), binary.LittleEndian, program)
}
