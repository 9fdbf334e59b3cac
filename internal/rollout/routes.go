package rollout

import (
	"context"
	"slices"
	"time"

	"github.com/canary-step/canary-step/internal/kube"
	"github.com/canary-step/canary-step/internal/network"
	"github.com/canary-step/canary-step/internal/reconcile"
	"github.com/canary-step/canary-step/internal/record"
	"github.com/canary-step/canary-step/pkg/route"
)

// readyRoutes returns once what serves the routes can send requests to the new pods.
func readyRoutes(ctx context.Context, loop *reconcile.Loop) error {
	var until time.Time
	return Advance(ctx, loop, network.RoutesServed, network.IntroduceCanary, func(ctx context.Context, snap *reconcile.Snapshot) (_ kube.Move, err error) {
		until, err = network.CanaryKnown(ctx, snap)
		return kube.Move{}, err
	}, func(context.Context, *reconcile.Snapshot) (kube.Move, error) {
		return reconcile.WaitUntil(until, "the gateway is learning of the new pods"), nil
	})
}

// drain waits until the gateways have confirmed the routes, and returns the time from which no request can be on its
// way to a canary Service or subset. With widened, the gateways must also have learnt of the pods that an unpinned Service gained,
// before its others are replaced.
func drain(ctx context.Context, loop *reconcile.Loop, widened bool) (until time.Time, err error) {
	err = loop.Run(ctx, network.ConfirmRoutes, func(ctx context.Context, snap *reconcile.Snapshot) (kube.Move, error) {
		services, err := network.Services(ctx, snap)
		split := slices.ContainsFunc(services, network.Service.Divided) && (snap.Release.Routed || widened && snap.Replaces())
		// Where the new pods are kept, a whole side stops at once, also if the traffic was never split.
		if err != nil || !split && (!snap.KeepsPods() || !snap.Release.Promoted) {
			return kube.Move{}, err
		}
		routes, err := network.Routes(ctx, snap)
		until = time.Now().Add(network.SettleTimeOf(snap, routes))
		return kube.Move{}, err
	})
	return until, err
}

// stopSplitting records that the routes are to send everything to the unpinned Services.
func stopSplitting(ctx context.Context, snap *reconcile.Snapshot) (kube.Move, error) {
	if snap.Release.Traffic.IsZero() {
		return kube.Move{}, nil
	}
	if move, err := network.StableEndpoints(ctx, snap, snap.New); err != nil || !move.Done() {
		return move, err
	}
	if move, err := network.StableKnown(ctx, snap); err != nil || !move.Done() {
		return move, err
	}
	return snap.Save(func(rel *record.Release) { rel.Traffic = route.Traffic{} })
}
