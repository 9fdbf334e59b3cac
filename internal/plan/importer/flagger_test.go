package importer_test

import (
	"fmt"
	"strings"
	"testing"
)

func canary(provider, analysis string) string {
	return `apiVersion: flagger.app/v1beta1
kind: Canary
metadata: {name: web, namespace: shop}
spec:
  provider: ` + provider + `
  targetRef: {kind: Deployment, name: web}
  ingressRef: {name: edge}
  analysis: {` + analysis + "}\n"
}

func measured(provider, query string) string {
	return canary("istio", "stepWeights: [10], metrics: [{name: m, interval: 2m, threshold: 5, templateRef: {name: t}, templateVariables: {v: x}}]") +
		fmt.Sprintf("---\n{apiVersion: flagger.app/v1beta1, kind: MetricTemplate, metadata: {name: t}, spec: {provider: {%s}, query: %q}}", provider, query)
}

func TestFlaggerExample(t *testing.T) {
	check(t, []translation{{file: example(t, "canary.yaml"), noted: `in.yaml:29: spec.analysis.webhooks\[1\]: this gate waits for canary-step approve`, want: `
		workload: deployment/web, namespace: shop, service: web, steps.0.replicas: 1, steps.0.traffic: isolate,
		steps.0.verify.checks: [{name: smoke, webhook: "http://loadtester.ci/", webhookTimeout: 30s,
			webhookBody: '{"name":"web","namespace":"shop","phase":"Progressing","metadata":{"cmd":"curl -f http://web-canary.shop/healthz","type":"bash"}}'}],
		steps.1: {weight: 20, verify: true}, steps.2: {weight: 40, verify: true}, steps.3: {weight: 60, verify: true, approve: true, watch: true}, steps.4: null,
		verify.minDuration: 1m, verify.interval: 1m, verify.checks.0.min: 99, verify.checks.0.failureLimit: null,
		verify.checks.1.query: 'max(queue_length{namespace="shop", pod=~"<<.CanaryPods>>"})', verify.checks.1.max: 100`}})
}

func TestFlaggerSteps(t *testing.T) {
	hook := func(kind string) string { return `webhooks: [{name: h, type: ` + kind + `, url: "http://h"}], ` }
	check(t, []translation{
		{
			name: "weights", file: canary("nginx", "stepWeights: [5, 50], sessionAffinity: {cookieName: c}, canaryReadyThreshold: 75"),
			want: "routes: [ingress/edge], sticky: true, failureThreshold: 25%, steps: [{weight: 5, traffic: isolate, verify: true}, {weight: 50, verify: true}]",
		},
		{name: "up to all", file: canary("istio", "stepWeight: 60"), want: "steps.1.weight: 100, steps.2: null"},
		{
			name: "A/B", file: canary("nginx", "iterations: 3, interval: 1s, match: [{headers: {cookie: {exact: beta}}}, {headers: {h: {suffix: z}}}]"),
			want: `verify.minDuration: 30s, steps: [{replicas: 100%, traffic: isolate, verify: true, match: [{cookies: {beta: always}}, {headerRegex: {h: "^.*z$"}}]}]`,
		},
		{
			name: "blue-green", file: canary("istio", hook("confirm-promotion")+"iterations: 2"),
			want: "steps: [{replicas: 100%, traffic: isolate, verify: true, approve: true}, {weight: 100}]",
		},
		{name: "with no router", file: canary("kubernetes", "stepWeight: 10"), want: "verify.minDuration: 10m, steps: [{replicas: 100%, traffic: isolate, verify: true}]"},
		{
			name: "a gate before each weight", file: canary("istio", hook("confirm-traffic-increase")+"stepWeights: [5, 50]"), noted: "approve",
			want: "steps: [{replicas: 1, traffic: isolate, approve: true}, {weight: 5, verify: true, approve: true}, {weight: 50, verify: true, approve: true}]",
		},
		{name: "each gate is an approval", noted: `webhooks\[2\]: this gate`, file: canary("istio", `stepWeights: [5], webhooks: [{name: l, url: "http://l"},
  {type: confirm-promotion}, {type: confirm-promotion}]`), want: "steps: [{weight: 5, traffic: isolate, verify: true, approve: true, watch: true}, {approve: true, watch: true}]"},
		{name: "no weight to confirm", file: canary("kubernetes", hook("confirm-traffic-increase")+"iterations: 1"), noted: "does not call it", want: "steps.0.approve: null, steps.1: null"},
		{name: "a gate with no analysis", file: canary("istio", hook("confirm-rollout")) + "  skipAnalysis: true", want: "steps: [{replicas: 1, traffic: isolate, approve: true}]"},
		{
			name: "tests in order", file: canary("istio", `stepWeights: [5], webhooks: [{name: a, type: pre-rollout, url: "http://h"}, {name: b, type: pre-rollout, url: "http://h"}]`),
			want: "steps.0.verify.checks.0.name: a, steps.0.verify.checks.1: null, steps.1.verify.checks.0.name: b, steps.2.weight: 5",
		},
		{name: "a test of the workload", file: canary("istio", `stepWeight: 50, webhooks: [{url: "http://h", metadata: {cmd: "kubectl exec deploy/web -- check"}}]`), refused: "cmd: this names the workload"},
		{name: "a test of its label", file: canary("istio", `stepWeight: 50, webhooks: [{url: "http://h", metadata: {cmd: "kubectl logs -l app=web"}}]`), refused: "cmd: this names the workload"},
		{name: "a test of another workload", file: canary("istio", `stepWeight: 50, webhooks: [{url: "http://h", metadata: {cmd: "kubectl exec deploy/web-tests -- check"}}]`)},
		{name: "a gate at the start", file: canary("istio", hook("confirm-rollout")+"iterations: 1"), want: "steps.0: {replicas: 1, traffic: isolate, approve: true}, steps.1.traffic: isolate"},
		{name: "a load test", file: canary("istio", hook("rollout")+"stepWeight: 50"), want: `verify.checks.0.webhook: "http://h", verify.checks.0.failureLimit: null`},
		{name: "an event", file: canary("istio", hook("event")+"stepWeight: 50"), noted: "--notify"},
		{name: "rollback", file: canary("istio", hook("rollback")+"stepWeight: 50"), refused: `webhooks\[0\]: a rollback webhook`},
		{name: "skipped", file: canary("istio", "stepWeight: 50") + "  skipAnalysis: true", noted: "in.yaml:9: .*no check runs", want: "verify: null"},
		{name: "another router", file: canary("gloo", "stepWeight: 50"), noted: "provider: .*HTTPRoute"},
		{name: "a path", file: canary("istio", "iterations: 1, match: [{uri: {prefix: /a}, headers: {h: {exact: v}}}]"), refused: `match\[0\].uri`},
		{name: "a weight in a match", file: canary("istio", "stepWeight: 5, match: [{headers: {h: {exact: v}}}]"), refused: "within a match"},
		{name: "no steps", file: canary("istio", "threshold: 1"), refused: "no steps"},
	})
}

