package cage

import (
	"errors"

	"github.com/chio-node/chio-node/cage/internal/cover"
)

// A Ceiling says the most that tools may do with each path in the grants. No rule
// undoes it. It is called concurrently, with paths that have no link above them.
// System says that the path is in a system directory or a [Toolchain].
type Ceiling func(path string, dir, system bool) Ruling

// A Ruling is a ceiling's answer.
type Ruling struct {
	// Effect is Hide, Protect or nothing. Unlike a rule's, it does not extend to what is beneath.
	Effect Effect
	// Forbidden says of a hidden name that it is moved aside if it appears during a
	// call, and that if it is a link, its target is hidden too.
	Forbidden bool
	// Settled says that all beneath a directory has the same effect, and need not be asked about.
	Settled bool
	// Pinned keeps the directories above from being renamed.
	Pinned bool
	// Origin says who decides, for messages.
	Origin string
}

// RefusedMark is part of each name that a file is moved aside to.
const RefusedMark = cover.RefusedMark

func (c Ceiling) covering() cover.Ceiling {
	if c == nil {
		return nil
	}
	return func(path string, dir, system bool) cover.Ruling {
		r, state := c(path, dir, system), cover.Open
		if r.Effect == Protect {
			state = cover.Protected
		} else if r.Effect != "" {
			state = cover.Hidden
		}
		return cover.Ruling{Bound: cover.Bound{State: state, Forbidden: r.Forbidden, Origin: r.Origin}, Settled: r.Settled, Pinned: r.Pinned}
	}
}

var errCeiling = errors.New("without the namespaces layer, nothing in a grant can be hidden or protected as the policy asks")

// intruders looks at the trees again after a call.
func (s *Session) intruders(c *cage) ([]cover.Vacancy, error) {
	if s.plan.Ceiling == nil {
		return nil, nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.refresh(); err != nil {
		return nil, err
	}
	return s.survey.Intruders(c.occupancy)
}
