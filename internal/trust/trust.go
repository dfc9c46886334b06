// Package trust has a session's tools trust its broker, beside all that they would
// trust on the host.
package trust

import (
	"crypto/x509"
	"encoding/pem"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"software.sslmate.com/src/go-pkcs12"
)

// bundlePath is where tools find the certificates, whatever the distribution.
const bundlePath = "/.chio/trust/roots.pem"

var (
	// systemBundles are those of Debian, Fedora, openSUSE and Alpine.
	systemBundles = []string{
		"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem",
	}
	// variables reach the programs that bring their own certificates, or look in a directory.
	variables = []string{
		"SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "REQUESTS_CA_BUNDLE", "PIP_CERT", "NODE_EXTRA_CA_CERTS", "CARGO_HTTP_CAINFO",
		"AWS_CA_BUNDLE", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", "DENO_CERT",
	}
)

// Stores are the host's files of trusted certificates.
type Stores struct {
	// Source is the bundle that the caller goes by. It may be empty.
	Source        string
	Bundles, Java []string
	// Own has the certificates that the settings of the caller's tools add, in PEM.
	Own []byte
}

// Find returns the stores that programs on the caller's PATH would read.
func Find(getenv func(string) string) Stores {
	missing := func(path string) bool {
		_, err := os.Stat(path)
		return err != nil || !filepath.IsAbs(path)
	}
	s := Stores{Bundles: slices.DeleteFunc(slices.Clone(systemBundles), missing)}
	if sources := slices.DeleteFunc(append([]string{getenv("SSL_CERT_FILE")}, s.Bundles...), missing); len(sources) > 0 {
		s.Source = sources[0]
	}
	// Java has no variable for this that it does not announce on stderr.
	homes, _ := filepath.Glob("/usr/lib/jvm/*")
	if home := getenv("JAVA_HOME"); home != "" {
		homes = append(homes, home)
	}
	for _, dir := range filepath.SplitList(getenv("PATH")) {
		if program, err := filepath.EvalSymlinks(dir + "/java"); err == nil {
			homes = append(homes, filepath.Dir(filepath.Dir(program)))
		}
	}
	for _, home := range homes {
		s.Java = append(s.Java, home+"/lib/security/cacerts", home+"/jre/lib/security/cacerts")
	}
	s.Java = slices.DeleteFunc(s.Java, missing)
	return s
}

// Furnish returns the files, by path, and the variables with which tools trust
// some more certificates, given in PEM.
func (s Stores) Furnish(more []byte) (files map[string]string, env []string, err error) {
	var known []byte
	if s.Source != "" {
		if known, err = os.ReadFile(s.Source); err != nil {
			return nil, nil, err
		}
	}
	bundle := slices.Concat(more, []byte("\n"), s.Own, known)
	files = map[string]string{bundlePath: string(bundle)}
	for _, path := range s.Bundles {
		files[path] = files[bundlePath]
	}
	if len(s.Java) > 0 && len(more) > 0 {
		store, err := javaStore(bundle)
		if err != nil {
			return nil, nil, err
		}
		for _, path := range s.Java {
			files[path] = store
		}
	}
	for _, name := range variables {
		env = append(env, name+"="+bundlePath)
	}
	return files, env, nil
}

func javaStore(bundle []byte) (string, error) {
	var entries []pkcs12.TrustStoreEntry
	for block, rest := pem.Decode(bundle); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			entries = append(entries, pkcs12.TrustStoreEntry{Cert: &x509.Certificate{Raw: block.Bytes}, FriendlyName: "root-" + strconv.Itoa(len(entries))})
		}
	}
	store, err := pkcs12.Passwordless.EncodeTrustStoreEntries(entries, "")
	return string(store), err
}
