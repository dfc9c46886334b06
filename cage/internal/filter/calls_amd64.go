package filter

import "golang.org/x/sys/unix"

var chownCalls = []int32{unix.SYS_CHOWN, unix.SYS_LCHOWN, unix.SYS_FCHOWN, unix.SYS_FCHOWNAT}
