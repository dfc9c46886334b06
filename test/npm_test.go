package test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha1" //nolint:gosec // Yarn 1 checks it.
	"crypto/sha512"
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"path"
	"slices"
	"strings"
)

// npmRegistries serves a registry at each /npm/NAME/, which has version 1.0.0 of
// every package. All but "open" want a login, which $WORK/logins gives in a line
// "NAME HEADER". A package exports the name of its registry. One with "script" in its
// name has a postinstall script, and one with "far" has its tarball on another path.
func npmRegistries(work string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		registry, name := strings.TrimSuffix(r.PathValue("registry"), "-files"), r.PathValue("package")
		logins, _ := os.ReadFile(work + "/logins")
		login := registry + " " + r.Header.Get("Authorization")
		if registry != "open" && !slices.Contains(strings.Split(string(logins), "\n"), login) {
			http.Error(w, `{"error": "log in"}`, http.StatusUnauthorized)
			return
		}
		if name, _, isTarball := strings.Cut(name, "/-/"); isTarball {
			_, _ = w.Write(npmTarball(registry, name))
			return
		}
		w.Header().Set("Content-Type", "application/json")
		if r.Method != http.MethodGet {
			fmt.Fprint(w, "{}") // an audit without findings, or the answer to a publication
			return
		}
		name, oneVersion := strings.CutSuffix(name, "/1.0.0")
		version := npmVersion(r.Host, registry, name)
		if oneVersion {
			fmt.Fprint(w, version)
			return
		}
		fmt.Fprintf(w, `{"name": %q, "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": %s},
			"time": {"modified": "2020-01-01T00:00:00.000Z", "1.0.0": "2020-01-01T00:00:00.000Z"}}`, name, version)
	}
}

func npmVersion(host, registry, name string) string {
	tarball, dir := npmTarball(registry, name), registry
	if strings.Contains(name, "far") {
		dir += "-files"
	}
	sum := sha512.Sum512(tarball)
	return fmt.Sprintf(`{%s, "dist": {"tarball": "https://%s/npm/%s/%s/-/%s-1.0.0.tgz",
		"shasum": "%x", "integrity": %q}}`,
		npmManifest(name), host, dir, name, path.Base(name), sha1.Sum(tarball), //nolint:gosec // As above.
		"sha512-"+base64.StdEncoding.EncodeToString(sum[:]))
}

func npmManifest(name string) string {
	manifest := fmt.Sprintf(`"name": %q, "version": "1.0.0"`, name)
	if strings.Contains(name, "script") {
		manifest += `, "hasInstallScript": true, "scripts": {"postinstall": "touch $INIT_CWD/postinstalled"}`
	}
	return manifest
}

func npmTarball(registry, name string) []byte {
	var packed bytes.Buffer
	compressor := gzip.NewWriter(&packed)
	archive := tar.NewWriter(compressor)
	for _, file := range [][2]string{
		{"package.json", "{" + npmManifest(name) + "}"},
		{"index.js", fmt.Sprintf("module.exports = %q", registry)},
		{"bin/pnpm.js", fmt.Sprintf("console.log('pnpm from %s')", registry)}, // for Corepack
	} {
		_ = archive.WriteHeader(&tar.Header{Name: "package/" + file[0], Mode: 0o755, Size: int64(len(file[1]))})
		_, _ = archive.Write([]byte(file[1]))
	}
	_, _ = archive.Close(), compressor.Close()
	return packed.Bytes()
}
