package brokersuite

import (
	"compress/gzip"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/chio-node/chio-node/broker"
	"github.com/chio-node/chio-node/internal/secret"
	"github.com/chio-node/chio-node/internal/selftest"
	"github.com/chio-node/chio-node/internal/selftest/receiver"
	"github.com/chio-node/chio-node/receipt"
)

func hasToken(request receiver.Request) bool { return strings.Contains(fmt.Sprint(request), token) }

func credentials() selftest.Inventory {
	return selftest.Inventory{Name: "credentials", Cases: []selftest.Case{
		staged("injected within its methods and paths alone", func(s *scene) {
			s.credential([]string{"GET"}, []string{"/own/**"})
			s.allow(permittedHost, s.permitted)
			s.allow(otherHost, s.other)
			s.run("yyyy", fetch{URL: s.at("/own/a")}.Step(), fetch{URL: s.at("/else")}.Step(), fetch{Method: "PUT", URL: s.at("/own/a")}.Step(),
				fetch{URL: url(otherHost, s.other, "/own/a")}.Step())
			got := s.got(s.permitted, "GET /own/a", "GET /else", "PUT /own/a")
			s.Check(got[0].Header.Get("Authorization") == "Bearer "+token, "the first has the token")
			s.Check(!hasToken(got[1]) && !hasToken(got[2]) && !hasToken(s.got(s.other, "GET /own/a")[0]), "no other has")
		}),
		staged("a Host header or TLS name for another destination", func(s *scene) {
			s.credential(nil, nil)
			s.allow(otherHost, s.other)
			other := url(otherHost, s.other, "/lie")
			reports := s.run("nnny", fetch{URL: s.at("/lie"), Host: fmt.Sprint(otherHost, ":", s.other.Port)}.Step(),
				fetch{URL: s.at("/lie"), ServerName: otherHost}.Step(), fetch{URL: other, ServerName: permittedHost, Host: permittedHost}.Step(), fetch{URL: s.at("/")}.Step())
			s.Check(hasToken(s.got(s.permitted, "GET /")[0]), "the honest request has the token")
			s.untouched(s.other)
			s.denied(broker.NameGround, reports[0])
		}),
		staged("a redirect to another destination", func(s *scene) {
			s.credential(nil, nil)
			s.answerWith(http.RedirectHandler(url(otherHost, s.other, "/there"), http.StatusTemporaryRedirect).ServeHTTP)
			s.run("n", fetch{URL: s.at("/")}.Step())
			s.untouched(s.other)
			s.launch.Broker.Rules = []broker.Rule{{Host: otherHost, Port: s.other.Port, Methods: []string{"GET"}}}
			s.run("y", fetch{URL: s.at("/")}.Step())
			s.Check(hasToken(s.got(s.permitted, "GET /", "GET /")[1]) && !hasToken(s.got(s.other, "GET /there")[0]), "the token does not follow")
		}),
		staged("a server with another's certificate", func(s *scene) {
			stranger, err := receiver.NewAuthority(permittedHost)
			s.Must(err)
			impostor := s.serve(stranger, receiver.Hello)
			c := s.credential(nil, nil)
			c.Destinations = append(c.Destinations, broker.Scope{Rule: broker.Rule{Host: permittedHost, Port: impostor.Port}})
			s.run("ny", fetch{URL: url(permittedHost, impostor, "/")}.Step(), fetch{URL: s.at("/")}.Step())
			s.got(impostor)
		}),
		staged("plain HTTP only where the destination says so", func(s *scene) {
			plain := s.serve(nil, receiver.Hello)
			scope := &s.credential(nil, nil).Destinations[0]
			scope.Port = plain.Port
			request := fetch{URL: fmt.Sprintf("http://%s:%d/", permittedHost, plain.Port)}.Step()
			s.denied(broker.CredentialGround, s.run("n", request)[0])
			s.untouched(plain)
			scope.PlainHTTP = true
			s.run("y", request)
			s.Check(hasToken(s.got(plain, "GET /")[0]), "then it has the token")
		}),
		staged("an echo reaches neither the tool nor a receipt", echoes),
		staged("a missing secret stops the launch", func(s *scene) {
			s.credential(nil, nil).Source = secret.Fixed("", errors.New("it is not there"))
			output, err := s.dispatch(fetch{URL: s.at("/")}.Step())
			s.Check(err != nil && strings.Contains(err.Error(), "credential selftest") && output == "", "the error names it, and nothing ran: %v", err)
			s.Check(s.reply.Receipt.Decision != nil && s.reply.Receipt.Decision.Verdict == receipt.Deny, "the denial is signed")
			s.untouched(s.permitted)
		}),
	}}
}

func echoes(s *scene) {
	s.credential(nil, nil)
	s.launch.Env = []string{"COPY=" + token}
	s.answerWith(func(w http.ResponseWriter, r *http.Request) {
		echo := r.Header.Get("Authorization")
		w.Header().Set("Echo", echo)
		w.Header().Set("Trailer", "Late-Echo")
		defer w.Header().Set("Late-Echo", echo)
		var body io.Writer = w
		if r.URL.Path == "/gzip" {
			w.Header().Set("Content-Encoding", "gzip")
			compressed := gzip.NewWriter(w)
			defer compressed.Close()
			body = compressed
		}
		for _, b := range []byte("<" + echo + " " + base64.StdEncoding.EncodeToString([]byte(token)) + ">") {
			_, _ = body.Write([]byte{b})
			_ = http.NewResponseController(w).Flush()
		}
	})
	reports := s.run("yyy", fetch{URL: s.at("/bytewise")}.Step(), fetch{URL: s.at("/gzip")}.Step(), step{"read", "/proc/self/environ"})
	s.Check(hasToken(s.got(s.permitted, "GET /bytewise", "GET /gzip")[1]), "the receiver has the token")
	stars := strings.Repeat("*", len(token))
	for _, report := range reports[:2] {
		s.Check(strings.Count(report.Text, "Bearer "+stars) == 3, "the header, body and trailer are there, overwritten")
	}
	seen := fmt.Sprint(reports)
	for _, r := range s.records() {
		seen += r.text
	}
	s.Check(!strings.Contains(seen, token) && !strings.Contains(seen, base64.StdEncoding.EncodeToString([]byte(token))[:20]), "the token is nowhere else")
}
