package steps

import (
	"context"

	"github.com/canary-step/canary-step/internal/kube"
	"github.com/canary-step/canary-step/internal/reconcile"
	"github.com/canary-step/canary-step/internal/release"
	"github.com/canary-step/canary-step/internal/rollout"
)

// ScaleBatch scales the new revision to a number of pods, and waits until they are ready. The first call starts the release.
func ScaleBatch(ctx context.Context, opts Options, batch Batch) (Result, error) {
	if err := batch.normalize(); err != nil {
		return refuse(opts, err)
	}
	return run(ctx, opts, step{reason: "BatchScaled", do: func(ctx context.Context, loop *reconcile.Loop, _ *Result) (string, error) {
		if _, err := loop.Ref.Style(batch.Style); err != nil {
			return "", err
		}
		// Record the release, after ending or adopting an older one.
		if err := rollout.Start(ctx, loop, batch.internal()); err != nil {
			return "", err
		}
		return scaleBatch(ctx, loop, batch.internal())
	}})
}

func scaleBatch(ctx context.Context, loop *reconcile.Loop, batch rollout.Batch) (string, error) {
	loop = loop.To(release.Advance)
	snap, err := rollout.Join(ctx, loop)
	if err != nil {
		return "", err
	}

	// Record the batch, unless this is a late retry of one that the release has gone beyond.
	var passed bool
	err = rollout.Advance(ctx, loop, func(ctx context.Context, snap *reconcile.Snapshot) (kube.Move, error) {
		if passed = batch.Passed(snap); passed && batch.Index(snap.Release) >= 0 {
			return kube.Move{}, nil
		}
		return rollout.RecordBatch(ctx, snap, batch)
	})
	if err != nil {
		return "", err
	}
	if snap.Release.Unchanged {
		return rollout.NoCanary(snap.Release), rollout.Advance(ctx, loop, rollout.LabelBatch)
	}
	if snap.Release.Isolated && snap.Planned == 0 && !snap.Release.Rollout.ByOwner {
		// It holds for every release, so it is not among the result's warnings, which are each about this one.
		loop.Logf("warning: %s", rollout.PinCaution(snap))
	}

	// Take the split out of the routes, if the traffic is to be shared from now on.
	if err := rollout.Unsplit(ctx, loop); err != nil {
		return "", err
	}

	// Hold the workload, pin the Services, start the pods, and give them their traffic.
	if traffic, _ := batch.Traffic(); passed {
		err = rollout.Prepare(ctx, loop)
	} else {
		err = rollout.Grow(ctx, loop, traffic, rollout.MovesTraffic(snap, batch))
	}
	if err == nil && snap.Release.Adopted > 0 {
		err = rollout.Advance(ctx, loop, rollout.AdoptRoutes)
	}
	if err != nil {
		return "", err
	}
	if passed {
		return rollout.Summary(loop.Last) + "; the release is already past this batch", nil
	}

	// Start the next batch's pods, and do not wait for them.
	summary := rollout.Summary(loop.Last)
	return summary, rollout.Prestart(ctx, loop, batch)
}
