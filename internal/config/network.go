package config

import (
	"bytes"
	"cmp"
	"context"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"

	"golang.org/x/net/http/httpproxy"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/chio-node/chio-node/broker"
)

// Network says how this host reaches destinations. It grants none.
type Network struct {
	Hosts  map[string]string `yaml:"hosts"`
	CAFile string            `yaml:"ca_file"`
	// Proxy is a URL or "none". If it is empty, the caller's variables decide.
	Proxy   string   `yaml:"proxy"`
	NoProxy []string `yaml:"no_proxy"`
	DNS     string   `yaml:"dns"`

	hosts map[string]netip.Addr
	dns   netip.AddrPort
}

func (c *Config) settleNetwork() (err error) {
	n := &c.Network
	n.CAFile, n.hosts = c.resolve(n.CAFile), map[string]netip.Addr{}
	for name, written := range n.Hosts {
		d, err := broker.ParseDestination(name)
		address, addressErr := netip.ParseAddr(written)
		if _, twice := n.hosts[d.Host]; err != nil || addressErr != nil || d.Port != 0 || twice {
			return fmt.Errorf("network.hosts: %.300q must be a name without a port, given once, and %.60q an IP address", name, written)
		}
		n.hosts[d.Host] = address.Unmap()
	}
	if address, err := netip.ParseAddr(n.DNS); err == nil {
		n.dns = netip.AddrPortFrom(address, 53)
	} else if n.dns, err = netip.ParseAddrPort(n.DNS); err != nil && n.DNS != "" {
		return fmt.Errorf("network.dns: %.60q is not an IP address with an optional port", n.DNS)
	}
	if !strings.EqualFold(n.Proxy, "none") {
		if err := checkProxy(n.Proxy); err != nil {
			return fmt.Errorf("network.proxy: %w", err)
		}
	}
	return nil
}

// checkProxy never quotes the URL, which may hold a password.
func checkProxy(written string) error {
	if !strings.Contains(written, "://") {
		written = "http://" + written
	}
	if proxy, err := url.Parse(written); err != nil || proxy.Scheme != "http" && proxy.Scheme != "https" {
		return errors.New("it is not the URL of an HTTP proxy, such as http://proxy.example.com:3128")
	}
	return nil
}

// Open returns the network as the broker takes it.
func (n *Network) Open(getenv func(string) string) (opened broker.Network, err error) {
	opened.Hosts = n.hosts
	if n.dns.IsValid() {
		opened.Resolver = &net.Resolver{PreferGo: true, Dial: func(ctx context.Context, network, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, n.dns.String())
		}}
	}
	if n.CAFile != "" {
		if opened.Roots, err = readCertificates(n.CAFile); err != nil {
			return opened, fmt.Errorf("network.ca_file: %w", err)
		}
	}
	opened.Proxy, err = n.proxy(getenv)
	return opened, err
}

func (n *Network) proxy(getenv func(string) string) (func(*url.URL) (*url.URL, error), error) {
	proxies := httpproxy.Config{HTTPProxy: n.Proxy, HTTPSProxy: n.Proxy}
	direct := n.NoProxy
	if n.Proxy == "" {
		either := func(name string) string { return cmp.Or(getenv(name), getenv(strings.ToUpper(name))) }
		proxies.HTTPProxy, proxies.HTTPSProxy = either("http_proxy"), either("https_proxy")
		if err := cmp.Or(checkProxy(proxies.HTTPProxy), checkProxy(proxies.HTTPSProxy)); err != nil {
			return nil, fmt.Errorf("http_proxy or https_proxy: %w; set network.proxy to one, or to none", err)
		}
		// A proxy that the file does not name knows nothing of the file's addresses.
		direct = slices.Concat(direct, []string{either("no_proxy")}, slices.Collect(maps.Keys(n.hosts)))
	}
	if strings.EqualFold(n.Proxy, "none") || proxies.HTTPProxy+proxies.HTTPSProxy == "" {
		return nil, nil
	}
	proxies.NoProxy = strings.Join(direct, ",")
	return proxies.ProxyFunc(), nil
}

const maxBundleSize = 8 << 20

// readCertificates returns those of a PEM file, and nothing else of it, such as a key.
func readCertificates(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxBundleSize+1))
	if err != nil {
		return nil, err
	} else if len(text) > maxBundleSize {
		return nil, fmt.Errorf("%s is larger than 8 MiB", path)
	}
	var certificates []byte
	count := 0
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if _, err := x509.ParseCertificate(block.Bytes); err == nil {
			certificates, count = append(certificates, pem.EncodeToMemory(block)...), count+1
		}
	}
	if begun := bytes.Count(text, []byte("BEGIN CERTIFICATE")); count == 0 || count < begun {
		return nil, fmt.Errorf("%s must hold certificates in PEM form, and %d of its %d can be read", path, count, begun)
	}
	return certificates, nil
}
