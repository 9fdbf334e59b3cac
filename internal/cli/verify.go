package cli

import (
	"cmp"

	"github.com/canary-step/canary-step/internal/command"
	"github.com/canary-step/canary-step/internal/plan"
	"github.com/canary-step/canary-step/pkg/analysis"
	"github.com/canary-step/canary-step/pkg/steps"
)

func readVerification(in *input) steps.Verification {
	schedule := analysis.Schedule{Duration: in.span("duration"), Interval: in.span("interval")}
	if shortest := in.duration("min-duration"); shortest != nil {
		schedule.MinDuration = max(*shortest, 1) // Zero would stand for the default.
	}
	v := steps.Verification{Schedule: schedule, OnFail: steps.OnFail(in.text("on-fail")), Checks: readChecks(in)}
	v.OnInconclusive, v.InconclusiveTimeout = steps.OnInconclusive(in.text("on-inconclusive")), in.span("inconclusive-timeout")
	in.longestVerify = v.Longest()
	return v
}

func readSpec(in *input) analysis.Spec {
	if alpha := in.number("alpha"); alpha != nil && *alpha == 0 {
		in.failf("--alpha cannot be zero\nGive a probability such as 0.05, or leave it out.")
	}
	return analysis.Spec{
		Prometheus: in.text("prometheus"), Query: in.text("query"), Max: in.number("max"), Min: in.number("min"),
		Preset: in.text("preset"), Webhook: in.text("webhook"), WebhookHeaders: in.list("webhook-header"),
		Requests: in.text("requests"), Errors: in.text("errors"), Latency: in.text("latency"), SlowerThan: in.span("slower-than"),
		PodLabel: in.text("pod-label"), CanarySeries: in.text("canary-series"), StableSeries: in.text("stable-series"),
		Margin: in.text("margin"), FailMargin: in.text("fail-margin"), Limit: in.text("limit"),
		Alpha: orZero(in.number("alpha")), WarmUp: in.duration("warm-up"),
		PrometheusTokenFile: in.text("prometheus-token-file"), PrometheusHeaders: in.list("prometheus-header"),
		PrometheusUser: in.text("prometheus-user"), PrometheusPasswordFile: in.text("prometheus-password-file"),
		PrometheusCA: in.text("prometheus-ca"), PrometheusCert: in.text("prometheus-cert"), PrometheusKey: in.text("prometheus-key"),
		ProbeURL: in.text("probe-url"), ProbeHost: in.text("probe-host"), ProbeHeaders: in.list("probe-header"),
		ExpectStatus: in.text("expect-status"), ExpectBody: in.verbatim("expect-body"),
		Load: readLoad(in),
	}
}

// readChecks reads the checks that the flags give, and those of --checks.
func readChecks(in *input) (specs []analysis.Spec) {
	path := in.text("checks")
	if path == "" {
		return []analysis.Spec{readSpec(in)}
	}
	if path == "-" && in.text("manifest") == "-" {
		in.failf("--checks and --manifest cannot both be standard input\nGive one of them as a file.")
		return nil
	}
	var flags plan.Args
	for _, flag := range command.VerifyFlags() {
		for _, text := range in.raw(flag.Name) {
			if !plan.OfRun(flag.Name) {
				flags = append(flags, plan.Arg{Name: flag.Name, Value: text})
			}
		}
	}
	checks, unused, err := plan.ReadChecks(path, in.Stdin, flags)
	if err != nil {
		in.failf("--checks: %w", err)
		return nil
	}
	in.refuse("no check in "+path+" takes it", unused...)
	for _, check := range checks {
		own := inputOf(check.Args)
		spec := readSpec(own)
		if spec.Name = check.Name; own.err != nil {
			in.failf("check %s: %w", cmp.Or(check.Name, "of the flags"), own.err)
		}
		specs = append(specs, spec)
	}
	return specs
}
