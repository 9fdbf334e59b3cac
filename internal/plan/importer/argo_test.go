package importer_test

import (
	"fmt"
	"strings"
	"testing"
)

func rollout(strategy string) string {
	return `apiVersion: argoproj.io/v1alpha1
kind: Rollout
metadata: {name: web, labels: {team: shop}}
spec:
  selector: {matchLabels: {app: web}}
  template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, image: "web:1"}]}}
  strategy: {` + strategy + "}\n"
}

const routed = "stableService: web, canaryService: web-next, trafficRouting: {nginx: {stableIngress: web}}, "

func steps(list string) string       { return rollout("canary: {steps: [" + list + "]}") }
func routedSteps(list string) string { return rollout("canary: {" + routed + "steps: [" + list + "]}") }

func template(name, spec string) string {
	return "---\n{apiVersion: argoproj.io/v1alpha1, kind: AnalysisTemplate, metadata: {name: " + name + "}, spec: {" + spec + "}}\n"
}

const (
	useT      = "templates: [{templateName: t}], args: [{name: hash, valueFrom: {podTemplateHashValue: Latest}}]"
	condition = "successCondition: result < 1, "
	theCheck  = "steps.0.verify.checks.0"
	aJob      = "provider: {job: {spec: {template: {spec: {containers: [{name: c, image: i}]}}}}}"
)

func prometheus(query string) string {
	return fmt.Sprintf(`provider: {prometheus: {address: "http://p", query: %q}}`, query)
}

func analysed(strategy, metric string) string {
	return rollout("canary: {"+strategy+"steps: [{setWeight: 10}, {analysis: {"+useT+"}}]}") +
		template("t", "args: [{name: key, valueFrom: {secretKeyRef: {name: s, key: k}}}], metrics: [{name: m, "+metric+"}]")
}

func TestArgoExample(t *testing.T) {
	file := example(t, "rollout.yaml", "analysis.yaml")
	check(t, []translation{{file: file, noted: `in.yaml:21: spec.strategy.canary.canaryService: the new pods' Service is web-canary`, want: `
		workload: deployment/web, namespace: shop, style: surge, service: web, routes: [virtualservice/web],
		steps.0.replicas: 1, steps.0.traffic: isolate, steps.0.match: [{headers: {x-canary: "yes"}}], steps.0.approve: true, steps.0.watch: false,
		steps.0.verify.checks.0.job.spec.template.spec.containers.0.args: [--target, "http://<<.CanaryService>>"], steps.0.verify.checks.1: null,
		steps.1: {weight: 20, match: [{headers: {x-canary: "yes"}}], keepMatch: true, pause: 10m},
		steps.2: {weight: 20}, steps.3: {weight: 50, pause: 10m}, steps.4.verify.checks.0.successCondition: "result[0] <= 0.01", steps.5: null,
		watch.interval: 1m, watch.checks.0.name: errors`}})
	got, _ := translate(strings.Replace(file, "      stableService: web\n", "      stableService: web\n      maxSurge: 1\n      stableMetadata: {labels: {role: stable}}\n", 1))
	has(t, got.Deployment, `apiVersion: apps/v1, kind: Deployment, metadata: {name: web, namespace: shop}, spec: {
		replicas: 5, selector: {matchLabels: {app: web}}, strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 1}},
		template: {metadata: {labels: {app: web, role: stable}}, spec: {containers: [{name: web, image: "registry.example.com/web:1"}]}}}`)
}

