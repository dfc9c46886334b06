package secret

import (
	"context"
	"encoding/json"
	"sync"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/chio-node/chio-node/internal/outside"
)

// An Argv is written as a list, or as one text for the shell.
type Argv []string

// UnmarshalYAML implements yaml.Unmarshaler.
func (a *Argv) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind == yaml.ScalarNode {
		*a = Argv{"/bin/sh", "-c", node.Value}
		return nil
	}
	return node.Decode((*[]string)(a))
}

const (
	defaultTTL = 5 * time.Minute
	// minInterval keeps a tool from having the command run for each of its requests.
	minInterval = time.Second
	// margin is how long before its stated expiry a secret is renewed.
	margin = time.Minute
)

type command struct {
	argv, env []string
	dir       string
	ttl       time.Duration

	mu             sync.Mutex
	secret         string
	failure        error
	ranAt, expires time.Time
}

func (c *command) read(ctx context.Context, fresh bool) (string, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Now().After(c.expires) || fresh && time.Since(c.ranAt) >= minInterval {
		// Other requests wait for this, so the one that asked cannot cancel it.
		c.run(context.WithoutCancel(ctx))
	}
	return c.secret, c.failure
}

func (c *command) run(ctx context.Context) {
	output, err := outside.Output(ctx, c.argv, c.dir, c.env)
	c.secret, c.failure, c.ranAt = text(output), err, time.Now()
	life := c.ttl
	// This is how AWS's credential_process states an expiry.
	var stated struct{ Expiration time.Time }
	if err != nil {
		life = minInterval
	} else if json.Unmarshal(output, &stated) == nil && !stated.Expiration.IsZero() {
		life = min(life, max(time.Until(stated.Expiration)-margin, minInterval))
	}
	c.expires = c.ranAt.Add(life)
}
