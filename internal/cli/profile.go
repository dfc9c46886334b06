package cli

import (
	"cmp"
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/chio-node/chio-node/internal/profile"
)

func profileCommand(g *globals) *cobra.Command {
	withLibrary := func(use func(profile.Library, []string) error) func(*cobra.Command, []string) error {
		return func(_ *cobra.Command, args []string) error {
			settings, err := g.settings()
			if err != nil {
				return err
			}
			return use(profile.Library{ConfigDir: settings.Dir}, args)
		}
	}
	return group("profile", "List and show profiles",
		&cobra.Command{
			Use: "list", Short: "List the built-in profiles and your own", Example: "  chio profile list", Args: cobra.NoArgs,
			RunE: withLibrary(func(library profile.Library, _ []string) error { return listProfiles(library, g.json) }),
		},
		&cobra.Command{
			Use: "show NAME|FILE", Short: "Check a profile, and print it", Example: "  chio profile show secrets", Args: cobra.ExactArgs(1),
			RunE: withLibrary(func(library profile.Library, args []string) error { return showProfile(library, args[0]) }),
		})
}

func listProfiles(library profile.Library, asJSON bool) (failure error) {
	for _, name := range library.Names() {
		p, err := library.Load(name, ".")
		switch {
		case err != nil:
			failure = errors.Join(failure, err)
		case asJSON:
			failure = errors.Join(failure, printJSON(os.Stdout, map[string]string{"name": name, "description": p.Description, "file": p.File}))
		default:
			say("%-12s %s", name, cmp.Or(p.Description, p.File))
		}
	}
	return failure
}

func showProfile(library profile.Library, reference string) error {
	p, err := library.Load(reference, ".")
	if err != nil {
		return err
	}
	text, err := profile.Source(reference)
	if p.File != "" {
		text, err = os.ReadFile(p.File)
	}
	if err == nil {
		_, err = os.Stdout.Write(text)
	}
	return err
}
