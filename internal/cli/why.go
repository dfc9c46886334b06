package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/chio-node/chio-node/cage"
	"github.com/chio-node/chio-node/internal/hostpath"
	"github.com/chio-node/chio-node/internal/planner"
	"github.com/chio-node/chio-node/internal/printable"
	"github.com/chio-node/chio-node/policy"
)

func whyCommand(g *globals) *cobra.Command {
	var grants grantFlags
	command := &cobra.Command{
		Use:   "why [flags] PATH|HOST[:PORT]",
		Short: "Say whether a tool could use a path or reach a destination, and why",
		Long: `Say what 'chio run' with the same flags would let a tool do with a path or a
destination, and which grant or rule decides. No tool is run.

A word that reads as a host name is taken for one unless a file has that name.
Write ./NAME for a file that does not exist.`,
		Example: `  chio why .env
  chio why --read ../library ../library/go.mod
  chio why --credential tracker api.example.com:8443`,
		Args: cobra.ExactArgs(1), DisableFlagsInUseLine: true,
		RunE: func(command *cobra.Command, args []string) error { return why(command.Context(), g, &grants, args[0]) },
	}
	grants.register(command, g)
	return command
}

func why(ctx context.Context, g *globals, grants *grantFlags, path string) error {
	settings, err := g.settings()
	if err != nil {
		return err
	}
	if g.target(&settings).socket != "" {
		remark("this is for a run without the node, whose policy and callers may allow less")
	}
	defer grants.allowSigning()()
	terms, err := grants.terms.load(&settings)
	if err != nil {
		return err
	}
	launch, err := grants.plan(ctx, settings, terms, policy.NewPipeline(terms.Options(), terms.Policies...))
	if err != nil {
		return err
	}
	if d, ok := asDestination(&launch, path); ok {
		return whyDestination(&launch, d, g.json)
	} else if path == "" {
		return errors.New("the path is empty")
	} else if !filepath.IsAbs(path) {
		dir, err := os.Getwd()
		if err != nil {
			return err
		}
		path = dir + "/" + path
	}
	sight, err := cage.Explain(launch.Plan, path)
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(launch.Withheld, func(g cage.Grant) bool { return hostpath.Within(sight.Path, g.Path) }); i >= 0 && sight.Grant.Path == "" {
		sight = cage.Sight{Path: sight.Path, Grant: launch.Withheld[i], Rule: cage.Rule{Effect: cage.Hide, Origin: launch.Withheld[i].Origin}, Final: true}
	}
	answer := struct {
		Path     string `json:"path"`
		Visible  bool   `json:"visible"`
		Writable bool   `json:"writable"`
		Reason   string `json:"reason"`
		Allow    string `json:"to_allow,omitempty"`
	}{sight.Path, sight.Readable, sight.Writable, explain(&sight), allowing(&sight)}
	if !mayWiden(&launch, &sight) {
		answer.Allow = ""
	}
	if g.json {
		return printJSON(os.Stdout, answer)
	}
	say("path:     %s", answer.Path)
	say("visible:  %s", yesNo(answer.Visible))
	say("writable: %s", yesNo(answer.Writable))
	say("reason:   %s", answer.Reason)
	if answer.Allow != "" {
		say("to allow: %s", answer.Allow)
	}
	return nil
}

// mayWiden reports whether the policy leaves room for a flag to give more of a path.
func mayWiden(launch *planner.Launch, sight *cage.Sight) bool {
	if launch.Plan.Ceiling == nil {
		return true
	}
	effect := launch.Plan.Ceiling(sight.Path, nearestDir(sight.Path) == sight.Path, false).Effect
	return effect == "" || effect == cage.Protect && !sight.Readable
}

// explain words what decides, so that it can follow "PATH is".
func explain(sight *cage.Sight) string {
	grant, rule := sight.Grant, sight.Rule
	switch {
	case sight.Private:
		return "not granted; the session has a directory of its own in that place"
	case grant.Path == "":
		return "not granted"
	case rule.Effect == cage.Hide || rule.Effect == cage.Protect:
		return map[cage.Effect]string{cage.Hide: "hidden", cage.Protect: "protected"}[rule.Effect] + " by " + describeRule(sight)
	}
	kind := map[cage.Access]string{cage.Root: "root", cage.Socket: "socket", cage.Device: "device"}[grant.Access]
	reason := fmt.Sprintf("in the %s %s (from %s)", cmp.Or(kind, "read-only path"), grant.Path, grant.Origin)
	if rule.Effect == cage.Reveal {
		reason += ", revealed by " + describeRule(sight)
	}
	if sight.ByMode {
		reason += ", but its permissions allow less, and a tool has no privilege over them"
	}
	return reason
}

func describeRule(sight *cage.Sight) string {
	if sight.Rule.Glob == "" || sight.Final {
		return sight.Rule.Origin
	}
	return fmt.Sprintf("%s (from %s)", printable.Word(sight.Rule.Glob), sight.Rule.Origin)
}

// allowing returns the flag that would give a tool more of a path, if one would.
func allowing(sight *cage.Sight) string {
	info, err := os.Stat(sight.Path)
	switch {
	case sight.Writable:
		return ""
	case err == nil && info.Mode().Type() == os.ModeSocket:
		return "--socket " + printable.Word(sight.Path)
	case err == nil && info.Mode().Type()&os.ModeDevice != 0:
		return "--device " + printable.Word(sight.Path)
	case sight.Final, sight.ByMode:
		return ""
	case sight.Rule.Effect == cage.Hide || sight.Rule.Effect == cage.Protect:
		return "--reveal " + revealWord(sight, nil)
	case sight.Readable || err != nil:
		return writeFlag(sight)
	}
	return "--read " + printable.Word(sight.Path)
}
