package inside

import (
	"fmt"
	"os"
)

// allowPing lets the owner's group open ICMP echo sockets in the session's network namespace, as
// ping does when it has no capability. Where /proc/sys is read-only, ping fails and nothing else does.
func allowPing(gid int) {
	_ = os.WriteFile("/proc/sys/net/ipv4/ping_group_range", fmt.Appendf(nil, "%d %d", gid, gid), 0)
}
