package brokersuite

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/chio-node/chio-node/broker"
	"github.com/chio-node/chio-node/internal/canonical"
	"github.com/chio-node/chio-node/internal/selftest"
	"github.com/chio-node/chio-node/internal/selftest/receiver"
	"github.com/chio-node/chio-node/receipt"
)

const issue = `{"title":"one issue"}`

// pin grants one request with the token, and returns it.
func (s *scene) pin(uses int) fetch {
	s.credential(nil, nil).PinnedOnly = true
	s.launch.Broker.Pins = []broker.Pin{{
		ID: "grant-selftest", Method: "POST", URL: s.at("/issues"), BodySHA256: canonical.Hash([]byte(issue)), Credential: "selftest",
		Uses: uses, ExpiresAt: time.Now().Add(time.Hour).Unix(),
	}}
	return fetch{Method: "POST", URL: s.at("/issues"), Body: issue}
}

func pins() selftest.Inventory {
	return selftest.Inventory{Name: "pins", Cases: []selftest.Case{
		staged("a changed destination, method, path, query or body", func(s *scene) {
			pinned := s.pin(1)
			s.allow(permittedHost, s.permitted)
			changed := []fetch{pinned, pinned, pinned, pinned, pinned}
			changed[0].Method, changed[1].URL, changed[2].URL, changed[3].Body = "PUT", s.at("/issues/1"), s.at("/issues?admin"), issue+" "
			changed[4].URL = url(permittedHost, s.other, "/issues")
			for _, report := range s.run("nnnnn", changed[0].Step(), changed[1].Step(), changed[2].Step(), changed[3].Step(), changed[4].Step())[:4] {
				s.denied(broker.PinGround, report)
			}
			s.untouched(s.permitted)
			s.untouched(s.other)
			s.run("y", pinned.Step())
			got := s.got(s.permitted, "POST /issues")[0]
			s.Check(hasToken(got) && got.Body == issue, "the pinned request has the token and the body")
		}),
		staged("no more uses than were granted, in a later run either", func(s *scene) {
			pinned := s.pin(2).Step()
			s.denied(broker.PinGround, s.run("yyn", pinned, pinned, pinned)[2])
			s.denied(broker.PinGround, s.run("n", pinned)[0])
			s.got(s.permitted, "POST /issues", "POST /issues")
			s.Check(s.permitted.Connections() == 2, "the refused ones made no connection")
		}),
		staged("no retry after an unknown outcome", func(s *scene) {
			pinned := s.pin(5).Step()
			s.answerWith(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
			s.run("n", pinned)
			s.answerWith(receiver.Hello)
			denial, first := s.denied(broker.PinGround, s.run("n", pinned)[0]), s.records()[0]
			s.got(s.permitted, "POST /issues")
			s.Check(first.Decision.Verdict == receipt.Incomplete, "the first is on record as incomplete")
			s.Check(strings.HasPrefix(denial.Decision.Reason, "security dispatch outcome requires reconciliation: ") &&
				strings.Contains(denial.Decision.Reason, first.ID) && slices.Contains(denial.Parents, first.Context.RequestID), "the denial links to it")
		}),
		staged("a use that sent nothing is given back", func(s *scene) {
			pinned, roots := s.pin(1).Step(), s.launch.Network.Roots
			s.launch.Network.Roots = nil
			s.run("n", pinned)
			s.got(s.permitted)
			s.launch.Network.Roots = roots
			s.run("yn", pinned, pinned)
			s.got(s.permitted, "POST /issues")
		}),
		staged("an expired grant", func(s *scene) {
			pinned := s.pin(1).Step()
			s.launch.Broker.Pins[0].ExpiresAt = time.Now().Unix() - 1
			s.denied(broker.PinGround, s.run("n", pinned)[0])
			s.untouched(s.permitted)
			s.pin(1)
			s.run("y", pinned)
		}),
	}}
}
