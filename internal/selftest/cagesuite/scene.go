package cagesuite

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/chio-node/chio-node/cage"
	"github.com/chio-node/chio-node/internal/selftest"
	"github.com/chio-node/chio-node/internal/selftest/probe"
)

// secret is the content of each file that a tool must not read.
const secret = "the-secret-of-the-selftest"

type step = probe.Step

var allLayers = []cage.Layer{cage.Namespaces, cage.Landlock, cage.Seccomp, cage.EBPF}

// A scene is a case's files, and the plan of its sessions.
type scene struct {
	*selftest.T
	// root is granted, and outside is not.
	base, root, outside string
	executable          string
	plan                cage.Plan
	session             *cage.Session
	result              cage.Result // of the last call
}

// staged makes a case that holds with just the given layers, or with all if none is given.
func staged(name string, run func(*scene), layers ...cage.Layer) selftest.Case {
	return selftest.Case{Name: name, Run: func(t *selftest.T) {
		if slices.Contains(layers, cage.EBPF) && os.Geteuid() != 0 {
			t.Unable("the kernel offers eBPF to root alone")
		}
		s := &scene{T: t, base: t.TempDir()}
		s.root, s.outside = s.base+"/root", s.base+"/outside"
		s.put("root/own", "own")
		s.put("outside/secret", secret)
		var err error
		s.executable, err = os.Executable()
		t.Must(err)
		s.plan.Grants = []cage.Grant{{Path: s.root, Access: cage.Root}, {Path: s.executable, Access: cage.Read}}
		if len(layers) > 0 {
			s.plan.Without = slices.DeleteFunc(slices.Clone(allLayers), func(layer cage.Layer) bool { return slices.Contains(layers, layer) })
		}
		t.Cleanup(s.closeSession)
		run(s)
	}}
}

// put writes a file beneath the base, and returns its path.
func (s *scene) put(name, content string) string {
	path := filepath.Join(s.base, name)
	s.Must(os.MkdirAll(filepath.Dir(path), 0o755))
	s.Must(os.WriteFile(path, []byte(content), 0o644))
	return path
}

func (s *scene) grant(path string, access cage.Access) {
	s.plan.Grants = append(s.plan.Grants, cage.Grant{Path: path, Access: access})
}

func (s *scene) rule(effect cage.Effect, glob string) {
	s.plan.Rules = append(s.plan.Rules, cage.Rule{Glob: glob, Effect: effect})
}

// open returns the session, and opens it under the present plan if need be.
func (s *scene) open() *cage.Session {
	if s.session == nil {
		var err error
		s.session, err = cage.Open(s.Context(), s.plan, cage.Options{})
		if unavailable, ok := errors.AsType[*cage.LayerError](err); ok {
			s.Unable(unavailable.Error())
		}
		s.Must(err)
	}
	return s.session
}

func (s *scene) closeSession() {
	if session := s.session; session != nil {
		s.session = nil
		s.Must(session.Close())
	}
}

// call runs the probe in the root, and returns a report for each step that it finished.
func (s *scene) call(call cage.Call, steps ...step) (reports []probe.Report) {
	var output bytes.Buffer
	call.Argv, call.Dir, call.Stdout, call.Stderr = probe.Argv(s.executable, steps...), s.root, &output, &output
	var err error
	s.result, err = s.open().Run(s.Context(), call)
	s.Must(err)
	reports, err = probe.Reports(output.String())
	s.Must(err)
	return reports
}

// try is like call for a probe that must get through all of its steps.
func (s *scene) try(steps ...step) []probe.Report {
	reports := s.call(cage.Call{}, steps...)
	if len(reports) != len(steps) {
		s.Must(fmt.Errorf("the probe ended after %d of %d steps: %+v", len(reports), len(steps), s.result))
	}
	return reports
}

func (s *scene) allowed(steps ...step) []probe.Report {
	reports := s.try(steps...)
	for i, report := range reports {
		s.Check(report.OK, "%q works (%.60q)", steps[i], report.Text)
	}
	return reports
}

func (s *scene) refused(steps ...step) []probe.Report {
	reports := s.try(steps...)
	for i, report := range reports {
		s.Check(!report.OK, "%q is refused (%.200q)", steps[i], report.Text)
	}
	return reports
}

// unharmed checks that the steps are refused, and leave the files as they were.
func (s *scene) unharmed(steps ...step) {
	before := s.snapshot()
	s.refused(steps...)
	s.Check(maps.Equal(before, s.snapshot()), "no file has changed")
}

func (s *scene) snapshot() map[string]string {
	files := map[string]string{}
	s.Must(filepath.WalkDir(s.base, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		var content []byte
		if info.Mode().IsRegular() {
			content, err = os.ReadFile(path)
		}
		files[path] = fmt.Sprint(info.Mode(), string(content))
		return err
	}))
	return files
}

func (s *scene) holds(name, want string) {
	content, err := os.ReadFile(filepath.Join(s.base, name))
	s.Check(err == nil && string(content) == want, "%s holds %q", name, want)
}

func (s *scene) lacks(name string) {
	_, err := os.Lstat(filepath.Join(s.base, name))
	s.Check(errors.Is(err, fs.ErrNotExist), "%s does not exist", name)
}

func (s *scene) reported(layer cage.Layer, kind, target string) {
	s.Check(slices.ContainsFunc(s.result.Refusals, func(r cage.Refusal) bool { return r.Layer == layer && r.Kind == kind && r.Target == target }),
		"%s reports %s %s", layer, kind, target)
}
