package steps

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/kube"
	"github.com/canary-step/canary-step/internal/record"
)

// errNoFurther ends a dry run whose next writes depend on pods that no controller has replaced.
var errNoFurther = errors.New("the dry run stops where the older release has ended; the new one passed its checks, and would start next")

// start makes the release in progress this run's, ending or adopting an older one if it may.
func (s *session) start(ctx context.Context, batch Batch) error {
	return s.acquire(ctx, func(ctx context.Context, w *world, id string) (kube.Move, error) { return w.claim(ctx, id, batch) })
}

// acquire converges on a claim, and ends the older release each time that the claim has made this run its successor.
func (s *session) acquire(ctx context.Context, claim func(ctx context.Context, w *world, id string) (kube.Move, error)) error {
	candidate, looks := cmp.Or(s.id, manualID()), 0
	for {
		var claimed *record.Release
		s.guard, s.tenant = anyone, false
		err := s.converge(ctx, func(ctx context.Context, w *world) (kube.Move, error) {
			claimed = w.release
			move, err := claim(ctx, w, candidate)
			if looks++; looks == 1 || len(move.Changes) == 0 {
				return move, err
			}
			// The record may have been read again since the workload was. A rival's template that has been rolled back
			// meanwhile would then be recorded as the owner's.
			s.view.Reset()
			if w, err = s.guardedLook(ctx); err != nil {
				return kube.Move{}, err
			}
			claimed = w.release
			return claim(ctx, w, candidate)
		})
		if err != nil || claimed == nil {
			return err
		}
		if claimed.Successor != candidate {
			s.id = cmp.Or(s.id, claimed.ID)
			return nil
		}
		s.id = candidate
		if err := s.endOlder(ctx, claimed); err != nil {
			return err
		}
		if s.DryRun && s.shown.Replaces() {
			return errNoFurther
		}
	}
}

// manualID names a release that was given no id.
func manualID() string {
	return "manual-" + time.Now().UTC().Format("20060102-150405-") + strings.ToLower(rand.Text()[:4])
}

// claim holds once the record has a release that this run owns, or an older one that it is to end.
func (w *world) claim(ctx context.Context, id string, batch Batch) (kube.Move, error) {
	s := w.session
	if w.Object == nil {
		return kube.Move{}, w.errNotFound()
	}
	if err := s.errFenced(w.record); err != nil {
		return kube.Move{}, err
	}
	if batch.Rollback {
		return w.reverse(id, batch)
	}
	if release := w.release; release != nil && (s.id == "" || record.SameID(release.Owner(), id)) {
		if release.Successor == id {
			return kube.Move{}, nil
		}
		same, err := w.continues(ctx, batch)
		if err != nil || same && (s.id != "" || !batch.Supersede || release.Ending == "" && release.Stopped == "") {
			return kube.Move{}, err
		}
		if s.id != "" {
			return kube.Move{}, fault.Invalid.Errorf("release %s started with another template, style or canary labels; "+
				"for a new one, give a new --release id and --supersede", id)
		}
	}
	older, err := w.contested(ctx, batch.Supersede)
	if err != nil {
		return kube.Move{}, err
	}
	if frozen(older) {
		return w.awaitThaw(), nil
	}
	if move, err := w.awaitTemplate(batch, older); err != nil || !move.Done() {
		return move, err
	}
	draft, err := w.draft(ctx, id, batch, older)
	if err != nil {
		return kube.Move{}, err
	}
	return w.save(func(rec *record.Record) {
		rec.Epoch++
		if older == nil {
			rec.FenceHolder(id)
			rec.Begin(draft)
			return
		}
		rec.Release = cmp.Or(rec.Release, older)
		supersede(rec, draft, w.Drift == "")
		rec.Release.Awaited = rec.Release.Successor != "" && !batch.given()
	})
}

// awaitTemplate holds once there is a template to release, and the workload's state can be judged.
func (w *world) awaitTemplate(batch Batch, older *record.Release) (kube.Move, error) {
	id, hold := w.session.ref.ID(), w.record.Hold
	// A hold that stopped before its write to the workload has let nothing through, and must not bar a newer release.
	overtakes := hold != nil && batch.Supersede && batch.given() && w.Template.Equal(hold.Template)
	if older == nil && w.record.Claimed() && hold.Template != nil && !w.Held && !overtakes {
		return kube.Move{}, fault.Lost.Errorf("drift: the hold on %s was lifted, so a template may have rolled out unverified; "+
			"run check to see by what, and hold again", id)
	}
	for _, image := range batch.ExpectImages {
		if w.Template.Has(image) {
			continue
		}
		if !w.Held {
			return kube.Move{}, fault.Invalid.Errorf("%s is not held, so %s would roll out as it arrives; run hold before delivering it", id, image)
		}
		return kube.Move{Waiting: fmt.Sprintf("the template of %s does not have %s yet", id, image)}, nil
	}
	if !batch.given() && !w.Held && hold == nil && older == nil {
		return kube.Move{}, fault.Invalid.Errorf("there is nothing to release; add --image or --manifest to the first scale-batch, " +
			"or run hold before delivering the new template")
	}
	if older == nil && !w.Observed {
		return w.awaitController(), nil
	}
	return kube.Move{}, nil
}

// continues reports whether a batch asks for the release that is in progress.
func (w *world) continues(ctx context.Context, batch Batch) (bool, error) {
	rollout := w.release.Rollout
	if batch.Style != "" && batch.Style != string(rollout.Style) ||
		differs(batch.Labels, rollout.Labels) || differs(batch.Annotations, rollout.Annotations) {
		return false, nil
	}
	if slices.ContainsFunc(batch.ExpectImages, func(image string) bool { return !rollout.New.Has(image) }) {
		return false, nil
	}
	if !batch.given() {
		// A person who supersedes with no source means the template that has arrived since.
		return !batch.Supersede || w.session.id != "" || w.Template.Equal(rollout.New) || w.awaitsHold(), nil
	}
	if batch.digest() == w.release.Source {
		return true, nil
	}
	if rollout.New == nil {
		return false, nil
	}
	template, err := w.template(ctx, batch.Source, rollout.New)
	return template.Equal(rollout.New), err
}

// differs reports whether an override was given, and is not the one that the release started with.
func differs(given, recorded map[string]string) bool {
	return len(given) > 0 && !maps.Equal(given, recorded)
}
