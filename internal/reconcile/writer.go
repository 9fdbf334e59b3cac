package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/kube"
	"github.com/canary-step/canary-step/internal/names"
	"github.com/canary-step/canary-step/internal/record"
	"github.com/canary-step/canary-step/internal/release"
	"github.com/canary-step/canary-step/pkg/workload"
)

// maxRepeats is how often one reconciler makes the same write before it concludes that something takes it back.
const maxRepeats = 5

// writer makes the writes of one reconciler.
//
// The record's own version guards no other object. So a write goes: read the object, see that the record is unchanged,
// write on condition that the object is unchanged, and read the record again. Whoever takes a release away changes the
// record first, and then marks every object that the release may have been about to edit. A stalled write therefore
// lands where the winner will see it, or fails; and if it made a new object or marker, the second read undoes it.
type writer struct {
	*Loop
	made map[string]int
}

func (x *writer) all(ctx context.Context, snap *Snapshot, move kube.Move) error {
	changes := move.Changes
	if err := snap.Permit(ctx); err != nil {
		return err
	}
	if changes[0].Ref() == record.Ref(x.Ref) {
		stored, err := x.one(ctx, changes[0])
		if err == nil && x.Recorded != nil && !x.DryRun {
			if after, unreadable := x.readRecord(stored); unreadable == nil { // The next snapshot reports one that is.
				x.Recorded(snap.Record, after)
			}
		}
		return err
	}
	if err := x.recheck(ctx, snap); err != nil {
		return err
	}
	var refused error
	for _, change := range changes {
		stored, err := x.one(ctx, change)
		if move.Independent && IsRefusal(err) {
			refused = Joined(refused, err)
			continue
		} else if err != nil {
			return err
		}
		if change.Type == kube.Pods && !change.Lasting && change.Action() != "evict" {
			continue // There may be thousands, and these need no undoing. An eviction cannot be undone, so no second may follow.
		}
		if err := x.recheck(ctx, snap); err != nil {
			if class := fault.Of(err); class != fault.Temporary && class != fault.Invalid {
				err = errors.Join(err, x.undo(ctx, change, stored))
			}
			return err
		}
	}
	return refused
}

// refusal is the error of a write that one object would not take, while others may.
type refusal struct{ error }

func (r refusal) Unwrap() error { return r.error }

// Refused marks an error as a refusal.
func Refused(err error) error { return refusal{err} }

// IsRefusal reports whether err is that of a write which one object would not take.
func IsRefusal(err error) bool { return errors.As(err, new(refusal)) }

// Joined is errors.Join that returns a single error as it is.
func Joined(first, second error) error {
	if first == nil || second == nil {
		return cmp.Or(first, second)
	}
	return fmt.Errorf("%w\n%w", first, second)
}

// recheck reads the record from the server. It returns the guard's error, or ErrStale if the snapshot is out of date.
func (x *writer) recheck(ctx context.Context, snap *Snapshot) error {
	stored, err := x.View.Fresh(ctx, record.Ref(x.Ref))
	if err != nil {
		return err
	}
	if stored == nil && snap.ConfigMap == nil || stored != nil && snap.ConfigMap != nil && stored.GetResourceVersion() == snap.ConfigMap.GetResourceVersion() {
		return nil
	}
	rec, err := x.readRecord(stored)
	if err != nil {
		return err
	}
	if err := release.Allows(rec, x.Actor, x.action); err != nil {
		return err
	}
	return kube.ErrStale
}

func (x *writer) one(ctx context.Context, change kube.Change) (*kube.Object, error) {
	ref := change.Ref()
	key := ref.String()
	if change.Before != nil {
		key += string(change.Before.GetUID())
	}
	if after := change.After; after != nil {
		key += names.Digest([]any{after.Object["spec"], after.Object["data"], after.GetLabels(), after.GetAnnotations()})
	}
	if x.made[key] >= maxRepeats {
		return nil, refusal{fault.Lost.Errorf("something keeps undoing our change to %s\nIf it is a GitOps tool, run check for the rule that stops it.", ref)}
	}
	stored, err := x.View.Apply(ctx, change)
	if errors.Is(err, kube.ErrStale) || errors.Is(err, kube.ErrBudget) || err != nil && ctx.Err() != nil {
		return nil, err
	} else if err != nil {
		return nil, refusal{err}
	}
	if ref == x.Ref.Ref && stored != nil {
		x.admitted.note(workload.TemplateOf(change.After), workload.TemplateOf(stored))
	}
	x.made[key]++
	made := Write{Action: change.Action(), Object: ref.String(), Why: change.Why}
	if !x.DryRun {
		x.Changed = true
		if change.Why != "" {
			x.Logf("%s: %s", ref, change.Why)
		}
	} else if change.Why != "" {
		made.Diff = change.Diff()
	}
	x.Writes = append(x.Writes, made)
	return stored, nil
}

// undo takes back a write that landed after the release was lost, if the winner could miss it. An object that was
// marked already is one that the winner must write, so that is left to the winner.
func (x *writer) undo(ctx context.Context, change kube.Change, stored *kube.Object) error {
	if change.Lasting {
		x.Logf("%s: taking back our write, since the release was lost meanwhile", change.Ref())
		change.Before, change.After = change.After, change.Before
		if _, err := x.View.Apply(ctx, change); !errors.Is(err, kube.ErrStale) { // Its replacement has no edit of ours.
			return err
		}
		return nil
	}
	marker := func(obj *kube.Object) string {
		if m, err := record.MarkerOn(obj, x.MarkerID(change.Ref().Namespace)); m != nil && err == nil {
			return names.Digest(m)
		} else if obj != nil {
			return obj.GetLabels()[record.HoldLabel]
		}
		return ""
	}
	ours := marker(stored)
	if ours == "" || marker(change.Before) != "" {
		return nil
	}
	x.Logf("%s: taking back our write, since the release was lost meanwhile", change.Ref())
	for {
		live, err := x.View.Fresh(ctx, change.Ref())
		switch {
		case err != nil:
			return err
		case marker(live) != ours:
			// A controller's write may have come between the reversal and our giving up the fields.
			for _, rest := range Disown(change.Type, live) {
				_, err = x.View.Apply(ctx, rest)
			}
		case change.Before == nil:
			_, err = x.View.Apply(ctx, kube.DeleteUnchanged(change.Type, live))
		default:
			err = x.View.Reverse(ctx, change, live)
		}
		if !errors.Is(err, kube.ErrStale) {
			return err
		}
	}
}
