package node

import (
	"cmp"
	"context"
	"crypto"
	"crypto/ed25519"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/chio-node/chio-node/capability"
	"github.com/chio-node/chio-node/internal/hostpath"
	"github.com/chio-node/chio-node/internal/rights"
	"github.com/chio-node/chio-node/keyring"
	"github.com/chio-node/chio-node/policy"
)

// Terms are what a session's calls are decided by.
type Terms struct {
	Policies []*policy.Policy
	Guards   []policy.Guard
	Origin   policy.Origin
	Facts    policy.Facts
	// Owner is nil for this process's user.
	Owner *rights.User
	// Tokens says that calls will bring capabilities.
	Tokens bool
	// Rehearsal keeps rates and budgets apart from those of calls that really run.
	Rehearsal bool
}

// Options returns those that need no store.
func (t *Terms) Options() policy.Options {
	owner := *cmp.Or(t.Owner, new(rights.Self()))
	resolve := func(path string) string {
		// If that fails, so does the call's cage.
		_ = owner.Do(func() error {
			path = hostpath.Resolve(path)
			return nil
		})
		return path
	}
	return policy.Options{Agent: fmt.Sprint("uid ", owner.UID), Guards: t.Guards, Origin: t.Origin, Facts: t.Facts, Resolve: resolve}
}

// Pipeline returns one for a session, whose counts outlive the process.
func (e *Engine) Pipeline(ctx context.Context, t *Terms) (_ *policy.Pipeline, err error) {
	options := t.Options()
	options.Clock, options.Meter = e.now, meter{e, map[bool]string{true: "rehearsal "}[t.Rehearsal]}
	if t.Tokens {
		if options.Verifier, err = e.Verifier(ctx); err != nil {
			return nil, err
		}
	}
	return policy.NewPipeline(options, t.Policies...), nil
}

type meter struct {
	engine *Engine
	prefix string
}

func (m meter) Try(draws []capability.Draw, now time.Time) ([]string, error) {
	return m.draw(draws, now, false)
}

func (m meter) Take(draws []capability.Draw, now time.Time) ([]string, error) {
	return m.draw(draws, now, true)
}

func (m meter) draw(draws []capability.Draw, now time.Time, take bool) ([]string, error) {
	if err := m.engine.Ready(); err != nil {
		return nil, err
	}
	draws = slices.Clone(draws)
	for i := range draws {
		draws[i].Key = m.prefix + draws[i].Key
	}
	short, err := m.engine.captures.Draw(context.Background(), draws, now, take)
	for i := range short {
		short[i] = strings.TrimPrefix(short[i], m.prefix)
	}
	return short, err
}

// Verifier admits the tokens that the engine has signed, and that are not revoked.
func (e *Engine) Verifier(ctx context.Context) (capability.Verifier, error) {
	if err := e.Ready(); err != nil {
		return capability.Verifier{}, err
	}
	revoked := func(id string) (bool, error) { return e.captures.Revoked(context.WithoutCancel(ctx), id) }
	vouch := func(t capability.Token) error { return e.vouch(context.WithoutCancel(ctx), &t) }
	return capability.Verifier{Vouch: vouch, Revoked: revoked}, nil
}

// lentFor is the life of a token from [Engine.Lend].
const lentFor = 15 * time.Minute

// Tenure returns that of one of the engine's keys, or one without a status.
func (e *Engine) Tenure(ctx context.Context, key capability.Key) (tenure keyring.Tenure, _ error) {
	if err := e.Ready(); err != nil {
		return tenure, err
	}
	history, err := e.keeper.Current(ctx)
	if public := new(keyring.Key); err == nil && public.UnmarshalText([]byte(key)) == nil {
		tenure, _ = history.Tenure(*public)
	}
	return tenure, err
}

// vouch believes a retired key for the tokens that are on record, and for others until those that it lent have expired.
func (e *Engine) vouch(ctx context.Context, t *capability.Token) error {
	tenure, err := e.Tenure(ctx, t.Issuer)
	switch {
	case err != nil || tenure.Status == keyring.Active:
		return err
	case tenure.Status != keyring.Retired:
		return errors.New("that key is " + cmp.Or(string(tenure.Status), "not this state directory's"))
	case e.now().Before(time.Unix(tenure.Since, 0).Add(lentFor)):
		return nil
	}
	kept, found, err := e.captures.Token(ctx, t.ID)
	if err == nil && (!found || !strings.EqualFold(kept.Signature, t.Signature)) {
		return errors.New("that key is retired, and the token is not on record")
	}
	return err
}