func TestFlaggerMetrics(t *testing.T) {
	builtIn := func(provider, name string) string {
		return canary(provider, "stepWeight: 50, metrics: [{name: "+name+", threshold: 90}]")
	}
	const istio = `istio_requests_total{reporter="destination", destination_workload_namespace="shop", destination_workload="web-canary"`
	cases := []translation{
		{
			name: "success rate", file: builtIn("istio", "request-success-rate"), noted: "metricsServer",
			want: fmt.Sprintf("verify.checks.0.min: 90, verify.checks.0.max: null, verify.checks.0.query: %q",
				`100 * (sum(rate(`+istio+`, response_code!~"5.*"}[1m])) or vector(0))`+"\n/ sum(rate("+istio+"}[1m]))"),
		},
		{name: "duration", file: builtIn("gatewayapi:v1", "request-duration"), want: `verify.checks.0.max: 90, verify.checks.0.query: '1000 * histogram_quantile(0.99, sum by (le) ` +
			`(rate(http_request_duration_seconds_bucket{kubernetes_namespace="shop", kubernetes_pod_name=~"<<.CanaryPods>>"}[1m])))'`},
		{name: "Flagger's own objects", file: builtIn("gloo", "request-duration"), refused: "of gloo cannot be carried over"},
		{name: "no query", file: builtIn("istio", "errors"), refused: "no query"},
		{
			name: "Datadog", file: measured("type: datadog, address: 'https://api.datadoghq.eu'", "sum:web.errors{destination_workload:{{ target }},env:{{ variables.v }}}"),
			want: `verify.checks: [{name: m, source: datadog/api.datadoghq.eu, sourceBucket: 2m, query: "sum:web.errors{destination_workload:web-canary,env:x}", max: 5}]`,
		},
		{name: "Datadog's pods", file: measured("type: datadog", "sum:e{pod_name:{{ target }}-*}"), refused: "tests pod_name"},
		{
			name: "NRQL", file: measured("type: newrelic", "SELECT count(*) FROM E WHERE deploymentName = '{{ target }}'"),
			want: `verify.checks.0.query: "SELECT count(*) FROM E WHERE deploymentName = 'web-canary'"`,
		},
		{name: "a dimension", file: measured("type: cloudwatch, region: eu-west-1", `[{"Id": "a", "Label": "{{ target }}"}]`), refused: `has "web"`},
		{name: "another provider", file: measured("type: dynatrace", "q"), refused: "dynatrace"},
		{name: "a function", file: measured("type: datadog", `{{ printf "a" }}`), refused: "more than a variable"},
		{
			name: "a DaemonSet's pods", file: strings.Replace(measured("type: prometheus, address: 'http://p'", `e{pod=~"web-[a-z0-9]+"}`), "Deployment", "DaemonSet", 1),
			want: `verify.checks.0.query: 'e{pod=~"<<.CanaryPods>>"}'`,
		},
		{name: "a DaemonSet's primary", file: strings.Replace(measured("type: prometheus, address: 'http://p'", `e{pod=~"web-[a-z0-9]+-[a-z0-9]+"}`), "Deployment", "DaemonSet", 1), refused: "tests pod"},
		{name: "a DaemonSet's name", file: strings.Replace(measured("type: datadog", "sum:e{kube_daemon_set:web}"), "Deployment", "DaemonSet", 1), refused: "kube_daemon_set"},
	}
	for _, provider := range []string{"nginx", "linkerd", "traefik", "contour", "kuma", "kubernetes"} {
		cases = append(cases, translation{name: provider, file: builtIn(provider, "request-success-rate"), want: "verify.checks.0.min: 90"})
	}
	check(t, cases)
}

