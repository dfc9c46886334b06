package broker

import (
	"net/netip"
	"testing"

	"github.com/chio-node/chio-node/internal/addresses"
	"github.com/chio-node/chio-node/internal/testhost"
)

func madeUpFor(t *testing.T, network Network, name string, rules ...string) netip.Addr {
	t.Helper()
	policy := compiled(t, rules...)
	address, _ := newNames(policy.all, newUpstream(policy, network).isPrivate).addressOf(name)
	return address
}

func TestAMadeUpAddressIsOfItsNamesKind(t *testing.T) {
	network := Network{Hosts: map[string]netip.Addr{
		"wiki.example.test": netip.MustParseAddr("10.0.0.5"),
		"mock.example.test": netip.MustParseAddr(localAddress),
	}}
	for name, want := range map[string]string{
		"docs.example.test": "", "mock.example.test": "", "internal.example.test": "",
		"wiki.example.test": addresses.Private, "db": addresses.Private, "git.corp.internal": addresses.Private,
	} {
		address := madeUpFor(t, network, name, "*", "192.168.0.0/16")
		class := addresses.Classify(address).Name
		if class != want || address.IsPrivate() != (want != "") || !address.IsGlobalUnicast() {
			t.Errorf("%s is %s", name, address)
		}
	}
}

func TestMadeUpAddressesKeepClearOfGrants(t *testing.T) {
	for _, name := range []string{"docs.example.test", "db.internal"} {
		usual := madeUpFor(t, Network{}, name, name)
		for _, bits := range []int{32, 24, 8} {
			granted, err := usual.Prefix(bits)
			testhost.Must(t, err)
			for _, rules := range [][]string{{name, granted.String()}, {name, "0.0.0.0/0", granted.String()}} {
				address := madeUpFor(t, Network{}, name, rules...)
				if granted.Contains(address) || isPublic(address) != isPublic(usual) {
					t.Errorf("with %q, %s is %s", rules, name, address)
				}
			}
		}
	}
}
