package test

import (
	"regexp"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
)

var advisedFlags = regexp.MustCompile(`(?:to [a-z ]+: |pass )(--[^)\n"]+)`)

// followAdvice is "advised [!] exec COMMAND...". It runs the command in a cage, with
// the flags that the last command's stderr advised, and no others.
func followAdvice(ts *testscript.TestScript, _ bool, args []string) {
	var flags []string
	for _, match := range advisedFlags.FindAllStringSubmatch(ts.ReadFile("stderr"), -1) {
		flags = append(flags, match[1])
	}
	if len(flags) == 0 {
		ts.Fatalf("there was no advice")
	}
	mustFail := args[0] == "!"
	if mustFail {
		args = args[1:]
	}
	script := "exec chio run " + strings.Join(flags, " ") + ` -- "$@"`
	ts.Logf("%s", script)
	if err := ts.Exec("sh", append([]string{"-c", script, "sh"}, args[1:]...)...); (err != nil) != mustFail {
		ts.Fatalf("with the advice followed: %v", err)
	}
}
