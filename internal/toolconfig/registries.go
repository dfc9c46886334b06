package toolconfig

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
)

// A Registry is a place from which a tool downloads packages.
type Registry struct {
	// URL is an HTTP one, without a user or password.
	URL *url.URL
	// Login is empty for a registry that needs none.
	Login Login
	// Uses are the requests that get the login. With none, all downloads from the host do.
	// A request that fits several registries gets the login of the first.
	Uses []Use
	// Public keeps it from having a private address. It is for a host that a server named, and not the user.
	Public bool
}

// A Use is a kind of request. Paths are globs, and an empty list stands for all.
type Use struct{ Methods, Paths []string }

// Downloads returns the use that lets tools fetch some paths, and not publish there.
func Downloads(paths ...string) Use { return Use{Methods: []string{"GET", "HEAD"}, Paths: paths} }

// A Login is a secret that the broker adds to the downloads from a registry.
type Login struct {
	// User and Password are for basic authentication. Either may be empty.
	User, Password string
	// Token is sent after Prefix in Header, which is Authorization unless it is named.
	Header, Prefix, Token string
}

// A registryFinder returns the registries that the user's own settings name for
// one toolchain. It never reads a project's settings, which a tool could have
// written. It may add to s what the clients need in order to use the registries.
type registryFinder func(ctx context.Context, u *User, s *Settings) ([]Registry, error)

var registryFinders = map[string]registryFinder{
	"cargo": cargoRegistries,
	"gh":    ghRegistries,
	"go":    goRegistries,
	"maven": mavenRegistries,
	"npm":   npmRegistries,
	"pip":   pipRegistries,
}

var errInert = errors.New("a registry's profile asks the toolchain for its address, " +
	"which only 'chio session open' can do; or name the host in allow_hosts")

// Registries returns where a toolchain downloads from, and adds to s what its clients need for that.
func Registries(ctx context.Context, u *User, toolchain string, s *Settings) ([]Registry, error) {
	find, known := registryFinders[strings.ToLower(toolchain)]
	if !known {
		names := slices.Sorted(maps.Keys(registryFinders))
		return nil, fmt.Errorf("no registry is named %.40q; there are %s", toolchain, strings.Join(names, ", "))
	}
	if u.Inert {
		return nil, errInert
	}
	registries, err := find(ctx, u, s)
	if err != nil {
		return nil, fmt.Errorf("find the registries of %s: %w", toolchain, err)
	}
	return registries, nil
}

// parseRegistries returns a registry for each HTTP URL, with the login that is
// written in it. Other locations, such as directories, need no network.
func parseRegistries(locations ...string) ([]Registry, error) {
	var registries []Registry
	for _, location := range locations {
		address, err := url.Parse(location)
		if err != nil {
			return nil, errors.New("a registry's URL is malformed") // the parser's error would show the password
		}
		if address.Scheme != "http" && address.Scheme != "https" {
			continue
		}
		password, _ := address.User.Password()
		login := Login{User: address.User.Username(), Password: password}
		address.User = nil
		registries = append(registries, Registry{URL: address, Login: login})
	}
	return registries, nil
}
