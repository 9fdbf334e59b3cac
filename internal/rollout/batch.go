package rollout

import (
	"context"
	"reflect"
	"slices"

	"github.com/canary-step/canary-step/internal/kube"
	"github.com/canary-step/canary-step/internal/names"
	"github.com/canary-step/canary-step/internal/network"
	"github.com/canary-step/canary-step/internal/reconcile"
	"github.com/canary-step/canary-step/internal/record"
	"github.com/canary-step/canary-step/internal/release"
	"github.com/canary-step/canary-step/pkg/route"
	"github.com/canary-step/canary-step/pkg/workload"
)

// Batch is a steps.Batch that has been checked. Its fields are described there.
type Batch struct {
	Source
	Size    workload.Amount
	Weight  *int
	Matches []route.Match
	// KeepMatch and Sticky go with a Weight.
	KeepMatch, Sticky bool
	// Isolate and Share are what --traffic asks for. With neither, it is left as it is.
	Isolate, Share                     bool
	IngressDialect                     route.Dialect
	RouteScripts                       []network.RouteScript
	Tolerance, MaxSurge, Prestart      workload.Amount
	Style, PartitionMeans              string
	Labels, Annotations                map[string]string
	ExpectImages                       []string
	RetryRejected, Rollback, Supersede bool
	ByOwner, WithConfig, AllowOverlap  bool
	// Together lists all the workloads of the release.
	Together []string
	// Plan is recorded as they start, so that none is promoted before it has entered a stage.
	Plan string
	// ValidatePlan, if set, checks the whole plan that the batch starts, before the first write.
	ValidatePlan func(context.Context, *reconcile.Snapshot) error
}

// Traffic returns what the batch wants of the routes, if anything.
func (b Batch) Traffic() (traffic route.Traffic, given bool) {
	if b.Weight != nil {
		traffic = route.Weighted(*b.Weight, b.KeepMatch, b.Sticky)
	}
	traffic.Matches = b.Matches
	return traffic, b.Weight != nil || len(b.Matches) > 0
}

// Entry is the batch as the record keeps it.
func (b Batch) Entry() record.Batch {
	entry := record.Batch{Replicas: b.Size, Weight: b.Weight}
	if traffic, _ := b.Traffic(); traffic.KeepMatch || traffic.Sticky != nil {
		entry.Matches = names.Digest(traffic)
	} else if len(b.Matches) > 0 {
		entry.Matches = names.Digest(b.Matches)
	}
	return entry
}

// Index returns the batch's last place among those that the release has had, or -1.
func (b Batch) Index(rel *record.Release) int {
	for i, other := range slices.Backward(rel.Batches) {
		if reflect.DeepEqual(other, b.Entry()) {
			return i
		}
	}
	return -1
}

// Passed reports whether the release has gone beyond the batch, as it has for a late retry.
func (b Batch) Passed(snap *reconcile.Snapshot) bool {
	if i := b.Index(snap.Release); i >= 0 {
		return i < len(snap.Release.Batches)-1
	}
	_, routed := b.Traffic()
	return !routed && snap.PodsFor(b.Size) < snap.Wanted()
}

// note puts the batch into a release.
func (b Batch) note(rel *record.Release, snap *reconcile.Snapshot) {
	if b.Index(rel) < 0 && (len(rel.Batches) == 0 || !b.Passed(snap)) {
		rel.Batches = append(rel.Batches, b.Entry())
	}
	if b.Tolerance != "" {
		rel.Tolerance = b.Tolerance
	}
	if b.MaxSurge != "" {
		rel.MaxSurge = b.MaxSurge
	}
	if limit := snap.MaxLoadPercent; limit != 0 {
		rel.MaxLoad = limit
	}
}

// MovesTraffic reports whether a batch also moves traffic. With no route, a weight is only the share of the pods.
func MovesTraffic(snap *reconcile.Snapshot, batch Batch) bool {
	_, routed := batch.Traffic()
	return routed && len(snap.Release.Network.Routes) > 0 && !snap.Release.Unchanged && !snap.TakesAll(snap.PodsFor(batch.Size))
}

// AdoptRoutes fences the routes of an adopted release, and makes the write that its last owner may only have recorded.
func AdoptRoutes(ctx context.Context, snap *reconcile.Snapshot) (kube.Move, error) {
	if snap.Release.Traffic.IsZero() {
		return network.ConfirmRoutes(ctx, snap)
	}
	return reconcile.InOrder(network.CanaryEndpoints, network.ConfirmRoutes)(ctx, snap)
}

// RecordBatch records the batch as the release's target, and whether its traffic is to be isolated.
func RecordBatch(ctx context.Context, snap *reconcile.Snapshot, batch Batch) (kube.Move, error) {
	if batch.Index(snap.Release) < 0 {
		if err := ValidateBatch(ctx, snap, batch); err != nil {
			return kube.Move{}, err
		}
	}
	// A batch that replaces the last stable pod releases the Services first.
	all := snap.TakesAll(max(snap.PodsFor(batch.Size), snap.Wanted()))
	isolate := (batch.Isolate || MovesTraffic(snap, batch)) && !snap.Release.Unchanged && !all
	if isolate {
		traffic, _ := batch.Traffic()
		if err := ValidateNewIsolation(ctx, snap, traffic.Weight); err != nil {
			return kube.Move{}, err
		}
	}
	note := func(rel *record.Release) {
		if batch.note(rel, snap); isolate {
			rel.Isolated, rel.Pinned = true, true
		}
	}
	if (batch.Share || all) && snap.Release.Isolated {
		return snap.Apply(release.ShareTraffic{}, note)
	}
	return snap.Save(note)
}
