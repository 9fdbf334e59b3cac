package analysis

import (
	"net/http"
	"strings"
	"testing"

	"github.com/canary-step/canary-step/internal/fault"
)

func TestConditionsOverPrometheus(t *testing.T) {
	for _, tc := range []struct {
		answer, success, failure string
		want                     Verdict
		says                     string
	}{
		{vector("0.99"), "result[0] >= 0.95", "", Pass, "[0.99] meets the success"},
		{vector("0.9"), "result[0] >= 0.95", "", Fail, "does not meet the success"},
		{vector("0.9"), "", "result[0] < 0.5", Pass, "does not meet the failure"},
		{vector("0.4", "1"), "", "any(result, # < 0.5)", Fail, "meets the failure"},
		{vector("0.9"), "result[0] >= 0.95", "result[0] < 0.5", Inconclusive, "neither"},
		{vector("1"), "result[0] > 0", "result[0] > 0", Fail, "meets the failure"},
		{result("scalar", `[1,"3"]`), "asInt(result) == 3 && !isInf(result) && default(result, 0) > 2", "", Pass, "the result 3"},
		{vector(), "len(result) == 0 || result[0] > 0", "", Inconclusive, "no series"},
		{vector(), "", "len(result) > 0", Inconclusive, "no series"},
		{vector("NaN"), "isNaN(result[0]) || result[0] > 0", "", Inconclusive, "NaN"},
		{vector("NaN"), "result[0] > 0", "", Inconclusive, "NaN"},
		{vector("NaN"), "", "result[0] > 0", Inconclusive, "NaN"},
		{vector("NaN", "2"), "", "result[1] > 0", Fail, "meets the failure"},
		{vector("1"), "", "result[1] > 0", Inconclusive, "cannot be worked out"},
		{vector("1"), "result[0] > 0", "result[1] > 0", Inconclusive, "cannot be worked out"},
		{vector("1"), "", "result == 1", Inconclusive, "compares a list with a number"},
		{vector("0"), "result != 0", "", Inconclusive, "compares a list with a number"},
		{vector("0"), "result[0] != 0", "", Fail, "does not meet"},
		{vector("0", "0"), "", "result[0] / result[1] > 0.01", Inconclusive, "NaN"},
		{vector("1", "0"), "", "result[0] / result[1] > 0.01", Fail, "meets the failure"},
		{vector("1"), "", "result[0]", Inconclusive, "neither true nor false"},
	} {
		spec := Spec{Prometheus: serve(t, answer(200, tc.answer)).URL, Query: "sum(m)", SuccessCondition: tc.success, FailureCondition: tc.failure}
		t.Run(tc.success+"/"+tc.failure, func(t *testing.T) { expectFinding(t, only(t, spec), tc.want, tc.says) })
	}
}

func TestFailuresWithinTheLimitNeitherFailNorPass(t *testing.T) {
	check := only(t, Spec{Prometheus: serve(t, answer(200, vector("2"))).URL, Query: "sum(m)", Max: new(1.0), FailureLimit: 2})
	expectFinding(t, check, Inconclusive, "failure 1")
	expectFinding(t, check, Inconclusive, "failure 2")
	expectFinding(t, check, Fail, "failure 3, and --failure-limit is 2")
}

