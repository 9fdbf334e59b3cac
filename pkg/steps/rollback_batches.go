package steps

import (
	"context"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/kube"
	"github.com/canary-step/canary-step/internal/record"
)

// reverse turns the release in progress into a release of the stable template, whose batches take back the pods that
// had left it. Both of its ends, promotion and abort, then leave every pod on the stable revision.
func (w *world) reverse(id string, batch Batch) (kube.Move, error) {
	s, release := w.session, w.release
	switch {
	case release == nil:
		return kube.Move{}, fault.Invalid.Errorf("%s has no release in progress to roll back; to go back after a promotion, use undo", s.ref.ID())
	case w.mine() && release.Rollout.Strays > 0:
		return kube.Move{}, nil
	case !w.mine() && !batch.Supersede:
		return kube.Move{}, s.errOwned(release)
	case release.Ending != "":
		return kube.Move{}, fault.Lost.Errorf("release %s is %s; use abort", release.ID, w.record.Phase())
	case !w.RevertsInBatches || release.Unchanged:
		return kube.Move{}, fault.Invalid.Errorf("this release of %s cannot be rolled back in batches; use abort", s.ref.ID())
	case !w.Template.Equal(w.Running) && w.errDisturbed() != nil:
		return kube.Move{}, w.errDisturbed() // Abort would keep what someone else has put there; this would not.
	case release.Pinned:
		return kube.Move{}, fault.Invalid.Errorf("a rollback in batches needs shared traffic; use abort, or first scale-batch --traffic share")
	}
	return w.save(func(rec *record.Record) {
		rec.Epoch++
		old := rec.Release
		if !w.mine() {
			rec.Fence(old.ID, "")
			old.ID, old.Gates = id, nil
		}
		if old.Rollout.Strays > 0 {
			return
		}
		if old.Delivered && rec.Hold != nil {
			rec.Hold.Reject(old.Rollout.New)
		}
		rollout := old.Rollout
		rollout.New, rollout.From, rollout.Strays = rollout.Stable, w.Template.Digest(), max(len(w.New), 1)
		rec.Release = &record.Release{
			ID: old.ID, Started: old.Started, Rollout: rollout, Unready: old.Unready, Tolerance: old.Tolerance, Configs: old.Configs, TTL: old.TTL,
		}
		s.lease(rec.Release)
		batch.note(rec.Release, w)
	})
}

// labelUntouched marks the pods that a rollback in batches has no need to update, before any other can join them.
func labelUntouched(_ context.Context, w *world) (kube.Move, error) {
	if w.release.Rollout.Strays == 0 || !w.awaitsHold() {
		return kube.Move{}, nil
	}
	return kube.Move{Changes: w.Stable.LabelUntouched(w.release.ID)}, nil
}
