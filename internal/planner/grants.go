package planner

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/chio-node/chio-node/client"
	"github.com/chio-node/chio-node/internal/config"
	"github.com/chio-node/chio-node/internal/profile"
	"github.com/chio-node/chio-node/internal/yamlfile"
	"github.com/chio-node/chio-node/policy"
)

// FromGrants returns the draft of a session that was asked for over the API. It takes the
// grants' environment and directory for the process's own.
//
// Whoever sent them may be confined itself. So this runs no program of their choosing, and reads no secret.
// reach is for [Request.Reach].
func FromGrants(ctx context.Context, g *client.Grants, reach *Reach) (*Draft, error) {
	for _, variable := range g.Environment {
		if name, value, _ := strings.Cut(variable, "="); os.Setenv(name, value) != nil {
			return nil, fmt.Errorf("environment: %.60q is not NAME=VALUE", name)
		}
	}
	flags := profile.Profile{
		Include: g.Profiles, Roots: g.Roots, Write: g.Write, Read: g.Read, Hide: g.Hide, Protect: g.Protect, Reveal: g.Reveal, Sockets: g.Sockets, Devices: g.Devices, Env: g.Env, Home: g.Home,
		AllowHosts: g.AllowHosts, AllowHTTP: g.AllowHTTP, Credentials: g.Credentials, Publish: g.Publish, Pids: profile.Count(g.Pids), CPUs: profile.Share(g.CPUs),
	}
	if err := flags.Timeout.Set(g.Timeout); g.Timeout != "" && err != nil {
		return nil, fmt.Errorf("timeout: %w", err)
	} else if err := flags.Memory.Set(g.Memory); g.Memory != "" && err != nil {
		return nil, fmt.Errorf("memory: %w", err)
	}
	request := Request{Flags: flags, Without: g.Without, Dir: filepath.Clean(g.Dir), Environ: os.Environ(), Settings: config.Places(), Inert: true}
	request.Reach = reach
	var policies []*policy.Policy
	for _, path := range g.Policies {
		if !strings.HasPrefix(path, "builtin:") {
			path = absolute(request.Dir, path)
			request.Sealed = append(request.Sealed, path)
		}
		loaded, err := policy.LoadAll(path)
		if err != nil {
			return nil, err
		}
		for _, p := range loaded {
			policies, request.Sealed = append(policies, p), append(request.Sealed, p.Files()...)
		}
	}
	d, err := Compose(ctx, request)
	if err != nil {
		return nil, err
	}
	facts := policy.Facts{}
	for path, value := range g.Context {
		facts[path] = []string{value}
	}
	var origin policy.Origin
	if g.Origin != nil {
		tree, err := yamlfile.Load("origin", g.Origin)
		if err == nil {
			origin, err = yamlfile.Decode[policy.Origin](tree)
		}
		if err != nil {
			return nil, err
		}
	}
	return d, d.HandOver(ctx, policies, origin, facts)
}
