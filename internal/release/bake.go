package release

import (
	"cmp"
	"slices"
	"time"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/record"
)

// BakedPromotion names the promotion that the bake of a release checks.
func BakedPromotion(rec *record.Record, id string) string {
	if bake := rec.Past(id).Bake; bake != nil {
		return bake.Promotion
	}
	return id
}

// MayBake returns an error unless a promotion is still for release id to judge, and to undo. running is a digest of the
// template of the workload's pods.
func MayBake(rec *record.Record, id, promotion, running string) error {
	later := PromotedSince(rec, id)
	if rec.Release != nil {
		later = rec.Release.Owner()
	}
	switch last := rec.Promotion; {
	case rec.Undone != "" && record.SameID(rec.Undone, promotion):
		return fault.Failed.Errorf("the promotion of release %s was undone\nRelease a fix.", promotion)
	case later != "":
		return fault.Lost.Errorf("release %s has come to %s since\nThe bake of release %s leaves the workload to it.", later, rec.Workload, id)
	case last == nil || !record.SameID(last.Release, promotion) || len(last.Configs) > 0 || rec.Past(id).Phase != record.Succeeded:
		return fault.Lost.Errorf("%s has no promotion of release %s that could be undone\nLeave out the bake.", rec.Workload, id)
	case running != last.Promoted:
		return fault.Lost.Errorf("%s was changed after release %s was promoted\nThe bake leaves it as it is.", rec.Workload, promotion)
	}
	return nil
}

// Undoing returns the release in progress if that takes back a promotion and no other run has taken it over, or nil.
func Undoing(rec *record.Record, promotion string) *record.Release {
	if rel := rec.Release; rel != nil && rel.Undo && rel.Successor == "" && record.SameID(rec.Undone, promotion) {
		return rel
	}
	return nil
}

// NoteBake starts the bake of a promoted release or, with a Verdict, ends it. Nothing replaces a failure.
type NoteBake struct{ Release, Verdict, Message string }

func (t NoteBake) allows(rec *record.Record, _ Actor, _ time.Time) error {
	if rec.Past(t.Release).Phase != record.Succeeded {
		return fault.Lost.Errorf("the record of %s no longer has the promotion of release %s\nStart a new release.", rec.Workload, t.Release)
	}
	return nil
}

func (t NoteBake) apply(rec *record.Record, _ Actor, now time.Time) {
	entry := &rec.History[slices.IndexFunc(rec.History, func(e record.Entry) bool { return record.SameID(e.ID, t.Release) })]
	bake := cmp.Or(entry.Bake, &record.Bake{Promotion: entry.ID})
	if entry.Bake = bake; bake.Since.IsZero() {
		bake.Since = now
	}
	if t.Verdict != "" && !bake.Failed() && bake.Verdict != t.Verdict {
		entry.Verdict, bake.Verdict, bake.Message = t.Verdict, t.Verdict, t.Message
	}
}
