package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/chio-node/chio-node/broker"
	"github.com/chio-node/chio-node/cage"
	"github.com/chio-node/chio-node/internal/node"
	"github.com/chio-node/chio-node/internal/printable"
	"github.com/chio-node/chio-node/receipt"
)

// This file words what the broker did, for summaries and explanations.

func describeAct(act *broker.Act) string {
	switch act.Kind {
	case broker.Request:
		return act.Method + " " + act.Scheme + "://" + act.Destination + act.Path
	case broker.Lookup:
		return "a lookup of " + act.Destination
	case broker.Inbound:
		return "a connection from the host to " + act.Destination
	case broker.Connection:
	}
	return strings.TrimSuffix("a connection to "+act.Destination, " to ")
}

// allowingAct returns the flag that would allow what was refused, if one would.
func allowingAct(refusal *broker.Refusal) string {
	switch refusal.Ground {
	case broker.HostGround:
		return "--allow-host " + printable.Word(refusal.Destination)
	case broker.AddressGround:
		return "--allow-host " + printable.Word(cmp.Or(refusal.Address, "ADDRESS:PORT"))
	case broker.HTTPGround:
		path, _ := url.PathUnescape(refusal.Path)
		return "--allow-http " + printable.Word(refusal.Method+" "+refusal.Destination+cage.Literal(path))
	default:
		return ""
	}
}

func (s *summary) brokerRefusals() (lines []string) {
	if s.reply.Traffic == nil {
		return nil
	}
	unlisted := 0
	for _, refusal := range s.reply.Traffic.Refusals {
		if len(lines) == maxSummaryLines {
			unlisted += refusal.Count
			continue
		}
		line := fmt.Sprintf("refused%s: %s", times(refusal.Count), describeAct(&refusal.Act))
		if refusal.Ground != broker.HostGround {
			line += ": " + refusal.Reason
		}
		if refusal.Kind == broker.Lookup {
			refusal.Destination += s.portAfter(refusal.Destination)
		}
		if flag := allowingAct(&refusal); flag != "" {
			line += " (to allow it: " + flag + ")"
		} else if refusal.Ground == broker.FlowGround {
			line += " (see 'chio flow show')"
		}
		lines = append(lines, line)
	}
	if unlisted > 0 {
		lines = append(lines, "refused: "+plural(unlisted, "more attempt", "more attempts")+" at the broker")
	}
	return lines
}

// portAfter returns ":PORT" if the command or its output shows that a name was looked up for a port
// that --allow-host does not give by itself. A lookup does not say.
func (s *summary) portAfter(name string) string {
	text, quoted := strings.ToLower(strings.Join(s.argv, " ")+"\n"+s.output), regexp.QuoteMeta(name)
	found := regexp.MustCompile(`(?:^|[^a-z0-9.-])` + quoted + `(?::| port )([1-9]\d{0,4})\b`).FindStringSubmatch(text)
	switch {
	case found != nil && found[1] != "80" && found[1] != "443":
		return ":" + found[1]
	case strings.Contains(text, "ssh: could not resolve hostname "+name+":"):
		return ":22"
	}
	return ""
}

// addressAdvice follows a refusal by eBPF.
func addressAdvice(refusal *cage.Refusal) string {
	switch {
	case strings.HasSuffix(refusal.Target, ":53"):
		return ": a tool cannot use a resolver of its own (to allow a name: --allow-host HOST)"
	case refusal.Kind == "tcp":
		return " (to allow it: --allow-host " + printable.Word(refusal.Target) + ")"
	}
	return ": only TCP can leave the cage"
}

// unreachable is how common tools say that they found no network.
var unreachable = []string{
	"network is unreachable", "could not resolve host", "failure in name resolution", "eai_again", "enetunreach",
	"dial tcp: lookup",
}

// networkHint stands in for eBPF's report where there is none.
func (s *summary) networkHint() []string {
	result, output := &s.reply.Result, strings.ToLower(s.output)
	byEBPF := slices.ContainsFunc(result.Refusals, func(r cage.Refusal) bool { return r.Layer == cage.EBPF })
	if node.ExitStatus(result) == 0 || byEBPF || s.reply.Traffic != nil && len(s.reply.Traffic.Refusals) > 0 {
		return nil
	}
	noRoute := slices.ContainsFunc(unreachable, func(phrase string) bool { return strings.Contains(output, phrase) })
	// curl words a missing route as it does a closed port. With a broker, the address may be a granted one.
	if noRoute || s.reply.Traffic == nil && strings.Contains(output, "failed to connect to") {
		if target := addressIn(output + "\n" + strings.Join(s.argv, " ")); target != "" {
			flag := "--allow-host " + printable.Word(target)
			return []string{"the tool seems to want " + target + " (to allow it: " + flag + ")"}
		}
	}
	if !noRoute {
		return nil
	}
	return []string{"the tool seems to want a destination that is not allowed " +
		"(to allow one: --allow-host HOST[:PORT], or a registry's profile)"}
}

// addressIn returns the first IP address with a port that a text names, other than loopback's.
func addressIn(text string) string {
	withPort := regexp.MustCompile(`(\d+(?:\.\d+){3}|\[[0-9a-f:]+\])(?::| port )(\d+)`)
	for _, found := range withPort.FindAllStringSubmatch(text, -1) {
		target, err := netip.ParseAddrPort(found[1] + ":" + found[2])
		if err == nil && target.Addr().IsGlobalUnicast() {
			return target.String()
		}
	}
	return ""
}

func actOf(r *receipt.Receipt) (act broker.Act) {
	_ = json.Unmarshal(r.Action.Parameters, &act)
	return act
}

func actHint(r *receipt.Receipt, metadata *node.Metadata) string {
	switch {
	case metadata.Broker == nil:
		return ""
	case r.Decision != nil && strings.HasPrefix(r.Decision.Reason, broker.ErrUnreconciled.Error()):
		return "see at the destination whether the earlier request had its effect; if it had none, sign a new grant"
	}
	if flag := allowingAct(&broker.Refusal{Act: actOf(r), Ground: metadata.Broker.Ground}); flag != "" {
		return "to allow it: " + flag
	}
	return ""
}

func describeNetwork(r *receipt.Receipt, metadata *node.Metadata) (lines []line) {
	if traffic := metadata.Network; traffic != nil {
		refused := 0
		for _, refusal := range traffic.Refusals {
			refused += refusal.Count
		}
		lines = append(lines, line{"network", fmt.Sprintf("%d let through, %d refused; see 'chio receipt list --call %s'", traffic.Receipts, refused, metadata.Context.RequestID)})
	}
	passage := metadata.Broker
	if passage == nil {
		return lines
	}
	act := actOf(r)
	lines = append(lines, line{"act", describeAct(&act)}, line{"rule", cmp.Or(passage.Rule, string(passage.Ground))})
	if len(passage.Credentials) > 0 {
		lines = append(lines, line{"credentials", joined(passage.Credentials)})
	}
	if passage.Declassified != "" {
		lines = append(lines, line{"declassified", passage.Declassified})
	}
	if o := passage.Outcome; o != nil {
		text := string(o.Ending)
		if o.Status != 0 {
			text += fmt.Sprint(" with status ", o.Status)
		}
		lines = append(lines, line{"outcome", strings.TrimSuffix(fmt.Sprintf("%s; %d bytes sent, %d received; %s", text, o.Sent, o.Received, o.Failure), "; ")})
	}
	return lines
}
