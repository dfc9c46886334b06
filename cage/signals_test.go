package cage_test

import (
	"context"
	"fmt"
	"os/exec"
	"testing"
	"time"

	"github.com/chio-node/chio-node/cage"
	"github.com/chio-node/chio-node/cage/internal/inside"
	"github.com/chio-node/chio-node/internal/testhost"
)

func TestLandlockAloneKeepsSignalsIn(t *testing.T) {
	if abi, _ := inside.LandlockABI(); abi < 6 {
		t.Skip("it needs Landlock ABI 6")
	}
	session := open(t, cage.Plan{Without: []cage.Layer{cage.Namespaces, cage.Seccomp, cage.EBPF}}, cage.Options{})
	outsider := exec.CommandContext(t.Context(), "sleep", "600")
	testhost.Must(t, outsider.Start())
	got := shell(t, session, "/", fmt.Sprintf("kill %d; sleep 600 & kill $!; wait $!; echo $?", outsider.Process.Pid))
	expect(t, "the status of the tool's own child", got, "143\n")
	testhost.Must(t, outsider.Process.Kill())
	expect(t, "what ended the outsider", fmt.Sprint(outsider.Wait()), "signal: killed")
}

// Without a pid namespace, a tool can stop the init that keeps its time.
func TestATimeoutHoldsWithoutTheInit(t *testing.T) {
	session := open(t, cage.Plan{Without: []cage.Layer{cage.Namespaces, cage.EBPF}}, cage.Options{})
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	result, err := session.Run(ctx, cage.Call{Argv: []string{"sh", "-c", "kill -STOP $PPID; sleep 1"}, Dir: "/", Timeout: 500 * time.Millisecond})
	testhost.Must(t, err)
	expect(t, "the ending", result.Ending, cage.TimedOut)
}
