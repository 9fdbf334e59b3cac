package rollout

import (
	"context"
	"time"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/kube"
	"github.com/canary-step/canary-step/internal/names"
	"github.com/canary-step/canary-step/internal/network"
	"github.com/canary-step/canary-step/internal/reconcile"
	"github.com/canary-step/canary-step/internal/record"
	"github.com/canary-step/canary-step/internal/release"
	"github.com/canary-step/canary-step/pkg/route"
	"github.com/canary-step/canary-step/pkg/workload"
)

// Shift moves the routes to a target. Traffic is added only once the new pods are ready endpoints; taking it off
// waits for nothing.
func Shift(ctx context.Context, loop *reconcile.Loop, target route.Traffic) error {
	var adds bool
	asked := target
	err := Advance(ctx, loop, func(ctx context.Context, snap *reconcile.Snapshot) (kube.Move, error) {
		_, live, err := network.LiveTraffic(ctx, snap)
		if err != nil {
			return kube.Move{}, err
		}
		target = Resolve(snap, asked)
		adds = snap.Action.Verb != release.Reduce && !target.IsZero() &&
			(target.Weight == 0 || target.Weight >= min(snap.Release.Traffic.Weight, live) || target.Widens(snap.Release.Traffic))
		return isolate(ctx, snap, target)
	})
	if err == nil && adds {
		err = readyCanary(ctx, loop)
	} else if err == nil {
		err = Advance(ctx, loop, reconcile.Toward(workload.Hold), network.Pin, network.AddCanaryServices)
	}
	if err == nil {
		err = Advance(ctx, loop, recordTraffic(target), confirmTraffic(target))
	}
	if loop.Shifted = time.Now(); err != nil {
		return err
	}
	return pinOnceRelieved(ctx, loop)
}

// Resolve returns what a target means after the release's present traffic: the match that it keeps, and its cookies.
func Resolve(snap *reconcile.Snapshot, target route.Traffic) route.Traffic {
	rel := snap.Release
	return target.After(rel.Traffic, names.Digest([]any{rel.ID, rel.Shifts})[:8])
}

// Reduces reports whether a target only takes traffic off the canary. One that it has already does so only where
// nothing may be added, since otherwise the step must also see to it that the pods are ready.
func Reduces(ctx context.Context, snap *reconcile.Snapshot, target route.Traffic) (bool, error) {
	rel := snap.Release
	if target.Weight == 0 || target.Weight > rel.Traffic.Weight || target.Widens(rel.Traffic) || rel.Ending != "" ||
		rel.Stopped != "" && target.Weight > snap.Retreat().Weight {
		return target.IsZero(), nil
	}
	_, live, err := network.LiveTraffic(ctx, snap)
	held := rel.Frozen != "" || rel.Stopped != ""
	return target.Weight <= live && (target.Weight < max(rel.Traffic.Weight, live) || held), err
}

// Reduce is Shift for such a target. Neither drift of the workload nor a rollback under way keeps the traffic on.
func Reduce(ctx context.Context, loop *reconcile.Loop, target route.Traffic) error {
	if loop.Last.Release.Ending != "" {
		return reduceDuringRollback(ctx, loop)
	}
	failure := Shift(ctx, loop, target)
	snap := loop.Last
	if fault.Of(failure) != fault.Lost || snap.Release == nil || !snap.Release.Isolated || snap.Object == nil || errWorkloadDrift(snap) == nil {
		return failure
	}
	if snap.Load().Check(snap.Release.Traffic.Weight, target.Weight, len(snap.Own.Ready())-len(ownNew(snap)), len(snap.New)) != nil ||
		loop.Run(ctx, recordTraffic(target), confirmTraffic(target)) != nil {
		return failure
	}
	return fault.Lost.Errorf("%w\nThe canary's traffic is now %s.", failure, target)
}

// reduceDuringRollback does the part of a rollback that takes the traffic off, since whoever began it may be gone.
func reduceDuringRollback(ctx context.Context, loop *reconcile.Loop) error {
	err := loop.Run(ctx, func(_ context.Context, snap *reconcile.Snapshot) (kube.Move, error) {
		if !snap.Release.Unchanged && (mustRestore(snap) || !snap.Release.Isolated) {
			return kube.Move{}, fault.Lost.Errorf("no route can take the traffic off, since the Services select the new pods\n%s", HowToRollBack(snap.Ref))
		}
		return saveRetreat(snap)
	})
	if err == nil {
		err = CutRoutes(ctx, loop)
	}
	if err != nil || loop.Last.Release.Traffic.IsZero() {
		return err
	}
	return fault.NotReady.Errorf("the canary keeps %s until the rollback has brought back the stable pods\n%s", loop.Last.Release.Traffic, HowToRollBack(loop.Ref))
}

