package host

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/chio-node/chio-node/broker"
	"github.com/chio-node/chio-node/internal/advice"
	"github.com/chio-node/chio-node/internal/config"
	"github.com/chio-node/chio-node/internal/detect"
	"github.com/chio-node/chio-node/internal/guard"
	"github.com/chio-node/chio-node/internal/planner"
	"github.com/chio-node/chio-node/internal/tools"
	"github.com/chio-node/chio-node/internal/yamlfile"
	"github.com/chio-node/chio-node/policy"
)

// A regime is a configuration with all that it names. It never changes.
type regime struct {
	settings config.Config
	loadedAt time.Time
	// policies has the configuration's, which are also in own, and then any that a fleet has ordered.
	policies, own []*policy.Policy
	guards        []policy.Guard
	// sealed has the policies' files.
	sealed    []string
	network   broker.Network
	tools     tools.Catalogue
	detection *detect.Settings
	operators []principal
	entries   []entry
	warnings  []string
	// replaced is closed once another is in force.
	replaced chan struct{}
	// These have each user's, by uid, once they have been looked up.
	homes, toolchains *sync.Map
}

// Check loads all that a configuration names, and runs nothing.
func Check(settings config.Config) (warnings []string, _ error) {
	settings.StateDir = "" // so that nothing is cached
	r, err := load(settings, slog.New(slog.DiscardHandler))
	if err != nil {
		return nil, err
	}
	return r.warnings, nil
}

// Reload puts a configuration in force for every later call, or fails and changes nothing.
func (h *Host) Reload(settings config.Config) error {
	h.reloading.Lock()
	defer h.reloading.Unlock()
	r, err := load(settings, h.log)
	if old := h.regime.Load(); err == nil && old != nil {
		if a, b := &old.settings, &settings; a.StateDir != b.StateDir || a.Socket != b.Socket || a.Metrics != b.Metrics || a.Tenant != b.Tenant {
			err = advice.Fix(errors.New("state_dir, socket, tenant and metrics cannot change in a reload"), "restart the node")
		} else if !reflect.DeepEqual(a.Keyring.Sources(), b.Keyring.Sources()) {
			err = advice.Fix(errors.New("the keyring's secrets and signing_keys cannot change in a reload"), "restart the node")
		} else if !reflect.DeepEqual(a.Fleet.Bus, b.Fleet.Bus) {
			err = advice.Fix(errors.New("of the fleet's keys, only order_keys can change in a reload"), "restart the node")
		}
	}
	if err == nil && h.watch != nil {
		err = h.watch.Configure(r.detection)
	}
	if h.ReloadFailed(err); err != nil {
		return err
	}
	for _, warning := range r.warnings {
		h.log.Warn(warning)
	}
	r.own, r.policies = r.policies, slices.Concat(r.policies, h.ordered)
	if old := h.regime.Swap(r); old != nil {
		h.engine.Keeper().Configure(settings)
		close(old.replaced)
	}
	return nil
}

// ReloadFailed has the status tell of a configuration that could not be read.
func (h *Host) ReloadFailed(err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.reloadError = err
}

func load(settings config.Config, log *slog.Logger) (r *regime, err error) {
	r = &regime{settings: settings, loadedAt: time.Now(), replaced: make(chan struct{}), homes: &sync.Map{}, toolchains: &sync.Map{}}
	if err := r.loadPolicies(); err != nil {
		return nil, err
	} else if r.guards, err = guard.Load(context.Background(), &settings, log); err != nil {
		return nil, err
	} else if r.network, err = settings.Network.Open(os.Getenv); err != nil {
		return nil, err
	}
	if r.detection, err = detect.Load(&settings); err != nil {
		return nil, err
	} else if hook := settings.Detection.AlertHook; len(hook) > 0 && unix.Access(hook[0], unix.X_OK) != nil {
		r.warnings = append(r.warnings, fmt.Sprintf("alerts will fail: the hook %s is not an executable file", hook[0]))
	}
	if err = errors.Join(r.facts(nil).Validate(), r.loadTools()); err == nil {
		err = r.loadCallers()
	}
	if err != nil {
		return nil, &yamlfile.Error{Name: settings.File(), Err: err}
	}
	return r, nil
}

func (r *regime) loadPolicies() (err error) {
	if r.settings.Policy == "" {
		return nil
	} else if r.policies, err = policy.LoadAll(r.settings.Policy); err != nil {
		return advice.With(err, advice.Policy, "correct the policy, or its path in the configuration; 'chio policy validate FILE' checks it")
	}
	if filepath.IsAbs(r.settings.Policy) {
		r.sealed = []string{r.settings.Policy}
	}
	for _, p := range r.policies {
		r.sealed, r.warnings = append(r.sealed, p.Files()...), append(r.warnings, p.Warnings()...)
	}
	return nil
}

// facts lays the configuration's over a caller's.
func (r *regime) facts(callers policy.Facts) policy.Facts {
	facts := policy.Facts{}
	for path, values := range callers {
		facts[path] = values
	}
	for path, value := range r.settings.Context {
		facts[path] = []string{value}
	}
	return facts
}

func (r *regime) loadTools() (err error) {
	if r.tools, err = tools.NewCatalogue(r.settings.Tools); err != nil {
		return err
	}
	for _, tool := range r.tools {
		if tool.Defined == nil {
			continue
		}
		trial := &planner.Draft{}
		trial.Plan.Home.Path = "/home"
		d, err := planner.ForTool(trial, tool.Defined.Executable, &tool.Defined.Grants)
		if err != nil {
			return fmt.Errorf("tool %q: %w", tool.Name, err)
		}
		for _, c := range d.Credentials {
			if !r.settings.HasCredential(c.Name) {
				return fmt.Errorf("tool %q: %w %.100q", tool.Name, config.ErrNoCredential, c.Name)
			}
		}
		// A package's upgrade can cause this, and must not keep the node from starting.
		if _, err := tool.Verify(); err != nil {
			r.warnings = append(r.warnings, fmt.Sprintf("calls of the tool %s are denied: %v", tool.Name, err))
		}
	}
	return nil
}
