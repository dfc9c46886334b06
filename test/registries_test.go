package test

import (
	"fmt"
	"os/exec"
)

// nodeNetwork returns the part of a node's configuration that keeps it to a script's own servers and resolver.
func (w *web) nodeNetwork(work string) string {
	return "network:\n  ca_file: " + work + "/ca.pem\n  dns: " + w.resolver.Address() +
		"\n  hosts: {a.example.test: 127.0.0.1, b.example.test: 127.0.0.1}\n"
}

// cargoHasLogins reports whether there is a Cargo of 1.74 or later, which can log in to download.
func cargoHasLogins() bool {
	version, _ := exec.Command("cargo", "--version").Output() //nolint:noctx // It ends at once.
	var minor int
	_, _ = fmt.Sscanf(string(version), "cargo 1.%d", &minor)
	return minor >= 74
}