// ownNew are the ready new pods that are among the workload's own.
func ownNew(snap *reconcile.Snapshot) workload.Pods {
	if !snap.Replaces() {
		return nil
	}
	return snap.New.Ready()
}

// isolate checks a target, and records that the routes are to decide the canary's traffic.
func isolate(ctx context.Context, snap *reconcile.Snapshot, target route.Traffic) (kube.Move, error) {
	var err error
	if !snap.Release.Traffic.Equal(target) {
		err = validateTraffic(ctx, snap, target, max(snap.Allowed(), snap.Planned))
	} else if mend, unfit := network.WriteRoutes(ctx, snap); unfit != nil || !mend.Done() {
		// What reset the route may have reset a grant or added a policy too.
		if _, err = network.ValidateRoutes(ctx, snap, target); err == nil {
			err = network.ValidatePolicies(ctx, snap, target)
		}
	}
	if err == nil {
		err = ValidateNewIsolation(ctx, snap, target.Weight)
	}
	if err != nil {
		return kube.Move{}, err
	}
	routes, err := network.NotedRoutes(ctx, snap, target)
	if err != nil {
		return kube.Move{}, err
	}
	return snap.Save(func(rel *record.Release) { rel.Isolated, rel.Pinned, rel.Network.Routes = true, true, routes })
}

// readyCanary returns once the new pods are ready, and requests can reach them.
func readyCanary(ctx context.Context, loop *reconcile.Loop) error {
	if err := Prepare(ctx, loop); err != nil {
		return err
	}
	if err := Advance(ctx, loop, network.CanaryEndpoints); err != nil {
		return err
	}
	return readyRoutes(ctx, loop)
}

func recordTraffic(target route.Traffic) reconcile.Reconciler {
	return func(_ context.Context, snap *reconcile.Snapshot) (kube.Move, error) {
		rel := snap.Release
		if rel.Traffic.Equal(target) {
			return kube.Move{}, nil
		}
		if snap.Action.Verb == release.Reduce && target.Widens(rel.Traffic) {
			return kube.Move{}, ErrShifted(snap, target)
		}
		need, ready := snap.Load().Needs(target.Weight), len(snap.New.Ready())
		if rel.Isolated && snap.Action.Verb != release.Reduce && target.Weight > rel.Traffic.Weight && ready < need && !snap.DryRun {
			return snap.New.Await(0, "%d new pods are ready, and weight %d needs %d", ready, target.Weight, need), nil
		}
		return snap.Apply(release.SetTraffic{Traffic: Resolve(snap, target), Verb: snap.Action.Verb})
	}
}

func confirmTraffic(target route.Traffic) reconcile.Reconciler {
	return func(ctx context.Context, snap *reconcile.Snapshot) (kube.Move, error) {
		move, err := reconcile.InOrder(network.ConfirmRoutes, network.BlindSettled)(ctx, snap)
		if err == nil && len(move.Changes) == 0 {
			err = ErrShifted(snap, target)
		}
		return move, err
	}
}

// ErrShifted fails if another step has replaced the target.
func ErrShifted(snap *reconcile.Snapshot, target route.Traffic) error {
	if snap.Release.Traffic.Equal(target) {
		return nil
	}
	return fault.Lost.Errorf("another step of this release set the traffic to %s meanwhile", snap.Release.Traffic)
}

// pinOnceRelieved pins the Services that had to wait for the weight, as network.PinAwaitsWeight says.
func pinOnceRelieved(ctx context.Context, loop *reconcile.Loop) error {
	if !loop.Last.Replaces() || loop.Last.Release == nil || loop.DryRun {
		return nil
	}
	if move, err := network.Pin(ctx, loop.Last); err != nil || len(network.Visible(move)) == 0 {
		return err
	}
	until, err := drain(ctx, loop, false)
	if err != nil {
		return err
	}
	return Advance(ctx, loop, reconcile.Settled(until), network.Pin, network.StableOnly)
}
