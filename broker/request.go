package broker

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"
)

// An exchange is one request of a tool's, and its response.
type exchange struct {
	broker *Broker
	link   *link
	w      http.ResponseWriter
	in     *http.Request
	// target and host are what is sent: the link's destination, not the tool's word.
	target *url.URL
	host   string
	act    Act
	permit permit
	lead   *lead // nil unless the request is permitted by one
	// values has one for each of the permit's credentials.
	values []string
	// echoes are the credentials of which the response is scrubbed.
	echoes []*credential
	// body is set if it was read ahead, and bodyHash also if a signature needs none.
	body     []byte
	bodyHash string
	reserved int64 // of the broker's buffered bytes

	escort         escort
	end            func(Outcome) // nil once it was called
	outcome        Outcome
	sent, received atomic.Int64
	// sentAll says that the tool's body was read to its end.
	sentAll atomic.Bool
}

func (b *Broker) serveRequest(w http.ResponseWriter, r *http.Request) {
	l := r.Context().Value(linkKey{}).(*link)
	l.awaited.Store(false)
	defer func() {
		if r.ProtoMajor == 1 && l.hijacked {
			l.release()
		}
	}()
	x := &exchange{broker: b, link: l, w: w, in: r}
	x.target = &url.URL{
		Scheme: "http", Path: cmp.Or(r.URL.Path, "/"), RawPath: escapeStrays(r.URL.RawPath),
		RawQuery: r.URL.RawQuery, ForceQuery: r.URL.ForceQuery,
	}
	if r.TLS != nil {
		x.target.Scheme = "https"
	}
	x.target.Host = l.destination.authority(x.target.Scheme)
	x.act = Act{Kind: Request, Destination: l.act.Destination, Scheme: x.target.Scheme, Method: clip(r.Method), Path: clip(x.target.EscapedPath())}
	if _, ok := b.enter(&b.requests, maxRequests); !ok {
		x.refuse(object(LimitGround, "the session has %d requests open", maxRequests))
		return
	}
	defer b.leave(&b.requests)
	defer func() { b.buffered.Add(-x.reserved) }()
	if l.era.ctx.Err() != nil {
		panic(http.ErrAbortHandler)
	}
	if refusal := x.admit(); refusal != nil {
		x.refuse(refusal)
		return
	}
	defer x.conclude()
	x.forward()
}

// escapeStrays escapes the bytes that a path may not hold as they are. For one such byte the library
// would spell the whole path afresh, and so turn %2F into a slash, and %2B into a plus.
func escapeStrays(path string) string {
	var escaped strings.Builder
	for _, c := range []byte(path) {
		if c <= ' ' || c > '~' || strings.IndexByte("\"#<>\\^`{|}", c) >= 0 {
			fmt.Fprintf(&escaped, "%%%02X", c)
		} else {
			escaped.WriteByte(c)
		}
	}
	return escaped.String()
}

// admit judges the request, and has it recorded.
func (x *exchange) admit() *objection {
	policy, d := x.broker.policy, x.link.destination
	if refusal := policy.admit(d); refusal != nil {
		return refusal
	}
	claimed, refusal := x.link.checkName("Host header", x.in.Host)
	if refusal != nil {
		return refusal
	} else if x.in.Method == http.MethodConnect {
		return object(ProtocolGround, "CONNECT is not passed on; a tool needs no proxy to reach an allowed destination")
	}
	x.host = claimed.authority(x.target.Scheme)
	q := newQuery(x.in.Method, x.target, x.in.Header)
	x.permit, refusal = policy.judge(d, q)
	if refusal != nil && !x.followLead() {
		return refusal
	}
	if refusal := x.depart(); refusal != nil {
		return refusal
	}
	if len(x.permit.pins) > 0 {
		return x.beginPinned()
	}
	x.act.Safe = q.isSafe() && !x.isWebSocket()
	return x.begin()
}

func (x *exchange) isWebSocket() bool {
	return x.act.Pin == nil && strings.EqualFold(x.in.Header.Get("Upgrade"), "websocket")
}

