// Package trust has a session's tools trust its broker, beside all that they would
// trust on the host.
package trust

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
)

// bundleDir is where tools find the certificates, whatever the distribution.
const bundleDir = "/.chio/trust/"

var (
	// systemBundles are where distributions keep their certificates. The broker finds them there too.
	systemBundles = []string{
		"/etc/ssl/certs/ca-certificates.crt",                // Debian, Arch, Alpine, NixOS
		"/etc/pki/tls/certs/ca-bundle.crt",                  // RHEL, older Fedora
		"/etc/ssl/ca-bundle.pem",                            // openSUSE
		"/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", // Fedora
		"/etc/ssl/cert.pem",                                 // Alpine
	}
	// systemDirs have a file for each certificate. They count where there is no bundle.
	systemDirs = []string{"/etc/ssl/certs", "/etc/pki/tls/certs"}
)

const (
	fileVariable = "SSL_CERT_FILE"
	dirVariable  = "SSL_CERT_DIR"
	nixVariable  = "NIX_SSL_CERT_FILE"
)

// A variable names a file of certificates for some programs. Each is set for tools.
type variable struct {
	name string
	// beside is a variable that names directories whose certificates those programs trust too.
	beside string
	// fallback lists the variables that they read if this one is not set.
	fallback []string
}

var variables = []variable{
	{name: fileVariable, beside: dirVariable},
	{name: nixVariable, beside: dirVariable},
	{name: "CURL_CA_BUNDLE"},
	{name: "GIT_SSL_CAINFO", beside: "GIT_SSL_CAPATH"},
	{name: "REQUESTS_CA_BUNDLE", fallback: []string{"CURL_CA_BUNDLE"}},
	{name: "PIP_CERT", fallback: []string{"REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"}},
	{name: "AWS_CA_BUNDLE", fallback: []string{"REQUESTS_CA_BUNDLE"}},
	{name: "CLOUDSDK_CORE_CUSTOM_CA_CERTS_FILE", fallback: []string{"REQUESTS_CA_BUNDLE"}},
	{name: "NODE_EXTRA_CA_CERTS"},
	{name: "CARGO_HTTP_CAINFO"},
	{name: "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH"},
	{name: "HTTPLIB2_CA_CERTS"},
	{name: "DENO_CERT"},
}

// Choices has, for each variable about certificates that a user has set, the absolute paths that it names.
type Choices map[string][]string

// Choose reads the variables of a user who works in a directory. It opens no file.
func Choose(getenv func(string) string, dir string) Choices {
	choices := Choices{}
	choose := func(name string, paths ...string) {
		paths = slices.DeleteFunc(paths, func(path string) bool { return path == "" })
		for i, path := range paths {
			if !filepath.IsAbs(path) {
				paths[i] = filepath.Join("/", dir, path)
			}
		}
		if len(paths) > 0 {
			choices[name] = paths
		}
	}
	for _, v := range variables {
		choose(v.name, getenv(v.name))
		choose(v.beside, filepath.SplitList(getenv(v.beside))...)
	}
	return choices
}

// Stores are the certificates that a user's tools trust on the host.
type Stores struct {
	// Own has the certificates that the settings of the caller's tools add, in PEM.
	Own []byte
	// Sources are the files and directories that were read.
	Sources []string
	// Notes tell the user of what could not be read.
	Notes []string

	system certificates
	// bundles are the system's, which tools get with more in them.
	bundles []string
	// chosen has the certificates of each variable in the user's [Choices].
	chosen map[string]certificates
	// java has the content of each of Java's stores, by path.
	java map[string]string
}

// maxPaths bounds the paths that one variable names, and Java's stores.
const maxPaths = 64

