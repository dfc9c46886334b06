package broker

import (
	"context"
	"crypto/x509"
	"math/rand/v2"
	"net/netip"
	"net/url"
	"path"
	"reflect"
	"strings"
	"testing"

	"github.com/chio-node/chio-node/internal/testhost"
)

func compiled(t testing.TB, rules ...string) *policy {
	t.Helper()
	var plan Plan
	for _, text := range rules {
		parse := ParseHost
		if strings.Contains(text, " ") {
			parse = ParseHTTP
		}
		rule, err := parse(text)
		testhost.Must(t, err)
		plan.Rules = append(plan.Rules, rule)
	}
	c, err := plan.compile()
	testhost.Must(t, err)
	return c
}

func destination(t testing.TB, text string) Destination {
	t.Helper()
	d, err := ParseDestination(text)
	testhost.Must(t, err)
	return d
}

func TestHostRules(t *testing.T) {
	for rule, c := range map[string]struct{ allows, refuses string }{
		"Example.TEST.":     {"example.test:80 EXAMPLE.test.:443", "example.test:22 a.example.test:443 example.testx:443 badexample.test:443"},
		"*.example.test:22": {"a.example.test:22 a.b.example.test:22", "example.test:22 aexample.test:22 a.example.test:443"},
		"*":                 {"any.test:443", "localhost:443 8.8.8.8:443 any.test:25"},
		"localhost:5432":    {"127.0.0.1:5432 localhost:5432 [::ffff:127.0.0.1]:5432", "127.0.0.2:5432 [::1]:5432"},
		"10.1.2.3/16:53":    {"10.1.9.9:53", "10.2.0.1:53 10.1.9.9:443"},
		"0.0.0.0/0":         {"8.8.8.8:443", "10.0.0.1:443 127.0.0.1:443 169.254.1.1:80 any.test:443 [2606:4700::1]:443"},
		"100.64.0.0/10":     {"100.100.100.199:80", "100.100.100.200:80"},
		"[fd00::/16]:22":    {"[fd00::1]:22", "[fd00:ec2::254]:22"},
		"::/0":              {"[2606:4700::1]:443", "[::1]:443 [fe80::1]:443 [64:ff9b::a00:1]:443"},
	} {
		policy := compiled(t, rule)
		for _, text := range strings.Fields(c.allows + " " + c.refuses) {
			if want := strings.Contains(" "+c.allows+" ", " "+text+" "); (policy.admit(destination(t, text)) == nil) != want {
				t.Errorf("%s allows %s: %t", rule, text, !want)
			}
		}
	}
}

func TestBadRules(t *testing.T) {
	for _, text := range []string{
		"", ":80", "a.test:0", "a.test:65536", "a.test:http", "https://a.test", "a.test/path", "a..test", "a*.test", "*.*.test", "*.10.0.0.1", "a b", "user@a.test",
		"bücher.test", "\u212aey.test", "2130706433", "0x7f.1", "127.1", "010.0.0.1", "fe80::1%eth0", "10.0.0.0/33", strings.Repeat("a.", 130) + "test",
	} {
		if rule, err := ParseHost(text); err == nil {
			t.Errorf("%q reads as %+v", text, rule)
		}
	}
	for _, text := range []string{"GET", "a.test/**", "GET a.test", "GET https://a.test/", "G/T a.test/", "GET, a.test/", "GET a.test/[", "GET a.test/" + strings.Repeat("*a", 9)} {
		if rule, err := ParseHTTP(text); err == nil {
			t.Errorf("%q reads as %+v", text, rule)
		}
	}
}

func FuzzRules(f *testing.F) {
	for _, seed := range []string{"*.Example.test:22", "[fd00::/16]:22", "::1", "10.0.0.0/8", "get,POST a.test:8443/a/*/{b,c}/**", "* [::1]/"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, parse := range []func(string) (Rule, error){ParseHost, ParseHTTP} {
			if rule, err := parse(text); err == nil {
				if again, err := parse(rule.String()); !reflect.DeepEqual(again, rule) {
					t.Errorf("%q reads as %#v, and that as %#v, %v", text, rule, again, err)
				}
			}
		}
		if d, err := ParseDestination(text); err == nil && destination(t, d.String()) != d {
			t.Errorf("%q has no one normal form", text)
		}
		if p, err := ParsePublication(text); err == nil && (p.Port == 0 || p.HostPort == 0) {
			t.Errorf("%q reads as %v", text, p)
		}
	})
}

func TestResolvedAddresses(t *testing.T) {
	policy, d := compiled(t, "a.test", "10.9.0.0/16"), Destination{"a.test", 443}
	mirror := compiled(t, "a.test")
	mirror.all[0].Private = true
	for _, c := range []struct {
		addresses         string
		allowed, asMirror bool
	}{
		{"8.8.8.8 172.32.0.1 100.128.0.1 223.255.255.255 2606:4700::1 64:ff9b::808:808 ::ffff:8.8.8.8", true, true},
		{"10.9.1.1", true, true},
		{"127.0.0.1 127.255.0.9 ::1 10.0.0.1 172.31.255.255 192.168.0.1 100.64.0.1 fd12::1 ::ffff:10.0.0.1 64:ff9b::7f00:1 2002:c0a8:1::", false, true},
		{"169.254.169.254 fe80::1%eth0 100.100.100.200 168.63.129.16 fd00:ec2::254 0.0.0.0 :: 224.0.0.1 255.255.255.255 ff02::1 ::10.0.0.1 2001::1 fec0::1", false, false},
	} {
		for text := range strings.FieldsSeq(c.addresses) {
			address := netip.MustParseAddr(text)
			if allowed, asMirror := policy.admitAddress(d, address) == nil, mirror.admitAddress(d, address) == nil; allowed != c.allowed || asMirror != c.asMirror {
				t.Errorf("%s is allowed: %t, and for a mirror: %t", text, allowed, asMirror)
			}
		}
	}
}

