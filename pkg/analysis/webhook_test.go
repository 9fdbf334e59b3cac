package analysis

import (
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"
)

func TestWebhookVerdicts(t *testing.T) {
	for want, statuses := range map[Verdict][]int{
		Pass: {200, 202, 204}, Fail: {400, 409, 412, 422}, Inconclusive: {408, 429, 500, 503}, refused: {301, 307, 401, 403, 404},
	} {
		for _, status := range statuses {
			url := serve(t, answer(status, "\x1b[31m\n"+secret+strings.Repeat("x", 99999))).URL
			for _, spec := range []Spec{
				{Webhook: url, WebhookHeaders: []string{"Authorization=Bearer " + secret}},
				{Webhook: url + "/hooks/" + secret},
				{Webhook: url + "?token=" + secret},
				{Webhook: strings.Replace(url, "//", "//u:"+secret+"@", 1)},
			} {
				expectFinding(t, only(t, spec), want, strconv.Itoa(status))
			}
		}
	}
	silent := serve(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	expectFinding(t, only(t, Spec{Webhook: silent.URL + "/" + secret}), Inconclusive, "gave no answer")
}

func TestWebhookRequest(t *testing.T) {
	requests := make(chan string, 1)
	server := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		requests <- strings.Join([]string{r.Method, r.URL.Path, r.Header.Get("Content-Type"), r.Header.Get("X-Team"), string(body)}, " ")
	})
	spec := Spec{Name: "smoke", Webhook: server.URL + "/<<.Workload>>", WebhookHeaders: []string{"X-Team=a"}}
	_, err := only(t, spec).measure(t.Context(), Subject{
		Namespace: "shop", Workload: "web", Release: "r1", Weight: 20, Since: time.Unix(60, 5),
		CanaryRevision: "b", CanaryService: "web-canary", CanaryPods: []string{"p"}, StableRevision: "a", StableService: "web",
	})
	const want = `POST /web application/json a {"check":"smoke/webhook","namespace":"shop","workload":"web","release":"r1","weight":20,` +
		`"since":"1970-01-01T00:01:00Z","canary":{"revision":"b","service":"web-canary","pods":["p"]},"stable":{"revision":"a","service":"web","pods":[]}}`
	if got := <-requests; got != want || err != nil {
		t.Errorf("got %s, %v", got, err)
	}
	if checks, err := NewChecks(nil, spec.queries()); len(checks) > 0 || err != nil {
		t.Errorf("the queries have %d checks, %v", len(checks), err)
	}
}

func TestAWebhookOfAnotherToolPassesOrFails(t *testing.T) {
	const body = `{"name":"<<.Workload>>"}`
	for status, want := range map[int]Verdict{200: Pass, 202: Pass, 204: Fail, 302: Fail, 404: Fail, 429: Fail, 500: Fail} {
		server := serve(t, func(w http.ResponseWriter, r *http.Request) {
			if got, _ := io.ReadAll(r.Body); string(got) != body {
				t.Errorf("it posts %s", got)
			}
			w.WriteHeader(status)
		})
		expectFinding(t, only(t, Spec{Webhook: server.URL, WebhookBody: body}), want, strconv.Itoa(status))
	}
	silent := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.ReadAll(r.Body) // Only then does the server see its client go.
		<-r.Context().Done()
	})
	spec := Spec{Webhook: silent.URL, WebhookBody: body, WebhookTimeout: 20 * time.Millisecond, FailureLimit: 1}
	check := only(t, spec)
	expectFinding(t, check, Inconclusive, "timed out; that is failure 1")
	expectFinding(t, check, Fail, "timed out; that is failure 2")
	if checks, err := NewChecks(nil, spec.queries()); len(checks) > 0 || err != nil {
		t.Errorf("the queries have %d checks, %v", len(checks), err)
	}
}
