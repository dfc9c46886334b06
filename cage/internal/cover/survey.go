package cover

import (
	"fmt"
	"maps"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/chio-node/chio-node/internal/hostpath"
	"github.com/chio-node/chio-node/internal/rights"
)

// maxFindings bounds the matches, each of which takes a mount or a few.
const maxFindings = 20000

// A Tree is a granted file or directory.
type Tree struct {
	Path     string // holds no link
	FD       int    // stays the caller's, and must outlive the survey
	Dir      bool
	Writable bool
	// Searched trees anchor the relative globs, and are searched for
	// repositories and sockets. In the others, only absolute globs count.
	Searched bool
	// System is passed on to the ceiling.
	System bool
	// Inferred trees are toolchains, which may hold secrets too. Relative globs
	// restrict them and reveal nothing, and the ceiling forbids names in them.
	// Unless the tree is Searched, that holds only for the names at its top.
	Inferred bool
}

// Options are the inputs of a survey.
type Options struct {
	Trees        []Tree
	Rules        []Rule
	Ceiling      Ceiling // may be nil
	Repositories bool    // protect git hooks and configuration
	Watch        bool    // prepare for [Survey.Refresh]
	// Owner, if not nil, is the user as whom the survey is called, and as whom its goroutines work.
	Owner *rights.User
}

// A Cover is a mount to make. One that is Open either reveals a path inside
// another cover, or pins a directory so that it cannot be renamed.
type Cover struct {
	Path  string
	State State
	Dir   bool
	Rule  Rule
}

// A Survey is what the rules match in the trees. It is not safe for concurrent use.
type Survey struct {
	*ruleset
	options Options
	trees   []Tree // in the order of hostpath.Compare
	// exceptions holds, by directory and name, what the globs alone do not show.
	exceptions map[string]map[string]exception
	watcher    *watcher
	workers    chan struct{}

	// mu guards the rest during a scan.
	mu           sync.Mutex
	findings     map[string]finding
	repositories map[string]bool
	changed      bool
	failure      error
}

type exception struct {
	granted bool // the name is the top of another tree
	rank    int  // a rule that holds for it: it is a socket, or a matching link leads to it
}

// A finding is a path whose state differs from its directory's, or that a rule
// needs to stay where it is.
type finding struct {
	verdict verdict
	differs bool
	nature
	link     bool
	named    int
	identity identity // zero if it was not needed to judge the path
}

// Scan surveys the trees.
func Scan(options Options) (*Survey, error) {
	rules, err := compile(options.Rules)
	if err != nil {
		return nil, err
	}
	s := &Survey{
		ruleset: rules, options: options, exceptions: map[string]map[string]exception{},
		trees:   slices.SortedFunc(slices.Values(options.Trees), func(a, b Tree) int { return hostpath.Compare(a.Path, b.Path) }),
		workers: make(chan struct{}, runtime.GOMAXPROCS(0)-1),
	}
	for _, tree := range s.trees {
		s.except(tree.Path, exception{granted: true})
	}
	s.addAliases()
	if options.Watch {
		s.watcher = newWatcher()
	}
	if err := s.scanAll(true); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Survey) except(path string, e exception) {
	dir, name := filepath.Dir(path), filepath.Base(path)
	if s.exceptions[dir] == nil {
		s.exceptions[dir] = map[string]exception{}
	}
	s.exceptions[dir][name] = e
}

// followLinks extends each rule from the links that it matched to their targets.
func (s *Survey) followLinks() error {
	for again := true; again; {
		again = false
		for path, f := range maps.Clone(s.findings) {
			rank := f.verdict.rank()
			if f.verdict.bound.Forbidden {
				rank = s.linkedRank
			}
			if !f.link || !f.differs || s.rules[rank].State == Open {
				continue
			}
			target, _, err := hostpath.Trace(path)
			known := s.exceptions[filepath.Dir(target)][filepath.Base(target)]
			if err != nil || known.granted || s.holder(target) == nil || s.rules[known.rank].State >= s.rules[rank].State {
				continue
			}
			s.except(target, exception{rank: rank})
			s.rescan(target)
			again = true
		}
	}
	return s.failure
}

// holder returns the innermost tree that holds a path, or nil.
func (s *Survey) holder(path string) *Tree {
	for i, tree := range slices.Backward(s.trees) {
		if hostpath.Within(path, tree.Path) {
			return &s.trees[i]
		}
	}
	return nil
}

// Judge returns the state of a path, which need not exist, and the rule that
// decides it, if one does.
func (s *Survey) Judge(path string, isDir bool) (State, Rule) {
	tree := s.holder(path)
	if tree == nil {
		return Open, Rule{}
	}
	v := s.locate(tree, path, nature{dir: isDir, key: s.findings[path].key}).verdict
	for above := path; len(above) >= len(tree.Path) && above != "/"; above = filepath.Dir(above) {
		if s.findings[above].verdict.rank() == s.unreadableRank {
			return Hidden, unreadableRule
		}
	}
	return v.state(), s.decider(v)
}