func TestArgoSteps(t *testing.T) {
	const pingPong = "canary: {pingPong: {pingService: a, pongService: b}, trafficRouting: {alb: {ingress: i}}, "
	check(t, []translation{
		{
			name: "no routing", file: steps("{setWeight: 20}, {pause: {}}, {setWeight: 60}, {pause: {duration: '90'}}, {pause: {duration: 1h}}, {pause: {}}"),
			want: "steps: [{replicas: 20%, approve: true}, {replicas: 60%, pause: 1m30s}, {pause: 1h, approve: true}]",
		},
		{name: "two approvals", file: steps("{setWeight: 20}, {pause: {}}, {pause: {}}"), want: "steps: [{replicas: 20%, approve: true}, {approve: true}]"},
		{name: "a gate first", file: steps("{pause: {}}, {setWeight: 50}"), noted: "one new pod starts", want: "steps: [{replicas: 1, traffic: isolate, approve: true}, {replicas: 50%}]"},
		{
			name: "pods before traffic", file: routedSteps("{setCanaryScale: {weight: 50}}, {pause: {}}, {setWeight: 10}, {setCanaryScale: {matchTrafficWeight: true}}, {setWeight: 80}"),
			noted: "never scaled down",
			want:  "steps: [{replicas: 50%, traffic: isolate, approve: true}, {replicas: 50%, weight: 10}, {weight: 80}]",
		},
		{
			name: "a prefix", file: routedSteps("{setHeaderRoute: {name: a, match: [{headerName: h, headerValue: {prefix: a.}}]}}"),
			want: `steps: [{replicas: 1, traffic: isolate, match: [{headerRegex: {h: '^a\..*$'}}]}]`,
		},
		{name: "a misspelt route", file: rollout("canary: {trafficRouting: {managedRoutes: [{name: a}]}, steps: [{setHeaderRoute: {name: A}}]}"), refused: "not in managedRoutes"},
		{name: "a finer scale", file: rollout("canary: {trafficRouting: {maxTrafficWeight: 1000}, steps: [{setWeight: 50}]}"), want: "steps.0.weight: 5"},
		{name: "too fine", file: rollout("canary: {trafficRouting: {maxTrafficWeight: 1000}, steps: [{setWeight: 5}]}"), refused: "whole percentage"},
		{name: "another router", file: rollout("canary: {trafficRouting: {smi: {}}, steps: [{setWeight: 5}]}"), noted: "smi: .*HTTPRoute", want: "steps: [{weight: 5, traffic: isolate}]"},
		{
			name: "routes", file: rollout(`canary: {trafficRouting: {istio: {virtualServices: [{name: a.edge, routes: [r]}], destinationRule: {name: d}},
  alb: {ingress: i, stickinessConfig: {enabled: true}}, plugins: {argoproj-labs/gatewayAPI: {namespace: gw, httpRoutes: [{name: h}]}}}, steps: [{setWeight: 5}]}`),
			noted: "every rule", want: "routes: [virtualservice/edge/a, destinationrule/d, ingress/i, httproute/gw/h], ingressDialect: aws, sticky: true",
		},
		{name: "mirror", file: routedSteps("{setCanaryScale: {replicas: 1}}, {setMirrorRoute: {name: m, match: [{}]}}"), noted: "setMirrorRoute: this is left out"},
		{
			name: "an endless experiment", file: routedSteps("{setWeight: 10}, {experiment: {templates: [{name: c, specRef: canary, weight: 5}]}}"),
			noted: "experiment", want: "steps: [{weight: 10, traffic: isolate}, {weight: 15, approve: true}]",
		},
		{
			name: "an experiment's analysis", file: steps(`{setWeight: 10}, {experiment: {duration: 5m, templates: [{name: b, specRef: stable}],
  analyses: [{templateName: t, args: [{name: hash, value: "{{templates.b.podTemplateHash}}"}]}]}}`) +
				template("t", "metrics: [{name: m, interval: 1m, "+condition+prometheus(`e{h="{{args.hash}}"}`)+"}]"),
			want: `steps.0.verify.minDuration: 5m, ` + theCheck + `.query: 'e{h="<<.StableRevision>>"}'`,
		},
		{
			name: "an endless experiment's analysis", file: steps("{experiment: {templates: [{name: c, specRef: canary}], analyses: [{templateName: t}]}}") +
				template("t", "metrics: [{name: m, interval: 1m, "+condition+prometheus("e")+"}]"),
			want: "steps.0.replicas: 1, steps.0.traffic: null, steps.0.approve: true, steps.0.watch.checks.0.query: e, " + theCheck + ".query: e",
		},
		{name: "Services that take turns", file: rollout(pingPong+"steps: [{setWeight: 5}]}") + "status: {canary: {stablePingPong: pong}}", noted: "routes at b alone", want: "service: b"},
		{name: "a query of such a Service", file: analysed(strings.TrimPrefix(pingPong, "canary: {"), condition+prometheus(`e{service="a"}`)), refused: "the Service a"},
		{name: "falling", file: steps("{setWeight: 50}, {setWeight: 10}"), refused: `steps\[1\].setWeight: the weight falls`},
		{name: "plugin", file: steps("{plugin: {name: p}}"), refused: "step plugin"},
		{name: "empty pause", file: steps("{setWeight: 5}, {pause: }"), refused: "no value"},
		{name: "misspelt", file: steps("{setWeight: 5}, {pause: {duraton: 5}}"), refused: `"duraton"`},
		{name: "paused", file: steps("") + "  paused: true", refused: "in.yaml:8: spec.paused"},
		{
			name: "blue-green", file: rollout("blueGreen: {activeService: web, autoPromotionEnabled: false, autoPromotionSeconds: 5}"),
			want: "style: surge, service: web, steps: [{replicas: 100%, traffic: isolate, approve: true}]",
		},
		{
			name: "blue-green with analyses", file: rollout("blueGreen: {activeService: web, previewReplicaCount: 1, autoPromotionSeconds: 30, prePromotionAnalysis: {"+useT+
				"}, postPromotionAnalysis: {"+useT+"}}") + template("t", "metrics: [{name: m, count: 4, interval: 1m, "+condition+prometheus("e")+"}]"),
			want: "steps.0.replicas: 1, steps.0.pause: 30s, " + theCheck + ".query: e, bake.duration: 3m, bake.checks.0.query: e",
		},
		{name: "late data after the promotion", file: rollout("blueGreen: {activeService: web, postPromotionAnalysis: {"+useT+"}}") +
			template("t", "metrics: [{name: m, "+condition+"provider: {cloudWatch: {metricDataQueries: [{id: a, expression: b}]}}}]"), want: "verify: {duration: 26m}"},
		{
			name: "a Job after the promotion", file: rollout("blueGreen: {activeService: web, postPromotionAnalysis: {"+useT+"}}") + template("t", "metrics: [{name: m, "+aJob+"}]"),
			refused: "postPromotionAnalysis: .*Job",
		},
	})
}

