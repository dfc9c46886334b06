package cli

import (
	"cmp"
	"net/url"
	"os"
	"strings"

	"github.com/chio-node/chio-node/broker"
	"github.com/chio-node/chio-node/internal/planner"
	"github.com/chio-node/chio-node/internal/printable"
)

// asDestination tells a destination or a URL from a path.
func asDestination(launch *planner.Launch, word string) (broker.Destination, bool) {
	if _, err := os.Lstat(word); err == nil {
		return broker.Destination{}, false
	}
	if location, err := url.Parse(word); err == nil && location.Host != "" && (location.Scheme == "http" || location.Scheme == "https") {
		d, err := broker.ParseDestination(location.Host)
		d.Port = cmp.Or(d.Port, map[string]uint16{"http": 80, "https": 443}[location.Scheme])
		return d, err == nil
	}
	d, err := broker.ParseDestination(word)
	if err != nil {
		return d, false
	}
	route, _ := broker.Explain(launch.Broker, launch.Network, d)
	return d, strings.ContainsAny(word, ".:") || d.Host == "localhost" || route.Allowed
}

func whyDestination(launch *planner.Launch, d broker.Destination, asJSON bool) error {
	d.Port = cmp.Or(d.Port, 443)
	route, err := broker.Explain(launch.Broker, launch.Network, d)
	if err != nil {
		return err
	}
	answer := struct {
		Destination string `json:"destination"`
		broker.Route
		Allow string `json:"to_allow,omitempty"`
	}{Destination: d.String(), Route: route}
	if !route.Allowed && !route.Gated {
		answer.Allow = "--allow-host " + printable.Word(d.String())
	}
	if asJSON {
		return printJSON(os.Stdout, answer)
	}
	say("destination: %s", answer.Destination)
	say("allowed:     %s", yesNo(route.Allowed))
	say("reason:      %s", route.Reason)
	if answer.Allow != "" {
		say("to allow:    %s", answer.Allow)
	}
	if !route.Allowed {
		return nil
	}
	say("carried:     %s", map[bool]string{true: "inspected: TLS ends at the broker, which judges each request", false: "tunnelled"}[route.Inspected])
	for _, request := range route.Requests {
		say("only:        %s", request)
	}
	if route.Redirects {
		say("redirects:   a download may follow them, to their URL alone")
	}
	for _, name := range route.Credentials {
		say("credential:  %s", name)
	}
	if route.Address.IsValid() {
		say("address:     %s (from network.hosts)", route.Address)
	}
	return nil
}
