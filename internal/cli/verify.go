package cli

import (
	"cmp"
	"slices"
	"strconv"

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
	v.Schedule = withRoom(v.Schedule, v.Checks)
	in.longestVerify = v.Longest()
	return v
}

// withRoom gives a Job, or a source whose data comes late, as long as a comparison. Jobs alone pass as soon as they end.
func withRoom(schedule analysis.Schedule, specs []analysis.Spec) analysis.Schedule {
	late := slices.ContainsFunc(specs, func(spec analysis.Spec) bool { return analysis.FirstData(spec) > 0 })
	if !late && !slices.ContainsFunc(specs, func(spec analysis.Spec) bool { return spec.Job != "" }) {
		return schedule
	}
	checks, _ := analysis.NewChecks(nil, specs...) // The step reports the error.
	if len(checks.Jobs()) == len(checks) {
		schedule.MinDuration = max(schedule.MinDuration, 1)
	} else if schedule.Duration == 0 && !late && !checks.Compares() && !checks.Loads() {
		schedule.MinDuration = cmp.Or(schedule.MinDuration, steps.DefaultDuration)
	}
	schedule.Duration = cmp.Or(schedule.Duration, max(steps.DefaultComparisonDuration, schedule.MinDuration))
	return schedule
}

func readSpec(in *input) analysis.Spec {
	if alpha := in.number("alpha"); alpha != nil && *alpha == 0 {
		in.failf("--alpha cannot be zero\nGive a probability such as 0.05, or leave it out.")
	}
	return analysis.Spec{
		Prometheus: in.text("prometheus"), Query: in.text("query"), Max: in.number("max"), Min: in.number("min"),
		Preset: in.text("preset"), Webhook: in.text("webhook"), WebhookHeaders: in.list("webhook-header"),
		WebhookBody: in.text("webhook-body"), WebhookTimeout: in.span("webhook-timeout"),
		Requests: in.text("requests"), Errors: in.text("errors"), Latency: in.text("latency"), SlowerThan: in.span("slower-than"),
		PodLabel: in.text("pod-label"), CanarySeries: in.text("canary-series"), StableSeries: in.text("stable-series"),
		Margin: in.text("margin"), FailMargin: in.text("fail-margin"), Limit: in.text("limit"),
		Alpha: orZero(in.number("alpha")), WarmUp: in.duration("warm-up"),
		PrometheusTokenFile: in.text("prometheus-token-file"), PrometheusHeaders: in.list("prometheus-header"),
		PrometheusUser: in.text("prometheus-user"), PrometheusPasswordFile: in.text("prometheus-password-file"),
		PrometheusCA: in.text("prometheus-ca"), PrometheusCert: in.text("prometheus-cert"), PrometheusKey: in.text("prometheus-key"),
		ProbeURL: in.text("probe-url"), ProbeHost: in.text("probe-host"), ProbeHeaders: in.list("probe-header"),
		ExpectStatus: in.text("expect-status"), ExpectBody: in.verbatim("expect-body"),
		SuccessCondition: in.text("success-condition"), FailureCondition: in.text("failure-condition"),
		FailureLimit: orZero(parsed(in, "failure-limit", "a whole number of measurements", strconv.Atoi)),
		Source:       in.text("source"), SourceHeaders: in.list("source-header"), SourceDelay: in.duration("source-delay"), SourceBucket: in.span("source-bucket"),
		SourceTrustZero: in.on("source-trust-zero"),
		PrometheusAuth:  in.text("prometheus-auth"), PrometheusTokenURL: in.text("prometheus-token-url"), Job: in.text("job"),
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
	if plan.Inline(path) {
		path = "--checks" // It may hold credentials.
	}
	in.refuse("no check in "+path+" takes it", unused...)
	for _, check := range checks {
		own := inputOf(withoutFiles(in, check.Args))
		spec := readSpec(own)
		if spec.Name = check.Name; own.err != nil {
			in.failf("check %s: %w", cmp.Or(check.Name, "of the flags"), own.err)
		}
		specs = append(specs, spec)
	}
	return specs
}
