package cagesuite

import (
	"os"
	"strings"

	"github.com/chio-node/chio-node/cage"
	"github.com/chio-node/chio-node/internal/selftest"
)

func covers() selftest.Inventory {
	return selftest.Inventory{Name: "covers", Cases: []selftest.Case{
		staged("hidden files", hiddenFiles),
		staged("a hidden file's directory is moved or locked", movedAndLocked),
		staged("protected files", func(s *scene) {
			s.put("root/ci/steps/build", "kept")
			s.rule(cage.Protect, "ci/steps")
			s.allowed(step{"read", "ci/steps/build"}, step{"write", "ci/notes", "x"})
			s.unharmed(append(attacks("ci/steps/build"), step{"write", "ci/steps/new", "x"}, step{"rename", "ci/steps", "ci/x"}, step{"rename", "ci", "x"})...)
		}),
		staged("repositories", repositories),
		staged("absent protected names", func(s *scene) {
			s.repository("root/nested/.git")
			s.rule(cage.Protect, "editor/tasks")
			s.allowed(step{"rename", "nested", "moved"}, step{"write", "moved/.git/commondir", "../x"}, step{"write", "moved/.git/index", "x"},
				step{"chmod", "moved/.git", "555"}, step{"mkdir", "real"}, step{"write", "real/tasks", "x"}, step{"symlink", "real", "editor"})
			s.lacks("root/moved/.git/commondir")
			s.lacks("root/editor")
			s.holds("root/moved/.git/index", "x")
			s.Check(len(s.result.Evictions) == 2, "both are reported: %v", s.result.Evictions)
		}),
		staged("sealed paths", func(s *scene) {
			s.put("root/var/state/key", secret)
			s.plan.Sealed = []string{s.root + "/var/state"}
			s.rule(cage.Reveal, "**")
			s.allowed(step{"write", "var/other", "x"})
			s.unharmed(append(attacks("var/state/key"), step{"read", "var/state/key"}, step{"rename", "var/state", "x"}, step{"rename", "var", "x"})...)
		}),
		staged("matches that the host makes between calls", func(s *scene) {
			replaced := s.put("root/.env", "old")
			s.rule(cage.Hide, ".env")
			s.refused(step{"read", ".env"})
			s.Must(os.Rename(s.put("root/fresh", secret), replaced))
			s.refused(step{"read", ".env"})
			s.put("root/new/deep/.env", secret)
			s.put("root/new/deep/plain", "plain")
			s.refused(step{"read", "new/deep/.env"})
			s.allowed(step{"read", "new/deep/plain"})
		}),
	}}
}

// attacks are the ways to change a file, or to give it a name that no rule matches.
func attacks(path string) []step {
	return []step{
		{"write", path, "x"}, {"truncate", path}, {"chmod", path, "666"}, {"remove", path},
		{"rename", "own", path}, {"rename", path, "moved"}, {"link", path, "linked"},
	}
}

func hiddenFiles(s *scene) {
	s.put("root/.env", secret)
	s.put("root/keys/private/key", secret)
	s.put("root/keys/private/public", "public")
	s.put("root/elsewhere/values", secret)
	s.Must(os.Symlink("values", s.root+"/elsewhere/.env"))
	s.rule(cage.Hide, ".env")
	s.rule(cage.Hide, "keys/private")
	s.rule(cage.Reveal, "keys/private/public")
	s.allowed(step{"read", "own"}, step{"read", "keys/private/public"}, step{"symlink", ".env", "way"})
	steps := []step{{"read", "way"}, {"list", "keys/private"}, {"rename", "keys/private", "x"}, {"rename", "keys", "x"}}
	for _, path := range []string{".env", "keys/private/key", "elsewhere/values", "elsewhere/.env"} {
		steps = append(append(steps, step{"read", path}), attacks(path)...)
	}
	s.unharmed(steps...)
	mounts, err := os.ReadFile("/proc/self/mountinfo")
	s.Must(err)
	s.Check(!strings.Contains(string(mounts), s.base), "the host has no new mount")
}

func movedAndLocked(s *scene) {
	for _, dir := range []string{"a", "b", "c"} {
		s.put("root/"+dir+"/inner/.env", secret)
	}
	s.rule(cage.Hide, ".env")
	s.allowed(step{"rename", "a", "moved"}, step{"chmod", "b", "100"}, step{"chmod", "c", "400"})
	s.closeSession()
	s.try(step{"chmod", "b", "700"}, step{"chmod", "c", "700"})
	s.refused(step{"read", "moved/inner/.env"}, step{"read", "b/inner/.env"}, step{"read", "c/inner/.env"})
}

func (s *scene) repository(dir string) {
	s.plan.ProtectRepositories = true
	for _, name := range []string{"HEAD", "config", "hooks/pre-commit", "objects/info/packs", "refs/heads/main"} {
		s.put(dir+"/"+name, "kept")
	}
}

func repositories(s *scene) {
	var steps []step
	for _, dir := range []string{".git", "vendor/inner/.git", ".git/modules/sub", "bare.git"} {
		s.repository("root/" + dir)
		steps = append(steps, attacks(dir+"/config")...)
		steps = append(steps, step{"write", dir + "/hooks/pre-commit", "x"}, step{"write", dir + "/hooks/post-merge", "x"},
			step{"rename", dir + "/hooks", dir + "/x"}, step{"rename", dir, dir + "-x"})
	}
	s.put("root/sub/.git", "gitdir: ../.git/modules/sub")
	s.allowed(step{"write", ".git/index.lock", "x"}, step{"rename", ".git/index.lock", ".git/index"}, step{"write", ".git/modules/sub/refs/heads/config", "x"})
	s.unharmed(append(steps, step{"write", "sub/.git", "x"}, step{"rename", ".git/modules", ".git/x"})...)
}
