package reconcile

import (
	"context"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/kube"
	"github.com/canary-step/canary-step/internal/record"
	"github.com/canary-step/canary-step/internal/release"
	"github.com/canary-step/canary-step/pkg/workload"
)

// Snapshot is the record and the workload as they were last read. Services and routes are read through its View when
// they are needed. It has no way to write or to wait: a Reconciler proposes that, and the Loop does it.
type Snapshot struct {
	Scope
	*workload.State
	Workload workload.Workload
	Action   release.Action
	// ConfigMap holds the Record, and is nil if there is none.
	ConfigMap *kube.Object
	Record    *record.Record
	// Release is nil if none is in progress. Stored differs from it after Supposing, and in a dry run.
	Release, Stored *record.Release
	// Changed is true once the step has written something.
	Changed bool
	// actual is the snapshot that Supposing made this one from.
	actual *Snapshot
}

// Supposing returns the snapshot as it would be with another release in the record.
func (snap *Snapshot) Supposing(ctx context.Context, rel *record.Release) (*Snapshot, error) {
	other, rec := *snap, *snap.Record
	rec.Release = rel
	other.Record, other.Release, other.actual = &rec, rel, snap
	if err := other.observe(ctx, rel.Rollout); err != nil {
		return nil, err
	}
	return &other, nil
}

func (snap *Snapshot) observe(ctx context.Context, rollout workload.Rollout) (err error) {
	if snap.Workload, err = workload.Observe(ctx, snap.View, snap.Ref, rollout); err == nil {
		snap.State = snap.Workload.State()
		snap.admitted.acceptStable(snap.State, snap.Release)
	}
	return err
}

// Owns reports whether a pod belongs to the workload or to its canary, which may be that of an older release in another style.
func (snap *Snapshot) Owns(pod *workload.Pod) bool {
	return snap.Workload.Owns(pod) || snap.actual != nil && snap.actual.Owns(pod)
}

// Mine reports whether there is a release in progress, and the step has its owner's rights.
func (snap *Snapshot) Mine() bool { return snap.Actor.Owns(snap.Record) }

// ErrNotFound is the error for a workload that does not exist.
func (snap *Snapshot) ErrNotFound() error {
	return fault.Invalid.Errorf("%s not found in namespace %s\nCheck --workload and --namespace.", snap.Ref.ID(), snap.Ref.Namespace)
}

// Goal fills in an aim from the record.
func (snap *Snapshot) Goal(aim workload.Aim) workload.Goal {
	goal := workload.Goal{
		Aim: aim, Count: snap.Allowed(), Size: snap.Size(), MaxSurge: snap.Release.MaxSurge, Tolerance: snap.Release.Tolerance,
		Mark: snap.Record.Marker().PutOnWorkload,
	}
	if aim == workload.Retire {
		goal.Mark = record.RemoveFromWorkload
	}
	if snap.Template.Equal(snap.Running) {
		goal.Template = snap.Release.Rollout.Keep
	}
	return goal
}

// Next returns what stands between the workload and an aim.
func (snap *Snapshot) Next(aim workload.Aim) kube.Move { return snap.Workload.Next(snap.Goal(aim)) }

// AwaitController waits for the workload's controller to observe its spec.
func (snap *Snapshot) AwaitController() kube.Move {
	return kube.Move{Waiting: "the controller has yet to see the last change to " + snap.Ref.ID()}
}

// TemplateWaits reports whether a template waits behind the hold.
func (snap *Snapshot) TemplateWaits() bool { return snap.Held && !snap.Template.Equal(snap.Running) }

// AwaitsInstall reports whether the record was made by a hold on a workload that did not exist.
func (snap *Snapshot) AwaitsInstall() bool {
	return snap.Record.Hold != nil && snap.Record.Hold.Template == nil && snap.Release == nil
}

// Gone reports whether the workload should exist, and does not. Before a first install by its owner, it need not.
func (snap *Snapshot) Gone() bool {
	return snap.Object == nil && snap.Release.Skip() != record.FirstInstall
}

// Unchanged reports whether the release is of the template that already ran.
func (snap *Snapshot) Unchanged() bool { return snap.Release != nil && snap.Release.Unchanged }

// DetachIfGone stops relying on the record of a deleted workload, which is deleted with it.
func (snap *Snapshot) DetachIfGone() {
	if snap.Object == nil && (snap.ConfigMap == nil || len(snap.ConfigMap.GetOwnerReferences()) > 0) {
		snap.View.Detach(record.Ref(snap.Ref), snap.ConfigMap)
	}
}
