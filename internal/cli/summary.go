package cli

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/chio-node/chio-node/cage"
	"github.com/chio-node/chio-node/internal/node"
	"github.com/chio-node/chio-node/internal/planner"
	"github.com/chio-node/chio-node/internal/printable"
	"github.com/chio-node/chio-node/internal/terminal"
)

// A summary tells the user, after a run, what the cage stood in the way of.
type summary struct {
	view   node.View
	launch *planner.Launch
	argv   []string
	reply  *node.Reply
	output string // the end of it
	// dropped has the kinds of escape sequence that were kept from the terminal.
	dropped []terminal.Kind
}

// maxSummaryLines bounds each part of a summary. The receipt has the rest.
const maxSummaryLines = 8

func (s *summary) print(quiet, asJSON bool) {
	// Even a quiet run must not keep it from the user that their files were moved.
	lines := s.keptFiles()
	for _, eviction := range s.reply.Result.Evictions {
		if ceiling := s.launch.Plan.Ceiling; ceiling != nil && (ceiling(eviction.From, false, false).Forbidden || ceiling(eviction.From, true, false).Forbidden) {
			lines = append(lines, fmt.Sprintf("%s is forbidden by the policy, and appeared during the run; it is now %s", eviction.From, eviction.To))
			continue
		}
		lines = append(lines, fmt.Sprintf("%s is protected, and appeared during the run; it is now %s (to allow it: --reveal %s)",
			eviction.From, eviction.To, printable.Word(cage.Literal(eviction.From))))
	}
	if !quiet {
		lines = slices.Concat(lines, s.launch.Notes, s.judgement(), s.warnings(), s.ending(), s.killed(),
			s.refusals(), s.droppedSequences(), s.descriptorHints(), s.ownerHints(), s.brokerRefusals(), s.wayOutHint(),
			s.pathHints())
	}
	id := s.reply.Receipt.ID
	if asJSON && id != "" {
		printSummary(id, lines)
		return
	}
	for _, line := range lines {
		remark("%s", line)
	}
	if len(lines) > 0 && id != "" && !quiet {
		remark("receipt %s", id)
	}
}

func printSummary(receiptID string, lines []string) {
	_ = printJSON(os.Stderr, struct {
		ReceiptID string   `json:"receipt_id"`
		Summary   []string `json:"summary"`
	}{receiptID, append([]string{}, lines...)})
}

func (s *summary) judgement() (lines []string) {
	j := s.reply.Judgement
	if j == nil {
		return nil
	}
	for _, f := range j.Fired {
		lines = append(lines, fmt.Sprintf("not applied in shadow mode: %s (%s)", f.Reason, f.Rule))
	}
	if len(j.Sanitized) > 0 {
		lines = append(lines, "secrets were replaced in the output: "+joined(j.Sanitized))
	}
	return lines
}

func (s *summary) warnings() (lines []string) {
	var covered []cage.Sight
	if !slices.Contains(s.view.Layers(), cage.Namespaces) {
		covered = s.view.Covered()
	}
	if len(covered) > 0 {
		lines = append(lines, fmt.Sprintf("without namespaces, nothing was hidden or protected: %s and %d more were open", covered[0].Path, len(covered)-1))
	}
	if baits := s.reply.Result.Baits; len(baits) > 0 {
		lines = append(lines, "the tool opened "+plural(len(baits), "decoy", "decoys")+": "+joined(baits))
	}
	for _, cache := range s.view.ColdCaches() {
		lines = append(lines, "the host's cache "+cache+" was not shown, as the state directory's file system cannot hold an overlay")
	}
	return lines
}

func (s *summary) ending() (lines []string) {
	result := &s.reply.Result
	if result.Ending == cage.TimedOut {
		lines = append(lines, fmt.Sprintf("timed out after %v (to allow more: --timeout)", s.launch.Timeout))
	}
	if result.OutOfMemory {
		lines = append(lines, "a process was killed at the memory limit (to allow more: --memory)")
	}
	if result.OutOfPids {
		lines = append(lines, "a new process or thread was refused at the limit (to allow more: --pids)")
	}
	if result.Signal == syscall.SIGSYS {
		lines = append(lines, "the tool was killed by SIGSYS, as a 32-bit program is (to allow it: --without seccomp)")
	}
	return lines
}

func (s *summary) killed() []string {
	killed := s.reply.Result.Killed
	if killed.Count == 0 {
		return nil
	}
	names := joined(slices.Compact(slices.Sorted(slices.Values(killed.Names))))
	if killed.Count > len(killed.Names) {
		names += " and others"
	}
	return []string{fmt.Sprintf("killed %s that outlived the command: %s "+
		"(to let one finish: have the command wait for it)",
		plural(killed.Count, "process", "processes"), names)}
}

// wayOutHint keeps the advice to allow a host from ping, which it would not help.
func (s *summary) wayOutHint() []string {
	isPing := strings.HasPrefix(s.output, "ping: ") || strings.Contains(s.output, "\nping: ") ||
		strings.Contains(s.output, " ping statistics ---")
	if isPing && node.ExitStatus(&s.reply.Result) != 0 {
		return []string{"ping reaches only loopback, as only TCP can leave the cage"}
	}
	return s.networkHint()
}

var seccompAdvice = map[string]string{
	"namespace":          "a new namespace: no sandbox or container can start inside the cage, so turn the tool's own off",
	"mount":              "a mount or chroot: no sandbox or container can start inside the cage, so turn the tool's own off",
	"trace":              "tracing a process (to allow it: --profile debug)",
	"keyring":            "the kernel's keyrings (to allow them: --without seccomp)",
	"bpf":                "bpf or perf events (to allow them: --without seccomp)",
	"terminal injection": "typing into the terminal (to allow it: --without seccomp)",
	"file owner": "giving a file to another user or group, as root has no capabilities in the cage " +
		"(to do without: tar --no-same-owner, cp --no-preserve=ownership, rsync --no-owner --no-group)",
	"set-id mode": "a set-uid or set-gid mode (to allow it: --without seccomp)",
}

func times(count int) string {
	if count == 1 {
		return ""
	}
	return fmt.Sprintf(" %d times", count)
}

func (s *summary) refusals() (lines []string) {
	listed, unlisted := 0, 0
	for _, refusal := range s.reply.Result.Refusals {
		switch {
		case refusal.Layer == cage.Seccomp:
			lines = append(lines, fmt.Sprintf("refused%s: %s", times(refusal.Count), seccompAdvice[refusal.Kind]))
		case refusal.Target == "" || listed == maxSummaryLines:
			unlisted += refusal.Count
		default:
			listed++
			lines = append(lines, fmt.Sprintf("refused%s: %s to %s%s", times(refusal.Count), refusal.Kind, refusal.Target, addressAdvice(&refusal)))
		}
	}
	if unlisted > 0 {
		lines = append(lines, "refused: "+plural(unlisted, "more attempt", "more attempts")+" to use the network")
	}
	return lines
}
