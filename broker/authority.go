package broker

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"slices"
	"strings"
	"sync"
	"time"
)

// An authority certifies the destinations that a session's broker inspects, and
// by its name constraints no others. Its keys exist in this process alone.
type authority struct {
	certificate  *x509.Certificate
	key, leafKey *ecdsa.PrivateKey

	mu     sync.Mutex
	leaves map[string]*tls.Certificate
}

// Clients refuse a server's certificate that is valid for more than 398 days.
const (
	backdating = 24 * time.Hour
	validity   = 396 * 24 * time.Hour
	maxLeaves  = 1024
)

func newAuthority(rules []Rule) (a *authority, err error) {
	a = &authority{leaves: map[string]*tls.Certificate{}}
	for _, key := range []**ecdsa.PrivateKey{&a.key, &a.leafKey} {
		if *key, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader); err != nil {
			return nil, err
		}
	}
	now := time.Now()
	template := &x509.Certificate{
		Subject:   pkix.Name{Organization: []string{"chio"}, CommonName: "chio session " + rand.Text()[:8]},
		NotBefore: now.Add(-backdating), NotAfter: now.Add(validity),
		IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageCRLSign,
	}
	constrain(template, rules)
	encoded, err := x509.CreateCertificate(rand.Reader, template, template, a.key.Public(), a.key)
	if err == nil {
		a.certificate, err = x509.ParseCertificate(encoded)
	}
	return a, err
}

// constrain leaves no kind of name open: one with no constraint would allow all.
func constrain(template *x509.Certificate, rules []Rule) {
	template.PermittedDNSDomainsCritical = true
	names := []string{"invalid"}
	for _, rule := range rules {
		prefix, isAddress := rule.prefix()
		if isAddress {
			template.PermittedIPRanges = append(template.PermittedIPRanges,
				&net.IPNet{IP: prefix.Addr().AsSlice(), Mask: net.CIDRMask(prefix.Bits(), prefix.Addr().BitLen())})
		} else {
			names = append(names, strings.TrimPrefix(rule.Host, "*."))
		}
		if rule.covers(Destination{Host: localhost}) {
			names = append(names, localhost)
		}
	}
	if slices.Sort(names); !slices.Contains(names, "*") {
		template.PermittedDNSDomains = slices.Compact(names)
	}
	if template.PermittedIPRanges == nil {
		template.ExcludedIPRanges = []*net.IPNet{{IP: make(net.IP, net.IPv4len), Mask: net.CIDRMask(0, 32)}, {IP: net.IPv6zero, Mask: net.CIDRMask(0, 128)}}
	}
}

func (a *authority) certify(d Destination) (*tls.Certificate, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if leaf := a.leaves[d.Host]; leaf != nil {
		return leaf, nil
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{Organization: []string{"chio"}},
		NotBefore: a.certificate.NotBefore, NotAfter: a.certificate.NotAfter, BasicConstraintsValid: true,
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		DNSNames: []string{d.Host},
	}
	if address, ok := d.address(); ok {
		template.DNSNames, template.IPAddresses = nil, []net.IP{address.AsSlice()}
	}
	if numeric(d.Host) == localAddress {
		template.DNSNames = []string{localhost}
	}
	encoded, err := x509.CreateCertificate(rand.Reader, template, a.certificate, a.leafKey.Public(), a.key)
	if err != nil {
		return nil, err
	}
	if len(a.leaves) == maxLeaves {
		clear(a.leaves)
	}
	a.leaves[d.Host] = &tls.Certificate{Certificate: [][]byte{encoded}, PrivateKey: a.leafKey}
	return a.leaves[d.Host], nil
}

// Authority returns, in PEM, the certificate that tools must trust. It is nil if
// no destination is inspected.
func (b *Broker) Authority() []byte {
	if b.authority == nil {
		return nil
	}
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: b.authority.certificate.Raw})
}
