package client

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"time"
)

// Grants ask for a session, as the flags of chio run do. Paths are absolute, or relative to Dir.
type Grants struct {
	Roots   []string `json:"roots,omitempty"`
	Write   []string `json:"write,omitempty"`
	Read    []string `json:"read,omitempty"`
	Hide    []string `json:"hide,omitempty"`
	Protect []string `json:"protect,omitempty"`
	Reveal  []string `json:"reveal,omitempty"`
	Sockets []string `json:"sockets,omitempty"`
	Devices []string `json:"devices,omitempty"`
	// Dir is the working directory, by default the first root.
	Dir string `json:"cwd,omitempty"`

	// Env has NAME=VALUE, or NAME to pass one of Environment.
	Env []string `json:"env,omitempty"`
	// Environment stands for the caller's own variables, of which a tool gets few. PATH
	// finds the toolchains, and HOME the caller's configuration and caches.
	Environment []string `json:"environment,omitempty"`
	Home        string   `json:"home,omitempty"`

	AllowHosts  []string `json:"allow_hosts,omitempty"`
	AllowHTTP   []string `json:"allow_http,omitempty"`
	Credentials []string `json:"credentials,omitempty"`
	Publish     []string `json:"publish,omitempty"`

	// Timeout is that of each call, such as 90s. Memory is written as 512M or 2G.
	Timeout string  `json:"timeout,omitempty"`
	Memory  string  `json:"memory,omitempty"`
	Pids    int     `json:"pids,omitempty"`
	CPUs    float64 `json:"cpus,omitempty"`

	Profiles []string `json:"profiles,omitempty"`
	// Policies narrow the node's. Origin and Context are what their conditions go by.
	Policies []string          `json:"policies,omitempty"`
	Origin   json.RawMessage   `json:"origin,omitempty"`
	Context  map[string]string `json:"context,omitempty"`
	// Without names layers to waive, which only the node's own user may.
	Without []string `json:"without,omitempty"`

	// Draft takes the place of all else. It is what the chio command makes of its flags,
	// and its form changes between versions.
	Draft json.RawMessage `json:"draft,omitempty"`
}

// A Session describes one that is open.
type Session struct {
	ID     string   `json:"id"`
	UID    int      `json:"uid"`
	Roots  []string `json:"roots"`
	Dir    string   `json:"cwd"`
	Layers []string `json:"layers"`
	// Running counts its calls.
	Running  int       `json:"running"`
	OpenedAt time.Time `json:"opened_at"`
	UsedAt   time.Time `json:"used_at"`
	// Notes tell of what was left out.
	Notes []string `json:"notes,omitempty"`
}

// A Tool is one that sessions offer.
type Tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	InputSchema json.RawMessage `json:"input_schema"`
	ReadOnly    bool            `json:"read_only,omitempty"`
}

// OpenSession returns once the session's first cage stands.
func (c *Client) OpenSession(ctx context.Context, grants Grants) (Session, error) {
	return send[Session](ctx, c, http.MethodPost, "/v1/sessions", grants)
}

// Sessions lists the caller's. An operator may ask for all.
func (c *Client) Sessions(ctx context.Context, all bool) ([]Session, error) {
	return get[[]Session](ctx, c, "/v1/sessions?"+scope(all).Encode())
}

// CloseSession cancels its calls, and returns once each has its receipt.
func (c *Client) CloseSession(ctx context.Context, id string) error {
	response, err := c.do(ctx, http.MethodDelete, "/v1/sessions/"+url.PathEscape(id), nil)
	if err != nil {
		return err
	}
	return response.Body.Close()
}

// Tools lists those that the caller may use.
func (c *Client) Tools(ctx context.Context) ([]Tool, error) { return get[[]Tool](ctx, c, "/v1/tools") }
