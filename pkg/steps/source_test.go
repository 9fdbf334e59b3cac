package steps_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/canary-step/canary-step/internal/metrics/hostedtest"
	"github.com/canary-step/canary-step/pkg/analysis"
	"github.com/canary-step/canary-step/pkg/steps"
	"github.com/canary-step/canary-step/test/memory"
)

// countsOfDatadog compares a metric of errors with that of the requests.
func countsOfDatadog(errors string) analysis.Spec {
	return analysis.Spec{
		Source: "datadog", CanarySeries: "version:v2", StableSeries: "version:v1",
		Requests: "sum:hits{<<.Series>>}.as_count()", Errors: "default_zero(sum:" + errors + "{<<.Series>>}.as_count())",
	}
}

// withDatadog has 100 requests a second on each side, of which 1 fails on the stable pods.
func withDatadog(t *testing.T, canaryErrors float64, test func(*testing.T, *memory.Cluster)) {
	server := hostedtest.Start(t, 20*time.Second, func(query string, _ time.Time) (float64, bool) {
		switch {
		case strings.Contains(query, ":hits{"):
			return 100, true
		case strings.Contains(query, ":errors{version:v2}"):
			return canaryErrors, true
		case strings.Contains(query, ":errors{version:v1}"):
			return 1, true
		}
		return 0, false
	})
	hostedtest.Setenv(t, server.URL)
	memory.Test(t, deployment, test)
}

func verifyBy(c *memory.Cluster, spec analysis.Spec) memory.Result {
	return c.StartStep(func(ctx context.Context, opts steps.Options) (steps.Result, error) {
		return steps.Verify(ctx, opts, steps.Verification{Checks: []analysis.Spec{spec}, Schedule: analysis.Schedule{Interval: 30 * time.Second}})
	}, memory.Fault{}).Wait()
}

func TestASourcesCountsGoThroughCheckAndVerify(t *testing.T) {
	for _, tc := range []struct {
		metric, style string
		errors        float64
		exit          int
		says          string
	}{
		{"errors", "canary", 0.5, 0, "Every check passed"},
		{"errors", "surge", 25, 11, "25% of its requests failed"},
		{"erors", "canary", 25, 12, "as a misspelt query would"},
	} {
		withDatadog(t, tc.errors, func(t *testing.T, c *memory.Cluster) {
			spec := countsOfDatadog(tc.metric)
			plan := c.File("plan.yaml", fmt.Sprintf("{workload: deployment/%s, style: %s, steps: [{weight: 30, verify: true}], "+
				"verify: {source: datadog, canarySeries: %q, stableSeries: %q, requests: %q, errors: %q}}",
				memory.Name, tc.style, spec.CanarySeries, spec.StableSeries, spec.Requests, spec.Errors))
			checked := c.Must(0, "check --plan "+plan+" --image "+memory.Image("v2"))
			if warned := strings.Contains(strings.Join(checked.Warnings, ""), "misspelt"); warned != (tc.exit == 12) || len(checked.Accepted()) > 0 {
				t.Errorf("%+v: check gives %+v", tc, checked)
			}
			c.Must(0, start+" --style "+tc.style)
			if got := verifyBy(c, spec); got.Exit != tc.exit || !strings.Contains(got.Message, tc.says) || (c.Traffic("v2") == "") != (tc.exit == 11) {
				t.Errorf("%+v: verify gives %+v, and the new pods get %q", tc, got, c.Traffic("v2"))
			}
		})
	}
}

func TestADurationThatEndsBeforeASourceHasDataIsRefused(t *testing.T) {
	withDatadog(t, 0, func(t *testing.T, c *memory.Cluster) {
		c.Must(0, start)
		if got := c.Must(10, "verify --source datadog --query sum:hits{*} --min 1 --duration 3m"); len(got.Writes) > 0 || !strings.Contains(got.Message, "may take 4m0s") {
			t.Errorf("got %+v", got)
		}
	})
}

func TestAWrongKeyIsRefusedBeforeTheWaitForData(t *testing.T) {
	withDatadog(t, 0, func(t *testing.T, c *memory.Cluster) {
		const wrong = "a-key-of-another-account"
		t.Setenv("DD_APP_KEY", wrong)
		c.Must(0, start)
		got := verifyBy(c, analysis.Spec{Source: "datadog", Query: "sum:hits{*}", Min: new(1.0), SourceDelay: new(40 * time.Second), SourceBucket: 10 * time.Second})
		if got.Exit != 10 || len(got.Writes) > 0 || got.Took >= 30*time.Second || !strings.Contains(got.Message, "DD_APP_KEY") || strings.Contains(got.Message+got.Stderr, wrong) {
			t.Errorf("got %+v", got)
		}
	})
}
