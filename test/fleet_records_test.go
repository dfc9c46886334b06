package test

import (
	"crypto/ed25519"
	"strings"
	"testing"

	"github.com/chio-node/chio-node/internal/fleet"
	"github.com/chio-node/chio-node/internal/store"
	"github.com/chio-node/chio-node/internal/testhost"
	"github.com/chio-node/chio-node/keyring"
)

func TestANodesFindingsAndTrustedEventsAreCollected(t *testing.T) {
	t.Parallel()
	f := newFlock(t, startNATS(t, 1, ""), "", "")
	s := f.add(starterRules)
	s.awaitWatermark()
	await(t, "the finding", func() bool {
		found, err := f.collector.node.NodeFindings(t.Context(), nodeName(0), 0)
		return err == nil && len(found) == 1 && found[0].Finding.ID == s.findings("")[0].ID && len(f.collector.events("")) == 2
	})
	posing := secretRead("posing")
	posing.Attributes["fleet.node"] = posing.Attributes["file.path"]
	s.submit(posing)
	await(t, "the collector's word on another's name", func() bool { return f.seen(0).Refused > 0 || len(f.collector.events("posing")) > 0 })
	if !strings.Contains(f.seen(0).LastRefusal, "fleet.node") {
		t.Fatalf("the collector has %+v", f.collector.events("posing"))
	}

	testhost.Must(t, f.collector.node.configure("tenant: acme\n"+f.keys(nil, "role: collector")))
	testhost.Must(t, f.collector.node.reload())
	s.submit(secretRead("untrusted"))
	if await(t, "the refusal of a producer", func() bool { return f.seen(0).Refused == 2 }); len(f.collector.events("")) != 2 {
		t.Errorf("the collector has %+v", f.collector.events(""))
	}
}

func TestOnlyTheCollectorEmptiesAnOutbox(t *testing.T) {
	t.Parallel()
	f := newFlock(t, startNATS(t, 1, ""), "", "")
	s, bus := f.add(""), f.servers[0].client().Conn()
	testhost.Must(t, f.collector.node.stop())
	shipments, err := bus.SubscribeSync("chio.records." + nodeName(0))
	testhost.Must(t, err)
	s.callTrue(s.open())
	var standing fleet.Standing
	for standing.Held.Receipts == 0 {
		message, err := shipments.NextMsg(patience)
		testhost.Must(t, err)
		shipment, _, _, _ := fleet.Open[fleet.Shipment](message.Data)
		head, _ := keyring.ParseCheckpoint([]byte(shipment.Checkpoint))
		standing = fleet.Standing{Node: shipment.Node, Round: shipment.Round, Held: store.Cursor{Receipts: head.Size}, Root: head.Root}
	}
	genuine, err := store.ReadKey(f.collector.node.dir + "/state/collector.key")
	testhost.Must(t, err)
	// A refusal follows each, to show when the node has read it.
	uncollected := func(key ed25519.PrivateKey, mark string) int64 {
		answer, _ := fleet.Seal(key, standing)
		refusal, _ := fleet.Seal(genuine, fleet.Standing{Node: standing.Node, Round: standing.Round, Refusal: mark})
		for _, sealed := range [][]byte{answer, refusal} {
			testhost.Must(t, bus.Publish("chio.standing."+standing.Node, sealed))
		}
		about, _ := s.node.Fleet(t.Context())
		await(t, "the node to read that", func() bool {
			about, _ = s.node.Fleet(t.Context())
			return strings.Contains(about.Problem, mark)
		})
		return about.Uncollected
	}
	if forged, signed := uncollected(edrKey, "first"), uncollected(genuine, "second"); forged != 1 || signed != 0 {
		t.Errorf("%d wait after a stranger's word, and %d after the collector's", forged, signed)
	}
}
