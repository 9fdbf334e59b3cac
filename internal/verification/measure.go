package verification

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"k8s.io/client-go/rest"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/kube"
	"github.com/canary-step/canary-step/internal/network"
	"github.com/canary-step/canary-step/internal/reconcile"
	"github.com/canary-step/canary-step/internal/rollout"
	"github.com/canary-step/canary-step/pkg/analysis"
)

// Measure runs the checks, once whatever they need is there. It records no verdict.
func Measure(ctx context.Context, loop *reconcile.Loop, config *rest.Config, v Spec) (analysis.Outcome, error) {
	snap := loop.Last
	if SubjectOf(snap).CanaryService == "" {
		if err := v.ErrNotIsolated(); err != nil {
			return analysis.Outcome{}, err
		}
	}
	checks, err := analysis.NewChecks(apiServer(config), v.Checks...)
	if err == nil {
		err = errTooShort(v)
	}
	if err == nil {
		err = snap.Permit(ctx)
	}
	if err == nil && len(snap.Release.Network.Services) > 1 {
		_, err = network.Routes(ctx, snap) // They say which Service the placeholders name.
	}
	if err == nil && slices.ContainsFunc(v.Checks, func(spec analysis.Spec) bool { return spec.ProbeURL+spec.Webhook+spec.Source+spec.Job != "" }) {
		err = rollout.Advance(ctx, loop, reconcile.Settled(probeFrom(snap, loop.Shifted)))
	}
	if err == nil {
		err = awaitMetrics(ctx, loop, checks, v.Schedule)
	}
	if err == nil {
		// A bad query is refused before a Job is created, and before the wait for a source's first data.
		tried := slices.DeleteFunc(slices.Clone(v.Checks), func(spec analysis.Spec) bool { return len(checks.Jobs()) == 0 && analysis.FirstData(spec) == 0 })
		_, err = analysis.TryQueries(ctx, apiServer(config), tried, SubjectOf(loop.Last))
	}
	if err == nil {
		err = startJobs(ctx, loop, config, checks.Jobs())
	}
	if err != nil {
		return analysis.Outcome{}, err
	}
	outcome, err := watch(ctx, loop, checks, v.Schedule, v.digest(snap.Release))
	logFailedJobs(loop, outcome.Findings)
	return outcome, err
}

// errTooShort refuses a verification that might end before a source has any data of it.
func errTooShort(v Spec) error {
	for _, spec := range v.Checks {
		if wait := analysis.FirstData(spec); wait > v.Schedule.Duration {
			return fault.Invalid.Errorf("--duration is %s, but --source may take %s to have data of this step\nRaise --duration, or lower --source-delay or --source-bucket.",
				v.Schedule.Duration, wait)
		}
	}
	return nil
}

// awaitMetrics waits while a check that has to find its metrics sees none, so that it is refused before any write.
// Pods that are not ready end the wait, since watching them is more urgent.
func awaitMetrics(ctx context.Context, loop *reconcile.Loop, checks analysis.Checks, schedule analysis.Schedule) error {
	defer loop.Allow(schedule.Duration)
	began, waiting := time.Now(), kube.Move{}
	return rollout.Advance(ctx, loop, func(ctx context.Context, snap *reconcile.Snapshot) (kube.Move, error) {
		if len(snap.New.Ready()) < len(snap.New) {
			return kube.Move{}, nil
		} else if time.Now().Before(waiting.Until) {
			return waiting, nil
		}
		subject := SubjectOf(snap)
		subject.Since, subject.Until = began, began.Add(schedule.Duration)
		if searching, err := checks.Searching(ctx, subject); !searching {
			return kube.Move{}, err
		}
		waiting = kube.Move{Waiting: "Prometheus has no request metrics of the pods yet", Until: time.Now().Add(min(schedule.Interval, 2*time.Second))}
		return waiting, nil
	})
}

// apiServer is the way to the pods, and to a Prometheus that is given as a Service.
func apiServer(config *rest.Config) func() (*url.URL, http.RoundTripper, error) {
	return func() (*url.URL, http.RoundTripper, error) {
		base, _, errURL := rest.DefaultServerUrlFor(config)
		transport, err := rest.TransportFor(config)
		if err := cmp.Or(errURL, err); err != nil {
			return nil, nil, fault.Invalid.Errorf("set up the way through the API server: %w\nCheck the kubeconfig.", err)
		}
		return base, transport, nil
	}
}

// probeFrom is when a probe may first be sent. A gateway confirms a route before it serves it, and until then the
// probe would judge the wrong pods.
func probeFrom(snap *reconcile.Snapshot, confirmed time.Time) time.Time {
	shifted := snap.Release.Shifted.Add(time.Second) // It is stored in whole seconds.
	if confirmed.After(shifted) {
		shifted = confirmed
	}
	return time.Now().Add(max(min(time.Until(shifted), time.Second), -network.SettleTime(snap)) + network.SettleTime(snap)) // The record's time may be by another machine's clock.
}

// TryQueries refuses a check that cannot work, and says at once if one might not, before the release starts.
func TryQueries(ctx context.Context, snap *reconcile.Snapshot, config *rest.Config, v Spec) error {
	net := snap.Release.Network
	if len(net.Services) == 0 || len(net.Subsets) > 0 {
		if err := v.ErrNotIsolated(); err != nil {
			return err
		}
	}
	for _, spec := range v.Checks {
		if flag := spec.Uses("StableService"); flag != "" && len(net.Services) == 0 {
			return fault.Invalid.Errorf("%s uses <<.StableService>>, but the release has no Service: write the name out", flag)
		}
	}
	checks, err := analysis.NewChecks(nil, v.Checks...)
	if err = cmp.Or(err, errTooShort(v)); err != nil {
		return err
	}
	standIn := SubjectOf(snap)
	standIn.CanaryRevision, standIn.CanaryService = standIn.StableRevision, standIn.StableService
	if err := tryJobs(ctx, snap, checks.Jobs(), standIn); err != nil {
		return err
	}
	doubts, err := analysis.TryQueries(ctx, apiServer(config), v.Checks, SubjectOf(snap))
	for _, finding := range doubts {
		warnNow(snap, fmt.Sprintf("the %s check would not pass for the stable pods now: %s", finding.Check, finding.Detail))
	}
	return err
}
