package capability

import (
	"bytes"
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/chio-node/chio-node/internal/canonical"
	"github.com/chio-node/chio-node/internal/testhost"
)

var (
	issuer, alice, bob = key(1), key(2), key(3)
	now                = time.Unix(1_800_000_000, 0)
	verifier           = Verifier{Issuers: []Key{KeyOf(issuer)}}
	readCall           = Call{Server: "files", Tool: "read", Arguments: []byte(`{"path":"/w/a"}`)}
)

func key(seed byte) ed25519.PrivateKey {
	return ed25519.NewKeyFromSeed(bytes.Repeat([]byte{seed}, ed25519.SeedSize))
}

func scopeOf(tools ...string) (s Scope) {
	for _, tool := range tools {
		s.Grants = append(s.Grants, Grant{Server: "files", Tool: tool, Operations: []Operation{Invoke, Delegating}})
	}
	return s
}

func issued(t testing.TB, scope Scope) Token {
	t.Helper()
	token, err := Issue(issuer, KeyOf(alice), scope, now, now.Add(time.Hour))
	testhost.Must(t, err)
	return token
}

// resigned is what a faulty issuer could make of a token.
func resigned(token Token, change func(*Token)) Token {
	token.Signature = ""
	change(&token)
	token.Signature, _ = sign(issuer, token)
	return token
}

