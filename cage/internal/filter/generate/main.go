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
	for name, stages := range programs() {
		for goarch, arch := range map[string]seccomp.ScmpArch{"amd64": seccomp.ArchAMD64, "arm64": seccomp.ArchARM64} {
			program, err := link(arch, stages)
			if err == nil {
				err = os.WriteFile(name+"_"+goarch+".bpf", program, 0o644)
			}
			if err != nil {
				log.Fatalf("%s for %s: %v", name, goarch, err)
			}
		}
	}
}

// A stage is one libseccomp filter. A program has several, because one filter cannot say
// "allow this call unless an argument is such", nor "refuse it unless an argument is such".
type stage struct {
	rules     []rule
	otherwise seccomp.ScmpAction
}

// goOn is the action that leaves a call to the next stage. No program returns it.
var goOn = seccomp.ActLog

func link(arch seccomp.ScmpArch, stages []stage) ([]byte, error) {
	var program []unix.SockFilter
	for _, s := range stages {
		code, err := compile(arch, s.otherwise, s.rules)
		if err != nil {
			return nil, err
		}
		for i, instruction := range code {
			if instruction.Code == unix.BPF_RET|unix.BPF_K && instruction.K == unix.SECCOMP_RET_LOG {
				code[i] = unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JA, K: uint32(len(code) - i - 1)}
			}
		}
		program = append(program, code...)
	}
	return binary.Append(nil, binary.LittleEndian, program)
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