func TestArgoAnalyses(t *testing.T) {
	up := condition + prometheus("up")
	background := func(list, metric string) string {
		return rollout("canary: {analysis: {"+useT+"}, steps: ["+list+"]}") + template("t", "metrics: [{name: m, "+metric+"}]")
	}
	check(t, []translation{
		{
			name: "schedule", file: analysed("", "count: 5, interval: 30s, initialDelay: 1m, failureLimit: 2, "+up),
			want: `steps: [{replicas: 10%, pause: 1m}, {verify: {minDuration: 2m, duration: 6m, interval: 30s,
				checks: [{name: m, prometheus: "http://p", query: up, successCondition: result < 1, failureLimit: 2}]}}]`,
		},
		{name: "both conditions", file: analysed("", "failureCondition: result > 2, "+up), noted: "neither", want: "steps.0.verify.onInconclusive: approve"},
		{
			name: "a streak", file: analysed("", "interval: 1m, failureLimit: -1, consecutiveSuccessLimit: 3, "+up), noted: "no failure",
			want: "steps.0.verify.minDuration: 2m, " + theCheck + ".failureLimit: null",
		},
		{name: "background with no wait", file: background("{setWeight: 10}", up), want: theCheck + ".query: up, watch: null"},
		{
			name: "background failures are shared out", file: background("{setWeight: 10}, {pause: {}}, {setWeight: 20}, {pause: {duration: 60}}", "failureLimit: 4, "+up), noted: "shared out",
			want: "steps.0.watch.checks.0.failureLimit: 2, steps.1.watch: null, watch.checks.0.failureLimit: 1, steps.2.verify.checks.0.failureLimit: 1",
		},
		{name: "both conditions in the background", file: background("{setWeight: 10}, {pause: {}}", "failureCondition: result > 2, "+up), want: "watch.onInconclusive: approve"},
		{
			name: "a Job with a count", noted: "runs are 3", file: analysed("", "count: 4, interval: 1m, failureLimit: 1, "+strings.Replace(aJob, "{template", "{activeDeadlineSeconds: 60, template", 1)),
			want: theCheck + ".job.spec: {completions: 3, activeDeadlineSeconds: 180, template: {spec: {activeDeadlineSeconds: 60, containers: [{name: c, image: i}]}}}",
		},
		{name: "a parallel Job with a count", file: analysed("", "count: 2, interval: 1m, "+strings.Replace(aJob, "{template", "{parallelism: 2, template", 1)), refused: "cannot be repeated"},
		{name: "a secret in a Job", file: analysed("", strings.Replace(aJob, "image: i", `image: i, args: ["{{args.key}}"]`, 1)), refused: `Secret \(s.k\)`},
		{name: "a revision in a condition", file: analysed("", `failureCondition: 'result.bad == "{{args.hash}}"', provider: {web: {url: "http://q"}}`), refused: "cannot hold a revision"},
		{
			name: "a period that is seen five times", file: analysed("", "count: 20, interval: 1m, failureLimit: 9, "+condition+`provider: {datadog: {aggregator: max, query: "sum:e{*}"}}`),
			noted: "counts as 5", want: theCheck + ".failureLimit: 1",
		},
		{name: "extremes of two queries", file: analysed("", condition+`provider: {datadog: {aggregator: max, queries: {a: "sum:a{*}", b: "sum:b{*}"}, formula: a + b}}`), refused: "several queries"},
		{
			name: "a background Job", file: background("{setWeight: 10}, {pause: {}}, {setWeight: 20}", aJob), noted: "after each step",
			want: theCheck + ".job.kind: Job, steps.1.verify.checks.0.job.kind: Job, watch: null",
		},
		{
			name: "nested and dry", file: steps("{setWeight: 1}, {analysis: {"+useT+", dryRun: [{metricName: ^dry}]}}") +
				template("t", "templates: [{templateName: u}, {templateName: t}], metrics: [{name: a b, "+up+"}, {name: dry, provider: {kayenta: {}}}]") +
				template("u", "metrics: [{name: a/b, "+up+"}]"),
			noted: "dry run", want: theCheck + ".name: a-b, steps.0.verify.checks.1.name: a-b-2, steps.0.verify.checks.2: null",
		},
		{name: "two templates of a name", file: analysed("", up) + template("t", "metrics: []"), refused: "differs"},
		{name: "no argument", file: analysed("", condition+prometheus("{{ args.none }}")), refused: `query: the argument "none"`},
		{
			name: "a field", file: strings.Replace(analysed("", condition+prometheus(`e{t="{{args.hash}}"}`)), "podTemplateHashValue: Latest", `fieldRef: {fieldPath: "metadata.labels['team']"}`, 1),
			want: theCheck + `.query: 'e{t="shop"}'`,
		},
		{name: "a field that changes", file: strings.Replace(analysed("", up), "podTemplateHashValue: Latest", `fieldRef: {fieldPath: "metadata.labels['version']"}`, 1), refused: "each release"},
		{name: "bad condition", file: analysed("", "successCondition: result <, "+prometheus("up")), refused: `metrics\[0\]: .*not a valid expression`},
		{name: "another provider", file: analysed("", "provider: {graphite: {}}"), refused: "provider.graphite"},
		{
			name: "a token", file: analysed("", condition+`provider: {prometheus: {address: "http://p", query: up, headers: [{key: Authorization, value: "Bearer {{args.key}}"}]}}`),
			noted: "/secrets/s.k", want: theCheck + ".prometheusTokenFile: /secrets/s.k, " + theCheck + ".prometheusHeader: null",
		},
		{name: "a secret elsewhere", file: analysed("", condition+`provider: {web: {url: "http://q", headers: [{key: K, value: "{{args.key}}"}]}}`), refused: `Secret \(s.k\)`},
		{
			name: "web", file: analysed(routed, condition+`provider: {web: {url: "http://web-next.shop/q", jsonPath: "{$.a-b[0].c}"}}`),
			want: theCheck + `: {name: m, source: "http://<<.CanaryService>>.shop/q", query: 'result["a-b"][0]["c"]', successCondition: result < 1}`,
		},
		{name: "web with no condition", file: analysed("", `provider: {web: {url: "http://q"}}`), want: theCheck + `: {name: m, probeUrl: "http://q"}`},
		{name: "a POST", file: analysed("", `provider: {web: {url: "http://q", method: POST}}`), refused: "GET"},
		{
			name: "retries", file: analysed("", "provider: {job: {spec: {backoffLimit: 2, template: {spec: {restartPolicy: OnFailure, containers: [{name: c, args: ['yes', '{{args.hash}}']}]}}}}}"),
			noted: "(?s)backoffLimit: .*restartPolicy: ", want: theCheck + ".job.spec: {template: {spec: {containers: [{name: c, args: ['yes', <<.CanaryRevision>>]}]}}}",
		},
		{
			name: "SINCE", file: analysed("", condition+`provider: {newRelic: {query: "SELECT count(*) FROM E WHERE m = ' since 1 day ago' SINCE 5 minutes ago"}}`), noted: "SINCE",
			want: theCheck + `: {name: m, source: newrelic, sourceBucket: 5m, query: "SELECT count(*) FROM E WHERE m = ' since 1 day ago'", successCondition: result < 1}`,
		},
		{name: "SINCE a day", file: analysed("", condition+`provider: {newRelic: {query: "SELECT count(*) FROM E SINCE 1 day ago"}}`), refused: "divide an hour"},
		{
			name: "a formula", file: analysed("", condition+`provider: {datadog: {aggregator: sum, queries: {a: "sum:e{*}.as_count()", b: "sum:a{*}"}, formula: default_zero(a) / b}}`),
			want: theCheck + `.query: "default_zero((sum:e{*}.as_count().rollup(sum, 300))) / (sum:a{*}.rollup(sum, 300))", ` + theCheck + ".sourceBucket: 5m",
		},
		{
			name: "CloudWatch", file: analysed("", condition+`provider: {cloudWatch: {interval: 10m, metricDataQueries: [{id: a, expression: b, period: "60"}]}}`),
			want: theCheck + `.query: '[{"expression":"b","id":"a","period":60}]', ` + theCheck + ".sourceBucket: 10m",
		},
	})
}

