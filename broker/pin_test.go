package broker_test

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/chio-node/chio-node/broker"
	"github.com/chio-node/chio-node/internal/selftest/receiver"
)

// pin allows one PUT with no body.
func (r *rig) pin(url string) {
	r.plan.Pins = append(r.plan.Pins, broker.Pin{ID: url, Method: "PUT", URL: url, BodySHA256: fmt.Sprintf("%x", sha256.Sum256(nil)), Uses: 1, ExpiresAt: 1 << 40})
}

func TestAPinHoldsToItsOwnDestinationAndScheme(t *testing.T) {
	r := newRig(t)
	one, other := r.serve(receiver.Hello), r.serve(receiver.Hello)
	r.pin("https://" + at(one.Port) + "/one")
	r.pin("https://" + at(other.Port) + "/other")
	r.start()
	for _, url := range []string{"https://" + at(other.Port) + "/one", "http://" + at(one.Port) + "/one"} {
		if a := do(r.client(false), r.request(http.MethodPut, url, nil)); a.status != http.StatusForbidden || one.Connections()+other.Connections() != 0 {
			t.Errorf("%s: the answer is %+v", url, a)
		}
	}
	r.wantHello(do(r.client(false), r.request(http.MethodPut, "https://"+at(one.Port)+"/one", nil)))
}

func TestPinnedBodyHasALimit(t *testing.T) {
	r := newRig(t)
	server := r.serve(receiver.Hello)
	r.pin("https://" + at(server.Port) + "/")
	r.start()
	answer := r.exchangeRaw(server.Port, fmt.Sprint("PUT / HTTP/1.1\r\nHost: ", host, "\r\nContent-Length: ", broker.MaxPinnedBody+1, "\r\n\r\n"))
	if !strings.Contains(answer, "16 MiB") || server.Connections() != 0 {
		t.Errorf("the answer is %q", answer)
	}
}

func TestPinnedBodiesHaveALimitTogether(t *testing.T) {
	r := newRig(t)
	server := r.serve(receiver.Hello)
	r.pin("https://" + at(server.Port) + "/")
	r.start()
	request := fmt.Sprint("PUT / HTTP/1.1\r\nHost: ", host, "\r\nExpect: 100-continue\r\nContent-Length: ", broker.MaxPinnedBody, "\r\n\r\n")
	for range 8 {
		r.converse(r.dialTLS(server.Port), request, "HTTP/1.1 100")
	}
	r.converse(r.dialTLS(server.Port), request, "HTTP/1.1 403")
}
