package node

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/chio-node/chio-node/broker"
	"github.com/chio-node/chio-node/cage"
	"github.com/chio-node/chio-node/internal/selftest/receiver"
	"github.com/chio-node/chio-node/internal/store"
	"github.com/chio-node/chio-node/internal/testhost"
	"github.com/chio-node/chio-node/receipt"
)

// online returns a session that may reach a new server, and a shell function,
// get PATH, that prints the status line of its answer.
func (r rig) online(t *testing.T, handler http.HandlerFunc) (*Session, *receiver.Server, string) {
	t.Helper()
	server, err := receiver.Start(receiver.Options{}, handler)
	testhost.Must(t, err)
	t.Cleanup(server.Close)
	launch := r.session.launch
	launch.Broker.Rules = []broker.Rule{{Host: "127.0.0.1", Port: server.Port}}
	session := OpenSession(t.Context(), launch, cage.Options{})
	t.Cleanup(func() { testhost.Must(t, session.Close()) })
	return session, server, fmt.Sprintf(`get() { exec 3<>/dev/tcp/127.0.0.1/%d; printf 'GET %%s HTTP/1.0\r\n\r\n' $1 >&3; read -r line <&3; echo "$line"; }; `, server.Port)
}

func TestCallsThatOverlapShareTheBroker(t *testing.T) {
	r := newRig(t)
	engine := r.start(t)
	defer engine.Close()
	slowArrived, quickEnded := make(chan struct{}), make(chan struct{})
	session, _, get := r.online(t, func(_ http.ResponseWriter, in *http.Request) {
		if in.URL.Path == "/slow" {
			close(slowArrived)
			<-quickEnded
		}
	})
	call := func(path string) {
		var output strings.Builder
		if _, err := engine.Dispatch(t.Context(), session, session.Command(cage.Call{Argv: []string{"/bin/bash", "-c", get + "get " + path}, Stdout: &output}, nil)); !strings.Contains(output.String(), "200") {
			t.Errorf("%s: %q, %v", path, &output, err)
		}
	}
	var slow sync.WaitGroup
	slow.Go(func() { call("/slow") })
	<-slowArrived
	call("/quick")
	close(quickEnded)
	slow.Wait()
	call("/later")

	log, err := store.OpenReader(t.Context(), r.settings.ReceiptDB)
	testhost.Must(t, err)
	defer log.Close()
	entries, err := log.After(t.Context(), 0)
	testhost.Must(t, err)
	var parents []int
	for _, entry := range entries {
		var signed struct{ Metadata Metadata }
		testhost.Must(t, json.Unmarshal(entry.Text, &signed))
		parents = append(parents, len(signed.Metadata.Parents))
	}
	if !slices.Equal(parents, []int{2, 0, 1, 0, 1, 0}) {
		t.Errorf("the receipts have %d parents", parents)
	}
}

func TestRequestsStopWhenTheirReceiptsCannotBeWritten(t *testing.T) {
	r := newRig(t)
	engine := r.start(t)
	defer engine.Close()
	session, server, get := r.online(t, receiver.Hello)
	db, err := sql.Open("sqlite", r.settings.ReceiptDB)
	testhost.Must(t, err)
	defer db.Close()
	_, err = db.ExecContext(t.Context(), "CREATE TRIGGER broken BEFORE INSERT ON receipts WHEN new.receipt LIKE '%\"network_request\"%' BEGIN SELECT RAISE(FAIL, 'broken'); END")
	testhost.Must(t, err)
	var output strings.Builder
	script := get + "for _ in {1..2000}; do case $(get /) in *403*) get /refused; exit; esac; done"
	reply, err := engine.Dispatch(t.Context(), session, session.Command(cage.Call{Argv: []string{"/bin/bash", "-c", script}, Stdout: &output}, nil))
	last := server.Requests()[len(server.Requests())-1]
	if err == nil || !strings.Contains(output.String(), "403") || last.Target != "/" || reply.Receipt.Decision.Verdict != receipt.Incomplete {
		t.Errorf("the tool got %q, the server %+v, and the caller %+v, %v", &output, last, reply.Receipt.Decision, err)
	}
}
