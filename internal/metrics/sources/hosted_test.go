package sources

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/metrics"
	"github.com/canary-step/canary-step/internal/metrics/hostedtest"
)

func named(t *testing.T, name string) backend {
	for _, b := range All() {
		if b.Name == name {
			return backend{b, t}
		}
	}
	t.Fatalf("there is no backend %s", name)
	return backend{}
}

func TestEchoedKeysAreHidden(t *testing.T) {
	for name := range hostedtest.Sources() {
		b := named(t, name)
		for _, body := range append(b.answers("echo"), "ECHO") {
			for _, status := range []int{200, 400, 403, 500} {
				got, err := b.query(answer(status, strings.ReplaceAll(body, "ECHO", "<"+hostedtest.Key+">")))
				if text := fmt.Sprint(got.Samples, got.Hints, err); strings.Contains(text, hostedtest.Key) || status != 200 && !strings.Contains(text, "***") {
					t.Errorf("%s, %d: got %q", name, status, text)
				}
			}
		}
	}
}

func TestAServerThatAsksForAPauseGetsIt(t *testing.T) {
	for way, limited := range map[string]struct {
		status int
		header http.Header
	}{
		"Retry-After":      {429, http.Header{"Retry-After": {"40"}}},
		"a passed limit":   {429, http.Header{"X-Ratelimit-Reset": {"40"}}},
		"the last request": {200, http.Header{"X-Ratelimit-Reset": {"40"}, "X-Ratelimit-Remaining": {"0"}}},
	} {
		each(t, func(t *testing.T, b backend) {
			var requests atomic.Int32
			body := b.answers("values")[0]
			config := b.config(func(w http.ResponseWriter, r *http.Request) {
				requests.Add(1)
				for name, values := range limited.header {
					w.Header()[name] = values
				}
				answer(limited.status, body)(w, r)
			})
			synctest.Test(t, func(t *testing.T) {
				source := b.open(config)
				_, _ = source.Query(t.Context(), query)
				time.Sleep(39 * time.Second)
				if _, err := source.Query(t.Context(), query); !metrics.IsTransient(err) || requests.Load() != 1 {
					t.Errorf("%s, within the pause: %d requests, and %v", way, requests.Load(), err)
				}
				time.Sleep(time.Second)
				if _, _ = source.Query(t.Context(), query); requests.Load() != 2 {
					t.Errorf("%s, after the pause: %d requests", way, requests.Load())
				}
			})
		})
	}
}

