package cli

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/canary-step/canary-step/internal/plan"
	"github.com/canary-step/canary-step/pkg/analysis"
)

func TestASourcesSettingsGoOnlyToThatSource(t *testing.T) {
	const own = `- {name: own, source: "http://own", max: 1}
- {name: prometheus, prometheus: "http://prometheus", query: q, failureCondition: "result > 1", failureLimit: 2}
- {name: suite, job: job.yaml}`
	others := []analysis.Spec{
		{Name: "own", Source: "http://own", Max: new(1.0)},
		{Name: "prometheus", Prometheus: "http://prometheus", Query: "q", FailureCondition: "result > 1", FailureLimit: 2},
		{Name: "suite", Job: "job.yaml"},
	}
	for source, headers := range map[string][]string{"http://shared": {"A=secret"}, "datadog": nil} {
		in := inputOf(plan.Args{{Name: "checks", Value: "-"}})
		in.Stdin = strings.NewReader("source: " + source + "\nsourceDelay: 0s\nmargin: 2x\nchecks:\n- {name: shared, requests: a, errors: b}\n" + own)
		in.Getenv = func(name string) string {
			return map[string]string{"CANARY_STEP_SOURCE_HEADER": "A=secret", "CANARY_STEP_PROMETHEUS_HEADER": "B=secret"}[name]
		}
		shared := analysis.Spec{Name: "shared", Source: source, SourceHeaders: headers, SourceDelay: new(time.Duration(0)), Requests: "a", Errors: "b", Margin: "2x"}
		if diff := cmp.Diff(append([]analysis.Spec{shared}, others...), readChecks(in)); diff != "" || in.err != nil {
			t.Errorf("%s: %v\n%s", source, in.err, diff)
		}

		flags := inputOf(plan.Args{{Name: "source", Value: source}})
		flags.Getenv = in.Getenv
		if diff := cmp.Diff([]analysis.Spec{{Source: source, SourceHeaders: headers}}, readChecks(flags)); diff != "" {
			t.Errorf("%s as a flag:\n%s", source, diff)
		}
	}
}

func TestLateDataGetsTheTimeThatItNeeds(t *testing.T) {
	for source, want := range map[string]time.Duration{"datadog": 10 * time.Minute, "http://api.test": time.Minute} {
		v := readVerification(inputOf(plan.Args{{Name: "source", Value: source}, {Name: "query", Value: "result"}, {Name: "max", Value: "1"}}))
		if v.Longest() != want || v.Schedule.MinDuration != 0 {
			t.Errorf("%s: got %+v", source, v.Schedule)
		}
	}
}

func TestChecksMayBeGivenInPlaceOfTheirFile(t *testing.T) {
	const checks = `{"checks": [{"name": "gate", "webhook": "http://gate.test", "webhookHeader": {"A": "hunter2"}, "webhookBody": "{}", "webhookTimeout": "1m"}]}`
	in := inputOf(plan.Args{{Name: "checks", Value: checks}})
	want := []analysis.Spec{{Name: "gate", Webhook: "http://gate.test", WebhookHeaders: []string{"A=hunter2"}, WebhookBody: "{}", WebhookTimeout: time.Minute}}
	if diff := cmp.Diff(want, readChecks(in)); diff != "" || in.err != nil {
		t.Errorf("%v\n%s", in.err, diff)
	}
	in = inputOf(plan.Args{{Name: "checks", Value: checks}, {Name: "margin", Value: "2x"}})
	if readChecks(in); in.err == nil || strings.Contains(in.err.Error(), "hunter2") {
		t.Errorf("with a setting that no check takes: got %v", in.err)
	}
}

func TestAServicesKeyIsRefusedInAnArgument(t *testing.T) {
	const key, hook = "0123456789abcdef0123", "http://chat.test/hook"
	for arg, want := range map[string]string{
		"--weight=" + key: "DD_APP_KEY", key: "DD_APP_KEY", "http://api.test/?key=" + key: "DD_APP_KEY",
		"--source-header=DD-APPLICATION-KEY=" + key: "", "DD-APPLICATION-KEY=" + key: "", "--image=test": "",
		"--webhook http://api.test/?key=" + key: "", "--prometheus=http://u:" + key + "@p.test": "", "--webhook http://api.test --weight=" + key: "DD_APP_KEY",
		"abort -- helm upgrade --set=appKey=" + key: "", "--notify slack=" + hook: "", "--weight=" + hook: "CANARY_STEP_NOTIFY",
	} {
		in := inputOf(nil)
		in.Args, in.Getenv = strings.Fields(arg), func(name string) string {
			return map[string]string{"DD_APP_KEY": key, "AWS_SECRET_ACCESS_KEY": "test", "CANARY_STEP_NOTIFY": hook}[name]
		}
		if got := leaks(in); got != want {
			t.Errorf("%s: got %q, want %q", arg, got, want)
		}
	}
}
