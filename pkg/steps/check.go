package steps

import (
	"cmp"
	"context"
	"fmt"

	"github.com/canary-step/canary-step/internal/kube"
	"github.com/canary-step/canary-step/internal/reconcile"
	"github.com/canary-step/canary-step/internal/release"
	"github.com/canary-step/canary-step/internal/rollout"
	"github.com/canary-step/canary-step/pkg/workload"
)

// Check does everything that the first ScaleBatch does before it writes, and says what it found. The batch may be empty.
func Check(ctx context.Context, opts Options, batch Batch) (Result, error) {
	if batch.Weight == nil {
		batch.Replicas = cmp.Or(batch.Replicas, "1")
	}
	if err := batch.normalize(); err != nil {
		return refuse(opts, err)
	}
	return check(ctx, opts, batch.internal(), sizesOf(Stage{Batch: batch}))
}

// CheckPlan is Check for every stage of a plan. It also runs the plan's queries once.
func CheckPlan(ctx context.Context, opts Options, plan Plan) (Result, error) {
	if err := plan.normalize(); err != nil {
		return refuse(opts, err)
	}
	if len(plan.Workloads()) > 0 {
		return checkTogether(ctx, opts, plan)
	}
	first := firstBatch(opts, plan.Stages)
	first.RetryRejected = first.RetryRejected || plan.Delivery != nil // The template that waits is about to be replaced.
	return check(ctx, opts, first, sizesOf(plan.Stages...))
}

func sizesOf(stages ...Stage) (sizes []workload.Amount) {
	for _, stage := range stages {
		sizes = append(sizes, workload.Amount(stage.Replicas))
	}
	return sizes
}

func check(ctx context.Context, opts Options, batch rollout.Batch, sizes []workload.Amount) (Result, error) {
	opts.DryRun = false // It writes nothing anyway, and a dry run would not wait for the controller.
	return run(ctx, opts, step{do: func(ctx context.Context, loop *reconcile.Loop, result *Result) (message string, err error) {
		err = loop.Run(ctx, func(ctx context.Context, snap *reconcile.Snapshot) (kube.Move, error) {
			if snap.Object == nil && !batch.ByOwner {
				return kube.Move{}, snap.ErrNotFound()
			}
			if snap.Object != nil && !snap.Observed {
				return snap.AwaitController(), nil
			}
			message, err = checkStart(ctx, snap, batch, sizes, result)
			return kube.Move{}, err
		})
		return message + rollout.PeakNote(result.PeakPods), err
	}})
}

func checkStart(ctx context.Context, snap *reconcile.Snapshot, batch rollout.Batch, sizes []workload.Amount, result *Result) (string, error) {
	if err := snap.Actor.Fenced(snap.Record); err != nil {
		return "", err
	}
	if snap.Mine() {
		snap.Warnf("release %s is in progress", snap.Release.ID)
		batch.Supersede = true
	}
	if err := release.Frozen(snap.Record, release.Claim); err != nil {
		snap.Warnf("%v, so a new release would wait", err)
	}
	older, err := rollout.Contested(ctx, snap, batch.Supersede)
	if err != nil {
		return "", err
	}
	draft, err := rollout.Draft(ctx, snap, cmp.Or(snap.Actor.ID, "check"), batch, older)
	if err != nil {
		return "", err
	}
	if draft.Skip() != "" {
		return rollout.NoCanary(draft), nil
	}
	if snap, err = snap.Supposing(ctx, draft); err != nil {
		return "", err
	}
	net := draft.Network
	result.Services, result.PeakPods = net.Services, rollout.PeakPods(snap, sizes)
	if _, err := result.readRoutes(ctx, snap); err != nil {
		return "", err
	}
	if snap.AlwaysShares {
		return snap.Ref.ID() + " can be released; its pods always share the traffic", nil
	}
	if len(net.Routes) == 0 {
		return fmt.Sprintf("%s can be released; it has no route, so traffic will follow the number of pods", snap.Ref.ID()), nil
	}
	for _, err := range rollout.TrialTraffic(ctx, snap) {
		snap.Warnf("%v", err)
	}
	return fmt.Sprintf("%s can be released behind Services %v and routes %v", snap.Ref.ID(), net.Services, net.Routes), nil
}
