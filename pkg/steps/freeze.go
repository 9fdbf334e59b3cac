package steps

import (
	"context"
	"fmt"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/kube"
	"github.com/canary-step/canary-step/internal/reconcile"
	"github.com/canary-step/canary-step/internal/release"
	"github.com/canary-step/canary-step/internal/rollout"
)

// Freeze makes the release's forward steps wait, and stops its lease. With no release in progress, it makes new ones
// wait. Taking traffic off and rolling back still work.
func Freeze(ctx context.Context, opts Options, reason string) (Result, error) {
	return run(ctx, opts, step{reason: "Frozen", recordOnly: true, whole: freezeAll(reason), do: func(ctx context.Context, loop *reconcile.Loop, _ *Result) (string, error) {
		freeze := release.Freeze{By: withReason(caller(ctx, loop), reason)}
		err := loop.To(release.Freezing).Run(ctx, func(ctx context.Context, snap *reconcile.Snapshot) (kube.Move, error) {
			if snap.Object == nil {
				return kube.Move{}, snap.ErrNotFound()
			}
			// A release that has lost its record goes on serving, and no freeze would hold it.
			if snap.Release == nil {
				if err := rollout.ErrNoRelease(ctx, snap); fault.Of(err) == fault.Lost {
					return kube.Move{}, err
				}
			}
			return snap.Apply(freeze)
		})
		if err != nil {
			return "", err
		}
		if rel := loop.Last.Release; rel != nil {
			return fmt.Sprintf("release %s is frozen: its forward steps wait until unfreeze", rel.ID), nil
		}
		return loop.Ref.ID() + " is frozen: new releases wait until unfreeze", nil
	}})
}

// Unfreeze lets releases go on. An approval that one waits for gets its full time again.
func Unfreeze(ctx context.Context, opts Options) (Result, error) {
	return run(ctx, opts, step{reason: "Unfrozen", recordOnly: true, whole: unfreezeAll, do: func(ctx context.Context, loop *reconcile.Loop, _ *Result) (string, error) {
		err := loop.To(release.Freezing).Run(ctx, func(_ context.Context, snap *reconcile.Snapshot) (kube.Move, error) {
			switch {
			case snap.Object == nil:
				return kube.Move{}, snap.ErrNotFound()
			case snap.Record.Frozen == "" && (snap.Release == nil || snap.Release.Frozen == ""):
				return kube.Move{}, nil
			}
			return snap.Apply(release.Unfreeze{})
		})
		if err != nil {
			return "", err
		}
		switch rel := loop.Last.Release; {
		case !loop.Changed:
			return loop.Ref.ID() + " is not frozen", nil
		case rel == nil || rel.Ending != "":
			return "unfrozen: new releases of " + loop.Ref.ID() + " may start", nil
		case rel.Stopped != "":
			return fmt.Sprintf("unfrozen: release %s is stopped, and can only be rolled back", rel.ID), nil
		default:
			return fmt.Sprintf("unfrozen: release %s goes on from step %d", rel.ID, rel.StepNumber()), nil
		}
	}})
}
