package cage

import (
	"runtime"
	"sync"

	"github.com/chio-node/chio-node/internal/cgroup"
)

// A Spare is an init that was started before its plan was known, which takes
// milliseconds off a launch. It fits a session of a single call that waives no
// layer and has no limits.
type Spare struct {
	mu    sync.Mutex
	group *cgroup.Group
	cage  *cage
}

// StartSpare starts one in the background. If that fails, it fits no session.
func StartSpare() *Spare {
	spare := &Spare{}
	spare.mu.Lock()
	go func() {
		defer spare.mu.Unlock()
		s := Session{layers: new(Plan).layers()}
		if s.makeGroup() == nil {
			spare.group = s.group
			spare.cage, _ = s.startCage()
		}
	}()
	runtime.Gosched() // so that it does not queue behind the caller's next work
	return spare
}

func (spare *Spare) take(s *Session) (group *cgroup.Group, c *cage) {
	if spare == nil || s.needsKeeper() || len(s.plan.Without) > 0 || s.plan.Limits != (Limits{}) {
		return nil, nil
	}
	spare.mu.Lock()
	defer spare.mu.Unlock()
	if spare.cage != nil {
		group, c, spare.group, spare.cage = spare.group, spare.cage, nil, nil
	}
	return group, c
}

// Close ends a spare that no session has taken. It does nothing otherwise.
func (spare *Spare) Close() {
	if spare == nil {
		return
	}
	spare.mu.Lock()
	defer spare.mu.Unlock()
	if spare.cage != nil {
		spare.cage.close()
	}
	if spare.group != nil {
		_ = spare.group.Close()
	}
	spare.group, spare.cage = nil, nil
}
