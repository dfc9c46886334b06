package gitfiles

import (
	"os"
	"testing"

	"github.com/chio-node/chio-node/internal/testhost"
)

// Each store here points back at its checkout, so that alone proves nothing.
func TestAPointerLeadsOnlyToTheUsersOwnRepository(t *testing.T) {
	for name, c := range map[string]struct {
		checkout, missing string
		foreign, granted  bool
	}{
		"a worktree":                  {checkout: "/checkout", granted: true},
		"no objects":                  {checkout: "/checkout", missing: "/objects"},
		"no HEAD":                     {checkout: "/checkout", missing: "/HEAD"},
		"another user's":              {checkout: "/checkout", foreign: true},
		"a way back that a tool laid": {checkout: "/store/worktrees/one"},
	} {
		t.Run(name, func(t *testing.T) {
			base := testhost.Dir(t)
			store, checkout := base+"/store", base+c.checkout
			testhost.Write(t, checkout+"/.git", "gitdir: "+store+"/worktrees/one\n")
			for path, text := range map[string]string{"HEAD": "ref: refs/heads/main", "objects/pack": "", "worktrees/one/commondir": "../..", "worktrees/one/gitdir": checkout + "/.git"} {
				testhost.Write(t, store+"/"+path, text)
			}
			if c.missing != "" {
				testhost.Must(t, os.RemoveAll(store+c.missing))
			}
			if c.foreign {
				testhost.NeedRoot(t)
				testhost.Must(t, os.Chown(store+"/objects", 4242, 4242))
			}
			if pointer, found := ReadPointer(checkout); !found || (pointer.Store == store) != c.granted {
				t.Errorf("the pointer is %+v", pointer)
			}
		})
	}
}
