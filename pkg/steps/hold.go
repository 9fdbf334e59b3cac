package steps

import (
	"cmp"
	"context"
	"time"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/kube"
	"github.com/canary-step/canary-step/internal/record"
	"github.com/canary-step/canary-step/pkg/workload"
)

// Holding is the target of Hold.
type Holding struct {
	// Keep holds the workload again after each release, until a hand-back.
	Keep bool
	// IfExists lets a workload that does not exist yet be installed as usual.
	IfExists bool
	// Supersede takes the workload from another run, and ends its release first.
	Supersede bool

	// delivery identifies the command that Run is about to deliver with.
	delivery string
}

// Hold makes a change of the workload's pod template, by Helm, kubectl or GitOps, wait for ScaleBatch. A release in
// progress is ended first, since the change would reach the pods that have its traffic.
func Hold(ctx context.Context, opts Options, holding Holding) (Result, error) {
	return run(ctx, opts, step{reason: "Held", do: func(ctx context.Context, s *session) (string, error) { return s.hold(ctx, holding) }})
}

func (s *session) hold(ctx context.Context, holding Holding) (string, error) {
	holding.Supersede = holding.Supersede || s.id == ""
	err := s.acquire(ctx, func(ctx context.Context, w *world, id string) (kube.Move, error) {
		return w.claimHold(ctx, id, holding)
	})
	if err != nil {
		return "", err
	}
	switch w := s.shown; {
	case w.release != nil:
		return "its own release holds " + s.ref.ID() + " already", nil
	case w.Object == nil:
		return s.ref.ID() + " does not exist yet, so its first install is not held", nil
	}
	s.id = s.Release
	s.guard = func(rec *record.Record) error {
		if err := s.errFenced(rec); err != nil || rec.Claimed() {
			return err
		}
		return fault.Lost.Errorf("the hold on %s was lifted meanwhile", s.ref.ID())
	}
	err = s.converge(ctx, park)
	return s.shown.summary(), err
}

// park puts the hold on a workload that has no release.
func park(_ context.Context, w *world) (kube.Move, error) {
	if w.release != nil {
		return kube.Move{}, nil // A copy of this run has gone on to its first batch.
	}
	return w.workload.Next(workload.Goal{Aim: workload.Park, Mark: w.record.MarkHeld}), nil
}

func (w *world) claimHold(ctx context.Context, id string, holding Holding) (kube.Move, error) {
	s := w.session
	if w.Object == nil && !holding.IfExists {
		return kube.Move{}, fault.Invalid.Errorf("%w, or add --if-exists for a first install", w.errNotFound())
	}
	if err := s.errFenced(w.record); err != nil || w.release != nil && record.SameID(w.release.Owner(), id) {
		return kube.Move{}, err
	}
	older, err := w.contested(ctx, holding.Supersede)
	switch {
	case err != nil:
		return kube.Move{}, err
	case frozen(older):
		return w.awaitThaw(), nil
	case older != nil:
		return w.save(func(rec *record.Record) {
			rec.Epoch++
			rec.Release = cmp.Or(rec.Release, older)
			succeed(rec, id, s.TTL)
		})
	case w.Object != nil && !w.Observed:
		return w.awaitController(), nil
	case w.Obstacle != "":
		return kube.Move{}, fault.Invalid.Errorf("%s cannot be held: %s", s.ref.ID(), w.Obstacle)
	}
	hold := w.record.Hold
	claimed := w.record.Claimed() && (s.Release == "" && hold.Owner != id || record.SameID(hold.Owner, s.Release))
	if !claimed {
		if err := w.try(ctx, park); err != nil {
			return kube.Move{}, err
		}
	}
	return w.save(func(rec *record.Record) {
		if !claimed {
			rec.Epoch++
			rec.FenceHolder(id)
			rec.Claim(s.Release, s.TTL)
		}
		rec.Hold.Delivery = cmp.Or(holding.delivery, rec.Hold.Delivery)
		if rec.Hold.Keep = rec.Hold.Keep || holding.Keep; !w.Running.Equal(rec.Hold.Template) {
			rec.Hold.Template = w.Running
		}
	})
}

// errHeld refuses a run for which another has not yet made way.
func (w *world) errHeld() error {
	s := w.session
	if owner := w.record.Holder(); owner != "" && s.id != "" && !record.SameID(owner, s.id) && !w.record.Hold.Expired(time.Now()) {
		return fault.Lost.Errorf("release %s holds %s; let it finish, abort it, or add --supersede", owner, s.ref.ID())
	}
	return nil
}

// waiting reports whether a template waits behind the hold.
func (w *world) waiting() bool { return w.Held && !w.Template.Equal(w.Running) }

// awaitsInstall reports whether the record was made by a hold on a workload that did not exist.
func (w *world) awaitsInstall() bool {
	return w.record.Hold != nil && w.record.Hold.Template == nil && w.release == nil
}