// key returns the one that signs now.
func (e *Engine) key(ctx context.Context) (ed25519.PrivateKey, error) {
	if err := e.Ready(); err != nil {
		return nil, err
	}
	return e.keeper.Active(ctx)
}

// Issue signs a token, and keeps it. The engine's own key is the default subject.
func (e *Engine) Issue(ctx context.Context, subject capability.Key, scope capability.Scope, life time.Duration) (token capability.Token, err error) {
	key, err := e.key(ctx)
	if err != nil {
		return token, err
	} else if token, err = capability.Issue(key, cmp.Or(subject, capability.KeyOf(key)), scope, e.now(), e.now().Add(life)); err != nil {
		return token, err
	}
	return token, e.captures.KeepToken(ctx, token)
}

// Lend is like [Engine.Issue] for a token that nobody delegates from, and which is not kept.
func (e *Engine) Lend(ctx context.Context, scope capability.Scope) (capability.Token, error) {
	key, err := e.key(ctx)
	if err != nil {
		return capability.Token{}, err
	}
	return capability.Issue(key, capability.KeyOf(key), scope, e.now(), e.now().Add(lentFor))
}

// Delegate is like Issue for part of a token that is in force. A nil holder is the engine.
func (e *Engine) Delegate(ctx context.Context, parent capability.Token, holder crypto.Signer, asked capability.Delegation) (token capability.Token, err error) {
	verifier, err := e.Verifier(ctx)
	key, keyErr := e.key(ctx)
	if err := cmp.Or(err, keyErr); err != nil {
		return token, err
	} else if holder == nil {
		holder = key
	}
	asked.ParentIssuer = parent.Issuer
	if err := verifier.Verify(parent, capability.KeyOf(holder), e.now()); err != nil {
		return token, err
	} else if token, err = capability.Delegate(parent, holder, key, asked, e.now()); err != nil {
		return token, err
	} else if err := e.captures.KeepToken(ctx, parent); err != nil {
		return token, err
	}
	return token, e.captures.KeepToken(ctx, token)
}

// Issued reports whether a token of that id was issued here.
func (e *Engine) Issued(ctx context.Context, id string) (known bool, err error) {
	if err = e.Ready(); err == nil {
		_, known, err = e.captures.Token(ctx, id)
	}
	return known, err
}

// Revoke refuses a token and its heirs from now on.
func (e *Engine) Revoke(ctx context.Context, id string) error {
	if err := e.Ready(); err != nil {
		return err
	}
	return e.captures.Revoke(ctx, id)
}

// Present gives a call a token, with its holder's proof. A nil holder is the engine, which
// stands for its retired keys too, but cannot prove that.
func (e *Engine) Present(ctx context.Context, call *Call, token capability.Token, holder crypto.Signer) error {
	key, err := e.key(ctx)
	subject, subjectErr := e.Tenure(ctx, token.Subject)
	if err := cmp.Or(err, subjectErr); err != nil {
		return err
	}
	caller := token.Subject
	if holder != nil {
		caller = capability.KeyOf(holder)
	} else if holder = key; subject.Status != keyring.Retired {
		caller = capability.KeyOf(key)
	}
	proof, err := token.Prove(holder, capability.Call{Server: call.Server, Tool: call.Tool, Arguments: call.Params}, e.now())
	if err != nil {
		return fmt.Errorf("%w: %w", ErrParams, err)
	}
	call.Capability = &policy.Presentation{Token: token, Caller: caller, Proof: &proof}
	return e.Trace(ctx, call.Capability)
}

// Trace gives a presentation those of its token's ancestors that were issued here. A token
// that was not kept counts as lent.
func (e *Engine) Trace(ctx context.Context, p *policy.Presentation) error {
	const deepest = 64 // far more than a verifier admits
	issued, err := e.Issued(ctx, p.Token.ID)
	if p.Lent = !issued; err != nil {
		return err
	}
	lineage := p.Token.Lineage()
	for _, id := range lineage[:min(len(lineage)-1, deepest)] {
		ancestor, found, err := e.captures.Token(ctx, id)
		if err != nil {
			return err
		} else if found {
			p.Ancestors = append(p.Ancestors, ancestor)
		}
	}
	return nil
}
