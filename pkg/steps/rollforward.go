package steps

import (
	"context"
	"time"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/kube"
	"github.com/canary-step/canary-step/internal/record"
	"github.com/canary-step/canary-step/pkg/workload"
)

// rollForward lets the workload's own controller take over, and then removes the pods that we added. The Services
// widen first, so that they follow the rollout. The split goes while the rollout runs, which hides the settle time;
// only a full switch stays until the end, so that nobody is sent back to the old version. Where new pods
// replace stable ones, the last of those may be the first to go, so the rollout waits for the settle time.
func (s *session) rollForward(ctx context.Context, ending record.Phase) error {
	roll := handOver
	if ending == record.Succeeded {
		roll = rollOut
	}
	s.view.Reset() // A step that lost may have made something between our first look and our write to the record.
	err := s.converge(ctx, unpin, func(ctx context.Context, w *world) (kube.Move, error) {
		if w.Replaces() {
			return kube.Move{}, nil
		}
		move, err := roll(ctx, w)
		if w.release.Traffic.Weight == 100 && ending == record.Succeeded {
			return move, err
		}
		return writes(move), err
	}, stopSplitting)
	var until time.Time
	if err == nil {
		until, err = s.drain(ctx, true)
	}
	if err != nil {
		return err
	}
	// The Services are wide already, so the cleaning need not wait for the pods to go.
	return s.converge(ctx, settled(until), roll, removeCopies)
}

func rollOut(ctx context.Context, w *world) (kube.Move, error) {
	if w.Object == nil || !w.release.Unchanged && !w.Template.Equal(w.release.Rollout.New) {
		// A template that was meant to wait behind the hold must not follow the promotion to every pod.
		if move := w.next(workload.Park); w.record.Hold != nil && !move.Done() {
			return move, nil
		}
		return kube.Move{}, fault.Lost.Errorf("drift: someone changed or deleted %s during the promotion. Abort it, or use --outcome hand-back",
			w.session.ref.ID())
	}
	return toward(workload.Promote)(ctx, w)
}

// handOver does not wait for the rollout, but for some pod to be there when ours are gone.
func handOver(ctx context.Context, w *world) (kube.Move, error) {
	move, err := toward(workload.LetGo)(ctx, w)
	if move.Done() && w.Replicas > 0 && len(w.Own.Ready()) == 0 && len(w.New.Ready()) > 0 {
		move = w.Own.Await(0, "the canary has the only ready pods of %s", w.session.ref.ID())
	}
	return move, err
}
