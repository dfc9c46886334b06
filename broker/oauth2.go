package broker

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"sync"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
)

// minTokenAge keeps a tool that provokes rejections from flooding the token endpoint.
const minTokenAge = time.Second

type cachedToken struct {
	mu      sync.Mutex
	secret  string // that it was got with
	token   *oauth2.Token
	fetched time.Time
	failure error
}

// accessToken returns a token of the client credentials grant. It gets a new one
// once the last has expired or was rejected, or the client's secret has changed.
func (b *Broker) accessToken(ctx context.Context, c *credential, secret, rejected string) (string, error) {
	cached := &c.token
	cached.mu.Lock()
	defer cached.mu.Unlock()
	good := cached.token.Valid() && cached.token.AccessToken != rejected
	if secret != cached.secret || !good && time.Since(cached.fetched) >= minTokenAge {
		cached.token, cached.failure = b.fetchToken(ctx, c, secret)
		cached.secret, cached.fetched = secret, time.Now()
	}
	if cached.failure != nil {
		return "", cached.failure
	}
	return cached.token.AccessToken, nil
}

func (b *Broker) fetchToken(ctx context.Context, c *credential, secret string) (*oauth2.Token, error) {
	in := &c.Injection
	grant := clientcredentials.Config{ClientID: in.ClientID, ClientSecret: secret, TokenURL: in.TokenURL, Scopes: in.Scopes}
	if in.Audience != "" {
		grant.EndpointParams = url.Values{"audience": {in.Audience}}
	}
	client := &http.Client{
		Transport:     b.upstream.transport(configured),
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	// Other requests wait for this token, so the one that asked cannot cancel it.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), dialTimeout)
	defer cancel()
	token, err := grant.Token(context.WithValue(ctx, oauth2.HTTPClient, client))
	if rejection, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		return nil, fmt.Errorf("the token endpoint answered %d %.80s", rejection.Response.StatusCode, b.Scrub(rejection.ErrorCode))
	} else if err != nil {
		return nil, err
	}
	c.conceal(token.AccessToken)
	return token, nil
}
