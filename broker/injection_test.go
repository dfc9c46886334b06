package broker_test

import (
	"context"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chio-node/chio-node/broker"
	"github.com/chio-node/chio-node/internal/selftest/receiver"
)

func TestInjectionReplacesWhatTheToolSent(t *testing.T) {
	pair := base64.StdEncoding.EncodeToString([]byte("user:" + token))
	for want, injection := range map[string]broker.Injection{
		"/?key=own&a=1 [Basic " + pair + "] [own]":             {Type: "basic", User: "user"},
		"/?key=own&a=1 [own] [Token " + token + "]":            {Type: "header", Name: "x-key", Prefix: "Token "},
		"/?a=1&key=" + url.QueryEscape(token) + " [own] [own]": {Type: "query", Name: "key"},
	} {
		t.Run(injection.Type, func(t *testing.T) {
			r := newRig(t)
			var got atomic.Value
			server := r.serve(func(w http.ResponseWriter, in *http.Request) {
				got.Store(fmt.Sprint(in.RequestURI, " ", in.Header["Authorization"], " ", in.Header["X-Key"]))
				fmt.Fprint(w, got.Load())
			})
			r.credential(server.Port, injection)
			r.start()
			request := r.request(http.MethodGet, "https://"+at(server.Port)+"/?key=own&a=1", nil)
			// Naming a header in Connection has a proxy drop it.
			request.Header = http.Header{"Authorization": {"own"}, "X-Key": {"own"}, "Connection": {"X-Other"}}
			a := do(r.client(false), request)
			if injection.Type == "basic" && !strings.Contains(a.body, "[Basic "+strings.Repeat("*", len(pair))+"]") {
				t.Errorf("a piece of the pair came back: %q", a.body)
			}
			if got.Load() != want || len(a.body) != len(want) || strings.Contains(a.body, "t0ken") || strings.Contains(a.body, pair[8:20]) {
				t.Errorf("the server got %q, and the tool %+v", got.Load(), a)
			}
		})
	}
}

func TestRejectedSecretIsRenewedOnce(t *testing.T) {
	r := newRig(t)
	server := r.serve(func(w http.ResponseWriter, in *http.Request) {
		if in.Header.Get("Authorization") != "Bearer second-secret" || in.URL.Path == "/never" {
			w.WriteHeader(http.StatusUnauthorized)
		}
		fmt.Fprint(w, "first-secret second-secret")
	})
	var renewed atomic.Bool
	r.credential(server.Port, broker.Injection{Type: "bearer"}).Source = func(_ context.Context, fresh bool) (string, error) {
		if renewed.CompareAndSwap(false, fresh); renewed.Load() {
			return "second-secret", nil
		}
		return "first-secret", nil
	}
	r.start()
	first, never := r.get("https://"+at(server.Port)), r.get("https://"+at(server.Port)+"/never")
	if first.status != http.StatusOK || strings.Trim(first.body, "* ") != "" || never.status != http.StatusUnauthorized || len(server.Requests()) != 3 {
		t.Errorf("the answers are %+v and %+v, after %d requests", first, never, len(server.Requests()))
	}
}

func TestOAuth2ClientCredentials(t *testing.T) {
	r := newRig(t)
	var issued atomic.Int32
	current := func() string { return fmt.Sprint("access-token-", issued.Load()) }
	issuer := r.serve(func(w http.ResponseWriter, in *http.Request) {
		user, password, _ := in.BasicAuth()
		if user != "client" || password != url.QueryEscape(token) || in.FormValue("grant_type") != "client_credentials" || in.FormValue("scope") != "a b" {
			http.Error(w, token, http.StatusBadRequest)
			return
		}
		issued.Add(1)
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"access_token":%q,"token_type":"bearer","expires_in":3600}`, current())
	})
	handler := func(w http.ResponseWriter, in *http.Request) {
		if in.Header.Get("Authorization") != "Bearer "+current() {
			w.WriteHeader(http.StatusUnauthorized)
		}
		fmt.Fprint(w, in.Header.Get("Authorization"))
	}
	server, unlucky := r.serve(handler), r.serve(handler)
	injection := broker.Injection{Type: "oauth2", TokenURL: "https://" + at(issuer.Port), ClientID: "client", Scopes: []string{"a", "b"}}
	r.credential(server.Port, injection)
	injection.ClientID = "stranger"
	r.credential(unlucky.Port, injection)
	r.start()
	use := func(wantIssued int32) {
		t.Helper()
		if a := r.get("https://" + at(server.Port)); a.status != http.StatusOK || a.body != "Bearer **************" || issued.Load() != wantIssued {
			t.Errorf("the answer is %+v, with %d tokens issued", a, issued.Load())
		}
	}
	use(1)
	use(1)
	issued.Add(1) // revokes it
	time.Sleep(time.Second)
	use(3)
	if a := r.get("https://" + at(unlucky.Port)); a.status != http.StatusForbidden || !strings.Contains(a.body, "answered 400") || strings.Contains(a.body, token) || unlucky.Connections() != 0 {
		t.Errorf("without a token the answer is %+v", a)
	}
	if a := r.get("https://" + at(issuer.Port)); a.err == nil {
		t.Errorf("the tool reached the token endpoint: %+v", a)
	}
}

func TestAClientSecretNeedsTLS(t *testing.T) {
	for scheme, accepted := range map[string]bool{"https": true, "http": false} {
		t.Run(scheme, func(t *testing.T) {
			r := newRig(t)
			r.credential(443, broker.Injection{Type: "oauth2", TokenURL: scheme + "://" + host, ClientID: "client"})
			b, err := broker.New(t.Context(), r.plan, broker.Options{Recorder: &r.ledger})
			if err == nil {
				b.Close()
			}
			if (err == nil) != accepted {
				t.Errorf("the error is %v", err)
			}
		})
	}
}

func TestSecretThatGoesMissingRefusesTheRequest(t *testing.T) {
	r := newRig(t)
	server := r.serve(receiver.Hello)
	var secret atomic.Value
	secret.Store(token)
	r.credential(server.Port, broker.Injection{Type: "bearer"}).Source = func(context.Context, bool) (string, error) { return secret.Load().(string), nil }
	r.start()
	r.wantHello(r.get("https://" + at(server.Port)))
	for _, bad := range []string{"", "two\r\nLines: here"} {
		secret.Store(bad)
		if a := r.get("https://" + at(server.Port)); a.status != http.StatusForbidden || len(server.Requests()) != 1 {
			t.Errorf("with the secret %q the answer is %+v", bad, a)
		}
	}
}
