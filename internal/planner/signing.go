package planner

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/chio-node/chio-node/cage"
	"github.com/chio-node/chio-node/internal/gitsign"
	"github.com/chio-node/chio-node/internal/toolconfig"
)

// SignCommand is the chio command that git runs in the cage, with a signer's socket and its own arguments.
const SignCommand = "git-sign"

var errNoSigner = errors.New("commits are signed by a process of yours, which lasts only as long as " +
	"'chio run' or 'chio mcp serve' does; use one of those")

// addSigning lets git sign commits through a signer outside the cage, if a profile asks for that.
func (p *planner) addSigning(ctx context.Context, user *toolconfig.User, settings *toolconfig.Settings) error {
	if p.signingOrigin == "" {
		settings.WithholdSigning()
		return nil
	}
	if p.request.StartSigner == nil {
		return fmt.Errorf("%s: %w", p.signingOrigin, errNoSigner)
	}
	key, err := gitsign.FindKey(ctx, p.Dir, user.Environ, user.InRoot)
	if err != nil {
		return fmt.Errorf("%s: %w", p.signingOrigin, err)
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	socket, err := p.request.StartSigner(ctx, key)
	if err != nil {
		return fmt.Errorf("%s: %w", p.signingOrigin, err)
	}
	p.grant(socket, cage.Socket, p.signingOrigin)
	p.grant(self, cage.Toolchain, p.signingOrigin)
	settings.SignThrough(self, SignCommand, socket)
	if name := key.SSHName(); name != "" {
		settings.SetGit("user.signingkey", name)
	}
	return nil
}
