package test

import (
	"fmt"
	"net"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/chio-node/chio-node/internal/testhost"
)

// litewitness starts torchwood's witness of some logs, with its key in an SSH agent.
func (d *desk) litewitness(logs string) *cosigner {
	d.Helper()
	tools := os.Getenv("CHIO_TEST_TORCHWOOD")
	if tools == "" {
		d.Skip("CHIO_TEST_TORCHWOOD names no directory with litewitness and witnessctl")
	}
	testhost.NeedPrograms(d, "ssh-agent", "ssh-add", "ssh-keygen", "curl")
	start := func(log string, argv ...string) {
		file, err := os.Create(log)
		testhost.Must(d, err)
		defer file.Close()
		process := d.command(argv...)
		process.Stdout, process.Stderr = file, file
		testhost.Must(d, process.Start())
		d.Cleanup(func() { _, _ = process.Process.Kill(), process.Wait() })
	}
	db, agent := "-db="+d.base+"/witness.db", d.base+"/agent"
	start(d.base+"/agent.log", "ssh-agent", "-D", "-a", agent)
	d.output("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "key")
	await(d, "the agent", func() bool { return d.command("env", "SSH_AUTH_SOCK="+agent, "ssh-add", "key").Run() == nil })
	for key := range strings.FieldsSeq(logs) {
		origin, _, _ := strings.Cut(key, "+")
		d.output(tools+"/witnessctl", "add-log", db, "-origin", origin)
		d.output(tools+"/witnessctl", "add-key", db, "-origin", origin, "-key", key)
	}
	free, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	testhost.Must(d, err)
	w := &cosigner{dir: d.base, address: free.Addr().String()}
	testhost.Must(d, free.Close())
	start(w.dir+"/log", tools+"/litewitness", db, "-name", "witness.example.test", "-listen", w.address, "-ssh-agent", agent,
		"-key", strings.Fields(d.output("ssh-keygen", "-l", "-f", "key"))[1])
	await(d, "litewitness", func() bool {
		w.key = regexp.MustCompile(`witness\.example\.test\+[\w+/]+`).FindString(w.log())
		return w.key != "" && d.command("curl", "-s", "http://"+w.address).Run() == nil
	})
	return w
}

func TestAnotherWitness(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	genesis, theirs, ours := strings.TrimSpace(d.output(chio, "key", "public")), d.litewitness(d.output(chio, "witness", "logs")), d.witnessed()
	both := "--config=" + testhost.Write(t, d.base+"/both.yaml", witnessKeys(theirs.entry()+", "+ours.entry()))
	alone := "--config=" + testhost.Write(t, d.base+"/alone.yaml", witnessKeys(theirs.entry()))
	d.output(chio, both, "witness", "sync") // of an empty log
	for i := range 3 {
		d.output(chio, "backup", fmt.Sprint(i, ".tar"))
		d.output(chio, "run", "--", "true")
		d.output(chio, both, "key", "rotate")
	}
	d.output(chio, both, "receipt", "export", "--output", "bundle")
	if output := d.output(chio, "receipt", "verify", "bundle", "--genesis-key", genesis, "--witness", theirs.key, "--witness", ours.key); !strings.Contains(output, "witnessed: 3 receipts") {
		t.Error(output)
	}
	d.output(chio, "--state-dir=older", "restore", "2.tar")
	for _, refusal := range []string{"rollback", "split view", "split view"} { // as it is shorter, as long, and longer
		if output, err := d.command(chio, alone, "--state-dir=older", "receipt", "verify").CombinedOutput(); err == nil || !strings.Contains(string(output), refusal) {
			t.Errorf("an older copy is no %s: %v\n%s", refusal, err, output)
		}
		d.output(chio, "--state-dir=older", "run", "--", "echo", "forked")
	}
	d.output(chio, alone, "receipt", "verify")
}
