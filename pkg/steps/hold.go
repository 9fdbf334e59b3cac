package steps

import (
	"context"

	"github.com/canary-step/canary-step/internal/reconcile"
	"github.com/canary-step/canary-step/internal/release"
	"github.com/canary-step/canary-step/internal/rollout"
)

// Holding is the target of Hold.
type Holding struct {
	// Keep holds the workload again after each release, until a hand-back.
	Keep bool
	// IfExists lets a workload that does not exist yet be installed as usual.
	IfExists bool
	// Delivering says that this run's own delivery ends before its first batch. If that leaves the template as it
	// was, one that was rolled back earlier is known to be reverted, and the release lifts the hold.
	Delivering bool
	// Supersede takes the workload from another run, and ends its release first.
	Supersede bool
	// AllowOverlap holds a Deployment whose strategy is Recreate. Its first batch needs that too.
	AllowOverlap bool
}

// Hold makes a change of the workload's pod template, by Helm, kubectl or GitOps, wait for ScaleBatch. A release in
// progress is ended first, since the change would reach the pods that have its traffic.
func Hold(ctx context.Context, opts Options, holding Holding) (Result, error) {
	return run(ctx, opts, step{reason: "Held", do: func(ctx context.Context, loop *reconcile.Loop, _ *Result) (string, error) {
		claim := release.ClaimHold{Keep: holding.Keep, Supersede: holding.Supersede}
		if holding.Delivering {
			claim.Delivery = "pipeline"
		}
		return hold(ctx, loop, claim, holding.IfExists, holding.AllowOverlap)
	}})
}

func hold(ctx context.Context, loop *reconcile.Loop, claim release.ClaimHold, ifExists, overlap bool) (string, error) {
	// Record the hold, after ending an older release.
	switch open, err := rollout.ClaimHold(ctx, loop, claim, ifExists, overlap); {
	case err != nil:
		return "", err
	case !open && loop.Last.Release != nil:
		return "its own release holds " + loop.Ref.ID() + " already", nil
	case !open:
		return loop.Ref.ID() + " does not exist yet, so its first install is not held", nil
	}

	// Put it on the workload.
	err := loop.To(release.Hold).Run(ctx, rollout.HoldWorkload)
	return rollout.Summary(loop.Last), err
}
