package config

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chio-node/chio-node/broker"
	"github.com/chio-node/chio-node/cage"
	"github.com/chio-node/chio-node/internal/canonical"
	"github.com/chio-node/chio-node/internal/flow"
	"github.com/chio-node/chio-node/internal/profile"
	"github.com/chio-node/chio-node/receipt"
)

type flowKeys struct {
	Labels       map[string]labelKeys `yaml:"labels"`
	Paths        []labelledPath       `yaml:"paths"`
	Tools        []labelledTool       `yaml:"tools"`
	Destinations []clearedDestination `yaml:"destinations"`
	Authorities  []string             `yaml:"authorities"`
	Decoys       *bool                `yaml:"decoys"`
}

type labelKeys struct {
	Owners       map[string][]string `yaml:"owners"`
	Compartments []string            `yaml:"compartments"`
}

type labelledPath struct {
	Glob  string `yaml:"glob"`
	Label string `yaml:"label"`
}

type labelledTool struct {
	Tool  string `yaml:"tool"`
	Label string `yaml:"label"`
}

type clearedDestination struct {
	Host      string       `yaml:"host"`
	Clearance string       `yaml:"clearance"`
	Responses string       `yaml:"responses"`
	MaxBytes  profile.Size `yaml:"max_bytes"`
	Inspect   bool         `yaml:"inspect"`
}

// The limits of the flow's keys. Each label that paths have costs a search of the roots.
const maxLabels, maxFlowEntries = 64, 2000

// FlowDB holds labels, declassification grants and decoys.
func (c Config) FlowDB() string { return filepath.Join(c.StateDir, "flow.db") }

// DecoySecret is the file from which the decoys' markers are derived.
func (c Config) DecoySecret() string { return filepath.Join(c.StateDir, "decoys.secret") }

// Label returns the one that has a name, or that is written as JSON. The policy may be nil.
func Label(p *flow.Policy, text string) (label flow.Label, _ error) {
	labels := map[string]flow.Label{"public": {}, "top": flow.Top}
	if strings.HasPrefix(strings.TrimSpace(text), "{") {
		err := label.UnmarshalJSON([]byte(text))
		return label, err
	} else if p != nil {
		maps.Copy(labels, p.Labels)
	}
	if label, known := labels[text]; known {
		return label, nil
	}
	return label, fmt.Errorf("%w: none is named %.100q; there are %s", flow.ErrLabel, text, strings.Join(slices.Sorted(maps.Keys(labels)), ", "))
}

func (c *Config) settleFlow(in *flowKeys) (err error) {
	c.NoDecoys = in.Decoys != nil && !*in.Decoys
	p := &flow.Policy{Labels: map[string]flow.Label{}, Tools: map[string]flow.Label{}}
	entries := len(in.Paths) + len(in.Tools) + len(in.Destinations)
	if len(in.Labels) > maxLabels || entries+len(in.Authorities) > maxFlowEntries {
		return fmt.Errorf("flow: it may have %d labels, and %d other entries", maxLabels, maxFlowEntries)
	}
	for _, name := range slices.Sorted(maps.Keys(in.Labels)) {
		if p.Labels[name], err = flow.NewLabel(in.Labels[name].Owners, in.Labels[name].Compartments); err != nil {
			return fmt.Errorf("flow: label %.100q: %w", name, err)
		} else if p.Labels[name].IsPublic() || name == "top" || name == "public" {
			return fmt.Errorf("flow: label %.100q: %w: it needs owners or compartments, and a name that is not top or public", name, flow.ErrLabel)
		}
	}
	if err := errors.Join(settleSources(p, in), settleDestinations(p, in.Destinations)); err != nil {
		return fmt.Errorf("flow: %w", err)
	}
	for i, text := range in.Authorities {
		key, err := receipt.ParseKey(text)
		if p.Authorities = append(p.Authorities, key); err != nil {
			return fmt.Errorf("flow: authority %d: %w", i+1, err)
		}
	}
	if entries == 0 {
		return nil
	}
	text, err := json.Marshal(flowKeys{Labels: in.Labels, Paths: in.Paths, Tools: in.Tools, Destinations: in.Destinations})
	c.Flow, c.FlowHash = p, canonical.Hash(text)
	return err
}

func settleSources(p *flow.Policy, in *flowKeys) error {
	for i, written := range in.Paths {
		path := flow.Path{Glob: written.Glob}
		if strings.HasPrefix(path.Glob, "~/") {
			return fmt.Errorf("path %d: ~ is not expanded, as callers have different homes; write an absolute glob, or one that matches at any depth", i+1)
		}
		err := cage.Plan{Rules: []cage.Rule{{Glob: path.Glob, Effect: cage.Hide}}}.Validate()
		if err == nil {
			path.Label, err = Label(p, written.Label)
		}
		if p.Paths = append(p.Paths, path); err != nil {
			return fmt.Errorf("path %d: %w", i+1, err)
		}
	}
	for i, written := range in.Tools {
		label, err := Label(p, written.Label)
		if p.Tools[written.Tool] = label.Join(p.Tools[written.Tool]); err != nil || written.Tool == "" {
			return fmt.Errorf("tool %d: %w", i+1, cmp.Or(err, errors.New("it needs a name")))
		}
	}
	return nil
}

func settleDestinations(p *flow.Policy, all []clearedDestination) error {
	for i, written := range all {
		rule, err := broker.ParseHost(written.Host)
		rule.AnyPort = rule.Port == 0
		clearance, clearanceErr := Label(p, cmp.Or(written.Clearance, "public"))
		responses, responsesErr := Label(p, cmp.Or(written.Responses, "public"))
		if err := cmp.Or(err, clearanceErr, responsesErr); err != nil {
			return fmt.Errorf("destination %d: %w", i+1, err)
		}
		d := flow.Destination{Rule: rule, MaxBytes: int64(written.MaxBytes), Responses: responses, Inspect: written.Inspect}
		if written.Clearance != "" {
			d.Clearance = &clearance
		}
		p.Destinations = append(p.Destinations, d)
	}
	return nil
}
