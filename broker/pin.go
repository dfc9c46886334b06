package broker

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
)

// A Pin allows one exact request, a number of times. Whoever puts it in a plan has
// checked where it came from, and the [Recorder] counts its uses.
type Pin struct {
	ID     string `json:"id"`
	Method string `json:"method"`
	// URL is compared whole, with its query.
	URL        string `json:"url"`
	BodySHA256 string `json:"body_sha256"`
	// Credential names one of the plan's, which must be good for the request. It may be empty.
	Credential string `json:"credential,omitempty"`
	Uses       int    `json:"uses"`
	ExpiresAt  int64  `json:"expires_at"` // Unix seconds
}

// MaxPinnedBody bounds the body of a pinned request, which is read whole before it is sent.
const MaxPinnedBody = 16 << 20

type pin struct {
	Pin
	// rule is for the destination, and describes the request.
	rule        Rule
	query       *query
	credentials []*credential
}

func (p Pin) compile(credentials []*credential) (*pin, error) {
	compiled, err := p.parse()
	if err != nil {
		return nil, fmt.Errorf("the grant for %.300s: %w", p.URL, err)
	}
	if p.Credential == "" {
		return compiled, nil
	}
	i := slices.IndexFunc(credentials, func(c *credential) bool { return c.Name == p.Credential })
	if i < 0 || credentials[i].scopeFor(Destination{compiled.rule.Host, compiled.rule.Port}, compiled.query) == nil {
		return nil, &CredentialError{p.Credential, fmt.Errorf("its destinations do not include %s %.300s", p.Method, p.URL)}
	}
	compiled.credentials = credentials[i : i+1]
	return compiled, nil
}

func (p Pin) parse() (*pin, error) {
	target, err := url.Parse(p.URL)
	if err != nil || target.Scheme != "https" && target.Scheme != "http" || target.User != nil || target.Fragment != "" {
		return nil, errors.New("its URL must begin with https:// or http://, and have no user or fragment")
	}
	d, err := ParseDestination(target.Host)
	if err != nil {
		return nil, err
	}
	if hash, err := hex.DecodeString(p.BodySHA256); err != nil || len(hash) != 32 {
		return nil, errors.New("its body hash is not 64 hex digits")
	}
	if p.ID == "" || p.Uses < 1 || !httpguts.ValidHeaderFieldName(p.Method) {
		return nil, errors.New("it needs an id, a method, and one use or more")
	}
	p.Method, p.BodySHA256, target.Path = strings.ToUpper(p.Method), strings.ToLower(p.BodySHA256), cmp.Or(target.Path, "/")
	rule := Rule{
		Host: d.Host, Port: cmp.Or(d.Port, defaultPort(target.Scheme)), Methods: []string{p.Method}, Paths: []string{target.EscapedPath()}, Origin: "grant " + p.ID,
	}
	return &pin{Pin: p, rule: rule, query: newQuery(p.Method, target, nil)}, nil
}

func (p *pin) fits(d Destination, q *query) bool {
	return p.rule.covers(d) && q.scheme == p.query.scheme && q.target == p.query.target && slices.Equal(q.methods, p.query.methods)
}

// beginPinned takes a use of the first pin that fits the body and has one.
func (x *exchange) beginPinned() *objection {
	if refusal := x.readBody(); refusal != nil {
		return refusal
	}
	refusal := object(PinGround, "the body is not the pinned one: its SHA-256 is %s", x.bodyHash)
	for _, p := range x.permit.pins {
		if p.BodySHA256 != x.bodyHash {
			continue
		}
		if x.act.Pin = &p.Pin; time.Now().Unix() >= p.ExpiresAt {
			refusal = object(PinGround, "grant %s expired at %s", p.ID, time.Unix(p.ExpiresAt, 0).UTC().Format(time.RFC3339))
			continue
		}
		x.permit.rule, x.permit.credentials = p.rule.describe(), p.credentials
		if refusal = x.begin(); refusal == nil || !errors.Is(refusal.cause, ErrSpent) {
			return refusal
		}
	}
	return refusal
}
