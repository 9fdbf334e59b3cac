package steps

import (
	"github.com/canary-step/canary-step/internal/kube"
	"github.com/canary-step/canary-step/internal/record"
	"github.com/canary-step/canary-step/pkg/workload"
)

// dropClaim ends a hold that no release came of. It stays in force where lifting it would ship something.
func (w *world) dropClaim() (kube.Move, error) {
	hold, id := w.record.Hold, w.session.id
	switch {
	case w.release != nil || !w.record.Claimed() || id != "" && !record.SameID(hold.Owner, id):
		return kube.Move{}, nil
	case w.Object == nil || !hold.Keep && !w.waiting() && !hold.Guards():
		return w.lift()
	}
	return w.save(func(rec *record.Record) {
		rec.FenceHolder("")
		rec.Hold.Unclaim()
	})
}

// lift takes the hold off a workload that has no release.
func (w *world) lift() (kube.Move, error) {
	if w.Object != nil {
		if move := w.workload.Next(workload.Goal{Aim: workload.LetGo, Mark: record.RemoveFromWorkload}); !move.Done() {
			return move, nil
		}
		if changes := disown(w.session.ref.Type, w.Object); len(changes) > 0 {
			return kube.Move{Changes: changes}, nil
		}
	}
	if w.record.Hold == nil {
		return kube.Move{}, nil
	}
	return w.save(func(rec *record.Record) {
		if owner := rec.Holder(); owner != "" {
			rec.Fence(owner, record.HandedBack)
		}
		rec.Epoch++
		rec.Hold = nil
	})
}

// holdNote says why a hold is still there, and how to let go of it.
func (w *world) holdNote() string {
	const letGo = "; finalize --outcome hand-back lets go"
	switch hold := w.record.Hold; {
	case hold == nil || !w.Held || w.release != nil:
		return ""
	case w.waiting():
		return "; the hold stays, since a template waits behind it: release that with scale-batch or revert it" + letGo + " and ships it"
	case hold.Guards():
		return "; the hold stays, since Git or Helm may still want the template that was rolled back: release a newer one, or revert it there and then " +
			"let go with finalize --outcome hand-back"
	}
	return "; the workload is held for the next release" + letGo
}
