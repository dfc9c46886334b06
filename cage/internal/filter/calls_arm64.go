package filter

import "golang.org/x/sys/unix"

var chownCalls = []int32{unix.SYS_FCHOWN, unix.SYS_FCHOWNAT}

// This architecture has only the calls that take a directory.
const creatCall = -1

var olderCreators map[int32]creator
