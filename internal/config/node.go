package config

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/chio-node/chio-node/broker"
	"github.com/chio-node/chio-node/client"
	"github.com/chio-node/chio-node/internal/profile"
	"github.com/chio-node/chio-node/internal/yamlfile"
)

// The places of an installed node.
const (
	NodeFile     = "/etc/chio/node.yaml"
	nodeStateDir = "/var/lib/chio"
)

// Node is what only a host of other processes' calls goes by.
type Node struct {
	Socket string
	// SocketGiven says that the file has that key.
	SocketGiven bool
	// Metrics is HOST:PORT, or empty for none.
	Metrics   string
	Operators []Principal
	Callers   []Caller
	Tools     []Tool

	DrainTimeout, IdleTimeout, ApprovalTimeout, OutputRetention time.Duration
}

// A Principal is a user or a group, by name or number.
type Principal struct {
	User  string `yaml:"user"`
	Group string `yaml:"group"`
}

// A Caller admits a user or a group, and says the most that their sessions may have.
type Caller struct {
	User  string `yaml:"user"`
	Group string `yaml:"group"`
	// These paths are absolute, or begin with ~ for the caller's home.
	Roots   []string `yaml:"roots"`
	Reads   []string `yaml:"reads"`
	Sockets []string `yaml:"sockets"`
	Devices []string `yaml:"devices"`
	// These globs apply after the caller's own, so none can be revealed.
	Hide    []string `yaml:"hide"`
	Protect []string `yaml:"protect"`

	Hosts       []string `yaml:"hosts"`
	Credentials []string `yaml:"credentials"`
	Publish     []Ports  `yaml:"publish"`
	// Tools is nil for all.
	Tools  []string `yaml:"tools"`
	Limits Limits   `yaml:"limits"`
}

// Limits bound a caller. The last four are those of each session.
type Limits struct {
	Sessions profile.Count    `yaml:"sessions"`
	Calls    profile.Count    `yaml:"calls"`
	Timeout  profile.Duration `yaml:"timeout"`
	Memory   profile.Size     `yaml:"memory"`
	Pids     profile.Count    `yaml:"pids"`
	CPUs     profile.Share    `yaml:"cpus"`
}

// Ports are written as 8080 or 3000-3999.
type Ports struct{ First, Last uint16 }

// UnmarshalYAML implements yaml.Unmarshaler.
func (p *Ports) UnmarshalYAML(node *yaml.Node) error {
	from, to, isRange := strings.Cut(strings.ReplaceAll(node.Value, " ", ""), "-")
	if !isRange {
		to = from
	}
	first, firstErr := strconv.ParseUint(from, 10, 16)
	last, lastErr := strconv.ParseUint(to, 10, 16)
	if firstErr != nil || lastErr != nil || first == 0 || last < first {
		return fmt.Errorf("line %d: %.60q is not a port, or a range such as 3000-3999", node.Line, node.Value)
	}
	*p = Ports{uint16(first), uint16(last)}
	return nil
}

// A Tool is one of the operator's.
type Tool struct {
	Name        string   `yaml:"name"`
	Description string   `yaml:"description"`
	Executable  string   `yaml:"executable"`
	SHA256      string   `yaml:"sha256"`
	Args        []string `yaml:"args"`
	Stdin       string   `yaml:"stdin"`
	// Options lists the parameters whose values may begin with a dash.
	Options []string        `yaml:"options"`
	Schema  Schema          `yaml:"schema"`
	Grants  profile.Profile `yaml:"grants"`
}

// A Schema is JSON that was written in YAML.
type Schema string

// UnmarshalYAML implements yaml.Unmarshaler.
func (s *Schema) UnmarshalYAML(node *yaml.Node) error {
	var members map[string]any
	err := node.Decode(&members)
	text, jsonErr := json.Marshal(members)
	if err != nil || jsonErr != nil {
		return fmt.Errorf("line %d: schema must be a mapping that JSON can hold", node.Line)
	}
	*s = Schema(text)
	return nil
}

// LoadNode reads a node's configuration. Only the default file may be missing.
func LoadNode(path string) (Config, error) {
	c := Config{file: cmp.Or(path, NodeFile)}
	written, err := c.read(path == "")
	if err != nil {
		return c, err
	}
	return c, c.place(cmp.Or(c.resolve(written.StateDir), nodeStateDir), Overrides{})
}

// maxSocketPath is what the kernel's socket address holds.
const maxSocketPath = 107

func (c *Config) settleNode(written *file) error {
	c.Node = Node{
		Socket: cmp.Or(c.resolve(written.Socket), client.DefaultSocket), SocketGiven: written.Socket != "",
		Metrics:   written.Metrics,
		Operators: written.Operators, Callers: written.Callers, Tools: written.Tools,
		DrainTimeout: cmp.Or(time.Duration(written.DrainTimeout), 30*time.Second), IdleTimeout: cmp.Or(time.Duration(written.IdleTimeout), time.Hour),
		ApprovalTimeout: cmp.Or(time.Duration(written.ApprovalTimeout), 5*time.Minute), OutputRetention: cmp.Or(time.Duration(written.OutputRetention), 24*time.Hour),
	}
	if _, _, err := net.SplitHostPort(c.Metrics); c.Metrics != "" && err != nil {
		return fmt.Errorf("metrics: %.100q is not HOST:PORT, as is 127.0.0.1:9464", c.Metrics)
	} else if len(c.Socket) > maxSocketPath {
		return fmt.Errorf("socket: its path may have %d bytes", maxSocketPath)
	}
	for i, operator := range c.Operators {
		if (operator.User == "") == (operator.Group == "") {
			return fmt.Errorf("operator %d needs either a user or a group", i+1)
		}
	}
	for i := range c.Callers {
		if err := c.settleCaller(&c.Callers[i]); err != nil {
			return fmt.Errorf("caller %d: %w", i+1, err)
		}
	}
	for i := range c.Tools {
		tool := &c.Tools[i]
		tool.Executable, tool.Grants.Name, tool.Grants.File = c.resolve(tool.Executable), "of the tool "+tool.Name, c.file
	}
	return nil
}

func (c *Config) settleCaller(caller *Caller) error {
	if (caller.User == "") == (caller.Group == "") {
		return errors.New("it needs either a user or a group")
	}
	for _, paths := range [][]string{caller.Roots, caller.Reads, caller.Sockets, caller.Devices} {
		for i, path := range paths {
			if path == "" {
				return errors.New("a path is empty")
			} else if path != "~" && !strings.HasPrefix(path, "~/") {
				paths[i] = filepath.Clean(c.resolve(path))
			}
		}
	}
	for _, host := range caller.Hosts {
		if _, err := broker.ParseHost(host); err != nil {
			return err
		}
	}
	for _, name := range caller.Credentials {
		if names := c.credentialNames(); !c.HasCredential(name) {
			return fmt.Errorf("%w %.100q; the nearest is %q", ErrNoCredential, name, yamlfile.Nearest(name, append(names, "")))
		}
	}
	return nil
}