func (x *exchange) begin() (refusal *objection) {
	x.act.Rule, x.act.Credentials, x.values = x.permit.rule, nil, nil
	for _, c := range x.permit.credentials {
		value, err := x.broker.value(x.in.Context(), c, "")
		if err != nil {
			return object(CredentialGround, "%v", err)
		}
		if c.Injection.Type == "sigv4" {
			if refusal := x.preparePayload(c); refusal != nil {
				return refusal
			}
		}
		x.act.Credentials, x.values = append(x.act.Credentials, c.Name), append(x.values, value)
	}
	x.end, refusal = x.broker.begin(x.act)
	return refusal
}

// Limits on a body that must be known whole before it is sent.
const (
	maxBodySize = MaxPinnedBody
	maxBuffered = 128 << 20
	bodyTime    = 30 * time.Second
)

// readBody reads the body ahead, and hashes it.
func (x *exchange) readBody() *objection {
	tooLarge := object(LimitGround, "a body that is pinned or signed may have 16 MiB at most")
	if x.body != nil {
		return nil
	} else if x.in.ContentLength > maxBodySize {
		return tooLarge
	}
	if x.reserved = x.in.ContentLength; x.reserved < 0 {
		x.reserved = maxBodySize
	}
	if x.broker.buffered.Add(x.reserved) > maxBuffered {
		return object(LimitGround, "the session has 128 MiB of pinned or signed bodies on their way")
	}
	controller := http.NewResponseController(x.w)
	_ = controller.SetReadDeadline(time.Now().Add(bodyTime))
	body, err := io.ReadAll(io.LimitReader(x.in.Body, maxBodySize+1))
	if err != nil {
		return object(ProtocolGround, "the body was cut short, or took over %v", bodyTime)
	} else if len(body) > maxBodySize {
		return tooLarge
	}
	_ = controller.SetReadDeadline(time.Time{})
	hash := sha256.Sum256(body)
	x.body, x.bodyHash = body, hex.EncodeToString(hash[:])
	x.in.Body, x.in.ContentLength, x.in.TransferEncoding, x.in.Trailer = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil, nil
	return nil
}

// conclude ends the act's record, unless that is done.
func (x *exchange) conclude() {
	if end := x.end; end != nil {
		x.end = nil
		x.outcome.Sent, x.outcome.Received = x.sent.Load(), x.received.Load()
		end(x.outcome)
	}
}

func (x *exchange) refuse(o *objection) { x.tell(o, x.broker.refuse(x.act, o)) }

func (x *exchange) tell(o *objection, receiptID string) {
	receiptID = cmp.Or(receiptID, "none could be written")
	x.w.Header().Set("Chio-Rule", string(o.ground))
	x.w.Header().Set("Chio-Receipt", receiptID)
	x.say(http.StatusForbidden, fmt.Sprintf("chio refused %s %s%s\nrule: %s\nreason: %s\nreceipt: %s",
		x.act.Method, x.act.Destination, x.act.Path, o.ground, o.reason, receiptID))
}

// fail answers for a destination that has not.
func (x *exchange) fail(_ http.ResponseWriter, _ *http.Request, err error) {
	if halted, receiptID := x.escort.halted(); halted != nil {
		// The broker itself has cut it short, so there is nothing to reconcile.
		if x.outcome.Failure = halted.reason; x.outcome.Ending == Unknown {
			x.outcome.Ending = Delivered
		}
		x.conclude()
		x.tell(halted, receiptID)
		return
	}
	refusal, refused := errors.AsType[*objection](err)
	if x.outcome.Failure = err.Error(); refused {
		x.outcome.Ending = Withdrawn
	}
	if x.conclude(); refused {
		x.refuse(refusal)
	} else if x.in.ProtoMajor != 1 || !x.link.hijacked {
		x.say(http.StatusBadGateway, fmt.Sprintf("chio got no usable answer from %s: %v", x.act.Destination, err))
	}
}

func (x *exchange) say(status int, text string) {
	x.closeIfUnread()
	http.Error(x.w, x.broker.Scrub(text), status)
}

// closeIfUnread keeps the rest of a body from being taken for the next request.
func (x *exchange) closeIfUnread() {
	if x.in.ProtoMajor == 1 && x.in.ContentLength != 0 && x.body == nil && !x.sentAll.Load() {
		x.w.Header().Set("Connection", "close")
	}
}