// Load reads the system's certificates, those that a user has chosen, and Java's stores.
func Load(choices Choices, javaStores []string) Stores {
	s := Stores{chosen: map[string]certificates{}, java: map[string]string{}}
	read := map[string]certificates{}
	s.loadSystem(read)
	for _, v := range variables {
		s.loadChoice(v.name, choices[v.name], read)
		s.loadChoice(v.beside, choices[v.beside], read)
	}
	s.Sources = slices.Sorted(maps.Keys(read))
	for _, path := range javaStores[:min(len(javaStores), maxPaths)] {
		actual, err := filepath.EvalSymlinks(path)
		if err != nil {
			continue
		}
		if _, known := s.java[actual]; !known {
			store, _ := readFile(actual)
			s.java[actual] = string(store)
		}
		s.java[path] = s.java[actual]
	}
	return s
}

// loadSystem notes in read what stands at each of the system's paths.
func (s *Stores) loadSystem(read map[string]certificates) {
	for _, path := range systemBundles {
		if _, err := os.Stat(path); err == nil {
			s.bundles = append(s.bundles, path)
		}
	}
	for _, path := range slices.Concat(s.bundles, systemDirs) {
		if len(s.system) == 0 {
			s.system, _ = readCertificates(path)
		}
		// The system keeps them all alike, and a directory takes long to read.
		read[path] = s.system
	}
}

func (s *Stores) loadChoice(name string, paths []string, read map[string]certificates) {
	for _, path := range paths[:min(len(paths), maxPaths)] {
		found, known := read[path]
		if !known {
			var err error
			found, err = readCertificates(path)
			if len(found) == 0 {
				why := cmp.Or(err, errors.New("it has no certificate in PEM form"))
				s.Notes = append(s.Notes, fmt.Sprintf("%s was passed over, as it names %s: %v", name, path, why))
			}
			read[path] = found
		}
		if len(found) > 0 {
			s.chosen[name] = s.chosen[name].with(found)
		}
	}
}

// general returns what a program trusts that has no variable of its own set.
func (s *Stores) general() certificates {
	return s.system.with(s.chosen[fileVariable], s.chosen[dirVariable], s.chosen[nixVariable])
}

// Empty reports whether no certificate was found at all.
func (s *Stores) Empty() bool { return len(s.system)+len(s.chosen)+len(s.Own) == 0 }

// Added returns, in PEM, the certificates that the user trusts beside the system's.
func (s *Stores) Added() []byte {
	all := s.system.with(slices.Collect(maps.Values(s.chosen))...).with(cutCertificates(string(s.Own)))
	return []byte(all[len(s.system):].String())
}

// forVariable returns what the programs that read a variable trust on the host.
func (s *Stores) forVariable(v variable, general certificates) certificates {
	if own := s.chosen[v.name]; own != nil {
		return own.with(s.chosen[v.beside])
	}
	trusted := general
	for _, name := range append([]string{v.beside}, v.fallback...) {
		if s.chosen[name] != nil {
			trusted = trusted.with(s.chosen[name])
		}
	}
	return trusted
}

// Furnish returns the files, by path, and the variables with which tools trust
// some more certificates, given in PEM.
func (s *Stores) Furnish(more []byte) (files map[string]string, env []string, err error) {
	general, own, start := s.general(), cutCertificates(string(s.Own)), string(more)+"\n"
	bundle := start + general.with(own).String()
	files = map[string]string{bundleDir + "roots.pem": bundle}
	for _, path := range s.bundles {
		files[path] = bundle
	}
	for _, v := range variables {
		path := bundleDir + "roots.pem"
		if trusted := s.forVariable(v, general); !slices.Equal(trusted, general) {
			path = bundleDir + v.name + ".pem"
			files[path] = start + trusted.with(own).String()
		}
		env = append(env, v.name+"="+path)
	}
	if len(more) == 0 {
		return files, env, nil
	}
	extended := map[string]string{}
	for path, original := range s.java {
		if extended[original] == "" {
			if extended[original], err = extendJavaStore(original, []byte(bundle)); err != nil {
				return nil, nil, err
			}
		}
		files[path] = extended[original]
	}
	return files, env, nil
}
