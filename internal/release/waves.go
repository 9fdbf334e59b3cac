package release

import (
	"time"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/record"
)

// PromotedSince names a release that has put its own version on all pods since this one, or is doing so.
func PromotedSince(rec *record.Record, id string) string {
	if rel := rec.Release; rel != nil && (rel.Undo || rel.Ending == record.Succeeded || rel.Ending == record.HandedBack) {
		return rel.ID
	}
	for _, entry := range rec.History {
		if record.SameID(entry.ID, id) {
			break
		} else if entry.Phase != record.Aborted || entry.Undo {
			return entry.ID
		}
	}
	return ""
}

// OwnsUndo reports whether an undo would take back this release's promotion and no other, or is doing so, or has.
func OwnsUndo(rec *record.Record, id string) bool {
	if rec.Promotion != nil {
		return record.SameID(rec.Promotion.Release, id) && PromotedSince(rec, id) == ""
	}
	if rec.Release != nil {
		return rec.Release.Undo && record.SameID(rec.Undone, id)
	}
	return record.SameID(rec.Undone, id) && len(rec.History) > 0 && rec.History[0].Undo
}

// EditWave changes what a promoted release keeps for the waves that follow it.
type EditWave struct {
	Release string
	Edit    func(*record.Wave)
}

func (t EditWave) allows(rec *record.Record, _ Actor, _ time.Time) error {
	if rec.Past(t.Release).Wave == nil {
		return fault.Lost.Errorf("the record of %s no longer has the promotion of release %s\nStart a new release.", rec.Workload, t.Release)
	}
	return nil
}

func (t EditWave) apply(rec *record.Record, _ Actor, _ time.Time) { t.Edit(rec.Past(t.Release).Wave) }

// OpenWaveGate returns the bake time or approval at which the workload's last promotion waits, and that release's entry.
// Once none is open it returns the last that was answered, so that an answer can be repeated.
func OpenWaveGate(rec *record.Record) (record.Entry, *record.Gate) {
	for _, entry := range rec.History {
		if entry.Wave != nil && len(entry.Wave.Gates) > 0 && PromotedSince(rec, entry.ID) == "" {
			return entry, &entry.Wave.Gates[len(entry.Wave.Gates)-1]
		}
	}
	return record.Entry{}, nil
}

// AwaitedWaveGate names the approval between waves that the workload's record waits for, if any.
func AwaitedWaveGate(rec *record.Record) string {
	if entry, gate := OpenWaveGate(rec); gate != nil && gate.Approval && gate.Decision == "" && entry.Wave.Stopped == "" {
		return gate.Name
	}
	return ""
}
