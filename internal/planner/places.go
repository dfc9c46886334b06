package planner

import (
	"path/filepath"

	"github.com/chio-node/chio-node/internal/profile"
)

// UsualToolchains lists where a user with a home, which may be empty, has toolchains and
// module caches if no variable says otherwise.
func UsualToolchains(home string) (paths []string) {
	written := []string{"/opt", "/snap", "/home/linuxbrew/.linuxbrew", "~/bin", "~/go/bin", "~/.local/bin", "~/.local/lib",
		"~/.cargo/bin", "~/.bun/bin", "~/.deno/bin", "~/miniconda3", "~/miniforge3", "~/anaconda3",
		"~/.local/share/pnpm", "~/.yarn/berry"}
	profiles, _ := profile.Library{}.Compose(nil, "/")
	for _, each := range profiles {
		written = append(written, each.Toolchains...)
		for _, cache := range each.Caches {
			written = append(written, cache.Host)
		}
	}
	v := variables{"HOME": home}
	if home != "" {
		v["GOMODCACHE"] = home + "/go/pkg/mod"
	}
	for _, path := range written {
		if path, err := v.expandPath(path, true); err == nil && filepath.IsAbs(path) {
			paths = append(paths, filepath.Clean(path))
		}
	}
	return paths
}
