// Package credentials gets the credentials that clouds and OAuth2 servers hand out. Nothing is looked for before the
// first request.
package credentials

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/safehttp"
)

// Signer gets the credentials of the moment. Its error is fault.Temporary if that may work later, and holds no secret.
type Signer func(context.Context) (Signature, error)

// Signature puts credentials on a request that is otherwise complete.
type Signature struct {
	Put     func(*http.Request) error
	Secrets safehttp.Secrets
}

// within reports whether a URL is a cloud's, or a proxy on this machine. A pod's identity goes to no other.
func within(u *url.URL, domains ...string) bool {
	host := strings.ToLower(u.Hostname())
	return net.ParseIP(host).IsLoopback() || host == "localhost" ||
		u.Scheme == "https" && slices.ContainsFunc(domains, func(domain string) bool { return strings.HasSuffix(host, "."+domain) })
}

// failure words a library's error without its text, which may quote a server's answer or a helper program's output.
// status is that of the answer, if there was one.
func failure(what string, status int, err error, remedy string) error {
	unanswered, _ := errors.AsType[*url.Error](err)
	switch {
	case status >= http.StatusInternalServerError, status == http.StatusTooManyRequests, status == http.StatusRequestTimeout:
		return fault.Temporary.Errorf("cannot get %s: the server answered %d", what, status)
	case status != 0:
		return fault.Invalid.Errorf("cannot get %s: the server answered %d\n%s", what, status, remedy)
	case unanswered != nil:
		return fault.Temporary.Errorf("cannot get %s: %s", what, safehttp.Secrets{}.Cause(unanswered))
	case errors.Is(err, context.DeadlineExceeded):
		return fault.Temporary.Errorf("cannot get %s: timed out", what)
	}
	return fault.Invalid.Errorf("cannot get %s\n%s", what, remedy)
}
