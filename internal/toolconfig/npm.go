package toolconfig

import (
	"context"
	"maps"
	"slices"
	"strings"
)

func npmRegistries(ctx context.Context, u *User, s *Settings) ([]Registry, error) {
	config, err := u.askTexts(ctx, "npm", "config", "list", "--json")
	if err != nil {
		return nil, err
	}
	var locations []string
	for _, name := range slices.Sorted(maps.Keys(config)) {
		if name == "registry" || strings.HasPrefix(name, "@") && strings.HasSuffix(name, ":registry") {
			locations = append(locations, config[name])
			s.Files[".npmrc"] += name + "=" + WithoutPasswords(config[name]) + "\n"
		}
	}
	return parseRegistries(locations...)
}
