package planner

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chio-node/chio-node/cage"
	"github.com/chio-node/chio-node/internal/profile"
)

// variables is the caller's environment.
type variables map[string]string

func parseEnviron(environ []string) variables {
	v := variables{}
	for _, variable := range environ {
		name, value, _ := strings.Cut(variable, "=")
		v[name] = value
	}
	return v
}

func (v variables) get(name string) string { return v[name] }

// inHome puts the home in place of a leading "~", in the form that spell gives it.
func (v variables) inHome(text string, spell func(string) string) (string, error) {
	if text != "~" && !strings.HasPrefix(text, "~/") {
		return text, nil
	}
	if !filepath.IsAbs(v["HOME"]) {
		return "", errors.New("HOME is not set")
	}
	return spell(v["HOME"]) + text[1:], nil
}

// usualValues are what programs take some variables to be if they are not set.
var usualValues = map[string]string{"XDG_CACHE_HOME": "~/.cache", "GOMODCACHE": "~/go/pkg/mod"}

// expand replaces $NAME, ${NAME} and ${NAME:-default}. $$ is a dollar sign.
func (v variables) expand(text string) (_ string, failure error) {
	text = os.Expand(text, func(reference string) string {
		name, fallback, hasFallback := strings.Cut(reference, ":-")
		switch {
		case name == "$":
			return name
		case v[name] != "":
			return v[name]
		case !hasFallback && usualValues[name] != "":
			fallback = usualValues[name]
		case !hasFallback:
			failure = fmt.Errorf("%s is not set", name)
		}
		fallback, variableErr := v.expand(fallback)
		fallback, homeErr := v.inHome(fallback, filepath.Clean)
		failure = cmp.Or(failure, variableErr, homeErr)
		return fallback
	})
	return text, failure
}

// expandPath leaves the variables of a flag alone, since a shell has seen to those.
func (v variables) expandPath(path string, inProfile bool) (_ string, err error) {
	if inProfile {
		if path, err = v.expand(path); err != nil {
			return "", err
		}
	}
	if path == "" {
		return "", errors.New("the path is empty")
	}
	return v.inHome(path, filepath.Clean)
}

func (v variables) expandGlob(glob string) (string, error) { return v.inHome(glob, cage.Literal) }

func splitPath(path string) []string { return strings.Split(path, "/") }

func (p *planner) addEnv(from *profile.Profile, entries []string) error {
	for _, entry := range entries {
		name, value, assigned := strings.Cut(entry, "=")
		prefix, wild := strings.CutSuffix(name, "*")
		if prefix == "" || strings.ContainsAny(prefix, "* \t\n\x00") || wild && assigned {
			return fmt.Errorf("env %.60q: it is none of NAME, PREFIX* and NAME=VALUE", name)
		}
		switch current, set := p.variables[name]; {
		case wild:
			for _, name := range slices.Sorted(maps.Keys(p.variables)) {
				if strings.HasPrefix(name, prefix) {
					p.setEnv(name, p.variables[name])
				}
			}
		case !assigned && set:
			p.setEnv(name, current)
		case assigned && from.Name == "":
			p.setEnv(name, value)
		case assigned:
			if value, err := p.variables.expand(value); err == nil {
				p.setEnv(name, value)
			}
		}
	}
	return nil
}

func (p *planner) setEnv(name, value string) {
	p.unsetEnv(name)
	p.Env = append(p.Env, name+"="+value)
}

// unsetEnv reports whether the tool would have had the variable.
func (p *planner) unsetEnv(name string) bool {
	before := len(p.Env)
	p.Env = slices.DeleteFunc(p.Env, func(earlier string) bool { return strings.HasPrefix(earlier, name+"=") })
	return len(p.Env) < before
}

func (p *planner) hasEnv(name string) bool {
	return slices.ContainsFunc(p.Env, func(variable string) bool { return strings.HasPrefix(variable, name+"=") })
}

// outsideEnv is for the programs that chio itself runs, unconfined. It keeps them
// from finding their code where a tool can write.
func (p *planner) outsideEnv() (env []string) {
	search := pathSearch{roots: p.paths(cage.Root)}
	path := slices.DeleteFunc(filepath.SplitList(p.variables.get("PATH")), func(dir string) bool {
		_, outside := search.trace(dir)
		return !filepath.IsAbs(dir) || !outside
	})
	for _, variable := range p.request.Environ {
		switch name, _, _ := strings.Cut(variable, "="); name {
		case "PATH", "PWD", "PYTHONPATH", "NODE_OPTIONS", "NODE_PATH", "LD_LIBRARY_PATH", "BASH_ENV":
		default:
			env = append(env, variable)
		}
	}
	return append(env, "PATH="+cmp.Or(strings.Join(path, ":"), "/usr/bin:/bin"))
}
