package trust

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"strings"
	"syscall"
	"testing"

	"software.sslmate.com/src/go-pkcs12"

	"github.com/chio-node/chio-node/internal/selftest/receiver"
	"github.com/chio-node/chio-node/internal/testhost"
)

func newCertificate(t *testing.T) string {
	t.Helper()
	authority, err := receiver.NewAuthority()
	testhost.Must(t, err)
	return string(authority.PEM)
}

// furnished returns the text that each variable leads a tool to, with "session" added.
func furnished(t *testing.T, dir string, set map[string]string) (Stores, map[string]string) {
	t.Helper()
	stores := Load(Choose(func(name string) string { return set[name] }, dir), nil)
	files, env, err := stores.Furnish([]byte("session"))
	testhost.Must(t, err)
	texts := map[string]string{}
	for _, entry := range env {
		name, path, _ := strings.Cut(entry, "=")
		texts[name] = files[path]
	}
	return stores, texts
}

func TestAVariableKeepsItsMeaning(t *testing.T) {
	dir, own, inDir := t.TempDir(), newCertificate(t), newCertificate(t)
	key := "-----BEGIN PRIVATE KEY-----\nAAAA\n-----END PRIVATE KEY-----\n"
	testhost.Write(t, dir+"/own.pem", "\ufeff"+strings.ReplaceAll(own+"\n"+key, "\n", "\r\n"))
	testhost.Write(t, dir+"/hashed/0123abcd.0", inDir)
	set := map[string]string{"CURL_CA_BUNDLE": "own.pem", dirVariable: ":" + dir + "/hashed"}
	stores, texts := furnished(t, dir, set)
	if texts["CURL_CA_BUNDLE"] != "session\n"+own {
		t.Errorf("curl trusts %q", texts["CURL_CA_BUNDLE"])
	}
	for _, name := range []string{"REQUESTS_CA_BUNDLE", "GIT_SSL_CAINFO", fileVariable} {
		text, trustsOwn := texts[name], name == "REQUESTS_CA_BUNDLE"
		if strings.Contains(text, own) != trustsOwn || !strings.Contains(text, inDir) {
			t.Errorf("%s leads to the wrong certificates", name)
		}
	}
	if added := string(stores.Added()); len(added) != len(own+inDir) || len(stores.Notes) > 0 {
		t.Errorf("the broker gets %q, and the user is told %q", added, stores.Notes)
	}
}

func TestAVariableThatNamesNoCertificateIsNoted(t *testing.T) {
	dir := t.TempDir()
	testhost.Write(t, dir+"/empty", "")
	testhost.Must(t, syscall.Mkfifo(dir+"/pipe", 0o600))
	for _, name := range []string{"missing", "empty", "pipe"} {
		stores, texts := furnished(t, dir, map[string]string{"PIP_CERT": name})
		noted := len(stores.Notes) == 1 && strings.Contains(stores.Notes[0], dir+"/"+name)
		if !noted || texts["PIP_CERT"] != texts[fileVariable] {
			t.Errorf("%s: the user is told %q", name, stores.Notes)
		}
	}
}

func TestAJavaStoreKeepsItsCertificates(t *testing.T) {
	block, _ := pem.Decode([]byte(newCertificate(t)))
	own := []*x509.Certificate{{Raw: block.Bytes}}
	for password, encoder := range map[string]*pkcs12.Encoder{"": pkcs12.Passwordless, "changeit": pkcs12.Modern} {
		original, err := encoder.EncodeTrustStore(own, password)
		testhost.Must(t, err)
		extended, err := extendJavaStore(string(original), []byte(newCertificate(t)))
		if err != nil || !bytes.Contains([]byte(extended), block.Bytes) || len(parseJavaStore([]byte(extended))) != 2 {
			t.Errorf("with the password %q, a certificate is lost: %v", password, err)
		}
	}
}

func FuzzParsers(f *testing.F) {
	f.Add("\x00\x00\x00\x01\x00\x00\x00\x02\x00\x01a12345678\x00\x05X.509\x00\x00\x00\x03DER")
	f.Add("-----BEGIN CERTIFICATE-----\nAA\n-----BEGIN PRIVATE KEY-----\nAA\n-----END CERTIFICATE-----\n")
	f.Fuzz(func(t *testing.T, text string) {
		for _, encoded := range parseJKS([]byte(text)) {
			if !strings.Contains(text, string(encoded)) {
				t.Errorf("%q is not in the store", encoded)
			}
		}
		for _, certificate := range cutCertificates(text) {
			if strings.Contains(certificate, "-----BEGIN PRIVATE") && !strings.Contains(text, "\r") {
				t.Errorf("%q holds a key", certificate)
			}
		}
	})
}
