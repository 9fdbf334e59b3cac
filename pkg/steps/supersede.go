package steps

import (
	"cmp"
	"context"
	"maps"
	"time"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/kube"
	"github.com/canary-step/canary-step/internal/record"
	"github.com/canary-step/canary-step/pkg/analysis"
)

// contested returns the older release that stands in the way, if this run may take it, or another run's hold, over.
func (w *world) contested(ctx context.Context, supersede bool) (*record.Release, error) {
	if w.release != nil {
		if !supersede && !w.release.Expired(time.Now()) {
			return nil, w.session.errOwned(w.release)
		}
		return w.release, nil
	}
	if err := w.errHeld(); err != nil && !supersede {
		return nil, err
	}
	orphan, err := w.orphan(ctx, "")
	if orphan == nil || supersede || w.record.Ended(orphan.ID) {
		return orphan, err
	}
	return nil, errRecordGone(orphan.ID)
}

// supersede adopts the release in progress if it is of the draft's template, and otherwise sets out to end it.
func supersede(rec *record.Record, draft *record.Release, intact bool) {
	older := rec.Release
	a, b := older.Rollout, draft.Rollout
	same := a.New.Equal(b.New) && a.Style == b.Style && maps.Equal(a.Labels, b.Labels) && maps.Equal(a.Annotations, b.Annotations)
	if !same || !intact && !older.Unchanged || older.Ending != "" || older.Stopped != "" {
		succeed(rec, draft.ID, draft.TTL)
		return
	}
	rec.Fence(older.ID, "")
	// The new run has its own checks to pass and approvals to ask for.
	if older.Verdict != nil && older.Verdict.Verdict != string(analysis.Fail) {
		older.Verdict = nil
	}
	older.ID, older.Source, older.Gates, older.Adopted = draft.ID, draft.Source, nil, len(older.Batches)
	older.TTL, older.Expires, older.Windows = draft.TTL, draft.Expires, nil
}

// succeed fences the owner of the release in progress, and has id end it. The workload stays held in between.
func succeed(rec *record.Record, id string, ttl time.Duration) {
	older := rec.Release
	if owner := older.Owner(); !rec.Ended(owner) && owner != id {
		rec.Fence(owner, "")
	}
	older.Successor, older.Ending, older.TTL = id, cmp.Or(older.Ending, record.Aborted), ttl
	older.Renew(time.Now().UTC())
	rec.Claim(id, ttl)
}

// endOlder ends a superseded release. A promotion under way is finished if it can be, and rolled back if not.
func (s *session) endOlder(ctx context.Context, older *record.Release) error {
	s.logf("ending release %s first", older.ID)
	err := s.finish(ctx, older.ID, older.Ending)
	if class := fault.Of(err); older.Ending != record.Succeeded || ctx.Err() != nil || class != fault.NotReady && class != fault.Lost {
		return err
	}
	s.logf("release %s cannot be promoted, so it is rolled back: %v", older.ID, err)
	s.guard = anyone
	return s.converge(ctx, func(_ context.Context, w *world) (kube.Move, error) {
		if w.release == nil || w.release.Successor != s.id {
			return kube.Move{}, nil // The next claim says who has it.
		}
		return w.turn(record.Aborted)
	})
}
