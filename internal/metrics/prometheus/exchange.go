package prometheus

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/metrics"
	"github.com/canary-step/canary-step/internal/safehttp"
)

const maxQueryAnswer = 8 << 20

// statusClientClosed is how Prometheus reports a cancelled query.
const statusClientClosed = 499

// exchange is one query and its answer.
type exchange struct {
	*source
	sender  metrics.Sender
	hidden  safehttp.Secrets
	status  int // 0 until a whole answer is read
	body    []byte
	tooLong bool
	reply   reply
}

// queryError is a refusal of one query, as opposed to one of the way to the server.
type queryError struct{ error }

func (e queryError) Unwrap() error { return e.error }

func badQuery(format string, args ...any) error {
	return queryError{fault.Invalid.Errorf(format, args...)}
}

// do fills in the reply, or says why there is none.
func (x *exchange) do(ctx context.Context, flag string, form url.Values) error {
	method := http.MethodPost
	if x.service != nil {
		method = http.MethodGet // A POST through the proxy would take the right to create.
	}
	err := x.send(ctx, method, form)
	if method == http.MethodPost && (x.status == http.StatusForbidden || x.status == http.StatusMethodNotAllowed || x.status == http.StatusNotImplemented) {
		err = x.send(ctx, http.MethodGet, form) // Some proxies allow nothing else.
	}
	if err == nil && !x.tooLong {
		err = json.Unmarshal(x.body, &x.reply)
	}
	if err != nil || x.status/100 != 2 || x.reply.Status != "success" || x.reply.Data.ResultType == "" {
		return x.explain(flag, err)
	}
	return nil
}

func (x *exchange) send(ctx context.Context, method string, form url.Values) error {
	x.status = 0
	target, body := x.client.Base.JoinPath("/api/v1/query"), form.Encode()
	if method == http.MethodGet {
		target.RawQuery, body = strings.TrimPrefix(target.RawQuery+"&"+body, "&"), ""
	}
	req, err := http.NewRequestWithContext(ctx, method, target.String(), strings.NewReader(body))
	if err != nil {
		return err
	}
	if method == http.MethodPost {
		req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	resp, err := x.sender(req)
	if err != nil {
		return err
	}
	defer func() { _ = resp.Body.Close() }()
	if x.body, x.tooLong, err = safehttp.ReadBounded(resp.Body, maxQueryAnswer); err == nil {
		x.status = resp.StatusCode
	}
	return err
}

// declines reports whether the answer is one that the same query would get again.
func (x *exchange) declines() bool {
	return x.tooLong || slices.Contains([]int{http.StatusBadRequest, http.StatusForbidden, http.StatusUnprocessableEntity, http.StatusNotImplemented}, x.status)
}

// explain sorts a failed query into the user's mistakes and the faults that may go away.
func (x *exchange) explain(flag string, err error) error {
	server := "Prometheus at " + safehttp.DisplayURL(x.client.Base)
	if x.service != nil {
		if refusal := x.service.explain(x.status, x.body, x.hidden); refusal != nil {
			return refusal
		}
		server = "Prometheus at " + x.service.String()
	}
	if x.status == 0 {
		if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
			return fault.Invalid.Errorf("%s is not trusted (%s)\nCheck its name, and give its CA with --prometheus-ca.", server, x.hidden.Cause(err))
		}
		return metrics.TransientError(fmt.Sprintf("no answer from %s: %s", server, x.hidden.Cause(err)))
	}
	answered := strings.TrimSpace(fmt.Sprintf("%s answered %d %s", server, x.status, http.StatusText(x.status)))
	if said := x.hidden.Scrub(cmp.Or(x.reply.Error, string(x.body))); said != "" {
		answered += " (" + said + ")"
	}
	switch x.status {
	case http.StatusUnauthorized, http.StatusForbidden:
		return fault.Invalid.Errorf("%s\nGive valid credentials with --prometheus-token-file, --prometheus-user or --prometheus-header, or a cloud's with --prometheus-auth.", answered)
	case http.StatusBadRequest:
		if x.reply.Error != "" {
			return badQuery("%s\nCorrect %s.", answered, flag)
		}
	case http.StatusUnprocessableEntity:
		if strings.Contains(x.reply.Error, "unparsed data") { // Older versions of VictoriaMetrics give bad syntax this status.
			return badQuery("%s\nCorrect %s.", answered, flag)
		}
		// It is a valid query that could not run now: duplicate series while pods come and go, or a store that is down.
		return metrics.TransientError(answered)
	case http.StatusRequestTimeout, http.StatusTooManyRequests, statusClientClosed:
		return metrics.TransientError(answered)
	}
	switch {
	case x.status >= 500, x.status < 300 && x.reply.Status == "error":
		return metrics.TransientError(answered)
	case x.status >= 300 && x.status < 400:
		return fault.Invalid.Errorf("%s redirects (%d), and redirects are not followed\nGive the final URL in --prometheus.", server, x.status)
	case x.status < 300 && x.tooLong:
		return badQuery("%s gives more than %d MiB\nNarrow it, or aggregate it in a recording rule.", flag, maxQueryAnswer>>20)
	}
	return fault.Invalid.Errorf("%s, which is no query result\nSet --prometheus to the server's base URL, without /api/v1.", answered)
}
