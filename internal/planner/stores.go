package planner

import (
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"

	"github.com/chio-node/chio-node/cage"
)

// addStores follows the settings that move a cache of the host's, or that name one
// which no profile has. stores has the host's directories, by their paths in HOME.
func (p *planner) addStores(stores map[string]string) {
	caches := &p.Plan.Home.Caches
	if len(*caches) == 0 {
		return // there is no state directory, or the profiles want nothing kept
	}
	for _, path := range slices.Sorted(maps.Keys(stores)) {
		host := stores[path]
		known := slices.IndexFunc(*caches, func(cache cage.Cache) bool { return cache.Path == path })
		if known >= 0 {
			if host != "" && (*caches)[known].Beneath != "" {
				(*caches)[known].Beneath = host
			}
			continue
		}
		if p.homeKeeps(path) {
			continue
		}
		storage := filepath.Join(p.request.Settings.CachesDir(), p.projectName(), url.PathEscape(path))
		*caches = append(*caches, cage.Cache{Path: path, Storage: storage, Beneath: host})
		// pnpm's home is often on PATH. The cache shows it, and a grant would make it read-only.
		p.Plan.Grants = slices.DeleteFunc(p.Plan.Grants, func(grant cage.Grant) bool {
			return grant.Origin == pathOrigin && grant.Path == host && host == filepath.Join(p.Plan.Home.Path, path)
		})
	}
}

// homeKeeps reports whether a named HOME has files of its own in a directory, which a cache would cover.
func (p *planner) homeKeeps(path string) bool {
	if p.Plan.Home.Storage == "" {
		return false
	}
	entries, _ := os.ReadDir(filepath.Join(p.Plan.Home.Storage, path))
	return len(entries) > 0
}
