package steps

import (
	"context"
	"errors"
	"fmt"

	"github.com/canary-step/canary-step/internal/fault"
)

// Run takes a release through a plan and promotes it. Run again, it goes on from where it stopped. A signal or a
// passing fault leaves the release as it is for that; any other failure rolls it back.
func Run(ctx context.Context, opts Options, plan Plan) (Result, error) {
	if err := plan.normalize(); err != nil {
		return refuse(opts, err)
	}
	return run(ctx, opts, step{reason: "PlanRun", do: func(ctx context.Context, s *session) (string, error) {
		var joined, inForce bool
		var stage Stage
		message, err := s.timed(ctx, func(ctx context.Context, s *session) (string, error) {
			if plan.Delivery != nil {
				var err error
				if joined, err = s.deliver(ctx, *plan.Delivery, plan.Stages[0].Batch); err != nil || s.DryRun {
					return "dry run: the delivery was not made", err
				}
			}
			for _, stage = range plan.Stages {
				message := behindMessage
				behind, err := s.enter(ctx, stage, inForce)
				if err == nil && !behind {
					inForce = true
					message, err = s.perform(ctx, stage, plan.Ask)
				}
				if joined = joined || s.tenant || s.failedBefore(); errors.Is(err, errPromoted) {
					joined = true
					break
				} else if err != nil {
					return "", err
				}
				s.logf("stage %d of %d: %s", stage.Step, stage.Steps, message)
			}
			s.allow(0)
			s.guard = anyone
			w, err := s.look(ctx)
			if err != nil {
				return "", err
			}
			if err := w.errReplaced(stage.Plan); err != nil && inForce {
				return "", err
			}
			return promote(ctx, s)
		})
		keep := plan.Keep || stage.Verify != nil && stage.Verify.OnFail == Keep && s.result.Verdict == "fail"
		if err == nil || keep || !joined || s.DryRun || ctx.Err() != nil || fault.Of(err) == fault.Temporary {
			return message, err
		}
		// A release that follows another plan is not this run's to end, and bad input must change nothing.
		if s.shown.errReplaced(stage.Plan) != nil || fault.Of(err) == fault.Invalid && !s.result.Changed {
			return message, err
		}
		s.logf("rolling back: %v", err)
		s.view.Reset()
		done, failed := s.timed(ctx, func(ctx context.Context, s *session) (string, error) { return s.abort(ctx) })
		if failed != nil {
			done = "run abort, since the rollback failed too: " + failed.Error()
		}
		if fault.Of(err) == fault.Invalid {
			return "", fault.Unexpected.Errorf("%w; %s", err, done) // That class promises that nothing was changed.
		}
		return "", fmt.Errorf("%w; %s", err, done)
	}})
}
