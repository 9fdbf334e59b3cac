package steps

import (
	"context"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/pkg/route"
)

// SetWeight sends a percentage of the traffic to the new pods. It replaces any match.
func SetWeight(ctx context.Context, opts Options, weight int) (Result, error) {
	return setTraffic(ctx, opts, "WeightSet", route.Traffic{Weight: weight})
}

// MatchHeaders sends the requests that fit any of the matches to the new pods, and all others to the stable ones.
// It replaces any weight.
func MatchHeaders(ctx context.Context, opts Options, matches []route.Match) (Result, error) {
	if len(matches) == 0 {
		return refuse(opts, fault.Invalid.Errorf("no condition is given; add --header, --header-regex, --cookie, --query-param, --method or --source-ip"))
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
	probe, err := opts.Probe.prober(traffic)
	if err != nil {
		return refuse(opts, err)
	}
	return run(ctx, opts, step{reason: reason, do: func(ctx context.Context, s *session) (string, error) {
		w, err := s.join(ctx)
		switch {
		case err != nil:
			return "", err
		case w.release.Unchanged:
			return unchangedMessage, nil
		case len(w.release.Network.Routes) == 0:
			return "", w.errNoRoute()
		}
		if w.takesAll(w.wanted()) && !w.release.Isolated {
			return w.summary(), nil
		}
		s.easing = traffic.IsZero() || traffic.Weight > 0 && traffic.Weight < w.release.Traffic.Weight
		if probe != nil && !s.easing { // Nothing may hold up taking traffic off.
			if err := probe.vet(ctx, w); err != nil {
				return "", err
			}
		}
		if err = s.shift(ctx, traffic); err == nil && probe != nil {
			err = s.advance(ctx, probe.shown(w.release.Traffic))
		}
		return s.shown.summary(), err
	}})
}

func (w *world) errNoRoute() error {
	if w.AlwaysShares {
		return fault.Invalid.Errorf("the pods of a %s always share the traffic, since a lost one comes back on the new template; "+
			"use scale-batch --replicas alone", w.session.ref.Type.Kind)
	}
	return fault.Invalid.Errorf("no route points at a Service of %s, so traffic follows the number of pods; use scale-batch alone, "+
		"or add a route before the release", w.session.ref.ID())
}
