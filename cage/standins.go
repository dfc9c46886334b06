package cage

import (
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/chio-node/chio-node/cage/internal/cover"
	"github.com/chio-node/chio-node/cage/internal/inside"
	"github.com/chio-node/chio-node/cage/internal/wire"
	"github.com/chio-node/chio-node/internal/hostpath"
)

// addStandIns places each text where its path leads, since no mount can go over a link.
func (s *site) addStandIns(standIns map[string]string) {
	for _, path := range slices.Sorted(maps.Keys(standIns)) {
		resolved, links, err := hostpath.Trace(path)
		if err == nil && !slices.ContainsFunc(links, s.isInRoot) && s.takesStandIn(resolved) {
			s.links = append(s.links, links...)
			s.standIns = append(s.standIns, s.textMount(resolved, standIns[path]))
		}
	}
}

// addFallbacks is like addStandIns for the paths that no grant holds.
func (s *site) addFallbacks(fallbacks map[string]string) {
	for _, path := range slices.Sorted(maps.Keys(fallbacks)) {
		resolved, links, err := hostpath.Trace(path)
		if err == nil && s.holder(resolved) == nil && s.takesStandIn(resolved) {
			s.links = append(s.links, links...)
			s.standIns = append(s.standIns, s.textMount(resolved, fallbacks[path]))
		}
	}
}

// addHiddenCopies sees to a grant that shows the user's real home. Where a file of
// settings is hidden there for its secrets, tools get the copy without them.
func (s *site) addHiddenCopies(copies map[string]string, survey *cover.Survey) {
	for _, name := range slices.Sorted(maps.Keys(copies)) {
		path := hostpath.Resolve(filepath.Join(s.home, name))
		if s.holder(path) == nil || !isRegular(path) {
			continue
		}
		if state, rule := survey.Judge(path, false); state == cover.Hidden && !rule.Final {
			s.overCovers = append(s.overCovers, s.textMount(path, copies[name]))
		}
	}
}

// textMount returns the mount of a read-only file with a text.
func (s *site) textMount(path, text string) wire.Mount {
	n := slices.Index(s.texts, text)
	if n < 0 {
		n, s.texts = len(s.texts), append(s.texts, text)
	}
	return wire.Mount{Path: path, Kind: wire.Scratch, Use: wire.Read, Text: inside.ScratchText(n)}
}

func (s *site) takesStandIn(path string) bool {
	if s.isSealed(path) || isKernels(path) || slices.ContainsFunc(s.standIns, func(m wire.Mount) bool { return m.Path == path }) {
		return false
	}
	holder := s.holder(path)
	return holder == nil || holder.Access != Root && isRegular(path)
}

func isRegular(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.Mode().IsRegular()
}
