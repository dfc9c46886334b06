package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/chio-node/chio-node/internal/advice"
	"github.com/chio-node/chio-node/internal/config"
	"github.com/chio-node/chio-node/internal/homes"
	"github.com/chio-node/chio-node/internal/hostpath"
	"github.com/chio-node/chio-node/internal/planner"
)

func homeCommand(g *globals) *cobra.Command {
	shelved := shelf{g, "home", config.Config.HomesDir, homes.Parts}
	var as string
	fill := &cobra.Command{
		Use:   "fill NAME PATH...",
		Short: "Copy files into a named HOME, which is made if need be",
		Long: `Copy files or directories of your own home to the same place in a named HOME.
Tools that run with --home NAME can read and change the copies.

Where a profile gives each project a HOME of its own, named NAME@PROJECT, each
of those gets the files too, as does each that is made later.`,
		Example: `  chio home fill agent ~/.config/agent ~/.vimrc
  chio home fill agent settings.json --as .config/agent/settings.json`,
		Args: cobra.MinimumNArgs(2),
		RunE: func(_ *cobra.Command, args []string) error { return shelved.fill(args[0], args[1:], as) },
	}
	fill.Flags().StringVar(&as, "as", "", "copy the one PATH to this `PLACE`, relative to the HOME")
	return group("home", "List, fill and remove the HOMEs that --home keeps",
		shelved.listCommand(), fill, shelved.removeCommand())
}

func cacheCommand(g *globals) *cobra.Command {
	caches := shelf{g, "cache", config.Config.CachesDir, cacheParts}
	return group("cache", "List and remove the caches that are kept for each project", caches.listCommand(), caches.removeCommand())
}

func cacheParts(dir, name string) []string {
	path := filepath.Join(dir, name)
	if _, err := os.Lstat(path); err != nil {
		return nil
	}
	return []string{path}
}

// A shelf is a directory of named trees that tools write.
type shelf struct {
	*globals
	noun  string
	where func(config.Config) string
	// parts returns what exists of a name.
	parts func(dir, name string) []string
}

// dirOf returns the shelf's directory, if the name is one that it could hold.
func (s shelf) dirOf(name string) (string, error) {
	settings, err := s.settings()
	return s.where(settings), errors.Join(err, planner.CheckName(name))
}

func (s shelf) listCommand() *cobra.Command {
	return &cobra.Command{
		Use: "list", Short: "List each " + s.noun + " with its size", Example: "  chio " + s.noun + " list", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			settings, err := s.settings()
			if err != nil {
				return err
			}
			entries, err := os.ReadDir(s.where(settings))
			if errors.Is(err, fs.ErrNotExist) {
				return nil
			}
			for _, entry := range entries {
				if strings.HasPrefix(entry.Name(), ".") {
					continue // chio's own records
				}
				path := filepath.Join(s.where(settings), entry.Name())
				if size := treeSize(path); s.json {
					err = errors.Join(err, printJSON(os.Stdout, struct {
						Name  string `json:"name"`
						Path  string `json:"path"`
						Bytes int64  `json:"bytes"`
					}{entry.Name(), path, size}))
				} else {
					say("%-40s %9.1f MiB", entry.Name(), float64(size)/(1<<20))
				}
			}
			return err
		},
	}
}

func treeSize(dir string) (size int64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			if info, err := entry.Info(); err == nil {
				size += info.Size()
			}
		}
		return nil
	})
	return size
}

func (s shelf) removeCommand() *cobra.Command {
	return &cobra.Command{
		Use: "remove NAME...", Short: "Remove each named " + s.noun + " with all it holds", Example: "  chio " + s.noun + " remove NAME", Args: cobra.MinimumNArgs(1),
		RunE: func(_ *cobra.Command, names []string) error { return s.remove(names) },
	}
}

// remove removes nothing unless it can remove all.
func (s shelf) remove(names []string) error {
	var paths []string
	for _, name := range names {
		dir, err := s.dirOf(name)
		if err != nil {
			return err
		}
		parts := s.parts(dir, name)
		if len(parts) == 0 {
			return advice.Fix(fmt.Errorf("no %s is named %q", s.noun, name), "'chio "+s.noun+" list' shows the names")
		}
		if err := homes.AwaitUnused(parts); err != nil {
			return advice.With(fmt.Errorf("the %s %s is left as it is: %w", s.noun, name, err), advice.IO,
				"wait for the run to end, or close the session that 'chio session list' shows")
		}
		paths = append(paths, parts...)
	}
	for _, path := range paths {
		// Two names can have a part in common.
		if err := homes.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("remove %s: %w", path, err)
		}
	}
	return nil
}

func (s shelf) fill(name string, sources []string, as string) error {
	dir, err := s.dirOf(name)
	if err != nil {
		return err
	}
	places := make([]string, len(sources))
	for i, source := range sources {
		if places[i], err = placeInHome(source, as, len(sources)); err != nil {
			return err
		}
		actual, err := filepath.Abs(source)
		if err == nil {
			actual, err = filepath.EvalSymlinks(actual)
		}
		if err != nil {
			return err
		}
		state := hostpath.Resolve(filepath.Dir(dir))
		if hostpath.Within(state, actual) || hostpath.Within(actual, state) {
			return advice.Fix(fmt.Errorf("%s overlaps chio's state directory", source), "name the files that you need from it one by one")
		}
		sources[i] = actual
	}
	targets := []string{filepath.Join(dir, name)}
	if !strings.Contains(name, homes.Separator) {
		targets = append(append(targets, homes.Filled(dir, name)), homes.Projects(dir, name)...)
	}
	for _, target := range targets {
		if err := copyInto(target, places, sources); err != nil {
			return fmt.Errorf("fill %s: %w", target, err)
		}
	}
	return nil
}

func copyInto(dir string, places, sources []string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	// A tool may have left links in there. A root follows none that leads out.
	home, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer home.Close()
	for i, source := range sources {
		if err := homes.Copy(home, places[i], os.DirFS(filepath.Dir(source)), filepath.Base(source)); err != nil {
			return err
		}
	}
	return nil
}

func placeInHome(source, as string, sources int) (string, error) {
	if as != "" {
		if sources > 1 || !filepath.IsLocal(as) {
			return "", errors.New("--as takes a path inside the HOME, for a single PATH")
		}
		return as, nil
	}
	path, err := filepath.Abs(source)
	if home := filepath.Clean(os.Getenv("HOME")); err == nil && hostpath.Within(path, home) {
		return hostpath.Below(path, home), nil
	}
	return "", advice.Fix(fmt.Errorf("%s is not in your home", source), "say where it goes with --as")
}
