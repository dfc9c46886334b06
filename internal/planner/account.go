package planner

import (
	"context"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/chio-node/chio-node/internal/outside"
)

// directoryTimeout bounds the wait for a directory service, which may be offline.
const directoryTimeout = 5 * time.Second

// addAccount looks up a user that /etc/passwd lacks. Only the C library can ask a directory
// service, so that takes getent. A user whom it does not know has no entry outside either.
func (p *planner) addAccount(ctx context.Context) {
	users, err := os.ReadFile("/etc/passwd")
	if err != nil || hasEntry(string(users), os.Geteuid()) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, directoryTimeout)
	defer cancel()
	account := &p.Plan.Account
	account.Users = getent(ctx, "passwd", []int{os.Geteuid()})
	if len(account.Users) == 0 {
		return
	}
	groups, _ := os.ReadFile("/etc/group")
	gids, _ := os.Getgroups()
	gids = slices.Compact(slices.Sorted(slices.Values(append(gids, os.Getegid()))))
	gids = slices.DeleteFunc(gids, func(gid int) bool { return hasEntry(string(groups), gid) })
	for _, entry := range getent(ctx, "group", gids) {
		// The members come last, and can be thousands.
		account.Groups = append(account.Groups, entry[:strings.LastIndexByte(entry, ':')+1])
	}
}

// hasEntry reports whether the text of /etc/passwd or /etc/group has a line for an id.
func hasEntry(text string, id int) bool {
	wanted := strconv.Itoa(id)
	for line := range strings.Lines(text) {
		if fields := strings.SplitN(line, ":", 4); len(fields) == 4 && fields[2] == wanted {
			return true
		}
	}
	return false
}

// getent runs the system's own program, in no environment of the caller's.
func getent(ctx context.Context, database string, ids []int) []string {
	if len(ids) == 0 {
		return nil
	}
	// getent fails if one of the ids is unknown, but prints the others.
	argv := []string{"sh", "-c", `getent "$@" || :`, "sh", database}
	for _, id := range ids {
		argv = append(argv, strconv.Itoa(id))
	}
	output, _ := outside.Output(ctx, argv, "/", []string{"PATH=/usr/bin:/bin:/run/current-system/sw/bin"})
	return strings.FieldsFunc(string(output), func(r rune) bool { return r == '\n' })
}
