package fleet

import (
	"cmp"
	"crypto/ed25519"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/chio-node/chio-node/client"
	"github.com/chio-node/chio-node/internal/canonical"
	"github.com/chio-node/chio-node/internal/config"
	"github.com/chio-node/chio-node/internal/contain"
	"github.com/chio-node/chio-node/keyring"
	"github.com/chio-node/chio-node/policy"
)

// maxOrder bounds one as it is signed. It fits a message of NATS's usual size.
const maxOrder = 900 << 10

// A Kind says what an order does.
type Kind string

// The kinds.
const (
	SetPolicy Kind = "policy"
	Revoke    Kind = "revoke"
	Contain   Kind = "contain"
	Lift      Kind = "lift"
)

// An Order is an operator's, for some nodes or all.
type Order struct {
	Kind   Kind   `json:"kind"`
	Tenant string `json:"tenant"`
	// Version must be above that of each order on the same subject that a node has taken.
	Version  int64    `json:"version"`
	IssuedAt int64    `json:"issued_at_unix_ms"`
	Nodes    []string `json:"nodes,omitempty"`

	// Policies has each one's sources.
	Policies   [][]policy.Source `json:"policies,omitempty"`
	Capability string            `json:"capability,omitempty"`
	// Containment has only the session and the note in an order to lift.
	Containment client.Order `json:"containment,omitzero"`

	// These are of one that has been read.
	Digest   string           `json:"-"`
	Signer   keyring.Key      `json:"-"`
	Compiled []*policy.Policy `json:"-"`
}

func (Order) domain() string { return "order" }

// A signedOrder is JSON, so that it can be read, and carried from where its key is.
type signedOrder struct {
	Order     json.RawMessage `json:"order"`
	Key       keyring.Key     `json:"key"`
	Signature string          `json:"signature"`
}

// Subject is the same for orders that replace each other.
func (o *Order) Subject() string {
	switch o.Kind {
	case Revoke:
		return "capability " + o.Capability
	case Contain, Lift:
		return "session " + o.Containment.Session
	default:
		return string(o.Kind)
	}
}

// Lasting reports whether it outlives sessions, and so is put in force again at each start.
func (o *Order) Lasting() bool { return o.Kind == SetPolicy || o.Kind == Revoke }

// Left returns how much of a containment's time to live is.
func (o *Order) Left(now time.Time) time.Duration {
	life := time.Duration(o.Containment.TTLMillis) * time.Millisecond
	return min(life, time.UnixMilli(o.IssuedAt).Add(life).Sub(now))
}

// settle refuses an order that no node could carry out.
func (o *Order) settle() (err error) {
	switch {
	case o.Version < 1 || o.Version > 1<<53:
		return errors.New("its version must be from 1 to 2^53")
	case slices.ContainsFunc(o.Nodes, func(name string) bool { return !config.IsName(name) }):
		return errors.New("a node's name has up to 64 letters, digits, - and _")
	case o.Kind == SetPolicy && len(o.Policies) > 0:
		o.Compiled = make([]*policy.Policy, len(o.Policies))
		for i := 0; i < len(o.Policies) && err == nil; i++ {
			o.Compiled[i], err = policy.FromSources(o.Policies[i])
		}
	case o.Kind == Contain && o.Containment.Session != "":
		o.Containment, err = contain.Settle(o.Containment)
	case o.Kind == Revoke && o.Capability != "", o.Kind == Lift && o.Containment.Session != "":
	default:
		return fmt.Errorf("its kind %.40q is unknown, or lacks what it applies to", o.Kind)
	}
	return err
}

// Sign returns the order as nodes take it.
func (o Order) Sign(key ed25519.PrivateKey) ([]byte, error) {
	if err := o.settle(); err != nil {
		return nil, fmt.Errorf("bad order: %w", err)
	}
	body, err := canonical.Marshal(o)
	if err != nil {
		return nil, err
	}
	text, err := canonical.Marshal(signedOrder{body, keyring.KeyOf(key), hex.EncodeToString(ed25519.Sign(key, signedText(o, body)))})
	if len(text) > maxOrder {
		return nil, errors.New("the order is larger than 900 KiB")
	}
	return text, err
}

// ReadOrder looks at nothing in an order before a key that it trusts is seen to have signed that.
func ReadOrder(text []byte, trusts func(keyring.Key) bool) (o Order, err error) {
	var signed signedOrder
	if len(text) > maxOrder {
		err = errors.New("it is larger than 900 KiB")
	} else if text, err = canonical.Transform(text); err == nil {
		err = json.Unmarshal(text, &signed)
	}
	switch signature, _ := hex.DecodeString(signed.Signature); {
	case err != nil:
	case !trusts(signed.Key):
		return o, fmt.Errorf("%w: %s is not among the order_keys", ErrUntrusted, signed.Key)
	case !ed25519.Verify(signed.Key[:], signedText(o, signed.Order), signature):
		return o, ErrForged
	default:
		// A member that this version does not know might have narrowed it.
		err = json.Unmarshal(signed.Order, &o)
		if err = cmp.Or(err, canonical.Exact(signed.Order, o)); err == nil {
			err = o.settle()
		}
	}
	if o.Digest, o.Signer = canonical.Hash(signed.Order), signed.Key; err != nil {
		return Order{}, fmt.Errorf("%w: %.300s", ErrMalformed, err.Error())
	}
	return o, nil
}