// WouldHide reports whether the rules would hide a path that no tree holds, were a directory above
// it granted. It says so of any private key too.
func (s *Survey) WouldHide(path string, isDir bool) bool {
	var v verdict
	at := s.node(slices.Concat(s.start(true).positions, s.start(false).positions))
	for rest := path[1:]; rest != ""; {
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		at = s.step(at, name)
		is := directory
		if rest == "" && !isDir {
			is = nature{key: len(at.complete) > 0 && holdsPrivateKey(unix.AT_FDCWD, path)}
		}
		v, _ = s.apply(v, at, is)
	}
	return v.ruled() == Hidden || !isDir && holdsPrivateKey(unix.AT_FDCWD, path)
}

// Covers returns the mounts to make, in the order of hostpath.Compare.
func (s *Survey) Covers() []Cover {
	covers := map[string]Cover{}
	for path, f := range s.findings {
		if f.differs {
			covers[path] = Cover{path, f.verdict.state(), f.dir, s.decider(f.verdict)}
		}
	}
	// pin keeps dir, and count-1 directories above it, from being renamed.
	pin := func(dir string, count int, rule Rule) {
		tree := s.holder(dir)
		for ; tree != nil && tree.Writable && count > 0 && dir != tree.Path; dir, count = filepath.Dir(dir), count-1 {
			if _, covered := covers[dir]; !covered && s.locate(tree, dir, directory).verdict.state() == Open {
				covers[dir] = Cover{dir, Open, true, rule}
			}
		}
	}
	for path, f := range s.findings {
		if f.verdict.state() != Open {
			pin(filepath.Dir(path), f.named, s.decider(f.verdict))
		}
	}
	for dir := range s.repositories {
		if s.guardsRepository(dir) {
			pin(dir, repositoryDepth(dir), repositoryRule)
		}
	}
	for _, tree := range s.trees {
		if !tree.Writable && tree.Searched {
			pin(filepath.Dir(tree.Path), everyAncestor, Rule{})
		}
	}
	return slices.SortedFunc(maps.Values(covers), func(a, b Cover) int { return hostpath.Compare(a.Path, b.Path) })
}

var errTooMany = fmt.Errorf("the globs match more than %d paths; match their directories instead", maxFindings)

// A place is a path, with all that the rules need to know about it.
type place struct {
	tree    *Tree
	path    string
	node    *node
	verdict verdict
	named   int
	// settled says that the ceiling has no more to say beneath it.
	settled bool
}

// top returns the place at which a tree begins. A grant outranks the relative
// globs that match it or a directory above it, but not those that match within.
func (s *Survey) top(tree *Tree) place {
	p := place{tree: tree, path: tree.Path}
	at := s.start(true)
	p.verdict, _ = s.apply(p.verdict, at, directory)
	names := strings.Split(tree.Path[1:], "/")
	for i, name := range names {
		at = s.step(at, name)
		p.verdict, _ = s.apply(p.verdict, at, nature{dir: tree.Dir || i < len(names)-1})
	}
	positions := slices.Clone(at.positions)
	for _, anchor := range s.trees {
		if !anchor.Searched || !hostpath.Within(tree.Path, anchor.Path) {
			continue
		}
		at := s.start(false)
		if anchor.Path == tree.Path {
			p.verdict, _ = s.apply(p.verdict, at, nature{dir: tree.Dir})
		}
		for name := range strings.FieldsFuncSeq(hostpath.Below(tree.Path, anchor.Path), isSlash) {
			at = s.step(at, name)
		}
		positions = append(positions, at.positions...)
	}
	if tree.Inferred {
		positions = slices.DeleteFunc(append(positions, s.start(false).positions...), func(at position) bool {
			pattern := &s.patterns[at.pattern]
			return !pattern.absolute && s.rules[pattern.rule].State == Open
		})
	}
	p.node = s.node(positions)
	s.bound(&p, tree.Dir)
	return p
}

// withoutRelative returns the node that has only the absolute patterns of another.
func (s *Survey) withoutRelative(n *node) *node {
	return s.node(slices.DeleteFunc(slices.Clone(n.positions), func(at position) bool { return !s.patterns[at.pattern].absolute }))
}

func isSlash(r rune) bool { return r == '/' }

// enter returns the place of a name in a directory.
func (s *Survey) enter(dir *place, name string, is nature, exception exception, inRepository bool) place {
	p := place{tree: dir.tree, path: dir.path + "/" + name, node: s.step(dir.node, name)}
	p.verdict, p.named = s.apply(dir.verdict, p.node, is)
	if is.dir && dir.tree.Inferred && !dir.tree.Searched {
		p.node = s.withoutRelative(p.node)
	}
	if exception.rank != 0 {
		p.verdict, p.named = s.with(p.verdict, exception.rank), everyAncestor
	}
	if s.protectsRepositories(dir.tree) && (inRepository && slices.Contains(repositoryControls, name) || name == ".git" && !is.dir) {
		p.verdict = s.with(p.verdict, repositoryRank)
	}
	if p.settled = dir.settled; !p.settled {
		s.bound(&p, is.dir)
	}
	return p
}

// locate returns the place of a path without reading the disk.
func (s *Survey) locate(tree *Tree, path string, is nature) place {
	p := s.top(tree)
	for rest := hostpath.Below(path, tree.Path); rest != ""; {
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		here := is
		if rest != "" {
			here = directory
		}
		p = s.enter(&p, name, here, s.exceptions[p.path][name], s.repositories[p.path])
	}
	return p
}

// Close stops watching.
func (s *Survey) Close() {
	s.watcher.close()
}
