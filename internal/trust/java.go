package trust

import (
	"bytes"
	"crypto/x509"
	"encoding/binary"
	"encoding/pem"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"software.sslmate.com/src/go-pkcs12"
)

// Java has no variable for its certificates that it does not announce on stderr. So its stores are replaced.

// FindJava returns the stores of the system's Java installations, and of those that the caller's variables name.
func FindJava(getenv func(string) string) (stores []string) {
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
		stores = append(stores, home+"/lib/security/cacerts", home+"/jre/lib/security/cacerts")
	}
	return slices.DeleteFunc(stores, func(path string) bool {
		_, err := os.Stat(path)
		return err != nil || !filepath.IsAbs(path)
	})
}

// extendJavaStore returns a store that has the certificates of a bundle, and those of the original if
// that can be read.
func extendJavaStore(original string, bundle []byte) (string, error) {
	all := parseJavaStore([]byte(original))
	for block, rest := pem.Decode(bundle); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			all = append(all, block.Bytes)
		}
	}
	slices.SortFunc(all, bytes.Compare)
	var entries []pkcs12.TrustStoreEntry
	for i, encoded := range slices.CompactFunc(all, bytes.Equal) {
		entry := pkcs12.TrustStoreEntry{Cert: &x509.Certificate{Raw: encoded}, FriendlyName: "root-" + strconv.Itoa(i)}
		entries = append(entries, entry)
	}
	store, err := pkcs12.Passwordless.EncodeTrustStoreEntries(entries, "")
	return string(store), err
}

// jksStart is the magic number and version of Java's own format.
const jksStart = "\xfe\xed\xfe\xed\x00\x00\x00\x02"

// parseJavaStore returns the certificates of a store in either of Java's formats, in DER.
func parseJavaStore(store []byte) (found [][]byte) {
	if entries, isJKS := bytes.CutPrefix(store, []byte(jksStart)); isJKS {
		return parseJKS(entries)
	}
	parsed, err := pkcs12.DecodeTrustStore(store, "")
	if err != nil {
		parsed, _ = pkcs12.DecodeTrustStore(store, pkcs12.DefaultPassword)
	}
	for _, certificate := range parsed {
		found = append(found, certificate.Raw)
	}
	return found
}

// parseJKS reads a count and that many entries. It stops at one that is no trusted certificate.
func parseJKS(rest []byte) (found [][]byte) {
	const trustedCertificate = 2
	take := func(size int) []byte {
		if size > len(rest) {
			rest = nil
			return nil
		}
		taken := rest[:size]
		rest = rest[size:]
		return taken
	}
	number := func(size int) int {
		var padded [4]byte
		copy(padded[len(padded)-size:], take(size))
		return int(binary.BigEndian.Uint32(padded[:]))
	}
	for count := number(4); count > 0 && number(4) == trustedCertificate; count-- {
		take(number(2)) // its alias
		take(8)         // its date
		take(number(2)) // "X.509"
		if encoded := take(number(4)); len(encoded) > 0 {
			found = append(found, encoded)
		}
	}
	return found
}
