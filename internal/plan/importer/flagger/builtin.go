package flagger

import (
	"fmt"

	"github.com/canary-step/canary-step/internal/yamldoc"
)

// The names of the built-in metrics.
const (
	successRate = "request-success-rate"
	duration    = "request-duration"
)

// series says where a provider counts the canary's requests.
type series struct {
	counter, canary, succeeded string
	// histogram times them, in seconds or else in milliseconds. Its mean is judged, or else its 99th percentile.
	histogram     string
	seconds, mean bool
}

func builtInSeries(provider string, daemonSet bool) (series, bool) {
	istio := series{
		counter: "istio_requests_total", succeeded: `response_code!~"5.*"`, histogram: "istio_request_duration_milliseconds",
		canary: `reporter="destination", destination_workload_namespace="{{ namespace }}", destination_workload="{{ target }}"`,
	}
	linkerd := series{
		counter: "response_total", succeeded: `classification!="failure"`, histogram: "response_latency_ms",
		canary: `direction="inbound", namespace="{{ namespace }}", pod=~"<<.CanaryPods>>"`,
	}
	if daemonSet { // Both sides are one workload.
		istio.canary = `reporter="destination", destination_workload_namespace="{{ namespace }}", pod=~"<<.CanaryPods>>"`
	}
	app := series{
		counter: "http_request_duration_seconds_count", succeeded: `status!~"5.*"`, histogram: "http_request_duration_seconds", seconds: true,
		canary: `kubernetes_namespace="{{ namespace }}", kubernetes_pod_name=~"<<.CanaryPods>>"`,
	}
	envoy := func(canary string) series {
		return series{counter: "envoy_cluster_upstream_rq", succeeded: `envoy_response_code!~"5.*"`, histogram: "envoy_cluster_upstream_rq_time", canary: canary}
	}
	found, known := map[string]series{
		"istio": istio, "linkerd": linkerd, "kubernetes": app, "gatewayapi": app,
		"nginx": {
			counter: "nginx_ingress_controller_requests", succeeded: `status!~"5.*"`, histogram: "nginx_ingress_controller_response_duration_seconds",
			seconds: true, mean: true, canary: `namespace="{{ namespace }}", ingress="{{ ingress }}", canary!=""`,
		},
		"traefik": {
			counter: "traefik_service_request_duration_seconds_count", succeeded: `code!~"5.*"`, histogram: "traefik_service_request_duration_seconds",
			seconds: true, canary: `service=~"{{ namespace }}-<<.CanaryService>>-[^@]+@kubernetescrd"`,
		},
		"contour": envoy(`envoy_cluster_name=~"{{ namespace }}_<<.CanaryService>>_.+"`),
		"kuma":    envoy(`service=~"<<.CanaryService>>_{{ namespace }}_svc_.+"`),
	}[provider]
	return found, known
}

// builtInQuery gives a percentage or milliseconds. If every request fails, the success rate is 0 and not missing.
func builtInQuery(c *canary, at yamldoc.Doc, name string) string {
	s, known := builtInSeries(c.provider, c.daemonSet)
	if !known {
		c.Failf(at, "the built-in metrics of %.64s cannot be carried over\nUse a MetricTemplate that selects the pods.", c.provider)
	}
	rate := func(metric, more string) string {
		return "rate(" + metric + "{" + s.canary + more + "}[{{ interval }}])"
	}
	if name == successRate {
		all := "sum(" + rate(s.counter, "") + ")"
		return fmt.Sprintf("100 * (sum(%s) or vector(0))\n/ %s", rate(s.counter, ", "+s.succeeded), all)
	}
	query := fmt.Sprintf("histogram_quantile(0.99, sum by (le) (%s))", rate(s.histogram+"_bucket", ""))
	if s.mean {
		query = fmt.Sprintf("sum(%s)\n/ sum(%s)", rate(s.histogram+"_sum", ""), rate(s.histogram+"_count", ""))
	}
	if s.seconds {
		query = "1000 * " + query
	}
	return query
}
