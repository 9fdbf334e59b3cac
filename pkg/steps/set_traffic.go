package steps

import (
	"context"
	"errors"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/network"
	"github.com/canary-step/canary-step/internal/reconcile"
	"github.com/canary-step/canary-step/internal/release"
	"github.com/canary-step/canary-step/internal/rollout"
	"github.com/canary-step/canary-step/internal/verification"
	"github.com/canary-step/canary-step/pkg/route"
)

// SetWeight sends a percentage of the traffic to the new pods. It replaces any match.
func SetWeight(ctx context.Context, opts Options, weight int) (Result, error) {
	return SetWeighting(ctx, opts, Weighting{Weight: weight})
}

// Weighting is the target of SetWeighting.
type Weighting struct {
	// Weight is the percentage of the traffic for the new pods.
	Weight int
	// KeepMatch leaves the release's match in force. The weight then shares out the other requests.
	KeepMatch bool
	// Sticky keeps each browser on the side that it first reached.
	Sticky bool
}

// SetWeighting is SetWeight with its options.
func SetWeighting(ctx context.Context, opts Options, w Weighting) (Result, error) {
	return setTraffic(ctx, opts, "WeightSet", route.Weighted(w.Weight, w.KeepMatch, w.Sticky))
}

// MatchHeaders sends the requests that fit any of the matches to the new pods, and all others to the stable ones.
// It replaces any weight.
func MatchHeaders(ctx context.Context, opts Options, matches []route.Match) (Result, error) {
	if len(matches) == 0 {
		return refuse(opts, fault.Invalid.Errorf("no condition is given\nAdd --header, --header-regex, --cookie, --query-param, --method or --source-ip."))
	}
	return setTraffic(ctx, opts, "HeadersMatched", route.Traffic{Matches: matches})
}

// Mirror copies a percentage of the requests to the new pods, whose answers are dropped. It replaces any weight or match.
func Mirror(ctx context.Context, opts Options, percent int) (Result, error) {
	return setTraffic(ctx, opts, "Mirrored", route.Traffic{Mirror: percent})
}

func setTraffic(ctx context.Context, opts Options, reason string, traffic route.Traffic) (Result, error) {
	if err := traffic.Validate(); err != nil {
		return refuse(opts, err)
	}
	if _, err := verification.NewProber(verification.Probe(opts.Probe), traffic); err != nil {
		return refuse(opts, err)
	}
	return run(ctx, opts, step{reason: reason, do: func(ctx context.Context, loop *reconcile.Loop, _ *Result) (string, error) {
		loop, err := joinToShift(ctx, loop, traffic)
		if err == nil {
			err = shiftTraffic(ctx, loop, traffic, opts.Probe)
		}
		if errors.Is(err, release.ErrCleaning) {
			return "the release is rolled back, so the canary gets no traffic", nil
		} else if err != nil {
			return "", err
		}
		return rollout.Summary(loop.Last), nil
	}})
}

// joinToShift returns the loop whose verb fits the traffic. Taking traffic off is allowed where adding it is not.
func joinToShift(ctx context.Context, loop *reconcile.Loop, traffic route.Traffic) (*reconcile.Loop, error) {
	snap, err := loop.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	reduces := false
	if snap.Mine() {
		if reduces, err = rollout.Reduces(ctx, snap, rollout.Resolve(snap, traffic)); err != nil {
			return nil, err
		}
	}
	if loop = loop.To(release.Advance); reduces {
		loop = loop.To(release.Reduce)
	}
	_, err = rollout.Join(ctx, loop)
	return loop, err
}

func shiftTraffic(ctx context.Context, loop *reconcile.Loop, asked route.Traffic, requests Probe) error {
	snap := loop.Last
	traffic := rollout.Resolve(snap, asked)
	if asked.KeepMatch && len(traffic.Matches) == 0 && !traffic.IsZero() {
		snap.Warnf("the release has no match for --keep-match to keep; run match-headers first")
	}
	probe, err := verification.NewProber(verification.Probe(requests), traffic)
	if err != nil {
		return err
	}
	switch allNew := snap.TakesAll(snap.Wanted()) && !snap.Release.Isolated; {
	case snap.Release.Unchanged:
		return nil
	case len(snap.Release.Network.Routes) == 0:
		return network.ErrNoRoute(snap)
	case traffic.IsZero() && allNew && snap.Replicas > 0:
		return fault.Invalid.Errorf("no route can take the traffic off, since the Services select the new pods\n%s", rollout.HowToRollBack(snap.Ref))
	case allNew:
		return nil
	}

	// Record the traffic, write it to the routes, and wait for the gateways.
	if loop.Verb() == release.Reduce {
		err = rollout.Reduce(ctx, loop, traffic) // Not even a probe may hold this up.
	} else if err = probe.Validate(ctx, snap); err == nil {
		err = rollout.Shift(ctx, loop, traffic)
	}
	if err != nil || probe == nil {
		return err
	}

	// Wait until real requests show it.
	return rollout.Advance(ctx, loop, probe.Shown(snap.Release.Traffic))
}
