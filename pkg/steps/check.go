package steps

import (
	"cmp"
	"context"
	"fmt"

	"github.com/canary-step/canary-step/internal/kube"
)

// Check does everything that the first ScaleBatch does before it writes, and says what it found. The batch may be empty.
func Check(ctx context.Context, opts Options, batch Batch) (Result, error) {
	if batch.Weight == nil {
		batch.Replicas = cmp.Or(batch.Replicas, "1")
	}
	if err := batch.normalize(); err != nil {
		return refuse(opts, err)
	}
	return check(ctx, opts, batch)
}

// CheckPlan is Check for every stage of a plan. It also runs the plan's queries once.
func CheckPlan(ctx context.Context, opts Options, plan Plan) (Result, error) {
	if err := plan.normalize(); err != nil {
		return refuse(opts, err)
	}
	first := plan.Stages[0].Batch
	first.RetryRejected = first.RetryRejected || plan.Delivery != nil // The template that waits is about to be replaced.
	return check(ctx, opts, first)
}

func check(ctx context.Context, opts Options, batch Batch) (Result, error) {
	opts.DryRun = false // It writes nothing anyway, and a dry run would not wait for the controller.
	return run(ctx, opts, step{do: func(ctx context.Context, s *session) (message string, err error) {
		err = s.converge(ctx, func(ctx context.Context, w *world) (kube.Move, error) {
			if w.Object == nil {
				return kube.Move{}, w.errNotFound()
			}
			if !w.Observed {
				return w.awaitController(), nil
			}
			message, err = w.check(ctx, batch)
			return kube.Move{}, err
		})
		return message, err
	}})
}

func (w *world) check(ctx context.Context, batch Batch) (string, error) {
	s := w.session
	if err := s.errFenced(w.record); err != nil {
		return "", err
	}
	if w.mine() {
		s.warnf("release %s is in progress", w.release.ID)
		batch.Supersede = true
	}
	older, err := w.contested(ctx, batch.Supersede)
	if err != nil {
		return "", err
	}
	draft, err := w.draft(ctx, cmp.Or(s.id, "check"), batch, older)
	if err != nil {
		return "", err
	}
	if w, err = w.supposing(ctx, draft); err != nil {
		return "", err
	}
	network := draft.Network
	s.result.Services = network.Services
	if s.result.Routes, _, err = w.liveTraffic(ctx); err != nil {
		return "", err
	}
	if w.AlwaysShares {
		return s.ref.ID() + " can be released; its pods always share the traffic", nil
	}
	if len(network.Routes) == 0 {
		return fmt.Sprintf("%s can be released; it has no route, so traffic will follow the number of pods", s.ref.ID()), nil
	}
	for _, err := range w.trialTraffic(ctx) {
		s.warnf("%v", err)
	}
	return fmt.Sprintf("%s can be released behind Services %v and routes %v", s.ref.ID(), network.Services, network.Routes), nil
}
