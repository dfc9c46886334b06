package yamlfile

import (
	"encoding/json"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
)

func asJSON(text string) (json.RawMessage, error) {
	tree, err := Load("file", []byte(text))
	if err != nil {
		return nil, err
	}
	return Decode[json.RawMessage](tree)
}

func TestAPatchMergesMapsAndReplacesLists(t *testing.T) {
	base, _ := Load("base", []byte("{a: {b: 1, c: 2}, d: [1, 2], e: 3}"))
	patch, _ := Load("patch", []byte("{a: {c: 4}, d: [5], e: null}"))
	if got, err := Decode[json.RawMessage](base.Patched(patch)); string(got) != `{"a":{"c":4,"b":1},"d":[5]}` {
		t.Fatalf("%s: %v", got, err)
	}
	if got, err := Decode[json.RawMessage](base); string(got) != `{"a":{"b":1,"c":2},"d":[1,2],"e":3}` {
		t.Fatalf("the base is now %s: %v", got, err)
	}
}

func TestWhatIsWrittenIsReadBack(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	pieces := []string{"yes", "null", "1", "0o7", "1e3", "2027-01-01", "**/", "#", ": ", " ", "\n", "'", `"`, "é", "<<", "~", "-"}
	word := func() string {
		return pieces[random.IntN(len(pieces))] + strings.Repeat(pieces[random.IntN(len(pieces))], random.IntN(2))
	}
	for range 2000 {
		value := map[string][]string{word(): {word(), word()}, word(): {}}
		text, err := Encode(value)
		if err != nil {
			t.Fatal(err)
		}
		tree, err := Load("file", text)
		if err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		if back, err := Decode[map[string][]string](tree); !reflect.DeepEqual(back, value) {
			t.Fatalf("%q became %s, and then %q: %v", value, text, back, err)
		}
	}
}

func FuzzLoad(f *testing.F) {
	for _, seed := range []string{"a: [1, 0x2, .inf, ~]", "a: &x {b: c}\nd: *x", "\ufeffa: !!binary Yg==\r\n", "? [a]\n: b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if out, err := asJSON(text); err == nil && !json.Valid(out) {
			t.Fatalf("%q became %s", text, out)
		}
	})
}
