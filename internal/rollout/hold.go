package rollout

import (
	"context"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/kube"
	"github.com/canary-step/canary-step/internal/reconcile"
	"github.com/canary-step/canary-step/internal/record"
	"github.com/canary-step/canary-step/internal/release"
	"github.com/canary-step/canary-step/pkg/workload"
)

// ClaimHold records the hold, once any release in progress has ended. It reports whether the workload is still to be
// held, which it is not if it does not exist yet, or this run's own release holds it.
func ClaimHold(ctx context.Context, loop *reconcile.Loop, hold release.ClaimHold, ifExists, overlap bool) (open bool, err error) {
	hold.Owner, hold.Supersede = loop.Actor.ID, hold.Supersede || loop.Actor.ID == ""
	err = acquire(ctx, loop, func(ctx context.Context, snap *reconcile.Snapshot, id string) (kube.Move, error) {
		if snap.Object == nil && !ifExists {
			return kube.Move{}, fault.Invalid.Errorf("%w For a first install, add --if-exists.", snap.ErrNotFound())
		}
		hold.Run, hold.Running = id, snap.Running
		return claimHold(ctx, snap, hold, overlap)
	})
	if open = err == nil && loop.Last.Release == nil && loop.Last.Object != nil; open {
		loop.Actor.ID = hold.Owner // The id under which it ended an older release was for that alone.
	}
	return open, err
}

// HoldWorkload puts the hold on a workload that has no release.
func HoldWorkload(_ context.Context, snap *reconcile.Snapshot) (kube.Move, error) {
	if snap.Release != nil {
		return kube.Move{}, nil // A copy of this run has gone on to its first batch.
	}
	return snap.Workload.Next(workload.Goal{Aim: workload.Park, Mark: snap.Record.MarkHeld}), nil
}

func claimHold(ctx context.Context, snap *reconcile.Snapshot, hold release.ClaimHold, overlap bool) (kube.Move, error) {
	if err := snap.Actor.Fenced(snap.Record); err != nil || snap.Release != nil && record.SameID(snap.Release.Owner(), hold.Run) {
		return kube.Move{}, err
	}
	older, err := Contested(ctx, snap, hold.Supersede)
	switch {
	case err != nil:
		return kube.Move{}, err
	case older != nil:
		return snap.Apply(release.Supersede{Older: older, Successor: hold.Run, Forced: hold.Supersede, Awaited: older.Awaited})
	case snap.Object != nil && !snap.Observed:
		return snap.AwaitController(), nil
	case obstacle(snap, overlap) != "":
		return kube.Move{}, fault.Invalid.Errorf("%s cannot be held: %s", snap.Ref.ID(), obstacle(snap, overlap))
	}
	if !hold.Repeats(snap.Record) {
		if err := snap.Try(ctx, HoldWorkload); err != nil {
			return kube.Move{}, err
		}
	}
	if snap.Object != nil {
		warnOfHold(snap)
		hold.Beside = besideHold(ctx, snap, snap.Running)
	}
	// A delivery may have been made already, and what it changed is no baseline.
	if had := snap.Record.Hold; had != nil && had.Beside != nil && snap.Running.Equal(had.Template) && (had.Claimed || snap.TemplateWaits()) {
		hold.Beside = had.Beside
	}
	return snap.Apply(hold)
}

// DropClaim ends a hold that no release came of. It stays in force where lifting it would ship something.
func DropClaim(snap *reconcile.Snapshot) (kube.Move, error) {
	hold, id := snap.Record.Hold, snap.Actor.ID
	switch {
	case snap.Release != nil || !snap.Record.Claimed() || id != "" && !record.SameID(hold.Owner, id):
		return kube.Move{}, nil
	case snap.Object == nil || !hold.Keep && !snap.TemplateWaits() && !hold.Guards():
		return Lift(snap)
	}
	return snap.Apply(release.UnclaimHold{})
}

// Lift takes the hold off a workload that has no release.
func Lift(snap *reconcile.Snapshot) (kube.Move, error) {
	if snap.Object != nil {
		if changes := takeOutRejected(snap); len(changes) > 0 {
			return kube.Move{Changes: changes}, nil
		}
		if move := snap.Workload.Next(workload.Goal{Aim: workload.LetGo, Mark: record.RemoveFromWorkload}); !move.Done() {
			return move, nil
		}
		if changes := reconcile.Disown(snap.Ref.Type, snap.Object); len(changes) > 0 {
			return kube.Move{Changes: changes}, nil
		}
	}
	if snap.Record.Hold == nil {
		return kube.Move{}, nil
	}
	return snap.Apply(release.LiftHold{})
}
