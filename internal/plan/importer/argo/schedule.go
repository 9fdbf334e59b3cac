package argo

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/canary-step/canary-step/internal/plan/importer/translate"
	"github.com/canary-step/canary-step/internal/yamldoc"
)

// metric is a check with its own schedule. A verification has one for all.
type metric struct {
	translate.Check
	// span is the time from the first measurement to the last, and wait how long a Job may take.
	delay, interval, span, wait time.Duration
	// window is how far back each of Argo's measurements asks a hosted source.
	window time.Duration
	// asks is true if a result can be neither good nor bad, so that Argo waits for a person.
	asks bool
}

func splitJobs(metrics []metric) (jobs, queries []metric) {
	for _, m := range metrics {
		if m.Job != nil {
			jobs = append(jobs, m)
		} else {
			queries = append(queries, m)
		}
	}
	return jobs, queries
}

// schedule measures as often as the most frequent metric, and for as long as the longest of own.
func schedule(own, beside []metric) *translate.Verify {
	const usualInterval = 10 * time.Second
	var span, interval, wait time.Duration
	var checks []translate.Check
	for _, m := range own {
		span = max(span, m.span)
	}
	all := slices.Concat(own, beside)
	for _, m := range all {
		if checks, wait = append(checks, m.Check), max(wait, m.wait); m.interval > 0 {
			interval = min(cmp.Or(interval, m.interval), m.interval)
		}
	}
	v := translate.Schedule(checks, span, cmp.Or(interval, usualInterval), wait)
	if slices.ContainsFunc(all, func(m metric) bool { return m.asks }) {
		v.OnInconclusive = "approve"
	}
	return v
}

// watch is the schedule of metrics that go on for as long as a wait does.
func watch(metrics []metric) *translate.Verify {
	v := schedule(nil, metrics)
	v.MinDuration = nil
	return v
}

func bake(ro *rollout, at yamldoc.Doc, metrics []metric) *translate.Verify {
	const before = "Move the template to prePromotionAnalysis, and let it ask the previewService."
	var span time.Duration
	for _, m := range metrics {
		switch span = max(span, m.delay+m.span); {
		case ro.hooks:
			ro.Failf(at, "a hook cannot go on checking after the promotion\n"+before)
		case m.Job != nil:
			ro.Failf(at, "the metric %.64q is a Job, which cannot run after the promotion\n"+before, m.Name)
		case strings.Contains(m.Query+m.Source+m.ProbeURL, translate.StableRevision):
			ro.Failf(at, "the metric %.64q asks about the old pods, which have stopped by then\n"+before, m.Name)
		case m.delay > 0:
			ro.Notef(at, "the initialDelay of %.64q is measured too", m.Name)
		}
	}
	ro.Notef(at, "this runs once the old pods have stopped, so a failure starts them again")
	v := schedule(metrics, nil)
	if slices.ContainsFunc(metrics, func(m metric) bool { return m.FirstData() > 0 }) { // A bake waits that long for late data.
		ro.plan.Verify = &translate.Verify{Duration: v.Duration}
	}
	return &translate.Verify{Duration: max(translate.Duration(span), v.Interval), Interval: v.Interval, Checks: v.Checks}
}
