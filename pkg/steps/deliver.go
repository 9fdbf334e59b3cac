package steps

import (
	"context"
	"errors"
	"fmt"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/kube"
	"github.com/canary-step/canary-step/internal/record"
)

// Delivery is the user's own step that puts the new template on the workload, such as helm upgrade.
type Delivery struct {
	// ID tells this delivery from another, so that a run resumes only the release that came of the same.
	ID string
	// Do runs once the workload is held, and must be safe to repeat.
	Do func(context.Context) error
}

// deliver holds the workload and makes the delivery, unless the release that it leads to has begun. It reports whether
// the run has something to abort.
func (s *session) deliver(ctx context.Context, delivery Delivery, first Batch) (held bool, err error) {
	var begun bool
	err = s.converge(ctx, func(ctx context.Context, w *world) (kube.Move, error) {
		if begun, err = w.resumes(delivery.ID, first.Supersede); err != nil || begun || w.Object == nil {
			return kube.Move{}, err
		}
		if !w.Observed {
			return w.awaitController(), nil
		}
		return kube.Move{}, w.vetDelivery(ctx, first)
	})
	if err != nil || begun {
		return false, err
	}
	s.Release = s.id
	message, err := s.hold(ctx, Holding{IfExists: true, Supersede: first.Supersede, delivery: delivery.ID})
	if err != nil || s.DryRun {
		return s.result.Changed, err
	}
	s.logf("%s; delivering", message)
	s.allow(0)
	switch err := delivery.Do(ctx); {
	case err != nil && ctx.Err() != nil:
		return true, interrupted(context.Cause(ctx), "the delivery has not ended")
	case err != nil:
		return true, fmt.Errorf("the delivery failed: %w", err)
	}
	s.view.Reset() // A watch may not have shown the delivered template yet.
	return true, nil
}

// resumes gives the run its id, and reports whether its release is past the delivery. A run with no id goes on with the
// one that made the same delivery.
func (w *world) resumes(delivery string, supersede bool) (bool, error) {
	s, hold := w.session, w.record.Hold
	same := w.record.Claimed() && hold.Delivery == delivery
	if s.id == "" {
		if s.id = manualID(); same && !supersede && w.record.Holder() != "" {
			s.id = hold.Owner
		}
	}
	if err := s.errFenced(w.record); errors.Is(err, errPromoted) {
		return true, nil
	} else if err != nil || w.release == nil || !record.SameID(w.release.ID, s.id) {
		return false, err
	}
	if !same {
		return false, fault.Invalid.Errorf("release %s started with another delivery; for a new one, give a new --release id and --supersede", s.id)
	}
	return true, nil
}

// vetDelivery checks the plan while nothing has been written. The template is judged once it has arrived.
func (w *world) vetDelivery(ctx context.Context, first Batch) error {
	if w.mine() {
		return nil // It has set out to end an older release, and was checked before that.
	}
	older, err := w.contested(ctx, first.Supersede)
	if err == nil {
		first.RetryRejected = true
		_, err = w.draft(ctx, w.session.id, first, older)
	}
	return err
}
