package analysis

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/safehttp"
)

const (
	maxWebhookAnswer = 64 << 10
	minPathSecret    = 12 // a shorter part of a path is taken for a word
)

// webhook leaves the verdict of each measurement to a server.
type webhook struct {
	name   string
	client *http.Client
	url    template
	header http.Header
	// worked is true once a measurement has passed. From then on, an answer that would be a refusal costs one measurement.
	worked bool
	// body is the user's, if the server was written for another tool. Then 200 to 202 pass, and all else fails, as in Flagger.
	body string
	failureLimit
}

// webhookBody is a public format.
type webhookBody struct {
	Check     string      `json:"check"`
	Namespace string      `json:"namespace"`
	Workload  string      `json:"workload"`
	Release   string      `json:"release"`
	Weight    int         `json:"weight"`
	Since     time.Time   `json:"since"`
	Canary    webhookSide `json:"canary"`
	Stable    webhookSide `json:"stable"`
}

type webhookSide struct {
	Revision string   `json:"revision"`
	Service  string   `json:"service"`
	Pods     []string `json:"pods"`
}

func newWebhook(spec Spec) (w *webhook, err error) {
	w = &webhook{name: spec.named("webhook"), client: safehttp.NewClient(nil), body: spec.WebhookBody, failureLimit: failureLimit{allowed: spec.FailureLimit}}
	if w.client.Timeout = cmp.Or(spec.WebhookTimeout, w.client.Timeout); w.client.Timeout < 0 {
		return nil, fault.Invalid.Errorf("--webhook-timeout is %s\nGive a time above zero, such as 1m.", spec.WebhookTimeout)
	}
	if w.url, err = newURLTemplate("--webhook", spec.Webhook); err != nil {
		return nil, err
	}
	w.header, err = safehttp.ParseHeaders("--webhook-header", spec.WebhookHeaders)
	return w, err
}

func (w *webhook) request(ctx context.Context, target *url.URL, s Subject) (*http.Request, error) {
	body, err := json.Marshal(webhookBody{
		w.name, s.Namespace, s.Workload, s.Release, s.Weight, s.Since.UTC().Truncate(time.Second),
		webhookSide{s.CanaryRevision, s.CanaryService, append([]string{}, s.CanaryPods...)},
		webhookSide{s.StableRevision, s.StableService, append([]string{}, s.StablePods...)},
	})
	if err != nil {
		return nil, err
	}
	if w.body != "" {
		body = []byte(w.body)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, target.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header, request.Host = w.header.Clone(), w.header.Get("Host")
	if request.Header.Get("Content-Type") == "" {
		request.Header.Set("Content-Type", "application/json")
	}
	return request, nil
}

func (w *webhook) measure(ctx context.Context, s Subject) (Finding, error) {
	finding, err := w.ask(ctx, s)
	if w.worked && fault.Of(err) == fault.Invalid {
		return Finding{Check: w.name, Verdict: Inconclusive, Detail: fault.OneLine(strings.TrimPrefix(err.Error(), w.name+": "))}, nil
	}
	w.worked = w.worked || finding.Verdict == Pass
	return w.tolerate(finding), err
}

func (w *webhook) ask(ctx context.Context, s Subject) (Finding, error) {
	target, err := w.url.url(s.placeholders())
	if err != nil {
		return Finding{}, err
	}
	// Many services put the token in a webhook's path.
	server, hidden := target.Scheme+"://"+target.Host, safehttp.SecretsOf(target, w.header)
	for part := range strings.SplitSeq(target.Path+"/"+target.EscapedPath(), "/") {
		if len(part) >= minPathSecret {
			hidden = append(hidden, part)
		}
	}
	request, err := w.request(ctx, target, s)
	if err != nil {
		return Finding{}, fmt.Errorf("make the request for %s: %s", server, hidden.Cause(err))
	}
	verdict := Inconclusive
	if w.body != "" {
		verdict = Fail
	}
	resp, err := w.client.Do(request)
	if err != nil {
		return Finding{Check: w.name, Verdict: verdict, Detail: server + " gave no answer: " + hidden.Cause(err)}, ctx.Err()
	}
	defer func() { _ = resp.Body.Close() }()
	detail := fmt.Sprintf("%s answered %d", server, resp.StatusCode)
	// The status is the verdict. Text that broke off is left out, since it may end in half a secret.
	if body, _, err := safehttp.ReadBounded(resp.Body, maxWebhookAnswer); err == nil {
		if said := hidden.Scrub(string(body)); said != "" {
			detail += " (" + said + ")"
		}
	}
	switch status := resp.StatusCode; {
	case status/100 == 2 && (w.body == "" || status <= http.StatusAccepted):
		verdict = Pass
	case w.body != "":
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		return Finding{}, fault.Invalid.Errorf("%s: %s\nGive valid credentials with --webhook-header.", w.name, detail)
	case status == http.StatusNotFound:
		return Finding{}, fault.Invalid.Errorf("%s: %s\nCheck the path in --webhook.", w.name, detail)
	case status == http.StatusRequestTimeout, status == http.StatusTooManyRequests:
	case status/100 == 3:
		return Finding{}, fault.Invalid.Errorf("%s: %s redirects (%d), and redirects are not followed\nGive the final URL in --webhook.", w.name, server, status)
	case status/100 == 4:
		verdict = Fail
	}
	return Finding{Check: w.name, Verdict: verdict, Detail: detail}, ctx.Err()
}
