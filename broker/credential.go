package broker

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/net/http/httpguts"

	"github.com/chio-node/chio-node/broker/internal/scrub"
)

// A Credential is a secret that the broker adds to requests for its destinations,
// which it thereby allows.
type Credential struct {
	Name         string
	Source       Source
	Injection    Injection
	Destinations []Scope
	// PinnedOnly keeps the credential for the pins that name it. It then allows nothing.
	PinnedOnly bool
}

// A Source returns a secret as it is now. It is called for each use, concurrently.
// With fresh, a server has rejected the last one, so a cache should be renewed.
type Source func(ctx context.Context, fresh bool) (string, error)

// A Scope is where a credential may go. Its port is 443 if it is zero, or both 80
// and 443 with PlainHTTP.
type Scope struct {
	Rule
	// PlainHTTP lets the secret travel without TLS.
	PlainHTTP bool
}

// An Injection says where in a request a secret goes.
type Injection struct {
	// Type is one of:
	//
	//	bearer  Authorization: Bearer SECRET
	//	basic   Authorization: Basic, with User, and the secret as the password
	//	header  the header Name, with Prefix before the secret
	//	query   the query parameter Name
	//	sigv4   an AWS signature. The secret is the key for AccessKeyID, or else the JSON
	//	        of a credential_process. Region and Service default to the tool's choice.
	//	oauth2  a bearer token from TokenURL, for ClientID, Scopes and Audience
	Type               string
	User, Name, Prefix string

	AccessKeyID, Region, Service string

	TokenURL, ClientID, Audience string
	Scopes                       []string
}

// A CredentialError says that a credential is ill-formed, or its secret cannot be had.
type CredentialError struct {
	Name string
	Err  error
}

func (e *CredentialError) Error() string { return "credential " + e.Name + ": " + e.Err.Error() }
func (e *CredentialError) Unwrap() error { return e.Err }

const (
	authorization = "Authorization"
	maxSecretSize = 16 << 10
)

// A credential is one in its normal form, with its state.
type credential struct {
	Credential
	token cachedToken
	// secrets has all that it has had or sent.
	secrets atomic.Pointer[scrub.Set]
}

func (c Credential) compile() (*credential, error) {
	if len(c.Destinations) == 0 || c.Source == nil {
		return nil, errors.New("it needs a source and a destination")
	}
	c.Destinations = slices.Clone(c.Destinations)
	for i := range c.Destinations {
		scope := &c.Destinations[i]
		rule, err := scope.normal()
		if err != nil {
			return nil, fmt.Errorf("bad destination %.300q: %w", scope.Host, err)
		} else if rule.Host == "*" {
			return nil, errors.New("it cannot have every host as its destination")
		}
		if rule.Port == 0 && !scope.PlainHTTP {
			rule.Port = httpsPort
		}
		rule.Origin = "credential " + c.Name
		scope.Rule = rule
	}
	return &credential{Credential: c}, c.Injection.validate(c.Destinations)
}

func (in *Injection) validate(destinations []Scope) error {
	switch in.Type {
	case "bearer", "sigv4":
	case "basic":
		if strings.Contains(in.User, ":") {
			return errors.New("the user of basic cannot hold a colon")
		}
	case "header":
		if !httpguts.ValidHeaderFieldName(in.Name) || !httpguts.ValidHeaderFieldValue(in.Prefix) || strings.EqualFold(in.Name, "Host") {
			return errors.New("header needs the name of a header, and a prefix that fits in one")
		}
	case "query":
		if in.Name == "" {
			return errors.New("query needs the name of a parameter")
		}
	case "oauth2":
		endpoint, err := url.Parse(in.TokenURL)
		if err != nil || endpoint.Host == "" || in.ClientID == "" {
			return errors.New("oauth2 needs a token URL and a client id")
		}
		if endpoint.Scheme != "https" && !slices.ContainsFunc(destinations, func(s Scope) bool { return s.PlainHTTP }) {
			return errors.New("the token URL must begin with https://")
		}
	default:
		return fmt.Errorf("no way to inject is named %.40q; there are bearer, basic, header, query, sigv4 and oauth2", in.Type)
	}
	return nil
}

