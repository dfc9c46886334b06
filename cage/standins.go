package cage

import (
	"maps"
	"os"
	"slices"

	"github.com/chio-node/chio-node/cage/internal/inside"
	"github.com/chio-node/chio-node/cage/internal/wire"
	"github.com/chio-node/chio-node/internal/hostpath"
)

// addStandIns places each text where its path leads, since no mount can go over a link.
func (s *site) addStandIns(standIns map[string]string) {
	for _, path := range slices.Sorted(maps.Keys(standIns)) {
		resolved, links, err := hostpath.Trace(path)
		if err != nil || slices.ContainsFunc(links, s.isInRoot) || !s.takesStandIn(resolved) {
			continue
		}
		n := slices.Index(s.texts, standIns[path])
		if n < 0 {
			n, s.texts = len(s.texts), append(s.texts, standIns[path])
		}
		s.links = append(s.links, links...)
		s.standIns = append(s.standIns, wire.Mount{Path: resolved, Kind: wire.Scratch, Use: wire.Read, Text: inside.ScratchText(n)})
	}
}

func (s *site) takesStandIn(path string) bool {
	if s.isSealed(path) || isKernels(path) || slices.ContainsFunc(s.standIns, func(m wire.Mount) bool { return m.Path == path }) {
		return false
	}
	holder := s.holder(path)
	if holder == nil {
		return true
	}
	info, err := os.Lstat(path)
	return holder.Access != Root && err == nil && info.Mode().IsRegular()
}
