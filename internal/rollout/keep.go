package rollout

import (
	"context"
	"time"

	"github.com/canary-step/canary-step/internal/kube"
	"github.com/canary-step/canary-step/internal/network"
	"github.com/canary-step/canary-step/internal/reconcile"
	"github.com/canary-step/canary-step/internal/record"
	"github.com/canary-step/canary-step/pkg/workload"
)

// keepPods is goForward for a style whose new pods become the workload's own. The rest of them start first, while the
// traffic stays as it is, so that a rollback until then has nothing to restore. Then the Services take all the traffic
// to them, the split goes, and the gateways settle. Only then does the workload adopt them, and stop the old pods.
func keepPods(ctx context.Context, loop *reconcile.Loop, ending record.Phase) error {
	roll, prepare, services := handOver, reconcile.InOrder(), network.Unpin
	if ending == record.Succeeded {
		roll, prepare, services = rollOut, reconcile.InOrder(stillPromoting, fill), selectNew
	}
	loop.View.Reset() // A step that lost may have made something between our first read and our write to the record.
	err := loop.Run(ctx, prepare, reconcile.Saving(func(rel *record.Release) { rel.Promoted = true }), services, stopSplitting)
	var until time.Time
	if err == nil {
		until, err = drain(ctx, loop, true)
	}
	if err != nil {
		return err
	}
	// The workload gets ready for the adoption while the gateways settle.
	for _, reconciler := range []reconcile.Reconciler{adopt(false), reconcile.Settled(until), adopt(true), roll} {
		if err := loop.Run(ctx, reconcile.InOrder(widenIfTooFew, reconciler)); err != nil {
			return err
		}
	}
	return loop.Run(ctx, removeUnadopted)
}

// widenIfTooFew gives the Services their old pods back if the new ones fail, as they may when they first get all the traffic.
func widenIfTooFew(ctx context.Context, snap *reconcile.Snapshot) (kube.Move, error) {
	if newCarryAll(snap) {
		return kube.Move{}, nil
	}
	return network.Widen(ctx, snap)
}

func newCarryAll(snap *reconcile.Snapshot) bool {
	ready := len(snap.New.Ready())
	return ready > 0 && snap.Load().Carries(ready) == 100
}

// removeUnadopted is for a workload that someone has resumed or edited, so that it has made pods of its own.
func removeUnadopted(ctx context.Context, snap *reconcile.Snapshot) (kube.Move, error) {
	if len(snap.Copies) > 0 {
		return reconcile.InOrder(network.Widen, removeCopies)(ctx, snap)
	}
	return kube.Move{}, nil
}

// fill leaves the pods for which there is no room to the workload's own rollout, which frees some by stopping old ones.
func fill(_ context.Context, snap *reconcile.Snapshot) (kube.Move, error) {
	move := snap.Next(workload.Fill)
	if move.Block.NoRoom() {
		snap.Warnf("the new pods could not all start together, so %s replaces the rest by its own strategy: %s", snap.Ref.ID(), move.Cause)
		return kube.Move{}, nil
	}
	return move, nil
}

// selectNew gives the Services the new pods: alone if those can take all the traffic, and else beside the old ones.
func selectNew(ctx context.Context, snap *reconcile.Snapshot) (kube.Move, error) {
	if !snap.Release.Isolated || !snap.Adoptable || !newCarryAll(snap) {
		return network.Unpin(ctx, snap)
	}
	if snap.Release.Traffic.Weight == 100 {
		return network.PinNew(ctx, snap)
	}
	// A cloud load balancer may drop the endpoints that a Service loses before it has those that it gains.
	if cloud, err := network.BehindCloud(ctx, snap); err != nil {
		return kube.Move{}, err
	} else if cloud || len(snap.New.Ready()) < snap.Replicas {
		return network.Unpin(ctx, snap)
	}
	return network.PinNew(ctx, snap)
}

func adopt(now bool) reconcile.Reconciler {
	return func(_ context.Context, snap *reconcile.Snapshot) (kube.Move, error) {
		goal := snap.Goal(workload.Adopt)
		goal.Wait = now
		return snap.Workload.Next(goal), nil
	}
}
