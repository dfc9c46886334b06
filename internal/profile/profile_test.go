package profile

import (
	"math/rand/v2"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/chio-node/chio-node/internal/testhost"
	"github.com/chio-node/chio-node/internal/yamlfile"
)

func TestBuiltinProfilesCompose(t *testing.T) {
	names := Library{}.Names()
	composed, err := Library{}.Compose(names, "/")
	if err != nil || len(composed) != len(names) {
		t.Fatalf("%d of %d profiles: %v", len(composed), len(names), err)
	}
	for _, p := range composed {
		if p.Description == "" {
			t.Errorf("%s has no description", p.Name)
		}
	}
}

func TestAnOwnProfileReplacesABuiltinOne(t *testing.T) {
	dir := testhost.Dir(t)
	own := testhost.Write(t, dir+"/profiles/secrets.yaml", "hide: [mine]")
	composed, err := Library{ConfigDir: dir}.Compose(nil, "/")
	if err != nil || composed[0].File != own || !reflect.DeepEqual(composed[0].Hide, []string{"mine"}) {
		t.Fatalf("got %+v: %v", composed, err)
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "hide:\n  - '*.db'\ntimeout: 90s\nmemory: 2G\n"
	want := Profile{Hide: []string{"*.db"}, Timeout: Duration(90 * time.Second), Memory: 2 << 30}
	for _, text := range []string{
		clean, "\uFEFF" + clean, strings.ReplaceAll(clean, "\n", "\r\n"), strings.ReplaceAll(clean, "\n", "\n\n"), "---\n" + clean + "---\n",
		"\xff\xfe" + strings.Join(strings.Split(clean, ""), "\x00") + "\x00", "hide: ['*.db']\ntimeout: 90\nmemory: 2 GiB",
	} {
		if got, err := yamlfile.Parse[Profile]("p", []byte(text)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %+v: %v", text, got, err)
		}
	}
	for text, cause := range map[string]string{
		"Hide: [a]":                `line 1: unknown key "Hide"; the nearest known key is "hide"`,
		"caches:\n- pth: a":        `line 2: unknown key "pth"; the nearest known key is "path"`,
		"hide: a":                  "line 1: hide must be a list",
		"hide: [a]\nhide: [b]":     "line 2",
		"hide: [a]\n---\nread: []": "a second document",
		"read: [~]":                "an empty item",
		"memory: lots":             `line 1: "lots": it is not a size`,
		strings.Repeat(" ", 2<<20): "larger than 1 MiB",
	} {
		if _, err := yamlfile.Parse[Profile]("p", []byte(text)); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%.40q: got %v", text, err)
		}
	}
}

func TestSizes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 500 {
		number, power := 1+random.Int64N(4000), 1+random.IntN(4)
		unit := "KMGT"[power-1:power] + []string{"", "B", "iB"}[random.IntN(3)]
		for _, text := range []string{strconv.FormatInt(number, 10) + unit, strconv.FormatInt(number, 10) + " " + strings.ToLower(unit)} {
			if size := new(Size); size.Set(text) != nil || int64(*size) != number<<(10*power) {
				t.Fatalf("%q: got %d", text, *size)
			}
		}
	}
	for _, text := range []string{"", "0", "-1G", "G", "1GG", "1I", "1,5G", "NaN", "Inf", "9999999999T"} {
		if new(Size).Set(text) == nil {
			t.Errorf("%q is accepted", text)
		}
	}
}

func FuzzQuantities(f *testing.F) {
	f.Add("1.5 GiB")
	f.Add("1h30m")
	f.Fuzz(func(t *testing.T, text string) {
		var size Size
		var duration Duration
		var count Count
		var share Share
		// Zero would read as no limit at all.
		if size.Set(text) == nil && size <= 0 || duration.Set(text) == nil && duration <= 0 ||
			count.Set(text) == nil && count <= 0 || share.Set(text) == nil && share <= 0 {
			t.Fatalf("%q is accepted as nothing", text)
		}
	})
}
