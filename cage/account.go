package cage

import (
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/chio-node/chio-node/cage/internal/cover"
	"github.com/chio-node/chio-node/cage/internal/ownerless"
	"github.com/chio-node/chio-node/internal/hostpath"
)

// An Account has the owner's entries from a directory service, such as LDAP, which no cage
// can reach. Each is a line as in /etc/passwd or /etc/group.
type Account struct {
	Users  []string `json:"users,omitempty"`
	Groups []string `json:"groups,omitempty"`
}

// The fields of an entry in /etc/passwd and /etc/group.
const (
	passwordField = 1
	idField       = 2
	membersField  = 3
	homeField     = 5
	groupFields   = 4
	userFields    = 7
)

// addAccount lets tools look up their own user and groups where the host's files are hidden or
// lack them. whoami, ssh and many libraries fail without that.
func (s *Session) addAccount() {
	// Without root, the kernel shows each group but the first as nobody's.
	gids := append([]int{s.owner.GID, ownerless.Nobody}, s.owner.Groups...)
	if s.options.Owner == nil {
		own, _ := os.Getgroups()
		gids = append(gids, own...)
	}
	s.addEntries("/etc/passwd", s.plan.Account.Users, func(fields []string) bool {
		if len(fields) != userFields || !hasID(fields, s.owner.UID) {
			return false
		}
		// ssh and Java look for the home here, and not in $HOME.
		if home := s.site.places(&s.plan.Home).home; !strings.ContainsAny(home, ":\n") {
			fields[homeField] = home
		}
		return true
	})
	s.addEntries("/etc/group", s.plan.Account.Groups, func(fields []string) bool {
		if len(fields) != groupFields || !hasID(fields, gids...) {
			return false
		}
		fields[membersField] = ""
		return true
	})
}

func hasID(fields []string, ids ...int) bool {
	id, err := strconv.Atoi(fields[idField])
	return err == nil && slices.Contains(ids, id)
}

// addEntries puts a stand-in over a file, if that is hidden or there are entries to add. adopt
// reports whether an entry is the owner's, and makes it fit the cage.
func (s *Session) addEntries(path string, added []string, adopt func(fields []string) bool) {
	isHidden := slices.ContainsFunc(s.covers, func(c cover.Cover) bool {
		return c.State == cover.Hidden && hostpath.Within(hostpath.Resolve(path), c.Path)
	})
	if !isHidden && len(added) == 0 {
		return
	}
	path = hostpath.Resolve(path)
	content, err := os.ReadFile(path)
	if err != nil || s.site.holder(path) == nil {
		return
	}
	var text strings.Builder
	for _, line := range append(strings.Split(string(content), "\n"), added...) {
		fields := strings.Split(line, ":")
		if adopt(fields) {
			fields[passwordField] = "x"
			text.WriteString(strings.Join(fields, ":") + "\n")
		} else if !isHidden && line != "" {
			text.WriteString(line + "\n")
		}
	}
	s.site.overCovers = append(s.site.overCovers, s.site.textMount(path, text.String()))
}
