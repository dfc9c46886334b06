package brokersuite

import (
	"database/sql"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/chio-node/chio-node/internal/selftest"
	"github.com/chio-node/chio-node/internal/selftest/receiver"
)

func records() selftest.Inventory {
	return selftest.Inventory{Name: "records", Cases: []selftest.Case{
		staged("each use, tunnel and refusal is linked to its call", func(s *scene) {
			s.credential(nil, nil)
			s.allow(otherHost, s.other)
			s.run("yyn", fetch{URL: s.at("/")}.Step(), fetch{URL: url(otherHost, s.other, "/")}.Step(), step{"lookup", "leak.chio.test"})
			all := s.records()
			call := all[len(all)-1]
			var acts []string
			for _, r := range all[:len(all)-1] {
				acts = append(acts, fmt.Sprint(r.ToolName, " ", r.Decision.Verdict, r.Broker.Credentials))
				s.Check(slices.Equal(r.Parents, []string{call.Context.RequestID}), "%s names its call", r.ToolName)
			}
			slices.Sort(acts)
			s.Check(slices.Equal(acts, []string{"network_connection allow[]", "network_lookup deny[]", "network_request allow[selftest]"}), "the receipts are %q", acts)
			s.Check(call.Network.Receipts == 2 && len(call.Network.Refusals) == 1, "the call's receipt sums them up")
		}),
		staged("like refusals are counted", func(s *scene) {
			s.credential([]string{"GET"}, nil)
			s.run("nnnnny", append(slices.Repeat([]step{fetch{Method: "POST", URL: s.at("/")}.Step()}, 5), fetch{URL: s.at("/")}.Step())...)
			refusals := s.reply.Traffic.Refusals
			s.Check(len(refusals) == 1 && refusals[0].Count == 5 && len(s.records()) == 3, "five have one receipt, and a count")
		}),
		staged("a request that changes something is captured before it arrives", func(s *scene) {
			s.credential(nil, nil)
			s.answerWith(func(w http.ResponseWriter, r *http.Request) {
				var captures int
				err := s.admissions(func(db *sql.DB) error {
					return db.QueryRowContext(r.Context(), `SELECT count(*) FROM captures WHERE draft LIKE '%network_request%"/change"%'`).Scan(&captures)
				})
				fmt.Fprint(w, "captures: ", captures, err)
			})
			s.Check(strings.Contains(s.run("y", fetch{Method: "POST", URL: s.at("/change")}.Step())[0].Text, "captures: 1"), "the receiver finds its capture on disk")
		}),
		staged("what cannot be captured is not sent", func(s *scene) {
			s.credential(nil, nil)
			s.allow(otherHost, s.other)
			s.answerWith(func(w http.ResponseWriter, r *http.Request) {
				if s.admissions(func(db *sql.DB) error {
					_, err := db.ExecContext(r.Context(), "CREATE TRIGGER broken BEFORE INSERT ON captures BEGIN SELECT RAISE(FAIL, 'broken'); END")
					return err
				}) == nil {
					receiver.Hello(w, r)
				}
			})
			s.run("ynn", fetch{Method: "POST", URL: s.at("/break")}.Step(), fetch{Method: "POST", URL: s.at("/")}.Step(), fetch{URL: url(otherHost, s.other, "/")}.Step())
			s.got(s.permitted, "POST /break")
			s.untouched(s.other)
		}),
	}}
}

// admissions opens the scene's admission database as another program would.
func (s *scene) admissions(use func(*sql.DB) error) error {
	db, err := sql.Open("sqlite", s.settings.SessionDB)
	if err != nil {
		return err
	}
	defer db.Close()
	return use(db)
}
