package rollout

import (
	"context"
	"fmt"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/kube"
	"github.com/canary-step/canary-step/internal/network"
	"github.com/canary-step/canary-step/internal/reconcile"
	"github.com/canary-step/canary-step/internal/record"
	"github.com/canary-step/canary-step/pkg/workload"
)

// Resize is for a step that waits: it gives the canary the size that the replica count and a prestart call for, and does
// not wait for the pods. It brings back no canary that someone has removed, since that must fail a verification.
func Resize(ctx context.Context, snap *reconcile.Snapshot) (kube.Move, error) {
	rel := snap.Release
	if snap.Size() == 0 || snap.Planned == 0 || snap.Planned == snap.Size() || rel.Ending != "" || rel.Stopped != "" || rel.Frozen != "" {
		return kube.Move{}, nil
	}
	// A batch that was killed may have recorded its size, and not yet have pinned the Services.
	if pin, err := network.Pin(ctx, snap); err != nil || len(network.Visible(pin)) > 0 {
		return kube.Move{}, err
	}
	return reconcile.Writes(snap.Next(workload.Batch)), nil
}

// Prestart starts the pods of the batch's successor. They share the traffic that the canary has.
func Prestart(ctx context.Context, loop *reconcile.Loop, batch Batch) error {
	if batch.Prestart == "" {
		return nil
	}
	return Advance(ctx, loop, func(_ context.Context, snap *reconcile.Snapshot) (kube.Move, error) {
		if snap.Replaces() || !snap.Release.Isolated || batch.Passed(snap) {
			return kube.Move{}, nil
		}
		return snap.Save(func(rel *record.Release) { rel.Prestart = batch.Prestart })
	}, Resize)
}

// dropPrestarted comes before the traffic is shared, when each new pod gets its part of it.
func dropPrestarted(_ context.Context, snap *reconcile.Snapshot) (kube.Move, error) {
	switch size := snap.Size(); {
	case snap.Release.Prestart == "" || len(snap.New) <= size && snap.Planned <= size:
		return kube.Move{}, nil
	case snap.Planned > size:
		return reconcile.Writes(snap.Next(workload.Batch)), nil
	}
	return kube.Move{Waiting: "the pods that were started early have yet to be deleted"}, nil
}

// validateSize checks the flags that say how many pods may run.
func validateSize(snap *reconcile.Snapshot, batch Batch, isolated bool) error {
	switch {
	case batch.MaxSurge != "" && !snap.KeepsPods():
		return errNoSurge(snap)
	case batch.Prestart == "" || snap.Release.Unchanged:
	case snap.Replaces():
		snap.Warnf("prestart has no effect, since the new pods of %s replace stable ones", snap.Ref.ID())
	case !isolated:
		snap.Warnf("prestart has no effect while traffic follows the number of pods")
	}
	return nil
}

// LimitSurge records the limit for the promotion of this run's release, if one is given. The promotion itself refuses a
// release that may not go forward.
func LimitSurge(ctx context.Context, loop *reconcile.Loop, limit workload.Amount) error {
	if limit == "" {
		return nil
	}
	return loop.Run(ctx, func(_ context.Context, snap *reconcile.Snapshot) (kube.Move, error) {
		switch rel := snap.Release; {
		case !snap.Mine() || rel.Stopped != "" || rel.Ending != "" && rel.Ending != record.Succeeded:
			return kube.Move{}, nil
		case !snap.KeepsPods():
			return kube.Move{}, errNoSurge(snap)
		}
		return snap.Save(func(rel *record.Release) { rel.MaxSurge = limit })
	})
}

func errNoSurge(snap *reconcile.Snapshot) error {
	return fault.Invalid.Errorf("--max-surge is for --style surge, and %s is released in %s style\nLeave it out, or set the workload's own surge.", snap.Ref.ID(), snap.Style)
}

// PeakPods is the most pods that a release of these batches runs at today's replica count, not counting terminating
// ones. It is zero where the workload's own strategy decides that.
func PeakPods(snap *reconcile.Snapshot, sizes []workload.Amount) int {
	if snap.Replaces() {
		return 0
	}
	canary := 0
	for _, size := range sizes {
		canary = max(canary, snap.Count(size))
	}
	if snap.KeepsPods() {
		return snap.Replicas + max(canary, snap.Surging(snap.Release.MaxSurge))
	}
	return snap.Replicas + canary + min(snap.OwnSurge, snap.Replicas)
}

// PeakNote is the part of a message that gives PeakPods.
func PeakNote(peak int) string {
	if peak == 0 {
		return ""
	}
	return fmt.Sprintf("; at most %d pods run at once", peak)
}
