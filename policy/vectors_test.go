package policy

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chio-node/chio-node/internal/testhost"
	"github.com/chio-node/chio-node/internal/vectors"
)

func parseFile(t *testing.T, path string) (Document, error) {
	t.Helper()
	text, err := os.ReadFile(path)
	testhost.Must(t, err)
	return Parse(path, text)
}

func TestFixturesAreValidOrNot(t *testing.T) {
	for _, path := range vectors.Glob(t, "hushspec/fixtures/*/*valid/*.yaml") {
		_, err := parseFile(t, path)
		if valid := filepath.Base(filepath.Dir(path)) == "valid"; valid != (err == nil) {
			t.Errorf("%s: %v", path, err)
		} else if !valid && !strings.HasPrefix(err.Error(), path+": line ") {
			t.Errorf("this has no file and line: %v", err)
		}
	}
}

func TestFixturesMerge(t *testing.T) {
	read := func(path string) Document {
		d, err := parseFile(t, path)
		testhost.Must(t, err)
		return d
	}
	for _, path := range vectors.Glob(t, "hushspec/fixtures/*/merge/child-*.yaml") {
		got, _ := json.Marshal(Merge(read(filepath.Dir(path)+"/base.yaml"), read(path)))
		want, _ := json.Marshal(read(strings.Replace(path, "child-", "expected-", 1)))
		if !bytes.Equal(got, want) {
			t.Errorf("%s:\n got %s\nwant %s", path, got, want)
		}
	}
}

func TestCanonicalHashes(t *testing.T) {
	p, err := Load(vectors.Glob(t, "chio/canonical-hushspec.yaml")[0])
	testhost.Must(t, err)
	got, err := p.preimage()
	testhost.Must(t, err)
	if want := vectors.Load[json.RawMessage](t, "chio/derived/canonical-hushspec.policy-preimage.json"); !bytes.Equal(got, want) {
		t.Errorf("the preimage is\n%s\nand not\n%s", got, want)
	}
	if p.SourceHash() != "11e1aa04a3696c42034ae77afb4f9aee4e5c16c4e38a58f2a21fc2fa137779d8" || p.Hash() != "89e8cd101e3fb0c311cceb9bd7b988a6a65d371310b4fccceb08a015333885da" {
		t.Errorf("the source is %s, and the policy %s", p.SourceHash(), p.Hash())
	}
}