func TestVerify(t *testing.T) {
	parent := issued(t, scopeOf("read", "write"))
	child, err := Delegate(parent, alice, issuer, Delegation{To: KeyOf(bob), Scope: scopeOf("read"), Until: now.Add(time.Minute)}, now)
	testhost.Must(t, err)
	revoking := func(revoked string) Verifier {
		return Verifier{Issuers: verifier.Issuers, Revoked: func(id string) (bool, error) { return id == revoked, nil }}
	}
	broken := errors.New("the store is gone")
	edited, shouted := parent, parent
	edited.Scope, shouted.Subject = scopeOf("*"), "0x"+Key(strings.ToUpper(string(parent.Subject)))
	for name, c := range map[string]struct {
		verifier Verifier
		token    Token
		caller   ed25519.PrivateKey
		after    time.Duration
		want     error
	}{
		"fresh":            {verifier, parent, alice, 0, nil},
		"delegated":        {verifier, child, bob, 0, nil},
		"key in capitals":  {verifier, shouted, alice, 0, nil},
		"without a schema": {verifier, resigned(parent, func(t *Token) { t.Schema = "" }), alice, 0, nil},
		"child revoked":    {revoking(child.ID), parent, alice, 0, nil},
		"no issuers":       {Verifier{}, parent, alice, 0, ErrUntrusted},
		"edited":           {verifier, edited, alice, 0, ErrSignature},
		"early":            {verifier, parent, alice, -time.Second, ErrNotYetValid},
		"late":             {verifier, child, bob, time.Minute, ErrExpired},
		"stolen":           {verifier, parent, bob, 0, ErrSubject},
		"revoked":          {revoking(parent.ID), parent, alice, 0, ErrRevoked},
		"ancestor revoked": {revoking(parent.ID), child, bob, 0, ErrRevoked},
		"no revocations":   {Verifier{Issuers: verifier.Issuers, Revoked: func(string) (bool, error) { return false, broken }}, parent, alice, 0, broken},
		"another's chain":  {verifier, resigned(child, func(t *Token) { t.Subject = KeyOf(alice) }), alice, 0, ErrDelegation},
		"tool put back":    {verifier, resigned(child, func(t *Token) { t.Scope = parent.Scope }), bob, 0, ErrDelegation},
		"life put back":    {verifier, resigned(child, func(t *Token) { t.ExpiresAt = parent.ExpiresAt }), bob, 0, ErrDelegation},
		"steps, no proof":  {verifier, resigned(child, func(t *Token) { t.Attenuations = t.Chain[0].Attenuations }), bob, 0, ErrDelegation},
	} {
		if err := c.verifier.Verify(c.token, KeyOf(c.caller), now.Add(c.after)); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
	caveated := resigned(parent, func(t *Token) { t.Caveats = []json.RawMessage{[]byte(`{}`)} })
	if err := verifier.Verify(caveated, KeyOf(alice), now); err == nil || !strings.Contains(err.Error(), "caveats") {
		t.Errorf("a token with caveats: %v", err)
	}
}

func TestSubsetProof(t *testing.T) {
	root := scopeOf("read", "write")
	trusting := Verifier{Issuers: verifier.Issuers, RootScopes: map[Key]Scope{KeyOf(issuer): root}}
	proven := func(parent, child Scope) Token {
		return resigned(issued(t, child), func(t *Token) {
			parentText, _ := canonical.Marshal(parent)
			childText, _ := canonical.Marshal(child)
			t.SubsetProof = &SubsetProof{ParentHash: parent.Hash(), ChildHash: child.Hash()}
			t.SubsetProof.Witness.Parent, t.SubsetProof.Witness.Child = string(parentText), string(childText)
		})
	}
	testhost.Must(t, trusting.Verify(proven(root, scopeOf("read")), KeyOf(alice), now))
	for name, token := range map[string]Token{"wider": proven(root, scopeOf("delete")), "made-up parent": proven(scopeOf("*"), scopeOf("delete"))} {
		if err := trusting.Verify(token, KeyOf(alice), now); !errors.Is(err, ErrDelegation) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestDelegationEndsAtItsDepth(t *testing.T) {
	token := issued(t, scopeOf("read"))
	asked := Delegation{To: KeyOf(alice), Scope: token.Scope}
	if _, err := Delegate(token, bob, issuer, asked, now); !errors.Is(err, ErrSubject) {
		t.Errorf("a stranger delegates: %v", err)
	}
	var err error
	for range DefaultMaxDepth {
		token, err = Delegate(token, alice, issuer, asked, now)
		testhost.Must(t, err)
	}
	if _, err := Delegate(token, alice, issuer, asked, now); !errors.Is(err, ErrDelegation) {
		t.Errorf("a sixth link: %v", err)
	}
}

func TestProof(t *testing.T) {
	token := issued(t, scopeOf("read"))
	proof, err := token.Prove(alice, readCall, now)
	testhost.Must(t, err)
	thief, err := token.Prove(bob, readCall, now)
	testhost.Must(t, err)
	other := readCall
	other.Arguments = []byte(`{"path":"/w/b"}`)
	for name, c := range map[string]struct {
		proof *Proof
		call  Call
		after time.Duration
		want  error
	}{
		"fresh": {&proof, readCall, 300 * time.Second, nil}, "ahead": {&proof, readCall, -30 * time.Second, nil},
		"stale": {&proof, readCall, 301 * time.Second, ErrProof}, "far ahead": {&proof, readCall, -31 * time.Second, ErrProof},
		"none": {nil, readCall, 0, ErrProof}, "a thief's": {&thief, readCall, 0, ErrProof}, "another call's": {&proof, other, 0, ErrProof},
	} {
		if _, err := token.CheckProof(c.proof, c.call, now.Add(c.after)); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
	var tally Tally
	nonce, _ := token.CheckProof(&proof, readCall, now)
	first, _ := tally.Take([]Draw{nonce}, now)
	if second, _ := tally.Take([]Draw{nonce}, now.Add(300*time.Second)); len(first) != 0 || len(second) != 1 {
		t.Errorf("the first use is short of %v, and the second of %v", first, second)
	}
}

func TestManifestRoundTrip(t *testing.T) {
	signed, err := SignManifest(Manifest{Server: "files", Tools: []Tool{{Name: "read", InputSchema: []byte(`{}`)}}}, alice)
	testhost.Must(t, err)
	text, _ := json.Marshal(signed)
	again, err := ParseManifest(text)
	testhost.Must(t, errors.Join(err, again.Verify(KeyOf(alice))))
	if err := again.Verify(KeyOf(bob)); !errors.Is(err, ErrSigner) {
		t.Errorf("under another key: %v", err)
	}
}

// What parses and verifies must be, member for member, what was signed.
func FuzzParse(f *testing.F) {
	token := resigned(issued(f, scopeOf("read")), func(t *Token) { t.ID = "cap-1" })
	text, _ := json.Marshal(token)
	f.Add(text)
	f.Add(bytes.Replace(text, []byte(`"scope"`), []byte(`"Scope":{},"scope"`), 1))
	f.Fuzz(func(t *testing.T, text []byte) {
		got, err := Parse(text)
		if err == nil && verifier.Verify(got, KeyOf(alice), now) == nil && (got.Scope.Hash() != token.Scope.Hash() || bytes.Contains(text, []byte("Scope"))) {
			t.Fatalf("admitted %s", text)
		}
	})
}
