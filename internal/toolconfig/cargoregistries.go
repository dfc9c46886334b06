package toolconfig

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"
)

const (
	cratesIO      = "crates-io"
	cratesIOIndex = "https://index.crates.io/"
	cratesIOFiles = "https://static.crates.io/"
)

// cargoValues are Cargo's settings and tokens, by the names of their variables.
// The words of an array are joined by spaces.
type cargoValues map[string]string

func (u *User) cargoValues() (cargoValues, error) {
	values := cargoValues{}
	for _, name := range []string{"config", "credentials"} {
		path := cargoFile(u.cargoHome(), name)
		table, err := cargoLoader{read: u.readOwn, mayInclude: u.mayInclude(path)}.load(path, 0)
		if err != nil {
			return nil, err
		}
		own := cargoValues{}
		editTOML(table, func(keys []string, value string) (string, bool) {
			name := cargoVariable(keys...)
			own[name] = strings.TrimSpace(own[name] + " " + value)
			return value, true
		})
		maps.Copy(values, own)
	}
	for name, value := range u.Variables {
		// Cargo takes no source from a variable.
		if strings.HasPrefix(name, "CARGO_REGISTR") {
			values[name] = value
		}
	}
	return values, nil
}

// cargoRegistries returns crates.io or what replaces it, and the other registries that the user has named.
func cargoRegistries(ctx context.Context, u *User, s *Settings) ([]Registry, error) {
	values, err := u.cargoValues()
	if err != nil {
		return nil, err
	}
	var registries []Registry
	if values[cargoVariable("source", cratesIO, "replace-with")] == "" {
		registries, _ = parseRegistries(cratesIOIndex, cratesIOFiles)
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		prefix, isNamed := strings.CutSuffix(name, "INDEX")
		isNamed = isNamed && strings.HasPrefix(name, "CARGO_REGISTRIES_")
		isSource := strings.HasPrefix(name, "CARGO_SOURCE_") && strings.HasSuffix(name, "_REGISTRY")
		if !isNamed && !isSource {
			continue
		}
		location, isSparse := strings.CutPrefix(values[name], "sparse+")
		found, err := parseRegistries(location)
		if err != nil {
			return nil, err
		}
		// A token is for HTTP requests, and an index that is not sparse is a git repository.
		if len(found) == 0 || !isSparse {
			registries = append(registries, found...)
			continue
		}
		index := found[0]
		if isNamed {
			token, err := u.cargoToken(ctx, values, prefix)
			if err != nil {
				return nil, err
			}
			if token != "" {
				index.Login = Login{Token: token}
				s.Env[prefix+"TOKEN"], s.Env[prefix+"CREDENTIAL_PROVIDER"] = withheld, cargoTokenProvider
			}
		}
		registries = append(append(registries, index), u.cargoDownloads(ctx, index)...)
	}
	return apportionLogins(registries), nil
}

// cargoToken returns the token of the registry whose variables begin with prefix, or nothing.
func (u *User) cargoToken(ctx context.Context, values cargoValues, prefix string) (string, error) {
	provider := values[prefix+"CREDENTIAL_PROVIDER"]
	provider = cmp.Or(values[cargoVariable("credential-alias", provider)], provider)
	command, isCommand := strings.CutPrefix(provider, "cargo:token-from-stdout ")
	if !isCommand {
		return values[prefix+"TOKEN"], nil
	}
	argv := append([]string{"env", "CARGO_REGISTRY_INDEX_URL=" + values[prefix+"INDEX"]}, strings.Fields(command)...)
	token, err := u.askHelper(ctx, argv...)
	if err != nil {
		return "", fmt.Errorf("get the token of %sCREDENTIAL_PROVIDER: %w", prefix, err)
	}
	return strings.TrimSpace(string(token)), nil
}

// A cargoIndexConfig is the config.json of an index.
type cargoIndexConfig struct {
	Downloads    string `json:"dl"`
	AuthRequired bool   `json:"auth-required"`
}

// cargoDownloads returns where a sparse index keeps its crates. The index is asked once a day.
// If it does not answer, Cargo will fail too, and the summary names any host that was refused.
func (u *User) cargoDownloads(ctx context.Context, index Registry) []Registry {
	if u.Download == nil {
		return nil
	}
	inputs := []string{"cargo index", index.URL.String(), time.Now().Format(time.DateOnly)}
	config, err := remember(u, inputs, func() (config cargoIndexConfig, err error) {
		text, err := u.Download(ctx, Registry{URL: index.URL.JoinPath("config.json"), Login: index.Login})
		if err != nil {
			return config, err
		}
		err = json.Unmarshal(text, &config)
		// What follows a marker or a question mark differs from crate to crate.
		fixed := config.Downloads[:strings.IndexAny(config.Downloads+"?", "{?")]
		if fixed != config.Downloads {
			fixed = fixed[:strings.LastIndexByte(fixed, '/')+1]
		}
		config.Downloads = WithoutPasswords(fixed)
		return config, err
	})
	if err != nil {
		return nil
	}
	downloads, _ := parseRegistries(config.Downloads)
	if len(downloads) == 0 {
		return nil
	}
	download := downloads[0]
	// An index may not open the user's own machine or network to a tool, unless it lies there itself.
	host, indexHost := download.URL.Hostname(), index.URL.Hostname()
	_, err = netip.ParseAddr(host)
	isAddress := err == nil || strings.HasSuffix("."+strings.TrimSuffix(strings.ToLower(host), "."), ".localhost")
	if isAddress && host != indexHost {
		return nil
	}
	download.Public = host != indexHost && parentDomain(host) != parentDomain(indexHost)
	if config.AuthRequired && (download.URL.Scheme == "https" || index.URL.Scheme == "http") {
		download.Login = index.Login
	}
	return []Registry{download}
}

// parentDomain returns a name without its first label, unless only one label would be left.
func parentDomain(host string) string {
	_, parent, _ := strings.Cut(host, ".")
	if !strings.Contains(parent, ".") {
		return host
	}
	return parent
}
