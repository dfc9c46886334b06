package cage

import (
	"slices"
	"testing"
)

func TestWhichNamesScratchTakes(t *testing.T) {
	m := scratchMap{
		home: "/home/u", temporary: []string{"/tmp"}, caches: []string{"/home/u/go/pkg/mod"},
		shown: []string{"/home/u/src/app", "/home/u/.config/editor", "/tmp/direct", "/tmp/a/b", "/home/u/.work/a/b"},
	}
	m.roots = m.shown
	for name, want := range map[newName]bool{
		{path: "/home/u/.toolrc"}:                       true,
		{path: "/home/u/.config/tool"}:                  true,
		{path: "/home/u/go/pkg/sumdb"}:                  true,
		{path: "/tmp/x"}:                                true,
		{path: "/tmp/x/y", fromGrant: true}:             true,
		{path: "/home/u/.work/a/x"}:                     false,
		{path: "/home/u/notes"}:                         false,
		{path: "/home/u/go/bin"}:                        false,
		{path: "/home/u/src/.hidden"}:                   false,
		{path: "/home/u/.config/tool", fromGrant: true}: false,
		{path: "/tmp/x", fromGrant: true}:               false,
		{path: "/tmp/a/x"}:                              false,
	} {
		if m.takes(name) != want {
			t.Errorf("%+v: got %v", name, !want)
		}
	}
	if got, want := m.closedDirs(), []string{"/home/u", "/home/u/.work/a", "/home/u/go", "/home/u/src", "/tmp/a"}; !slices.Equal(got, want) {
		t.Errorf("the closed directories are %q, not %q", got, want)
	}
}
