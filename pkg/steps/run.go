package steps

import (
	"context"
	"errors"
	"fmt"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/pkg/analysis"
)

// Run takes a release through a plan and promotes it. Run again, it goes on from where it stopped. A signal or a
// passing fault leaves the release as it is for that; any other failure rolls it back.
func Run(ctx context.Context, opts Options, plan Plan) (Result, error) {
	if err := plan.normalize(); err != nil {
		return refuse(opts, err)
	}
	return run(ctx, opts, step{reason: "PlanRun", do: (&planRun{plan: plan}).do})
}

// planRun is how far one Run has got.
type planRun struct {
	plan Plan
	// stage is the last one that the run came to.
	stage Stage
	// joined is true once the run has something to abort.
	joined bool
}

func (p *planRun) do(ctx context.Context, s *session) (string, error) {
	message, err := s.timed(ctx, p.follow)
	if err == nil || ctx.Err() != nil || !p.rollsBack(s, fault.Of(err)) {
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
}

// follow makes the delivery, does the stages that the release has yet to pass, and promotes it.
func (p *planRun) follow(ctx context.Context, s *session) (string, error) {
	plan := p.plan
	if plan.Delivery != nil {
		var err error
		if p.joined, err = s.deliver(ctx, *plan.Delivery, plan.Stages[0].Batch); err != nil || s.DryRun {
			return "dry run: the delivery was not made", err
		}
	}
	inForce := false
	for _, p.stage = range plan.Stages {
		message := behindMessage
		behind, err := s.enter(ctx, p.stage, inForce)
		if err == nil && !behind {
			inForce = true
			message, err = s.perform(ctx, p.stage, plan.Ask)
		}
		if errors.Is(err, errPromoted) {
			p.joined = true
			break
		}
		if p.joined = p.joined || s.tenant || s.failedBefore(); err != nil {
			return "", err
		}
		s.logf("stage %d of %d: %s", p.stage.Step, p.stage.Steps, message)
	}
	s.allow(0)
	s.guard = anyone
	w, err := s.look(ctx)
	if err != nil {
		return "", err
	}
	if err := w.errReplaced(p.stage.Plan); err != nil && inForce {
		return "", err
	}
	return promote(ctx, s)
}

// rollsBack reports whether a failure of this class ends the release.
func (p *planRun) rollsBack(s *session, class fault.Class) bool {
	switch verify := p.stage.Verify; {
	case p.plan.Keep, verify != nil && verify.OnFail == Keep && s.result.Verdict == string(analysis.Fail):
		return false
	case !p.joined, s.DryRun, class == fault.Temporary:
		return false
	case class == fault.Invalid && !s.result.Changed: // Bad input must change nothing.
		return false
	}
	return s.shown.errReplaced(p.stage.Plan) == nil // A release that follows another plan is not this run's to end.
}
