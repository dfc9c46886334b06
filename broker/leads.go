package broker

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"sync"
)

// Registries keep their files in storage buckets, and redirect each download there. Anybody can
// rent a bucket on the same host, so to allow that host would be to allow uploads to anybody.
// Instead each redirect is a lead, which allows a download of its one URL.

// A lead is where the destination of a rule with [Rule.Redirects] has sent a tool.
type lead struct {
	to  Destination
	url *url.URL
	// from is the destination that gave the first redirect, for the record.
	from string
}

// A session keeps its latest maxLeads.
const (
	maxLeads    = 4096
	maxLeadSize = 16 << 10
)

type leads struct {
	mu  sync.Mutex
	all []lead
}

func (l *leads) add(next lead) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.all = append(l.all[max(0, len(l.all)+1-maxLeads):], next)
}

// latest returns nil if no lead fits.
func (l *leads) latest(fits func(lead) bool) *lead {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, candidate := range slices.Backward(l.all) {
		if fits(candidate) {
			return &candidate
		}
	}
	return nil
}

// reach reports whether a lead goes to a destination. One without a port is a name.
func (l *leads) reach(d Destination) bool {
	return l.latest(func(candidate lead) bool { return candidate.to.answersTo(d) }) != nil
}

// isDownload reports whether the request asks for a resource, and sends nothing.
func (x *exchange) isDownload() bool {
	reads := x.in.Method == http.MethodGet || x.in.Method == http.MethodHead
	return reads && x.in.ContentLength == 0 && !x.isWebSocket()
}

// noteLead takes a response whose headers have been scrubbed, so that no secret follows a redirect.
func (x *exchange) noteLead(response *http.Response) {
	policy, from, location := x.broker.policy, x.link.destination, response.Header.Get("Location")
	if response.StatusCode/100 != 3 || !x.isDownload() || location == "" || len(location) > maxLeadSize {
		return
	}
	if x.lead == nil && covering(policy.redirecting, from) == nil {
		return
	}
	target, err := x.target.Parse(location)
	if err != nil || target.Scheme != "http" && target.Scheme != "https" {
		return
	}
	to, err := ParseDestination(target.Host)
	to.Port = cmp.Or(to.Port, defaultPort(target.Scheme))
	// An address needs a rule of its own, and the registry's own paths are for its rules to allow.
	_, isAddress := to.address()
	if err != nil || isAddress || covering(policy.redirecting, to) != nil || !policy.mayLeadTo(to) {
		return
	}
	next := lead{to: to, url: target, from: from.String()}
	if x.lead != nil {
		next.from = x.lead.from
	}
	policy.leads.add(next)
}

// downloadHeaders are all that a request keeps when it follows a lead.
var downloadHeaders = []string{
	"Accept", "Accept-Encoding", "User-Agent", "Range", "If-Range", "If-Match", "If-None-Match", "If-Modified-Since",
}

// followLead permits the request if it is the download of a lead, and reports whether it is.
func (x *exchange) followLead() bool {
	if !x.isDownload() {
		return false
	}
	// Clients differ in how they escape a URL, so it is compared decoded, and sent as the registry spelled it.
	query := x.target.Query().Encode()
	x.lead = x.broker.policy.leads.latest(func(l lead) bool {
		samePlace := l.to == x.link.destination && l.url.Scheme == x.target.Scheme
		return samePlace && cmp.Or(l.url.Path, "/") == x.target.Path && l.url.Query().Encode() == query
	})
	if x.lead == nil {
		return false
	}
	x.target.RawPath = escapeStrays(x.lead.url.RawPath)
	x.target.RawQuery, x.target.ForceQuery = x.lead.url.RawQuery, false
	for name := range x.in.Header {
		if !slices.Contains(downloadHeaders, name) {
			delete(x.in.Header, name)
		}
	}
	x.permit = permit{rule: "a redirect from " + x.lead.from}
	return true
}