func TestJSONEndpoint(t *testing.T) {
	const token = "endpoint-token"
	for _, tc := range []struct {
		body string
		spec Spec
		want Verdict
		says string
	}{
		{`{"ok":true,"data":{"share":"0.99"}}`, Spec{SuccessCondition: "result.ok && asFloat(result.data.share) > 0.9"}, Pass, "meets"},
		{`{"state":"bad"}`, Spec{FailureCondition: `result.state == "bad"`}, Fail, "the result meets"},
		{`{"failed":true}`, Spec{FailureCondition: `result.failed == "true"`}, Inconclusive, "compares a bool with a string"},
		{`{"bad":0,"all":0}`, Spec{FailureCondition: "result.bad / result.all > 0.01"}, Inconclusive, "NaN"},
		{`false`, Spec{SuccessCondition: "result == true"}, Fail, "does not meet"},
		{`{"error":null}`, Spec{SuccessCondition: `result.error == nil`}, Pass, "meets"},
		{`{"state":null}`, Spec{FailureCondition: `result.state == "bad"`}, Inconclusive, "is null"},
		{`{"state":null}`, Spec{SuccessCondition: `result.state != "bad"`}, Inconclusive, "is null"},
		{`{"state":null}`, Spec{SuccessCondition: `result.state not in ["bad", "worse"]`}, Inconclusive, "is null"},
		{`{"alerts":null}`, Spec{FailureCondition: `"web" in result.alerts`}, Inconclusive, "is null"},
		{`{"state":null}`, Spec{FailureCondition: `result.state contains "bad"`}, Inconclusive, "is null"},
		{`{"bad":null}`, Spec{FailureCondition: `result.bad > 1`}, Inconclusive, "cannot be worked out"},
		{`{"failed":null}`, Spec{SuccessCondition: `!result.failed`}, Inconclusive, "cannot be worked out"},
		{`{"failed":null,"n":0}`, Spec{FailureCondition: `result.failed || result.n > 1`}, Inconclusive, "cannot be worked out"},
		{`{"alerts":null}`, Spec{SuccessCondition: `len(result.alerts) == 0`}, Inconclusive, "cannot be worked out"},
		{`{"alerts":null}`, Spec{FailureCondition: `any(result.alerts, .firing)`}, Inconclusive, "cannot be worked out"},
		{`{"state":"good","code":200}`, Spec{SuccessCondition: `result.state matches "^go" && result.code in [200, 204] && result.code in 200..299 && "code" in result`}, Pass, "meets"},
		{`{"session":"of-a-customer"}`, Spec{SuccessCondition: "float(result.session) > 1"}, Inconclusive, "float(***)"},
		{`{"other":1}`, Spec{FailureCondition: `result.state == "bad"`}, Inconclusive, `no field "state"`},
		{`{"pods":[{"name":"a"}]}`, Spec{SuccessCondition: `all(result.pods, .state != "bad")`}, Inconclusive, `no field "state"`},
		{`{"other":1}`, Spec{SuccessCondition: `(result?.errors?.count ?? 0) == 0`}, Pass, "meets"},
		{`{}`, Spec{SuccessCondition: `result?.state != "bad"`}, Inconclusive, "no data"},
		{`[]`, Spec{SuccessCondition: `all(result, # < 1)`}, Inconclusive, "no data"},
		{`null`, Spec{SuccessCondition: `isNil(result)`}, Inconclusive, "no data"},
		{`<html>`, Spec{SuccessCondition: `result != nil`}, Inconclusive, "JSON"},
		{`{"bad":1,"all":200}`, Spec{Query: "result.bad / result.all", Max: new(0.01)}, Pass, "0.005 is at most"},
		{`{"bad":0,"all":0}`, Spec{Query: "result.bad / result.all", Max: new(0.01)}, Inconclusive, "NaN"},
		{`{"bad":0,"all":0}`, Spec{Query: "result.bad / result.all", FailureCondition: "result > 0.01"}, Inconclusive, "NaN"},
		{`[{"ms":3},{"ms":900}]`, Spec{Query: "map(result, .ms)", Max: new(500.0)}, Fail, "900 is above"},
		{`{"ms":3}`, Spec{Max: new(500.0)}, Inconclusive, "neither a number"},
		{`{"echo":"` + token + `"}`, Spec{SuccessCondition: "float(result.echo) > 1"}, Inconclusive, "***"},
	} {
		tc.spec.SourceHeaders, tc.spec.Source = []string{"Authorization=Bearer " + token}, serve(t, func(w http.ResponseWriter, r *http.Request) {
			answer(map[bool]int{true: 200, false: 401}[r.Header.Get("Authorization") == "Bearer "+token], tc.body)(w, r)
		}).URL
		t.Run(tc.body, func(t *testing.T) { expectFinding(t, only(t, tc.spec), tc.want, tc.says) })
	}
}

