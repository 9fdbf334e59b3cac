package steps

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/kube"
	"github.com/canary-step/canary-step/internal/reconcile"
	"github.com/canary-step/canary-step/internal/record"
	"github.com/canary-step/canary-step/internal/release"
	"github.com/canary-step/canary-step/internal/rollout"
	"github.com/canary-step/canary-step/pkg/route"
)

// Reject stops the release, at a gate or between gates, and takes its traffic off as a failed verification does. Its
// forward steps fail from now on, so its pipeline rolls back.
func Reject(ctx context.Context, opts Options, answer Answer) (Result, error) {
	return run(ctx, opts, step{reason: "Rejected", whole: rejectAll(answer), do: func(ctx context.Context, loop *reconcile.Loop, _ *Result) (string, error) {
		message, err := reject(ctx, loop.To(release.Stop), answer)
		if snap := loop.Last; err != nil && fault.Of(err) != fault.Temporary && snap != nil && snap.Object != nil {
			if loop.Actor.Repeats(snap.Record, record.Aborted) {
				return "the release is rolled back already", nil
			} else if !loop.Changed && snap.Mine() && snap.Release.Ending == record.Aborted {
				return rejectDuringRollback(ctx, loop.To(release.Reduce)), nil
			}
		}
		return message, err
	}})
}

func reject(ctx context.Context, loop *reconcile.Loop, answer Answer) (string, error) {
	snap, err := rollout.Join(ctx, loop)
	if err != nil {
		return "", err
	}
	// An approver may have no permission but the record's. The release's next step then takes the traffic off.
	recordOnly := fault.Of(snap.RequireAll(ctx)) == fault.Invalid

	// Record the rejection, which fences the steps that are under way.
	by := caller(ctx, loop)
	refusal := release.Refuse{Why: "rejected by " + withReason(by, answer.Reason), By: by}
	err = loop.Run(ctx, func(_ context.Context, snap *reconcile.Snapshot) (kube.Move, error) {
		if _, err := answer.find(snap.Release); err != nil && answer.Gate != "" && snap.Release.Stopped == "" {
			return kube.Move{}, err
		}
		if refusal.Traffic = snap.Release.Traffic; recordOnly {
			return snap.Apply(refusal)
		}
		return rollout.Refuse(snap, refusal)
	})
	if err != nil {
		return "", err
	}
	why := cmp.Or(loop.Last.Release.Stopped, refusal.Why)
	if recordOnly {
		loop.Warnf("you may not edit the release's routes and pods, so the canary keeps its traffic until the next step, or abort")
		return "the release takes no more forward steps: " + why, nil
	}

	// Take the traffic off.
	done, err := rollout.Cut(ctx, loop, true)
	if err != nil {
		return "", fault.Of(err).Errorf("the rejection is recorded, but the traffic may still be on: %s\n%s", fault.Cause(err), rollout.HowToRollBack(loop.Ref))
	}
	return fmt.Sprintf("the release is stopped: %s\n%s", why, done), nil
}

// rejectDuringRollback takes the traffic off, in case whoever began the rollback was killed before that.
func rejectDuringRollback(ctx context.Context, loop *reconcile.Loop) string {
	if err := rollout.Reduce(ctx, loop, route.Traffic{}); err != nil && !errors.Is(err, release.ErrCleaning) && loop.Last.Release != nil {
		loop.Warnf("the canary may still get traffic: %s", fault.Cause(err))
	}
	return "a rollback has begun already\nIf nothing is at work on it, run abort."
}
