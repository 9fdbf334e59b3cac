package analysis

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strings"

	"github.com/canary-step/canary-step/internal/fault"
)

const maxQueryAnswer = 8 << 20

// statusClientClosed is how Prometheus reports a cancelled query.
const statusClientClosed = 499

// exchange carries one query for client_golang. Unlike the stock client it bounds the answer and keeps its status.
type exchange struct {
	*prometheus
	header  http.Header
	hidden  secrets
	status  int // 0 until a whole answer is read
	body    []byte
	tooLong bool
}

func (x *exchange) URL(endpoint string, _ map[string]string) *url.URL {
	return x.base.JoinPath(endpoint)
}

func (x *exchange) Do(ctx context.Context, req *http.Request) (*http.Response, []byte, error) {
	x.status = 0
	req = req.Clone(ctx)
	maps.Copy(req.Header, x.header)
	if host := x.header.Get("Host"); host != "" {
		req.Host = host
	}
	if x.service != nil {
		if err := asGet(req); err != nil {
			return nil, nil, err
		}
	}
	resp, err := x.client.Do(req)
	if err != nil {
		return nil, nil, err
	}
	defer func() { _ = resp.Body.Close() }()
	if x.body, x.tooLong, err = readBounded(resp.Body, maxQueryAnswer); err != nil {
		return nil, nil, err
	}
	x.status = resp.StatusCode
	if x.tooLong {
		return nil, nil, errors.New("the answer is too long")
	}
	return resp, x.body, nil
}

// explain sorts a failed query into the user's mistakes and the faults that may go away.
func (x *exchange) explain(flag string, err error) error {
	server := "Prometheus at " + displayURL(x.base)
	if x.service != nil {
		if refusal := x.service.explain(x.status, x.body, x.hidden); refusal != nil {
			return refusal
		}
		server = "Prometheus at " + x.service.String()
	}
	if x.status == 0 {
		if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
			return fault.Invalid.Errorf("%s is not trusted (%s): check its name, and give its CA with --prometheus-ca", server, x.hidden.cause(err))
		}
		return blindError(fmt.Sprintf("no answer from %s: %s", server, x.hidden.cause(err)))
	}
	var answer struct {
		Status, Error string
		Data          struct{ ResultType string }
	}
	said := string(x.body)
	if json.Unmarshal(x.body, &answer) == nil && answer.Error != "" {
		said = answer.Error
	}
	answered := strings.TrimSpace(fmt.Sprintf("%s answered %d %s", server, x.status, http.StatusText(x.status)))
	if said = x.hidden.scrub(said); said != "" {
		answered += " (" + said + ")"
	}
	switch x.status {
	case http.StatusUnauthorized, http.StatusForbidden:
		return fault.Invalid.Errorf("%s: give valid credentials with --prometheus-token-file, --prometheus-user or --prometheus-header", answered)
	case http.StatusBadRequest:
		if answer.Error != "" {
			return fault.Invalid.Errorf("%s: correct %s", answered, flag)
		}
	case http.StatusRequestTimeout, http.StatusTooManyRequests, statusClientClosed, http.StatusUnprocessableEntity:
		// 422 is a valid query that could not run now: duplicate series while pods come and go, or a store that is down.
		return blindError(answered)
	}
	switch {
	case x.status >= 500, x.status < 300 && answer.Status == "error":
		return blindError(answered)
	case x.status >= 300 && x.status < 400:
		return fault.Invalid.Errorf("%s redirects (%d), and redirects are not followed: give the final URL in --prometheus", server, x.status)
	case x.status < 300 && x.tooLong:
		return fault.Invalid.Errorf("%s gives more than %d MiB: narrow it, or aggregate it in a recording rule", flag, maxQueryAnswer>>20)
	case answer.Data.ResultType == "string":
		return notNumbers(flag)
	}
	return fault.Invalid.Errorf("%s, which is no query result: set --prometheus to the server's base URL, without /api/v1", answered)
}