func TestBadSourcesAndConditions(t *testing.T) {
	const counts, prometheus, endpoint = "sum:hits{rev:<<.CanaryRevision>>}.as_count()", "http://prometheus.test", "http://api.test"
	const stat = `{"id":"m","metricStat":{"metric":{"namespace":"n","metricName":"<<.CanaryService>>"},"stat":"Average"}}`
	limit := new(1.0)
	for says, spec := range map[string]Spec{
		"is not a source":           {Source: "prometheus/x", Query: "m", Max: limit},
		"no site of Datadog":        {Source: "datadog/datadoghq.com.example.test", Query: "m", Max: limit},
		"no account":                {Source: "newrelic/shop", Query: "m", Max: limit},
		"no region":                 {Source: "cloudwatch/example.test/", Query: "m", Max: limit},
		"--source does nothing":     {Source: "datadog"},
		"both say where":            {Source: "datadog", Prometheus: prometheus, Query: "m", Max: limit},
		"are for Prometheus":        {Source: "datadog", Latency: "m", SlowerThan: sec},
		"--source-header does":      {Source: "datadog", Query: "m", Max: limit, SourceHeaders: []string{"A=b"}},
		"divide an hour":            {Source: "datadog", Query: "m", Max: limit, SourceBucket: 7 * sec},
		"has SINCE":                 {Source: "newrelic/1", Query: "SELECT count(*) FROM T since 5 minutes ago", Max: limit},
		"is not NRQL":               {Source: "newrelic/1", Query: "sum(m)", Max: limit},
		"no list of names":          {Source: "cloudwatch/us-east-1", Query: "<<.CanaryPods>>", Max: limit},
		"unknown field":             {Source: "cloudwatch/us-east-1", Query: `[{"Id":"a","Expresion":"b"}]`, Max: limit},
		"data of 2 queries":         {Source: "cloudwatch/us-east-1", Query: "[" + stat + "," + stat + "]", Max: limit},
		"period of 300s":            {Source: "cloudwatch/us-east-1", Query: `[{"Id":"a","Expression":"b","Period":300}]`, Max: limit},
		"which is no count":         {Source: "cloudwatch/us-east-1", Requests: "[" + stat + "]", Errors: "<<.CanaryService>>"},
		"not give Datadog's counts": {Source: "datadog", Requests: counts, Errors: "sum:errors{rev:<<.CanaryRevision>>}"},
		"counts\nWrite it as sum":   {Source: "datadog", Requests: counts, Errors: counts + " / " + counts},
		"has percentage":            {Source: "newrelic/1", Requests: "SELECT percentage(count(*), WHERE a = '<<.CanaryRevision>>') FROM T", Errors: "e"},
		"has AVG":                   {Source: "cloudwatch/us-east-1", Requests: `SELECT AVG(m) FROM "a/b" WHERE r = '<<.CanaryRevision>>'`, Errors: "e"},
		"--errors is the same for":  {Source: "datadog", Requests: counts, Errors: "sum:errors{*}.as_count()"},
		"same as --requests":        {Source: "datadog", Requests: counts, Errors: counts},
		"has no place":              {Source: "datadog", Requests: counts, Errors: "e", CanarySeries: "a", StableSeries: "b"},
		"lacks <<.From>>":           {Source: endpoint + "/<<.CanaryRevision>>", Requests: "result.a", Errors: "result.b"},
		"not a valid expression":    {Source: endpoint, SuccessCondition: "reslt > 1"},
		"does not use result":       {Source: endpoint, SuccessCondition: "true"},
		"cannot go with":            {Prometheus: prometheus, Query: "m", Max: limit, FailureCondition: "result > 1"},
		"--success-condition does":  {Prometheus: prometheus, SuccessCondition: "result > 1"},
		"--failure-limit does":      {Prometheus: prometheus, FailureLimit: 1},
		"--failure-limit is -1":     {Prometheus: prometheus, Query: "m", Max: limit, FailureLimit: -1},
		"CLIENT_ID":                 {Prometheus: prometheus, PrometheusTokenURL: endpoint},
		"is not one Job":            {Job: temp(t, "{apiVersion: v1, kind: Pod, metadata: {name: a}}")},
		"--job is not one":          {Job: "{apiVersion: v1, kind: Pod}"},
		"neither a path":            {Job: "kind: Job\nspec: {}\n"},
		"--webhook-body does":       {WebhookBody: "{}"},
		"unknown placeholder":       {Job: temp(t, "{apiVersion: batch/v1, kind: Job, spec: {a: <<.Canary>>}}")},
	} {
		if _, err := NewChecks(nil, spec); fault.Of(err) != fault.Invalid || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v, want %q", err, says)
		}
	}
}
