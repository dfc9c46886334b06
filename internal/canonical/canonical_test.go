package canonical

import (
	"bytes"
	"encoding/json"
	"math"
	"math/rand"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/quick"
	"unicode/utf16"

	"github.com/chio-node/chio-node/internal/vectors"
)

func TestCanonicalVectors(t *testing.T) {
	type vector struct {
		ID    string
		Input string `json:"input_json"`
		Want  string `json:"canonical_json"`
	}
	file := vectors.Load[struct{ Cases []vector }](t, "chio/canonical/v1.json")
	vectors.Each(t, file.Cases, func(v vector) {
		if got, err := Transform([]byte(v.Input)); string(got) != v.Want {
			t.Errorf("%s: got %s, %v; want %s", v.ID, got, err, v.Want)
		}
	})
}

func TestHashingVectors(t *testing.T) {
	type vector struct {
		ID    string
		Input string `json:"input_utf8"`
		Want  string `json:"sha256_hex"`
	}
	file := vectors.Load[struct{ Cases []vector }](t, "chio/hashing/v1.json")
	vectors.Each(t, file.Cases, func(v vector) {
		if got := Hash([]byte(v.Input)); got != v.Want {
			t.Errorf("%s: got %s, want %s", v.ID, got, v.Want)
		}
	})
}

func TestTransform(t *testing.T) {
	for input, want := range map[string]string{
		`"<>&\u2028\/\u001F\u007f"`:    "\"<>&\u2028/\\u001f\x7f\"",
		`[-0, 1E2, 0.000001, 1e-400]`:  `[0,100,0.000001,0]`,
		`18446744073709551616`:         `18446744073709552000`,
		" {\"b\" : [ ] ,\r\n\"a\":{}}": `{"a":{},"b":[]}`,
	} {
		if got, err := Transform([]byte(input)); string(got) != want {
			t.Errorf("%s: got %s, %v; want %s", input, got, err, want)
		}
	}
}

func TestAmbiguousTextIsRefused(t *testing.T) {
	deep := strings.Repeat("[", maxDepth+1) + strings.Repeat("]", maxDepth+1)
	for input, want := range map[string]string{
		`{"a":1,"\u0061":2}`: "repeats the key",
		`"\ud800"`:           "surrogate",
		`"\ud800\u0041"`:     "surrogate",
		"\"\xff\"":           "UTF-8",
		`1e999`:              "range",
		`{"a":}`:             "invalid character",
		``:                   "unexpected end",
		deep:                 "nested",
	} {
		if _, err := Transform([]byte(input)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want an error about %q", input, err, want)
		}
	}
	if _, err := Transform([]byte(deep[1 : len(deep)-1])); err != nil {
		t.Errorf("nesting at the limit: %v", err)
	}
	if _, err := Marshal(math.NaN()); err == nil {
		t.Error("NaN was encoded")
	}
}

func seeded() *quick.Config {
	return &quick.Config{MaxCount: 300, Rand: rand.New(rand.NewSource(1))}
}

func TestValuesSurvive(t *testing.T) {
	type document struct {
		Texts   map[string][]string
		Signed  []int64
		Large   []uint64
		Doubles map[string]float64
	}
	survives := func(in document) bool {
		text, err := Marshal(in)
		var out document
		return err == nil && json.Unmarshal(text, &out) == nil && reflect.DeepEqual(in, out)
	}
	if err := quick.Check(survives, seeded()); err != nil {
		t.Error(err)
	}
}

func TestKeyOrderIsThatOfUTF16(t *testing.T) {
	edges := []rune{'a', 0x7ff, 0xd7ff, 0xe000, 0xffff, 0x10000, 0x10ffff}
	word := func(picks [3]uint8) (runes []rune) {
		for _, pick := range picks[:picks[0]%4] {
			runes = append(runes, edges[int(pick)%len(edges)])
		}
		return runes
	}
	agrees := func(x, y [3]uint8) bool {
		a, b := word(x), word(y)
		return compareUTF16([]byte(string(a)), []byte(string(b))) == slices.Compare(utf16.Encode(a), utf16.Encode(b))
	}
	if err := quick.Check(agrees, seeded()); err != nil {
		t.Error(err)
	}
}

func FuzzTransform(f *testing.F) {
	f.Add([]byte(`{"z":[1.0,-0.0,"\ud83d\ude00\n"],"a":{"":null,"b":true}}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		once, err := Transform(text)
		if err != nil {
			return
		}
		if twice, err := Transform(once); !bytes.Equal(once, twice) {
			t.Fatalf("%s became %s, then %s, %v", text, once, twice, err)
		}
		var before, after any
		if json.Unmarshal(text, &before) != nil || json.Unmarshal(once, &after) != nil || !reflect.DeepEqual(before, after) {
			t.Fatalf("%s and %s differ in value", text, once)
		}
	})
}

const unusual = `{"":[],"\n":{},"a":[0,-1,1.5,1e+30,true,null,"é\u0001\"\\"],"b":18446744073709551615,"😀":1,"ﬁ":2}`

func agreesWithTransform(t *testing.T, text []byte) {
	if form, err := Transform(text); Is(text) != (err == nil && bytes.Equal(form, text)) {
		t.Fatalf("%q: Is says %t, and its form is %q, %v", text, Is(text), form, err)
	}
}

func TestIsAgreesWithTransform(t *testing.T) {
	random := rand.New(rand.NewSource(1))
	if !Is([]byte(unusual)) {
		t.Fatal("the sample is not canonical")
	}
	for range 20000 {
		at := random.Intn(len(unusual))
		agreesWithTransform(t, []byte(unusual[:at]+unusual[random.Intn(len(unusual)):][:random.Intn(2)]+unusual[at+random.Intn(2):]))
	}
	for depth := maxDepth; depth <= maxDepth+1; depth++ {
		agreesWithTransform(t, []byte(strings.Repeat("[", depth)+strings.Repeat("]", depth)))
	}
}

func FuzzIs(f *testing.F) {
	f.Add([]byte(unusual))
	f.Fuzz(agreesWithTransform)
}