func ask(c *policy, method, location string) (permit, bool) {
	target, err := url.ParseRequestURI(location)
	if err != nil {
		return permit{}, false
	}
	p, refusal := c.judge(Destination{target.Hostname(), defaultPort(target.Scheme)}, newQuery(method, target, nil))
	return p, refusal == nil
}

func TestHTTPRulesNarrowTheirHost(t *testing.T) {
	policy := compiled(t, "a.test", "b.test", "get,head a.test/repos/acme/**", "* a.test/one/*")
	for request, want := range map[string]bool{
		"GET a.test/repos/acme/x/y?q=../..": true, "HEAD a.test/repos/acme": true, "GET a.test/repos/%61cme/a%2Fb": true, "PUT a.test/one/x": true, "PUT b.test/../x": true,
		"POST a.test/repos/acme/x": false, "get a.test/repos/acme/x": false, "GET a.test/repos/acmes": false, "GET a.test/repos%2Facme/x": false,
		"GET a.test/one/a%2Fb": false, "GET a.test/repos/acme/..;/x": false, "GET a.test/repos/acme/%252e%252E/x": false, "GET a.test/repos/acme/..%5Cx": false,
		"GET a.test/repos/acme/x?_method=DELETE": false, "GET a.test/repos/acme/x?%5f%6dethod=DELETE": false,
	} {
		method, location, _ := strings.Cut(request, " ")
		if _, allowed := ask(policy, method, "https://"+location); allowed != want {
			t.Errorf("%s is allowed: %t", request, allowed)
		}
	}
}

// However a server decodes and cleans a path that was allowed, it stays in the glob.
func TestAllowedPathsCannotEscape(t *testing.T) {
	policy, random := compiled(t, "GET a.test/in/**"), rand.New(rand.NewPCG(1, 2))
	pieces := []string{"/", "/", "in", "out", ".", "..", "%2e", "%2E%2e", "%2f", "%5c", `\`, ";", "%25", "2e", "%252f"}
	allowed := 0
	for range 30000 {
		written := "/in/"
		for range random.IntN(7) {
			written += pieces[random.IntN(len(pieces))]
		}
		if _, ok := ask(policy, "GET", "https://a.test"+written); !ok {
			continue
		}
		allowed++
		for read, decodings := written, 0; decodings <= 2; decodings++ {
			if cleaned := path.Clean(strings.ReplaceAll(read, `\`, "/")); !strings.HasPrefix(cleaned+"/", "/in/") {
				t.Fatalf("%s is allowed, and leads to %s", written, cleaned)
			}
			if decoded, err := url.PathUnescape(read); err == nil {
				read = decoded
			}
		}
	}
	if allowed < 3000 {
		t.Errorf("only %d were allowed", allowed)
	}
}

func TestCredentialsShareARequestUnlessTheyCollide(t *testing.T) {
	var plan Plan
	for _, injection := range []Injection{{Type: "bearer"}, {Type: "header", Name: "authorization"}, {Type: "header", Name: "X-Key"}} {
		plan.Credentials = append(plan.Credentials, Credential{
			Name: injection.Type + injection.Name, Injection: injection, Destinations: []Scope{{Rule: Rule{Host: "a.test"}}},
			Source: func(context.Context, bool) (string, error) { return "", nil },
		})
	}
	policy, err := plan.compile()
	testhost.Must(t, err)
	if p, _ := ask(policy, "GET", "https://a.test/"); len(p.credentials) != 2 || p.credentials[1].Name != "headerX-Key" {
		t.Errorf("the permit is %+v", p)
	}
	if policy.admit(Destination{"a.test", 80}) == nil {
		t.Error("a credential allows port 80")
	}
}

func TestAuthorityCertifiesItsOwnNamesAlone(t *testing.T) {
	for rules, c := range map[string]struct{ good, bad string }{
		"a.test *.b.test": {"a.test x.b.test", "c.test 10.0.0.1 ::1 localhost"},
		"localhost":       {"localhost 127.0.0.1", "a.test 127.0.0.2 ::1"},
		"10.0.0.0/8":      {"10.1.1.1", "a.test 11.0.0.1"},
	} {
		a, err := newAuthority(compiled(t, strings.Fields(rules)...).all)
		testhost.Must(t, err)
		roots := x509.NewCertPool()
		roots.AddCert(a.certificate)
		for _, name := range strings.Fields(c.good + " " + c.bad) {
			signed, err := a.certify(Destination{Host: name})
			testhost.Must(t, err)
			leaf, err := x509.ParseCertificate(signed.Certificate[0])
			testhost.Must(t, err)
			if _, err := leaf.Verify(x509.VerifyOptions{DNSName: name, Roots: roots}); (err == nil) != strings.Contains(c.good, name) {
				t.Errorf("under %s, %s: %v", rules, name, err)
			}
		}
	}
}