func TestKeysComeFromAVariableOrAFile(t *testing.T) {
	b := named(t, "newrelic")
	var sent atomic.Value
	source := b.open(b.config(func(w http.ResponseWriter, r *http.Request) {
		sent.Store(r.Header.Get("API-Key"))
		answer(200, b.answers("values")[0])(w, r)
	}))
	for _, bad := range []struct{ key, file, says string }{
		{"", "", "NEW_RELIC_API_KEY is empty"}, {secret + "\nmore", "", "several lines"}, {secret, b.file(secret), "both set"}, {"", secret, "cannot read NEW_RELIC_API_KEY_FILE"},
	} {
		t.Setenv("NEW_RELIC_API_KEY", bad.key)
		t.Setenv("NEW_RELIC_API_KEY_FILE", bad.file)
		if _, err := source.Query(t.Context(), query); fault.Of(err) != fault.Invalid || !strings.Contains(err.Error(), bad.says) || strings.Contains(err.Error(), secret) || sent.Load() != nil {
			t.Errorf("%+v: got %v", bad, err)
		}
	}
	path := b.file("none")
	t.Setenv("NEW_RELIC_API_KEY_FILE", path)
	for saved, want := range map[string]string{"first\r\n": "first", "\ufeffsecond\n": "second"} {
		if err := os.WriteFile(path, []byte(saved), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := source.Query(t.Context(), query); err != nil || sent.Load() != want {
			t.Errorf("%q: sent %q, %v", saved, sent.Load(), err)
		}
	}
}

func TestRefusalsAreToldFromOutages(t *testing.T) {
	for _, tc := range []struct {
		backend   string
		status    int
		body      string
		transient bool
		says      string
	}{
		{"cloudwatch", 400, `{"__type":"ThrottlingException"}`, true, "Throttling"},
		{"cloudwatch", 400, `{"__type":"AccessDeniedException"}`, false, "cloudwatch:GetMetricData"},
		{"cloudwatch", 400, `{"__type":"ValidationException"}`, false, "Correct --query"},
		{"cloudwatch", 200, `{"MetricDataResults":[{"Id":"q","StatusCode":"Forbidden"}]}`, false, "forbids"},
		{"datadog", 200, `{"status":"error","error":"Error parsing query"}`, false, "Correct --query"},
		{"datadog", 200, `{"status":"ok","series":[{"interval":300,"pointlist":[[1700000040000,1]]}]}`, false, "--source-bucket"},
		{"newrelic", 200, `{"errors":[{"message":"NRQL Syntax Error"}]}`, false, "Check --query"},
		{"newrelic", 200, `{"errors":[{"message":"Too many","extensions":{"errorClass":"TOO_MANY_REQUESTS"}}]}`, true, "Too many"},
		{"newrelic", 200, `{"data":{"actor":{"account":{"nrql":{"results":[{"score":1,"f":0}]}}}}}`, false, "2 numbers"},
	} {
		_, err := named(t, tc.backend).query(answer(tc.status, tc.body))
		if err == nil || metrics.IsTransient(err) != tc.transient || !tc.transient && fault.Of(err) != fault.Invalid || !strings.Contains(err.Error(), tc.says) {
			t.Errorf("%s %s: got %v", tc.backend, tc.body, err)
		}
	}
}

func TestAnAddressMayComeFromAVariable(t *testing.T) {
	for name, variable := range map[string][2]string{"newrelic": {"NEW_RELIC_ACCOUNT_ID", "1234567"}, "cloudwatch": {"AWS_REGION", "eu-west-1"}} {
		b := named(t, name)
		config := b.config(answer(200, b.answers("values")[0]))
		config.Address = ""
		if _, err := b.open(config).Query(t.Context(), query); fault.Of(err) != fault.Invalid || !strings.Contains(err.Error(), variable[0]) {
			t.Errorf("%s without its variable: got %v", name, err)
		}
		t.Setenv(variable[0], variable[1])
		if got, err := b.open(config).Query(t.Context(), query); err != nil || len(got.Samples) != 2 {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestOneQuerysResultExcusesNoOthersMistake(t *testing.T) {
	for name := range hostedtest.Sources() {
		b := named(t, name)
		var requests atomic.Int32
		body := b.answers("values")[0]
		source := b.open(b.config(func(w http.ResponseWriter, r *http.Request) {
			answer(map[bool]int{true: 200, false: 400}[requests.Add(1) == 1], body)(w, r)
		}))
		other := query
		other.Flag = "--errors"
		_, first := source.Query(t.Context(), query)
		if _, err := source.Query(t.Context(), other); first != nil || fault.Of(err) != fault.Invalid {
			t.Errorf("%s: got %v, and then %v", name, first, err)
		}
	}
}

func TestQueriesThatMakeUpAZeroAreKnown(t *testing.T) {
	const stat = `{"Id":"errors","MetricStat":{"Metric":{"Namespace":"n","MetricName":"m"},"Stat":"Sum"}}`
	for _, tc := range []struct {
		backend, query string
		want           bool
	}{
		{"cloudwatch", "[" + stat + `,{"id":"share","expression":"errors / requests"}]`, true},
		{"cloudwatch", `SUM(SEARCH('{Shop} Errors', 'Sum'))`, true},
		{"cloudwatch", "[" + stat + "]", false},
		{"cloudwatch", `select MAX(Latency) FROM "a/b"`, false},
		{"datadog", "default_zero (sum:errors{*}) / sum:hits{*}", true},
		{"datadog", "sum:errors{*}.fill(zero)", true},
		{"datadog", "count_nonzero(sum:errors{*} by {pod_name})", true},
		{"datadog", "sum:errors{kube_namespace:default}", false},
		{"newrelic", "SELECT percentage(count(*), WHERE error) FROM T", true},
		{"newrelic", "SELECT average(if(error, 1, 0)) FROM T", true},
		{"newrelic", "SELECT average(duration) FROM T WHERE name = 'count()'", false},
	} {
		if got := named(t, tc.backend).Defaults(tc.query); got != tc.want {
			t.Errorf("%+v: got %t", tc, got)
		}
	}
}
