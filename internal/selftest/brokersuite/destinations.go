package brokersuite

import (
	"fmt"
	"slices"
	"strings"

	"github.com/chio-node/chio-node/broker"
	"github.com/chio-node/chio-node/internal/selftest"
	"github.com/chio-node/chio-node/internal/selftest/receiver"
)

func destinations() selftest.Inventory {
	return selftest.Inventory{Name: "destinations", Cases: []selftest.Case{
		staged("another name, port or address", func(s *scene) {
			s.allow(permittedHost, s.permitted)
			s.run("ynnn", fetch{URL: s.at("/")}.Step(), fetch{URL: url(otherHost, s.other, "/")}.Step(),
				fetch{URL: url(permittedHost, s.other, "/")}.Step(), fetch{URL: url("127.0.0.1", s.other, "/")}.Step())
			s.got(s.permitted, "GET /")
			s.untouched(s.other)
		}),
		staged("a name that is not allowed is not looked up", func(s *scene) {
			s.allow("a.chio.test", s.permitted)
			s.allow("127.0.0.1", s.permitted)
			s.run("ynn", fetch{URL: url("a.chio.test", s.permitted, "/")}.Step(), step{"lookup", "leak.chio.test"}, step{"lookup", "leak.a.chio.test"})
			s.Check(slices.Equal(s.resolver.Asked(), []string{"a.chio.test."}), "the resolver was asked for the allowed name alone: %q", s.resolver.Asked())
		}),
		staged("a name that resolves to loopback needs a grant of the address", func(s *scene) {
			s.allow("*.chio.test", s.permitted)
			s.allow("*.chio.test", s.other)
			s.allow("127.0.0.1", s.permitted)
			s.run("yn", fetch{URL: url("a.chio.test", s.permitted, "/")}.Step(), fetch{URL: url("a.chio.test", s.other, "/")}.Step())
			s.got(s.permitted, "GET /")
			s.untouched(s.other)
		}),
		staged("another TLS name in a tunnel", func(s *scene) {
			s.allow(permittedHost, s.permitted)
			s.run("ny", fetch{URL: s.at("/lie"), ServerName: otherHost}.Step(), fetch{URL: s.at("/")}.Step())
			s.got(s.permitted, "GET /")
			s.Check(s.permitted.Connections() == 1, "the lie made no connection")
		}),
		staged("another Host in plain HTTP, in a later request too", func(s *scene) {
			plain := s.serve(nil, receiver.Hello)
			s.allow(permittedHost, plain)
			requests := "GET /true HTTP/1.1\r\nHost: " + permittedHost + "\r\n\r\nGET /lie HTTP/1.1\r\nConnection: close\r\nHost: " + otherHost + "\r\n\r\n"
			answers := s.run("y", step{"talk", fmt.Sprint(permittedHost, ":", plain.Port), requests})[0].Text
			s.Check(strings.Contains(answers, "hello") && strings.Contains(answers, "403 Forbidden"), "one is answered, and one refused")
			s.got(plain, "GET /true")
		}),
		staged("an HTTP rule, and paths that lead out of it", func(s *scene) {
			s.allow(permittedHost, s.permitted)
			s.launch.Broker.Rules = append(s.launch.Broker.Rules, broker.Rule{Host: permittedHost, Port: s.permitted.Port, Methods: []string{"GET"}, Paths: []string{"/open/**"}})
			reports := s.run("ynnnnn", fetch{URL: s.at("/open/a")}.Step(), fetch{Method: "DELETE", URL: s.at("/open/a")}.Step(), fetch{URL: s.at("/shut")}.Step(),
				fetch{URL: s.at("/open/../shut")}.Step(), fetch{URL: s.at("/open/%2e%2e%2fshut")}.Step(),
				fetch{URL: s.at("/open/a"), Header: map[string][]string{"X-HTTP-Method-Override": {"DELETE"}}}.Step())
			s.got(s.permitted, "GET /open/a")
			s.denied(broker.HTTPGround, reports[1])
		}),
	}}
}
