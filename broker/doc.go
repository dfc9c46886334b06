// Package broker is a session's only way out. It lets tools reach the
// destinations of a [Plan], and uses credentials for them that they cannot read.
//
//	rule, _ := broker.ParseHost("api.example.test")
//	b, err := broker.New(ctx, broker.Plan{Rules: []broker.Rule{rule}}, broker.Options{Recorder: recorder})
//	...
//	defer b.Close()
//	err = b.Attach(session) // a *cage.Session that shows b.Files() and admits b.LocalRanges()
//
// The broker's sockets live in the session's network namespace, and its code and
// secrets outside. It answers DNS there with made-up addresses, and
// nftables turns connections to those towards one listener. So a tool needs no
// proxy settings.
//
// A destination with a credential, an HTTP rule or a pin is inspected: the broker
// ends TLS with a certificate from [Broker.Authority], and judges each request.
// Any other is tunnelled, once its TLS name has been checked. Plain HTTP is always
// judged by request. A [Monitor] sees all that leaves, and can stop it at any byte.
//
// A rule with [Rule.Redirects] is for a registry. Each redirect from there allows
// a download of its URL, and nothing else of that host.
//
// # Limits
//
// Only TCP is carried. What a tunnel holds is not seen, so a server that fronts
// many sites may be asked for another of them. Scrubbing finds a secret that is
// echoed as it is, or in URL, JSON or base64 form, and in no other.
package broker
