package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/chio-node/chio-node/client"
	"github.com/chio-node/chio-node/internal/advice"
	"github.com/chio-node/chio-node/internal/attach"
	"github.com/chio-node/chio-node/internal/config"
)

// This file chooses between a node and the engine in this process.

// A target is the node that a command should try. Without a socket there is none.
type target struct {
	socket string
	// named says that the command line or CHIO_NODE names it.
	named bool
	// optional says that nobody has asked for it, so that the command may work without it.
	optional bool
}

func (g *globals) target(settings *config.Config) target {
	switch named := cmp.Or(g.node, os.Getenv("CHIO_NODE")); {
	case named == "none":
		return target{}
	case named != "":
		return target{socket: named, named: true}
	case settings.StateNamed:
		return target{}
	case settings.SocketGiven:
		return target{socket: settings.Socket}
	}
	if _, err := os.Stat(settings.Socket); err != nil {
		return target{}
	}
	return target{socket: settings.Socket, optional: true}
}

// callerSettings is for a command that may go through a node, and then needs no state directory.
func (g *globals) callerSettings() (config.Config, target, error) {
	settings, err := g.settings()
	if t := g.target(&settings); err == nil || errors.Is(err, config.ErrNoStateDir) && t.socket != "" {
		return settings, t, nil
	}
	return settings, target{}, err
}

// excuse returns nil if the failure to reach a node means that the command works without one.
func (t target) excuse(err error) error {
	refusal, refused := errors.AsType[*client.Error](err)
	switch {
	case t.optional && (refused && refusal.Kind == client.NotAdmitted || errors.Is(err, fs.ErrPermission) || errors.Is(err, fs.ErrNotExist)):
		return nil
	case t.optional && errors.Is(err, syscall.ECONNREFUSED):
		remark("the node at %s is not running, so this works without it", t.socket)
		return nil
	case refused:
		return err
	}
	return advice.With(fmt.Errorf("the node at %s does not answer: %w", t.socket, err), advice.IO, "see 'systemctl status chio-node', or pass --node none to work without one")
}

// attach returns nil if the command is to work without a node.
func (t target) attach(ctx context.Context) (*attach.Conn, error) {
	if t.socket == "" {
		return nil, nil
	}
	conn, err := attach.Dial(ctx, t.socket)
	if err != nil {
		return nil, t.excuse(err)
	}
	return conn, nil
}

// A link is a node that has answered.
type link struct {
	*client.Client
	socket string
	status client.Status
}

// link returns nil if the command is to work without a node.
func (g *globals) link(ctx context.Context) (*link, error) {
	_, t, err := g.callerSettings()
	if err != nil || t.socket == "" {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	l := &link{Client: client.New(t.socket), socket: t.socket}
	if l.status, err = l.Status(ctx); err != nil {
		return nil, t.excuse(err)
	}
	return l, nil
}

var errNoNode = advice.With(errors.New("this needs a node, and there is none that you may use"), advice.IO,
	"install chio-node and join the group chio, or name one with --node SOCKET; --node none and a named state directory both rule one out")

func (g *globals) requireLink(ctx context.Context) (*link, error) {
	l, err := g.link(ctx)
	if l == nil && err == nil {
		return nil, errNoNode
	}
	return l, err
}

// linked is for a command that needs a node.
func linked(g *globals, run func(ctx context.Context, l *link, args []string) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		l, err := g.requireLink(command.Context())
		if err != nil {
			return err
		}
		return run(command.Context(), l, args)
	}
}

// issuerSettings has the state directory of a node that is named, and else the user's own.
func (g *globals) issuerSettings(ctx context.Context) (config.Config, error) {
	settings, t, err := g.callerSettings()
	if err != nil || !t.named || settings.StateNamed {
		return g.settings()
	}
	l, err := g.link(ctx)
	if err != nil {
		return settings, err
	} else if l.status.StateDir == "" {
		return settings, advice.With(errors.New("only the node's own user handles its tokens"), advice.Denied, "run this as root, or with --node none for tokens of your own")
	}
	return config.Load(config.Overrides{File: g.overrides.File, StateDir: l.status.StateDir})
}
