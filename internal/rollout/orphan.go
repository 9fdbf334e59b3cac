package rollout

import (
	"cmp"
	"context"
	"slices"

	"github.com/canary-step/canary-step/internal/kube"
	"github.com/canary-step/canary-step/internal/network"
	"github.com/canary-step/canary-step/internal/reconcile"
	"github.com/canary-step/canary-step/internal/record"
	"github.com/canary-step/canary-step/internal/release"
	"github.com/canary-step/canary-step/pkg/route"
	"github.com/canary-step/canary-step/pkg/workload"
)

// findOrphan rebuilds, from the markers on objects, a release that the record does not know. It returns nil if there is
// none. selector narrows the search; a caller that lists all Services anyway leaves it empty.
func findOrphan(ctx context.Context, snap *reconcile.Snapshot, selector string) (*record.Release, error) {
	services, err := kube.List[kube.Object](ctx, snap.View, kube.Query{Type: kube.Services, Namespace: snap.Ref.Namespace, Selector: selector})
	if err != nil {
		return nil, err
	}
	objects := slices.Concat([]*kube.Object{snap.Object}, snap.Copies, services)
	var newest *record.Marker
	var net record.Network
	var promoted bool
	scan := func(objects ...*kube.Object) error {
		for _, obj := range objects {
			if obj == nil {
				continue
			}
			marker, err := record.MarkerOn(obj, snap.MarkerID(obj.GetNamespace()))
			if err != nil {
				return err
			}
			if marker != nil {
				newest, net, promoted = cmp.Or(newest, marker), net.Union(marker.Network), promoted || marker.Promoted
			}
		}
		return nil
	}
	if err := scan(objects...); err != nil {
		return nil, err
	}
	// A Role may leave out the kinds of route that it does not need, and a marked Service names its routes anyway.
	routes, _ := network.ListRoutes(ctx, snap.View, snap.Ref.Namespace, record.Marked)
	named, _ := network.NamedRoutes(ctx, snap) // A step that needs them says what is wrong with them.
	for _, r := range append(routes, named...) {
		if err := scan(r.Object); err != nil {
			return nil, err
		}
	}
	if newest == nil {
		return nil, nil
	}
	rel := &record.Release{
		ID: newest.Release, Started: now(), Rollout: workload.Rollout{Style: snap.Style, Selector: snap.Selector},
		Network: net, Pinned: true, Routed: true, Stopped: "its record was deleted",
	}
	// Only a marker on the workload itself says that its template and its hold are ours to undo.
	if rel.Unchanged = !record.IsMarked(snap.Object) || snap.Record.Ended(rel.ID); !rel.Unchanged {
		rel.Rollout.StableRevision, rel.Delivered = newest.StableRevision, newest.Delivered
		rel.Promoted, rel.Rollout.Overlap = promoted, snap.Recreates && !snap.Replaces() // Two versions run together already.
	}
	if slices.ContainsFunc(net.Routes, func(r record.Route) bool { return r.Dialect == route.Script }) {
		return rel, nil // The script went with the record, so the traffic cannot go back in turns.
	}
	supposed, err := snap.Supposing(ctx, rel)
	if err == nil {
		_, rel.Traffic.Weight, err = network.LiveTraffic(ctx, supposed)
	}
	return rel, err
}

// RecoverOrphan puts a release that only markers know of back into the record, if it is this run's to end.
func RecoverOrphan(ctx context.Context, snap *reconcile.Snapshot, ending record.Phase) (kube.Move, error) {
	id := snap.Actor.ID
	orphan, err := findOrphan(ctx, snap, record.Marked)
	if orphan == nil || id != "" && !record.SameID(orphan.ID, id) {
		return kube.Move{}, err
	}
	return snap.Apply(release.Recover{Orphan: orphan, Outcome: ending})
}

// Orphaned returns the snapshot with the release that has left its markers on a Service, or nil. That is all that
// remains after kubectl replace --force, since the record and the canary go with the workload.
func Orphaned(ctx context.Context, snap *reconcile.Snapshot) (*reconcile.Snapshot, error) {
	marked, err := kube.List[kube.Object](ctx, snap.View, kube.Query{Type: kube.Services, Namespace: snap.Ref.Namespace, Selector: record.Marked})
	if !slices.ContainsFunc(marked, func(svc *kube.Object) bool {
		marker, _ := record.MarkerOn(svc, snap.Ref.ID()) // abort reports one that is damaged.
		return marker != nil
	}) {
		return nil, err
	}
	orphan, err := findOrphan(ctx, snap, record.Marked)
	if orphan == nil || err != nil {
		return nil, err
	}
	return snap.Supposing(ctx, orphan)
}
