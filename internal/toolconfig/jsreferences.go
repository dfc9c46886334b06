package toolconfig

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
)

// This file sees to the variables that the JavaScript tools' settings refer to.

// variableReference matches ${NAME}, ${NAME?}, ${NAME-default} and ${NAME:-default}, with the backslashes before it.
var variableReference = lazyRegexp(`(\\*)\$\{(\w+)(\?|:?-)?((?:[^{}]|\{[^{}]*\})*)\}`)

// expand replaces the references to variables, and adds the secret ones' values to
// secrets. It leaves a reference that is escaped or has no value, for the tool to judge.
func (j *javaScript) expand(text string, secrets *[]string) string {
	if !strings.Contains(text, "${") {
		return text
	}
	return variableReference().ReplaceAllStringFunc(text, func(reference string) string {
		parts := variableReference().FindStringSubmatch(reference)
		backslashes, name, operator, fallback := parts[1], parts[2], parts[3], parts[4]
		value, set := j.u.Variables[name]
		if len(backslashes)%2 == 1 || operator == "" && (!set || fallback != "") {
			return reference
		}
		if !set || value == "" && operator == ":-" {
			value = j.expand(fallback, secrets)
		} else if IsSecret(name, WithoutPasswords(value)) && name != "PWD" {
			*secrets = append(*secrets, WithoutPasswords(value))
		}
		return backslashes[len(backslashes)/2:] + value
	})
}

// noteReferences sees to the variables that a project's file refers to. They are not
// passed, or a tool could fetch any by naming it there. A token's is set to
// nothing, since Yarn will not even run a script without it.
func (j *javaScript) noteReferences(from *jsSource, keys []string, value string) {
	if !from.expands || !strings.Contains(value, "${") {
		return
	}
	for _, parts := range variableReference().FindAllStringSubmatch(value, maxReferences) {
		name := parts[2]
		if _, passed := j.s.Env[name]; passed || j.u.Variables[name] == "" {
			continue
		}
		if newJSSetting(from.tool, keys, value).kind() != jsLogin || !IsSecret(name, j.u.Variables[name]) {
			advice := fmt.Sprintf("%s refers to $%s (to pass it: --env %[2]s)", from.path, name)
			j.gap(advice, "${"+name+"}", "("+name+")")
			continue
		}
		j.s.Env[name] = ""
		j.gap(fmt.Sprintf("%s takes a login from $%s, which stays outside; to have it brokered, "+
			"put the same setting in your home's %s", from.path, name, filepath.Base(from.path)), loginSigns...)
	}
}

// maxReferences bounds the variables that are heeded in one value of a project's.
const maxReferences = 10

// lazyRegexp compiles a pattern when it is first used, so that a launch which has no use for it does not pay.
func lazyRegexp(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}
