package broker

import "net/http"

// Transport returns the way to a host that the configuration names. No rule
// judges its requests, so it is never for those of a tool.
func (n Network) Transport() http.RoundTripper { return newUpstream(nil, n).newTransport(configured) }
