package broker

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
)

// A Destination is where a tool wants to go. This one spelling of it serves the
// rules, the choice of credential, the dial, the certificate check and the record.
type Destination struct {
	// Host is a name in lower case with no final dot, or an address in its shortest form.
	Host string
	// Port is zero where only the name is known.
	Port uint16
}

const (
	httpPort, httpsPort = 80, 443
	localhost           = "localhost"
	localAddress        = "127.0.0.1"
	maxNameSize         = 253
	maxLabelSize        = 63
)

// ParseDestination reads HOST[:PORT].
func ParseDestination(text string) (Destination, error) {
	host, port, err := splitPort(text)
	if err == nil {
		host, err = normalHost(host)
	}
	if err != nil {
		return Destination{}, fmt.Errorf("bad destination %.300q: %w", text, err)
	}
	return Destination{host, port}, nil
}

func splitPort(text string) (host string, port uint16, err error) {
	if strings.Contains(text, "://") {
		return "", 0, errors.New("write it without a scheme such as https://")
	}
	host, digits, err := net.SplitHostPort(text)
	if err != nil {
		if inner, ok := strings.CutPrefix(text, "["); ok && strings.HasSuffix(inner, "]") {
			return inner[:len(inner)-1], 0, nil
		}
		return text, 0, nil
	}
	number, err := strconv.ParseUint(digits, 10, 16)
	if err != nil || number == 0 {
		return "", 0, errors.New("its port is not a number from 1 to 65535")
	}
	return host, uint16(number), nil
}

func normalHost(host string) (string, error) {
	if address, err := netip.ParseAddr(host); err == nil && address.Zone() == "" {
		return address.Unmap().String(), nil
	}
	if strings.ContainsFunc(host, func(r rune) bool { return r > '~' }) {
		return "", errors.New("write a name that is not ASCII in its xn-- form")
	}
	name := strings.ToLower(strings.TrimSuffix(host, "."))
	var label string
	for label = range strings.SplitSeq(name, ".") {
		if label == "" || len(label) > maxLabelSize || len(name) > maxNameSize || strings.Trim(label, "abcdefghijklmnopqrstuvwxyz0123456789-_") != "" {
			return "", errors.New("it is neither a host name nor an address")
		}
	}
	// Resolvers and proxies take 2130706433 and 0x7f.1 for addresses.
	if strings.Trim(label, "0123456789") == "" || strings.HasPrefix(label, "0x") {
		return "", errors.New("write an address in its usual form")
	}
	return name, nil
}

func (d Destination) String() string {
	if d.Port == 0 {
		return d.Host
	}
	return net.JoinHostPort(d.Host, strconv.Itoa(int(d.Port)))
}

// authority spells the destination for a URL or a Host header.
func (d Destination) authority(scheme string) string {
	text := d.String()
	if d.Port == defaultPort(scheme) {
		return text[:strings.LastIndexByte(text, ':')]
	}
	return text
}

func defaultPort(scheme string) uint16 {
	if scheme == "http" {
		return httpPort
	}
	return httpsPort
}

// address returns the one that the host stands for without a lookup.
func (d Destination) address() (netip.Addr, bool) {
	address, err := netip.ParseAddr(numeric(d.Host))
	return address, err == nil
}

func numeric(host string) string {
	if host == localhost {
		return localAddress
	}
	return host
}

// answersTo reports whether a TLS name or a Host header means this destination.
func (d Destination) answersTo(claimed Destination) bool {
	return numeric(claimed.Host) == numeric(d.Host) && (claimed.Port == 0 || claimed.Port == d.Port)
}
