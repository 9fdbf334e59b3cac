package rollout

import (
	"context"
	"slices"
	"time"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/kube"
	"github.com/canary-step/canary-step/internal/reconcile"
	"github.com/canary-step/canary-step/internal/record"
	"github.com/canary-step/canary-step/internal/release"
	"github.com/canary-step/canary-step/pkg/workload"
)

// ReadRecord reads a workload's record, and nothing else.
func ReadRecord(ctx context.Context, view *kube.View, ref workload.Ref) (*record.Record, error) {
	stored, err := view.Get(ctx, record.Ref(ref))
	if err != nil {
		return nil, err
	}
	rec, err := record.Read(stored)
	if err == nil {
		rec.Workload = ref.ID()
	}
	return rec, err
}

// ReadMembers reads the records of a release of several workloads.
func ReadMembers(ctx context.Context, view *kube.View, namespace string, group release.Group) (members release.Members, err error) {
	for _, id := range group.Workloads {
		ref, err := workload.Parse(namespace, id)
		if err != nil {
			return nil, err
		}
		rec, err := ReadRecord(ctx, view, ref)
		if err != nil {
			return nil, err
		}
		members = append(members, group.Member(rec))
	}
	return members, nil
}

// SeekGroup looks in the namespace's records for the run's release in progress that lists the workload. Nothing may hold
// up a rollback, so it gives up soon.
func SeekGroup(ctx context.Context, loop *reconcile.Loop) release.Group {
	const limit = 3 * time.Second
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	defer loop.View.Reset()
	stored, _ := kube.List[kube.Object](ctx, loop.View, record.All(loop.Ref.Namespace))
	for _, obj := range stored {
		if rec, err := record.Read(obj); err == nil && loop.Actor.Owns(rec) && slices.Contains(rec.Release.Together, loop.Ref.ID()) && rec.Release.Successor == "" {
			return release.GroupOf(rec, "")
		}
	}
	return release.Group{}
}

// InTurn is the reconciler that refuses a promotion which the release's other workloads do not allow.
func InTurn(ctx context.Context, snap *reconcile.Snapshot) (kube.Move, error) {
	rel := snap.Release
	if len(rel.Together) == 0 || snap.DryRun { // In a dry run, the others have not moved.
		return kube.Move{}, nil
	}
	members, err := ReadMembers(ctx, snap.View, snap.Ref.Namespace, release.Group{ID: rel.ID, Workloads: rel.Together})
	if err != nil {
		return kube.Move{}, err
	}
	return kube.Move{}, members.MayPromote(rel.ID, snap.Ref.ID())
}

// Attend renews the lease of a workload that waits for the others of its release, until ctx or the release ends.
func Attend(ctx context.Context, loop *reconcile.Loop) {
	const again = time.Second
	for loop = loop.To(release.Attend); ; {
		var due time.Time
		err := loop.Timed(ctx, func(ctx context.Context) error {
			loop.View.Reset()
			return loop.Run(ctx, reconcile.RenewLease)
		})
		if err != nil { // Whatever is wrong, the release's own steps will meet it.
			due = time.Now().Add(again)
		} else if rel := loop.Last.Release; !loop.Last.Mine() || rel.TTL == 0 {
			return
		} else if due = loop.Last.RenewAt(); due.IsZero() { // It is frozen.
			due = time.Now().Add(rel.TTL / 3)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Until(due)):
		}
	}
}

// errNotMember checks the workloads that a batch names as its release's.
func errNotMember(snap *reconcile.Snapshot, batch Batch) error {
	switch {
	case len(batch.Together) == 0:
	case !slices.Contains(batch.Together, snap.Ref.ID()):
		return fault.Invalid.Errorf("--together does not list %s\nGive every workload the same list, in the order of promotion.", snap.Ref.ID())
	case snap.Actor.ID == "" && snap.Action.Verb == release.Claim:
		return fault.Invalid.Errorf("workloads that are released together need one id\nAdd the same --release to the steps of each.")
	}
	return nil
}

// isOneOf reports whether an object of a manifest, as Kind/name, is one of a release's workloads.
func isOneOf(together []string, object string) bool {
	return slices.ContainsFunc(together, func(id string) bool {
		ref, err := workload.Parse("", id)
		return err == nil && ref.Type.Kind+"/"+ref.Name == object
	})
}

// servesNoRequests reports whether the workload is a worker among others, which a match for those does not concern.
func servesNoRequests(snap *reconcile.Snapshot) bool {
	return len(snap.Release.Together) > 0 && len(snap.Release.Network.Services) == 0 && !snap.AlwaysShares
}
