package broker

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/net/http/httpguts"

	"github.com/chio-node/chio-node/internal/addresses"
)

// A Rule allows destinations. If it has methods or paths it is an HTTP rule, and
// allows only such requests to them.
type Rule struct {
	// Host is a name; *.NAME, for every name beneath that one; *, for any name; an
	// address; or a range in CIDR form.
	Host string
	// Port is zero for 80 and 443.
	Port uint16
	// AnyPort takes the place of Port, except on loopback, where the session's own listeners are.
	AnyPort bool
	// Methods are all if there are none, or if one is *.
	Methods []string
	// Paths are globs, in which * stops at a slash and ** does not. They are
	// compared with the decoded path, without its query.
	Paths []string
	// Private lets the name resolve to a private or loopback address.
	Private bool
	// Redirects lets tools download each URL that the destination redirects a download to,
	// and nothing else of that URL's host. To see those, the broker reads the requests if it can.
	Redirects bool
	// Origin says who asked for the rule, for messages.
	Origin string
}

// ParseHost reads HOST[:PORT].
func ParseHost(text string) (rule Rule, err error) {
	if rule.Host, rule.Port, err = splitPort(strings.TrimSpace(text)); err == nil {
		rule, err = rule.normal()
	}
	if err != nil {
		return Rule{}, fmt.Errorf("bad destination %.300q: %w", text, err)
	}
	return rule, nil
}

// ParseHTTP reads 'METHOD HOST[:PORT]/PATH-GLOB'. Commas join several methods.
func ParseHTTP(text string) (rule Rule, err error) {
	methods, target, _ := strings.Cut(strings.Join(strings.Fields(text), " "), " ")
	host, path, found := strings.Cut(target, "/")
	switch {
	case strings.Contains(target, "://") && strings.HasSuffix(host, ":"):
		_, _, err = splitPort(target)
	case !found:
		err = errors.New("it is not of the form 'METHOD HOST[:PORT]/PATH-GLOB', as is 'GET api.example.com/**'")
	default:
		if rule.Host, rule.Port, err = splitPort(host); err == nil {
			rule.Methods, rule.Paths = strings.Split(methods, ","), []string{"/" + path}
			rule, err = rule.normal()
		}
	}
	if err != nil {
		return Rule{}, fmt.Errorf("bad HTTP rule %.300q: %w", text, err)
	}
	return rule, nil
}

// Limits on a rule's globs, which keep matching quick whatever the path.
const (
	maxGlobSize  = 1024
	maxWildcards = 8
)

func (r Rule) normal() (_ Rule, err error) {
	if r.Host, err = normalPattern(r.Host); err != nil {
		return r, err
	}
	if prefix, ok := r.prefix(); ok && isLoopback(prefix) {
		r.AnyPort = false
	}
	r.Methods = slices.Clone(r.Methods)
	for i, method := range r.Methods {
		if r.Methods[i] = strings.ToUpper(method); !httpguts.ValidHeaderFieldName(method) {
			return r, fmt.Errorf("%.40q is not a method", method)
		}
	}
	for _, glob := range r.Paths {
		wildcards := strings.Count(glob, "*") - strings.Count(glob, "**") + strings.Count(glob, "{")
		if len(glob) > maxGlobSize || wildcards > maxWildcards {
			return r, fmt.Errorf("a path may have %d bytes, and %d of * and {", maxGlobSize, maxWildcards)
		}
		if !strings.HasPrefix(glob, "/") || !doublestar.ValidatePattern(glob) {
			return r, fmt.Errorf("%.200q is not a glob that begins with /", glob)
		}
	}
	return r, nil
}

func normalPattern(host string) (string, error) {
	if prefix, err := netip.ParsePrefix(host); err == nil && !prefix.Addr().Is4In6() {
		return prefix.Masked().String(), nil
	}
	if host == "*" {
		return host, nil
	}
	name, wild := strings.CutPrefix(host, "*.")
	name, err := normalHost(name)
	if err != nil || !wild {
		return name, err
	}
	if _, err := netip.ParseAddr(name); err == nil {
		return "", errors.New("write a range of addresses in CIDR form")
	}
	return "*." + name, nil
}

// String spells the rule much as [ParseHost] or [ParseHTTP] reads it.
func (r Rule) String() string {
	text := r.Host
	if strings.Contains(text, ":") {
		text = "[" + text + "]"
	}
	if prefix, _ := r.prefix(); r.AnyPort && !isLoopback(prefix) {
		text += ":*"
	} else if r.Port != 0 {
		text += ":" + strconv.Itoa(int(r.Port))
	}
	if !r.isHTTP() {
		return text
	}
	methods, paths := "*", "/**"
	if len(r.Methods) > 0 {
		methods = strings.Join(r.Methods, ",")
	}
	if len(r.Paths) > 0 {
		paths = strings.Join(r.Paths, " or ")
	}
	return methods + " " + text + paths
}

func (r Rule) describe() string {
	if r.Origin == "" {
		return r.String()
	}
	return r.String() + " (from " + r.Origin + ")"
}

func (r Rule) isHTTP() bool { return len(r.Methods)+len(r.Paths) > 0 }

func (r Rule) ports() []uint16 {
	if r.Port == 0 {
		return []uint16{httpPort, httpsPort}
	}
	return []uint16{r.Port}
}

// prefix returns the addresses of a rule that is not for names.
func (r Rule) prefix() (netip.Prefix, bool) {
	if address, ok := (Destination{Host: r.Host}).address(); ok {
		return netip.PrefixFrom(address, address.BitLen()), true
	}
	prefix, err := netip.ParsePrefix(r.Host)
	return prefix, err == nil
}

// Covers reports whether a rule that [ParseHost] returned takes in a destination. One without a port is a name.
func (r Rule) Covers(d Destination) bool { return r.covers(d) }

// covers reports whether the rule is about a destination. One without a port
// stands for any port.
func (r Rule) covers(d Destination) bool {
	if d.Port != 0 && !r.AnyPort && !slices.Contains(r.ports(), d.Port) {
		return false
	}
	if address, ok := d.address(); ok {
		prefix, _ := r.prefix()
		return addresses.Grants(prefix, address)
	}
	suffix, wild := strings.CutPrefix(r.Host, "*")
	return r.Host == d.Host || wild && strings.HasSuffix(d.Host, suffix)
}

// allows reports whether the rule allows a request to a destination that it covers.
func (r Rule) allows(q *query) bool {
	for _, method := range q.methods {
		if len(r.Methods) > 0 && !slices.Contains(r.Methods, method) && !slices.Contains(r.Methods, "*") {
			return false
		}
	}
	return len(r.Paths) == 0 || slices.ContainsFunc(r.Paths, q.matches)
}