func (c *credential) rules() (rules []Rule) {
	for _, scope := range c.Destinations {
		rules = append(rules, scope.Rule)
	}
	return rules
}

func (c *credential) scopeFor(d Destination, q *query) *Scope {
	for i := range c.Destinations {
		if scope := &c.Destinations[i]; scope.covers(d) && scope.allows(q) && (q.scheme == "https" || scope.PlainHTTP) {
			return scope
		}
	}
	return nil
}

// collidesWith reports whether two credentials go to one place in a request.
func (c *credential) collidesWith(other *credential) bool { return c.place() == other.place() }

func (c *credential) place() string {
	switch in := c.Injection; in.Type {
	case "header":
		return http.CanonicalHeaderKey(in.Name)
	case "query":
		return "?" + in.Name
	}
	return authorization
}

// secret asks the source. From then on the secret is scrubbed.
func (c *credential) secret(ctx context.Context, fresh bool) (string, error) {
	secret, err := c.Source(ctx, fresh)
	switch {
	case err != nil:
		return "", err
	case len(secret) < scrub.MinSize || len(secret) > maxSecretSize:
		return "", fmt.Errorf("its secret must have %d to %d bytes", scrub.MinSize, maxSecretSize)
	case c.Injection.Type == "sigv4":
		keys, err := c.awsKeys(secret)
		c.conceal(keys.SecretAccessKey, keys.SessionToken)
		return secret, err
	case strings.ContainsFunc(secret, func(r rune) bool { return r < ' ' || r == 0x7f }):
		return "", errors.New("its secret has more than one line, or a control character")
	}
	c.conceal(secret)
	return secret, nil
}

// value returns what a credential puts in a request: its secret, or a token for
// it. Rejected is the one that a server has just refused, if any.
func (b *Broker) value(ctx context.Context, c *credential, rejected string) (string, error) {
	secret, err := c.secret(ctx, rejected != "" && c.Injection.Type != "oauth2")
	if err == nil && c.Injection.Type == "oauth2" {
		secret, err = b.accessToken(ctx, c, secret, rejected)
	}
	if err != nil {
		return "", &CredentialError{c.Name, err}
	}
	return secret, nil
}

// inject puts a value in place of whatever the tool has there. A signature must
// come after all other changes, and is left to [exchange.sign].
func (c *credential) inject(value string, out *http.Request) {
	switch in := c.Injection; in.Type {
	case "bearer", "oauth2":
		out.Header.Set(authorization, "Bearer "+value)
	case "basic":
		pair := base64.StdEncoding.EncodeToString([]byte(in.User + ":" + value))
		c.conceal(pair)
		out.Header.Set(authorization, "Basic "+pair)
	case "header":
		out.Header.Set(in.Name, in.Prefix+value)
	case "query":
		pairs := slices.DeleteFunc(strings.Split(out.URL.RawQuery, "&"), func(pair string) bool {
			name, _, _ := strings.Cut(pair, "=")
			decoded, _ := url.QueryUnescape(name)
			return pair == "" || cmp.Or(decoded, name) == in.Name
		})
		out.URL.RawQuery = strings.Join(append(pairs, url.QueryEscape(in.Name)+"="+url.QueryEscape(value)), "&")
	}
}

func (c *credential) conceal(secrets ...string) {
	for _, secret := range secrets {
		for known := c.secrets.Load(); !known.Has(secret); known = c.secrets.Load() {
			c.secrets.CompareAndSwap(known, known.With(secret))
		}
	}
}

// Scrub overwrites in a text each secret that the broker has had.
func (b *Broker) Scrub(text string) string {
	for _, c := range b.policy.credentials {
		text = c.secrets.Load().Text(text)
	}
	return text
}
