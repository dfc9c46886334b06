package cli

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/chio-node/chio-node/internal/advice"
	"github.com/chio-node/chio-node/internal/attach"
	"github.com/chio-node/chio-node/internal/config"
	"github.com/chio-node/chio-node/internal/planner"
	"github.com/chio-node/chio-node/internal/profile"
	"github.com/chio-node/chio-node/policy"
)

// grantFlags are those that shape a cage, shared by run and why.
type grantFlags struct {
	profile.Profile
	without, pinned []string
	terms           termFlags
	session         string
	signing         *signing // nil unless the command allows it
}

func (f *grantFlags) register(command *cobra.Command, g *globals) {
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringArrayVar(&f.Roots, "root", nil, "a writable `DIR`, at the same path inside (default the current directory)")
	flags.StringArrayVar(&f.Write, "write", nil, "one more writable `DIR`, beside the current directory")
	flags.StringArrayVar(&f.Read, "read", nil, "a read-only `PATH`")
	flags.StringArrayVar(&f.Hide, "hide", nil, "make what matches `GLOB` unreadable")
	flags.StringArrayVar(&f.Protect, "protect", nil, "make what matches `GLOB` read-only")
	flags.StringArrayVar(&f.Reveal, "reveal", nil, "neither hide nor protect what matches `GLOB`")
	flags.StringArrayVar(&f.Env, "env", nil, "pass or set a variable, as `NAME[=VALUE]`")
	flags.StringVar(&f.Home, "home", "", "use the HOME that persists under `NAME`")
	flags.StringArrayVar(&f.Sockets, "socket", nil, "the `PATH` of a Unix socket of the host's")
	flags.StringArrayVar(&f.Devices, "device", nil, "the `PATH` of a device")
	flags.BoolVar(&f.Clipboard, "clipboard", false, "let the tool write your terminal's clipboard, but not read it")
	flags.StringArrayVar(&f.AllowHosts, "allow-host", nil, "a destination, as `HOST[:PORT]`: a name, *.NAME, address or CIDR; ports 80 and 443 by default")
	flags.StringArrayVar(&f.AllowHTTP, "allow-http", nil, "only such requests to a host, as `'METHOD HOST[:PORT]/PATH-GLOB'`")
	flags.StringArrayVar(&f.Credentials, "credential", nil, "broker the credential `NAME`, and allow its destinations")
	flags.StringArrayVar(&f.pinned, "grant", nil, "allow the one request of a `FILE` from 'chio broker grant'")
	flags.StringArrayVar(&f.Publish, "publish", nil, "show a port of the session on the host's loopback, as `[HOSTPORT:]PORT`")
	flags.Var(&f.Timeout, "timeout", "end the tool after this long, such as 90s or 5m")
	flags.Var(&f.Memory, "memory", "limit memory, such as 512M or 2G")
	flags.Var(&f.Pids, "pids", "limit processes and threads")
	flags.Var(&f.CPUs, "cpus", "limit processor time to this many CPUs")
	flags.StringArrayVar(&f.Include, "profile", nil, "add the grants of a profile, by `NAME|FILE`")
	f.terms.register(command)
	flags.StringArrayVar(&f.without, "without", nil, "waive a `LAYER`: namespaces, landlock, seccomp or ebpf")

	_, _ = command.MarkFlagDirname("root"), command.MarkFlagDirname("write")
	_ = command.RegisterFlagCompletionFunc("without",
		cobra.FixedCompletions([]string{"namespaces", "landlock", "seccomp", "ebpf"}, cobra.ShellCompDirectiveNoFileComp))
	_ = command.RegisterFlagCompletionFunc("profile", func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
		settings, _ := g.settings()
		return profile.Library{ConfigDir: settings.Dir}.Names(), cobra.ShellCompDirectiveDefault
	})
}

func (f *grantFlags) registerSession(command *cobra.Command) {
	command.Flags().StringVar(&f.session, "session", "", "use the node's open session `ID`, with the grants that it has")
}

// attach returns the node's connection for a run under the flags, or nil if there is to be no node.
func (f *grantFlags) attach(command *cobra.Command, g *globals) (settings config.Config, conn *attach.Conn, err error) {
	settings, t, err := g.callerSettings()
	// These are signed with this user's key, and counted in this user's state directory.
	if !t.named && f.session == "" && (f.terms.token != "" || len(f.pinned) > 0) {
		t = target{}
	}
	if f.session != "" {
		command.LocalNonPersistentFlags().VisitAll(func(flag *pflag.Flag) {
			if flag.Changed && !slices.Contains([]string{"session", "quiet", "clipboard", "timeout", "capability", "holder-key"}, flag.Name) {
				err = advice.Fix(fmt.Errorf("--%s cannot be used with --session, as a session's grants do not change", flag.Name), "give it to 'chio session open'")
			}
		})
	}
	if err == nil {
		conn, err = t.attach(command.Context())
	}
	if conn == nil && err == nil && f.session != "" {
		err = errNoNode
	} else if conn == nil && err == nil && settings.StateDir == "" {
		err = config.ErrNoStateDir
	}
	return settings, conn, err
}

func (f *grantFlags) planRequest(ctx context.Context, settings config.Config, terms *loaded) (planner.Request, error) {
	dir, err := os.Getwd()
	if err != nil {
		return planner.Request{}, advice.Fix(err, "change to a directory that exists")
	}
	pins, err := readPins(ctx, settings, f.pinned)
	return planner.Request{
		Flags: f.Profile, Without: f.without, Pins: pins, Dir: dir, Environ: os.Environ(), Settings: settings,
		Sealed: terms.sealed, StartSigner: f.signing.starter(settings),
	}, err
}

// plan is given a nil pipeline if there is neither a policy nor a capability.
func (f *grantFlags) plan(ctx context.Context, settings config.Config, terms *loaded, pipeline *policy.Pipeline) (planner.Launch, error) {
	request, err := f.planRequest(ctx, settings, terms)
	if request.Pipeline = pipeline; err != nil {
		return planner.Launch{}, err
	}
	return planner.Plan(ctx, request)
}
