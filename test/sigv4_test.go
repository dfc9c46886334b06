package test

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
)

// awsSecret is the key that the site knows for every key id.
const awsSecret = "aws-secret-of-the-test"

// verifySigV4 checks a signature by AWS's published steps, apart from the library
// that makes it. It answers with the key id, scope and session token.
func verifySigV4(w http.ResponseWriter, r *http.Request) {
	parts := regexp.MustCompile(`^AWS4-HMAC-SHA256 Credential=(\w+)/(\S+), SignedHeaders=(\S+), Signature=(\w+)$`).FindStringSubmatch(r.Header.Get("Authorization"))
	if parts == nil {
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	keyID, scope, names, signature := parts[1], parts[2], parts[3], parts[4]
	r.Header.Set("Host", r.Host)
	var headers strings.Builder
	for name := range strings.SplitSeq(names, ";") {
		fmt.Fprintf(&headers, "%s:%s\n", name, strings.Join(r.Header.Values(name), ","))
	}
	path := r.URL.EscapedPath()
	if !strings.Contains(scope, "/s3/") {
		path = strings.ReplaceAll(path, "%", "%25")
	}
	body, _ := io.ReadAll(r.Body)
	payload := cmp.Or(r.Header.Get("X-Amz-Content-Sha256"), fmt.Sprintf("%x", sha256.Sum256(body)))
	request := strings.Join([]string{r.Method, path, strings.ReplaceAll(r.URL.Query().Encode(), "+", "%20"), headers.String(), names, payload}, "\n")
	key := []byte("AWS4" + awsSecret)
	for _, text := range append(strings.Split(scope, "/"), fmt.Sprintf("AWS4-HMAC-SHA256\n%s\n%s\n%x", r.Header.Get("X-Amz-Date"), scope, sha256.Sum256([]byte(request)))) {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(text))
		key = mac.Sum(nil)
	}
	if fmt.Sprintf("%x", key) != signature {
		w.WriteHeader(http.StatusForbidden)
		return
	}
	fmt.Fprintln(w, "verified", keyID, scope[9:], r.Header.Get("X-Amz-Security-Token"))
}
