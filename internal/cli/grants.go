package cli

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/chio-node/chio-node/internal/config"
	"github.com/chio-node/chio-node/internal/planner"
	"github.com/chio-node/chio-node/internal/profile"
)

// grantFlags are those that shape a cage, shared by run and why.
type grantFlags struct {
	profile.Profile
	without []string
}

func (f *grantFlags) register(command *cobra.Command, g *globals) {
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringArrayVar(&f.Roots, "root", nil, "a writable `DIR`, at the same path inside (default the current directory)")
	flags.StringArrayVar(&f.Read, "read", nil, "a read-only `PATH`")
	flags.StringArrayVar(&f.Hide, "hide", nil, "make what matches `GLOB` unreadable")
	flags.StringArrayVar(&f.Protect, "protect", nil, "make what matches `GLOB` read-only")
	flags.StringArrayVar(&f.Reveal, "reveal", nil, "neither hide nor protect what matches `GLOB`")
	flags.StringArrayVar(&f.Env, "env", nil, "pass or set a variable, as `NAME[=VALUE]`")
	flags.StringVar(&f.Home, "home", "", "use the HOME that persists under `NAME`")
	flags.StringArrayVar(&f.Sockets, "socket", nil, "the `PATH` of a Unix socket of the host's")
	flags.StringArrayVar(&f.Devices, "device", nil, "the `PATH` of a device")
	flags.Var(&f.Timeout, "timeout", "end the tool after this long, such as 90s or 5m")
	flags.Var(&f.Memory, "memory", "limit memory, such as 512M or 2G")
	flags.Var(&f.Pids, "pids", "limit processes and threads")
	flags.Var(&f.CPUs, "cpus", "limit processor time to this many CPUs")
	flags.StringArrayVar(&f.Include, "profile", nil, "add the grants of a profile, by `NAME|FILE`")
	flags.StringArrayVar(&f.without, "without", nil, "waive a `LAYER`: namespaces, landlock, seccomp or ebpf")

	_ = command.MarkFlagDirname("root")
	_ = command.RegisterFlagCompletionFunc("without",
		cobra.FixedCompletions([]string{"namespaces", "landlock", "seccomp", "ebpf"}, cobra.ShellCompDirectiveNoFileComp))
	_ = command.RegisterFlagCompletionFunc("profile", func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
		settings, _ := g.settings()
		return profile.Library{ConfigDir: settings.Dir}.Names(), cobra.ShellCompDirectiveDefault
	})
}

func (f *grantFlags) plan(settings config.Config) (planner.Launch, error) {
	dir, err := os.Getwd()
	if err != nil {
		return planner.Launch{}, withFix(err, "change to a directory that exists")
	}
	return planner.Plan(planner.Request{Flags: f.Profile, Without: f.without, Dir: dir, Environ: os.Environ(), Settings: settings})
}
