package receipt

import (
	"bytes"
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"strings"
	"testing"
)

var (
	testKey    = ed25519.NewKeyFromSeed(bytes.Repeat([]byte{1}, ed25519.SeedSize))
	testPublic = ed25519.PublicKey(testKey[ed25519.SeedSize:])
)

func signed(t testing.TB, change func(*Receipt)) (Receipt, string) {
	t.Helper()
	action, err := NewAction(json.RawMessage(`{"argv": ["ls", "<é>"], "n": 18446744073709551615}`))
	if err != nil {
		t.Fatal(err)
	}
	r := Receipt{
		Timestamp: 1, ToolName: "run_command", Action: action, Kind: MediatedDecision,
		Decision: &Decision{Verdict: Allow}, ToolOrigin: CallerExecuted, RedactionMode: NotRedacted,
		Evidence: []Evidence{{GuardName: "cage", Verdict: true}},
	}
	change(&r)
	if r, err = Sign(r, testKey); err != nil {
		t.Fatal(err)
	}
	text, err := r.Marshal()
	if err != nil {
		t.Fatal(err)
	}
	return r, string(text)
}

func check(text string) error {
	r, err := Parse([]byte(text))
	if err != nil {
		return err
	}
	return r.Verify(testPublic)
}

func TestEachVerdictHasItsOwnMembers(t *testing.T) {
	for want, decision := range map[string]Decision{
		`{"verdict":"allow"}`:                        {Verdict: Allow},
		`{"guard":"","reason":"r","verdict":"deny"}`: {Verdict: Deny, Reason: "r"},
		`{"reason":"r","verdict":"cancelled"}`:       {Verdict: Cancelled, Reason: "r"},
		`{"reason":"","verdict":"incomplete"}`:       {Verdict: Incomplete},
	} {
		_, text := signed(t, func(r *Receipt) { r.Decision = &decision })
		if err := check(text); err != nil || !strings.Contains(text, `"decision":`+want) {
			t.Errorf("want %s, got %s, %v", want, text, err)
		}
	}
}

func TestProvisionalIDBecomesTheNonce(t *testing.T) {
	for metadata, want := range map[string]string{
		``:                                       `{"chio_receipt_signing_nonce":"n"}`,
		`[1]`:                                    `{"chio_receipt_signing_nonce":"n","original_metadata":[1]}`,
		`{"a":1,"chio_receipt_signing_nonce":0}`: `{"a":1,"chio_receipt_signing_nonce":"n"}`,
	} {
		r, text := signed(t, func(r *Receipt) { r.ID, r.Metadata = " n ", json.RawMessage(metadata) })
		if err := check(text); err != nil || string(r.Metadata) != want {
			t.Errorf("%s became %s, %v", metadata, r.Metadata, err)
		}
	}
}

func TestEquivalentSpellingsVerify(t *testing.T) {
	r, text := signed(t, func(*Receipt) {})
	for _, edit := range [][2]string{
		{r.KernelKey, "0x" + strings.ToUpper(r.KernelKey)},
		{r.Signature, strings.ToUpper(r.Signature)},
		{`"id":`, "\"algorithm\": \"ed25519\",\r\n\"id\":"},
		{`"id":`, `"metadata":null,"tenant_id":null,"actor_chain":[],"id":`},
	} {
		if err := check(strings.Replace(text, edit[0], edit[1], 1)); err != nil {
			t.Errorf("%s: %v", edit[1], err)
		}
	}
}

func TestUnsignedMembersAreRefused(t *testing.T) {
	_, text := signed(t, func(*Receipt) {})
	for _, edit := range [][3]string{
		{`"id":`, `"approved_by":"root","id":`, "approved_by"},
		{`"id":`, `"bbs_signature":"00","id":`, "bbs_signature"},
		{`"id":`, `"Tool_Name":"other","id":`, "Tool_Name"},
		{`"id":`, `"tool_name":"other","id":`, "repeats"},
		{`"verdict":"allow"`, `"verdict":"allow","reason":"x"`, "decision.reason"},
		{`"guard_name"`, `"note":1,"guard_name"`, "evidence.0.note"},
		{`"policy_hash":"",`, ``, "policy_hash"},
	} {
		if err := check(strings.Replace(text, edit[0], edit[1], 1)); err == nil || !strings.Contains(err.Error(), edit[2]) {
			t.Errorf("%s: got %v, want an error about %s", edit[1], err, edit[2])
		}
	}
}

func TestOnlyTheKernelKeySignsAndVerifies(t *testing.T) {
	r, _ := signed(t, func(*Receipt) {})
	other := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	if err := r.Verify(ed25519.PublicKey(other[ed25519.SeedSize:])); !errors.Is(err, ErrUntrusted) {
		t.Errorf("verified with another key: %v", err)
	}
	if _, err := Sign(r, other); err == nil {
		t.Error("signed with a key that is not the kernel key")
	}
}

func TestAnyChangedByteIsCaught(t *testing.T) {
	_, text := signed(t, func(r *Receipt) { r.ID = "nonce" })
	random := rand.New(rand.NewPCG(1, 1))
	for range 2000 {
		changed := []byte(text)
		changed[random.IntN(len(changed))] ^= byte(1 + random.IntN(255))
		if !strings.EqualFold(string(changed), text) && check(string(changed)) == nil {
			t.Fatalf("verified: %s", changed)
		}
	}
}

func FuzzParse(f *testing.F) {
	original, text := signed(f, func(*Receipt) {})
	f.Add(text)
	f.Fuzz(func(t *testing.T, text string) {
		if r, err := Parse([]byte(text)); err == nil && r.Verify(testPublic) == nil && r.ID != original.ID {
			t.Fatalf("verified a receipt that was never signed: %s", text)
		}
	})
}
