package network

import (
	"context"
	"slices"
	"time"

	"github.com/canary-step/canary-step/internal/kube"
	"github.com/canary-step/canary-step/internal/names"
	"github.com/canary-step/canary-step/internal/reconcile"
	"github.com/canary-step/canary-step/internal/record"
	"github.com/canary-step/canary-step/internal/router"
	"github.com/canary-step/canary-step/pkg/route"
)

// RoutesServed keeps the first traffic back from a route whose parents could never confirm it.
func RoutesServed(ctx context.Context, snap *reconcile.Snapshot) (kube.Move, error) {
	if !snap.Release.Traffic.IsZero() {
		return kube.Move{}, nil
	}
	routes, err := Routes(ctx, snap)
	for _, r := range routes {
		if standing := r.Kind.Standing(r.Object); standing.Waiting != "" && len(ServedBy(snap, r)) > 0 {
			return kube.Move{Waiting: r.String() + " has no traffic for the new pods yet: " + standing.Waiting}, nil
		}
	}
	return kube.Move{}, err
}

// IntroduceCanary names the canary at weight 0 on the routes of cloud load balancers, ahead of its first traffic.
func IntroduceCanary(ctx context.Context, snap *reconcile.Snapshot) (move kube.Move, err error) {
	if !snap.Release.Traffic.IsZero() || !snap.Release.Isolated {
		return kube.Move{}, nil
	}
	routes, err := cloudGateways(ctx, snap)
	if err != nil || len(routes) == 0 {
		return kube.Move{}, err
	}
	if !snap.Release.Routed {
		return snap.Save(func(rel *record.Release) { rel.Routed = true })
	}
	for _, r := range routes {
		edited := r.Object
		for _, service := range ServedBy(snap, r) {
			edited = r.Kind.Introduce(edited, SplitOf(snap, service))
		}
		move.Changes = append(move.Changes, r.Become(edited, "name the canary at weight 0", routeMarker(snap, r).Put)...)
		if status := r.Kind.Status(r.Object); status.Refused {
			move.Waiting, move.Cause = r.String()+" is not accepted", status.Pending
		} else if status.Pending != "" && move.Waiting == "" {
			move.Waiting = r.String() + ": " + status.Pending
		}
	}
	return move, nil
}

func cloudGateways(ctx context.Context, snap *reconcile.Snapshot) ([]Route, error) {
	routes, err := Routes(ctx, snap)
	return slices.DeleteFunc(routes, func(r Route) bool {
		_, introduces := r.Kind.Router.(router.Introducer)
		return !introduces || !r.Kind.Pace(r.Object).Cloud
	}), err
}

// CanaryKnown is the time by which the proxies have the canary's subsets, and cloud load balancers its endpoints.
func CanaryKnown(ctx context.Context, snap *reconcile.Snapshot) (time.Time, error) {
	rules, err := subsetRules(ctx, snap)
	if err != nil {
		return time.Time{}, err
	}
	routes, err := cloudGateways(ctx, snap)
	settle := SettleTimeOf(snap, routes)
	until, latest := afterOurWrites(router.Objects(rules), settle), time.Now().Add(settle)
	// A load balancer's time counts from its confirmation. A write that seems later than now is by a clock that is ahead.
	if len(routes) > 0 && snap.Release.Traffic.IsZero() || until.After(latest) {
		return latest, err
	}
	return until, err
}

// afterOurWrites is the time at which our last write to any of the objects is that old. The objects know when that
// was, so a step that is run again waits only for the rest.
func afterOurWrites(objects []*kube.Object, age time.Duration) (until time.Time) {
	for _, obj := range objects {
		for _, entry := range obj.GetManagedFields() {
			if entry.Manager != names.Manager || entry.Time == nil || age == 0 {
				continue
			}
			if at := entry.Time.Add(time.Second + age); at.After(until) { // The time is cut to whole seconds.
				until = at
			}
		}
	}
	return until
}

// StableKnown holds once cloud load balancers have had time to learn of the pods that the unpinned Services gained.
// They take weights sooner than endpoints, so traffic that came back at once could find none.
func StableKnown(ctx context.Context, snap *reconcile.Snapshot) (kube.Move, error) {
	routes, err := Routes(ctx, snap)
	if err != nil || snap.Force || !slices.ContainsFunc(routes, func(r Route) bool { return r.Kind.Pace(r.Object).Cloud }) {
		return kube.Move{}, err
	}
	services, err := Services(ctx, snap)
	var stable []*kube.Object
	for _, svc := range services {
		if svc.Stable != nil {
			stable = append(stable, svc.Stable)
		}
	}
	return reconcile.WaitUntil(afterOurWrites(stable, SettleTimeOf(snap, routes)), "the load balancer is learning of the Service's endpoints"), err
}

// BlindSettled holds once a gateway that reports no generation has had time to follow the last traffic step, and has
// not turned it down.
func BlindSettled(ctx context.Context, snap *reconcile.Snapshot) (kube.Move, error) {
	routes, err := Routes(ctx, snap)
	routes = slices.DeleteFunc(routes, func(r Route) bool { return !r.Kind.Pace(r.Object).Blind })
	if err != nil || len(routes) == 0 {
		return kube.Move{}, err
	}
	if move := reconcile.WaitUntil(afterOurWrites(router.Objects(routes), SettleTimeOf(snap, routes)), "the gateway is settling"); !move.Done() {
		return move, nil
	}
	return ConfirmRoutes(ctx, snap)
}

// NotedRoutes returns the release's routes with what later steps must know of each before it gets this traffic.
func NotedRoutes(ctx context.Context, snap *reconcile.Snapshot, target route.Traffic) ([]record.Route, error) {
	refs := slices.Clone(snap.Release.Network.Routes)
	if target.IsZero() || target.Equal(snap.Release.Traffic) {
		return refs, nil
	}
	routes, err := Routes(ctx, snap)
	for _, r := range routes {
		ref := &refs[slices.IndexFunc(refs, refOf(r).Same)]
		if settle := r.Kind.Pace(r.Object).Settle; settle > r.Kind.Settle {
			ref.Settle = settle
		}
		ref.Remember(target)
	}
	return refs, err
}

// BehindCloud reports whether a cloud load balancer serves any of the routes, or may.
func BehindCloud(ctx context.Context, snap *reconcile.Snapshot) (bool, error) {
	routes, err := Routes(ctx, snap)
	return slices.ContainsFunc(routes, func(r Route) bool {
		pace := r.Kind.Pace(r.Object)
		return pace.Cloud || pace.MaybeCloud
	}), err
}
