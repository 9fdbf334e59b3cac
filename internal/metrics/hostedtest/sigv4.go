package hostedtest

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/http"
	"regexp"
	"strings"
)

var authorization = regexp.MustCompile(`^AWS4-HMAC-SHA256 Credential=\w+/(\d{8}/([^,]+)), ?SignedHeaders=([^,]+), ?Signature=(\w+)$`)

// Signed works out a request's Signature Version 4 anew. scope is as in eu-west-1/aps.
func Signed(r *http.Request, body []byte, scope, secret string) bool {
	parts := authorization.FindStringSubmatch(r.Header.Get("Authorization"))
	if parts == nil || parts[2] != scope+"/aws4_request" {
		return false
	}
	lines := []string{r.Method, r.URL.EscapedPath(), strings.ReplaceAll(r.URL.Query().Encode(), "+", "%20")}
	header := r.Header.Clone()
	header.Set("Host", r.Host)
	for name := range strings.SplitSeq(parts[3], ";") {
		lines = append(lines, name+":"+header.Get(name))
	}
	canonical := fmt.Sprintf("%s\n\n%s\n%x", strings.Join(lines, "\n"), parts[3], sha256.Sum256(body))
	toSign := fmt.Sprintf("AWS4-HMAC-SHA256\n%s\n%s\n%x", r.Header.Get("X-Amz-Date"), parts[1], sha256.Sum256([]byte(canonical)))
	key := []byte("AWS4" + secret)
	for _, text := range append(strings.Split(parts[1], "/"), toSign) {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(text))
		key = mac.Sum(nil)
	}
	return fmt.Sprintf("%x", key) == parts[4]
}