// With no SINCE, New Relic reads an hour. A limit on an hour's total would let far more through in a minute.
func TestArgoTotalsNeedSince(t *testing.T) {
	var cases []translation
	for selected, refused := range map[string]string{
		"count(*)":                                    "no SINCE",
		"filter(count(*), WHERE code = 5)":            "no SINCE",
		"sum(errors) / 100":                           "no SINCE",
		"average(duration), uniqueCount(u)":           "no SINCE",
		"sum(a) / count(*), count(*)":                 "no SINCE",
		"average(duration)":                           "",
		"rate(count(*), 1 minute)":                    "",
		"percentage(count(*), WHERE e = 1)":           "",
		"filter(count(*), WHERE code = 5) / count(*)": "",
	} {
		cases = append(cases, translation{name: selected, refused: refused, file: analysed("", condition+`provider: {newRelic: {query: "SELECT `+selected+` FROM E"}}`)})
	}
	check(t, cases)
}

func TestArgoQueriesSelectTheSamePods(t *testing.T) {
	const labelled = routed + "canaryMetadata: {labels: {role: web-next}}, "
	var cases []translation
	for _, tc := range []struct{ strategy, query, want, refused string }{
		{"", `rollouts_pod_template_hash="{{args.hash}}"`, `pod_template_hash="<<.CanaryRevision>>"`, ""},
		{"", `pod=~"web-{{args.hash}}-.*", destination_workload="web"`, `pod=~"web-<<.CanaryRevision>>-.*", destination_workload="web"`, ""},
		{routed, `service="shop-web-next-80@kubernetes"`, `service="shop-<<.CanaryService>>-80@kubernetes"`, ""},
		{routed, `track="web-next"`, "", "tests track"},
		{"canaryService: web-next, ", `service="web-next"`, "", "will not select the same pods"},
		{labelled, `role="web-next", app="web"`, `role="web-next", app="web"`, ""},
		{labelled, `pod=~"web-{{args.hash}}-.*"`, `pod=~"<<.CanaryPods>>"`, ""},
		{labelled, `destination_workload="web"`, `destination_workload=~"web-canary|web"`, ""},
		{labelled, `replicaset="web-{{args.hash}}"`, "", "tests replicaset"},
	} {
		cases = append(cases, translation{
			name: tc.query, file: analysed(tc.strategy, condition+prometheus("e{"+tc.query+"}")), want: theCheck + ".query: 'e{" + tc.want + "}'", refused: tc.refused,
		})
	}
	byRef := analysed("", condition+prometheus(`e{destination_workload="web"}`))
	byRef = strings.Replace(byRef, "  strategy:", "  workloadRef: {kind: Deployment, name: shop}\n  strategy:", 1)
	check(t, append(cases, translation{name: "workloadRef", file: byRef, want: "workload: deployment/shop, " + theCheck + `.query: 'e{destination_workload="shop"}'`}))
}
