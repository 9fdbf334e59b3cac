package steps

import (
	"context"
	"strconv"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/kube"
	"github.com/canary-step/canary-step/internal/record"
	"github.com/canary-step/canary-step/pkg/workload"
)

// Undo goes back to the revision before the last promotion, at once. It goes back only that one step.
func Undo(ctx context.Context, opts Options) (Result, error) {
	return run(ctx, opts, step{reason: "Undone", do: func(ctx context.Context, s *session) (string, error) {
		var release *record.Release
		err := s.converge(ctx, func(_ context.Context, w *world) (kube.Move, error) {
			release = w.release
			return w.beginUndo()
		})
		if err != nil || release == nil {
			return "the last promotion was undone already", err
		}
		s.id = release.ID
		if err := s.finish(ctx, release.ID, record.Aborted); err != nil {
			return "", err
		}
		return s.shown.rolledBack(release), nil
	}})
}

// beginUndo records the promotion as a release that is being rolled back, which abort knows how to finish.
func (w *world) beginUndo() (kube.Move, error) {
	s, last := w.session, w.record.Promotion
	switch history := w.record.History; {
	case w.Object == nil:
		return kube.Move{}, w.errNotFound()
	case w.release != nil && w.release.Undo && w.release.Successor == "":
		return kube.Move{}, nil
	case w.release != nil:
		return kube.Move{}, fault.Lost.Errorf("release %s is in progress; abort it first", w.release.Owner())
	case last == nil && len(history) > 0 && history[0].Undo:
		return kube.Move{}, nil
	case last == nil:
		return kube.Move{}, fault.Invalid.Errorf("%s has no promotion to undo; release the version that you want", s.ref.ID())
	case s.errFenced(w.record) != nil && !record.SameID(s.id, last.Release):
		return kube.Move{}, s.errFenced(w.record)
	case w.errHeld() != nil:
		return kube.Move{}, w.errHeld()
	case !w.Observed:
		return w.awaitController(), nil
	case w.Running.Digest() != last.Promoted:
		return kube.Move{}, fault.Lost.Errorf("%s was changed after release %s was promoted; release the version that you want", s.ref.ID(), last.Release)
	}
	return w.save(func(rec *record.Record) {
		rec.Epoch++
		rec.Promotion = nil
		rec.Begin(&record.Release{
			ID: "undo-" + strconv.FormatInt(rec.Epoch, 10), Started: now(), Ending: record.Aborted,
			Undo: true, Promoted: true, Delivered: last.Delivered, NewRevision: w.StableRevision,
			Rollout: workload.Rollout{Style: w.Style, Selector: w.Selector, StableRevision: last.Revision, Stable: last.Template, New: w.Running},
		})
	})
}
