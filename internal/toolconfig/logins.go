package toolconfig

import "slices"

// apportionLogins sees that each download gets the right login. A host's first login serves all of it, since
// a registry often keeps its files under another path than its index. Any other serves its registry's path.
func apportionLogins(registries []Registry) []Registry {
	var narrow, wide []Registry
	for _, registry := range registries {
		first := slices.IndexFunc(wide, func(earlier Registry) bool {
			return earlier.URL.Host == registry.URL.Host && earlier.URL.Scheme == registry.URL.Scheme &&
				earlier.Login != (Login{})
		})
		if first < 0 {
			wide = append(wide, registry)
			continue
		}
		if registry.Login != (Login{}) && registry.Login != wide[first].Login {
			registry.Uses = []Use{Downloads(globLiteral(basePath(registry.URL)) + "/**")}
			narrow = append(narrow, registry)
			// The first registry may lie beneath this one.
			pinned := wide[first]
			pinned.Uses = []Use{Downloads(globLiteral(basePath(pinned.URL)) + "/**")}
			narrow = append([]Registry{pinned}, narrow...)
		}
	}
	slices.SortStableFunc(narrow, func(a, b Registry) int { return len(b.Uses[0].Paths[0]) - len(a.Uses[0].Paths[0]) })
	return append(narrow, wide...)
}