// Flagger counts failures over the whole release. The plan's counts must not allow more between them.
func TestFlaggerThresholdIsSharedOut(t *testing.T) {
	const (
		before = `{name: b, type: pre-rollout, url: "http://h"}`
		during = `{name: d, url: "http://h"}`
	)
	limit := func(at string, n any) string { return fmt.Sprintf("%sverify.checks.0.failureLimit: %v, ", at, n) }
	check(t, []translation{
		{name: "one count", file: canary("istio", "threshold: 5, stepWeights: [5], webhooks: ["+during+"]"), want: limit("", 4) + "steps.0.verify: true"},
		{name: "evenly", file: canary("istio", "threshold: 5, stepWeights: [5, 50], webhooks: ["+during+"]"), noted: "shared out", want: limit("", 2) + "steps.0.verify: true"},
		{name: "a watch counts", file: canary("istio", "threshold: 5, stepWeights: [5], webhooks: ["+during+", {type: confirm-promotion}]"), want: limit("", 2)},
		{
			name: "the rest at first", file: canary("istio", "threshold: 5, stepWeight: 20, webhooks: ["+before+", "+during+"]"),
			want: limit("steps.0.", 2) + limit("steps.1.", 2) + limit("", "null") + "steps.2.verify: true",
		},
		{
			name: "a period that is seen twice", file: strings.Replace(measured("type: datadog", "sum:e{*}"), "stepWeights", "threshold: 6, stepWeights", 1),
			noted: "counts as 2", want: limit("", 2),
		},
	})
}

// The label that Flagger changes need not be the workload's name.
func TestFlaggerQueriesByTheWorkloadsLabel(t *testing.T) {
	const workload = "\n---\n{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {selector: {matchLabels: {app: shop}}}}"
	query := func(app string) string { return measured("type: prometheus, address: 'http://p'", `e{app="`+app+`"}`) }
	check(t, []translation{
		{name: "not known", file: query("shop"), refused: "workload's manifest"},
		{name: "its own", file: query("shop") + workload, refused: "workload's label"},
		{name: "another's", file: query("db") + workload, want: `verify.checks.0.query: 'e{app="db"}'`},
	})
}

// To Flagger the target is the canary. Left as they are, these would judge the stable pods.
func TestFlaggerQueriesSelectTheSamePods(t *testing.T) {
	var cases []translation
	for query, want := range map[string]string{
		`pod=~"web-[0-9a-z]+(-[0-9a-z]+)"`:          `pod=~"<<.CanaryPods>>"`,
		`pod=~"web-[0-9a-z]{9}-.*"`:                 `pod=~"<<.CanaryPods>>"`,
		`pod=~"web-primary-.*"`:                     `pod=~"<<.StablePods>>"`,
		`pod=~"web-.*", pod!~".*-primary-.*"`:       `pod=~"<<.CanaryPods>>|<<.StablePods>>", pod!~"<<.StablePods>>"`,
		`pod=~"web-db-0", pod!="", pod=~".+"`:       `pod=~"web-db-0", pod!="", pod=~".+"`,
		`deployment="web"`:                          `deployment="web-canary"`,
		`source_workload!="web-primary"`:            `source_workload!="web"`,
		`service="web-primary", container="web"`:    `service="<<.StableService>>", container="web"`,
		`cluster=~"shop_web-canary_.*", ingress=""`: `cluster=~"shop_<<.CanaryService>>_.*", ingress=""`,
		`app="web"`:                        "",
		`app=~"web.*", app!="web-primary"`: "",
		`app!~".*-primary"`:                "",
		`job="web"`:                        "",
		`deployment=~"web|api"`:            "",
		`replicaset=~"web-.*"`:             "",
	} {
		tc := translation{name: query, file: measured("type: prometheus, address: 'http://p'", "e{"+query+"}"), want: "verify.checks.0.query: 'e{" + want + "}'"}
		if want == "" {
			tc.refused = "spec.query: the query tests .* other pods"
		}
		cases = append(cases, tc)
	}
	check(t, cases)
}
