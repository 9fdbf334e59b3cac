// Package record defines what canary-step stores in the cluster: one record for each workload, and a marker on each
// object that a release edits. Both are stored formats, which later versions must go on reading.
package record

import "time"

const (
	// formatVersion is that of a record or a marker that needs no newer one.
	formatVersion = 1
	// newestFormat adds the freeze of a workload, compression, promotion by the owner and copies of configuration.
	newestFormat = 2
)

// Phase is where a workload stands.
type Phase string

// The phases.
const (
	Idle        Phase = "idle"
	Held        Phase = "held"
	Progressing Phase = "progressing"
	Promoting   Phase = "promoting"
	Aborting    Phase = "aborting"
	Succeeded   Phase = "succeeded"
	Aborted     Phase = "aborted"
	HandedBack  Phase = "handed-back"
)

// Record is everything that is known of one workload's releases.
type Record struct {
	FormatVersion int    `json:"formatVersion"`
	Workload      string `json:"workload"`
	// Epoch rises whenever writes that are still on their way must not land.
	Epoch     int64      `json:"epoch"`
	Release   *Release   `json:"release,omitempty"`
	Hold      *Hold      `json:"hold,omitempty"`
	Promotion *Promotion `json:"promotion,omitempty"`
	// Undone is the last release whose promotion was taken back.
	Undone string `json:"undone,omitempty"`
	// Frozen says who froze the workload while it had no release. It holds up new ones.
	Frozen string `json:"frozen,omitempty"`
	// Versions is set once the workload's owner has promoted, or set out to.
	Versions *Versions `json:"versions,omitempty"`
	// History has the newest first.
	History []Entry `json:"history,omitempty"`
	// Fenced holds "digest of an id:how it ended" for each run that may not write again, oldest first.
	Fenced []string `json:"fenced,omitempty"`
}

// Phase is where the workload stands.
func (r *Record) Phase() Phase {
	switch {
	case r.Release == nil && r.Claimed():
		return Held
	case r.Release == nil && len(r.History) == 0:
		return Idle
	case r.Release == nil:
		return r.History[0].Phase
	case r.Release.Ending == "":
		return Progressing
	case r.Release.Ending == Succeeded:
		return Promoting
	}
	return Aborting
}

// Expired reports whether the lease of the release has run out or, without a release, that of the hold.
func (r *Record) Expired(now time.Time) bool {
	if r.Release != nil {
		return r.Release.Expired(now)
	}
	return r.Hold != nil && r.Hold.Expired(now)
}

// Begin makes a release the one in progress. One whose template Git or Helm wants needs a hold, to outlast a rollback.
func (r *Record) Begin(release *Release) {
	if r.Release = release; release.Delivered && r.Hold == nil {
		r.Hold = &Hold{}
	}
}

// HasSuccessor reports whether a newer run waits for the release to end.
func (r *Record) HasSuccessor() bool {
	_, fenced := r.IsFenced(r.Release.Successor)
	return r.Release.Successor != "" && !fenced
}

// SuccessorTakesTemplate reports whether that run will release the template that is on the workload.
func (r *Record) SuccessorTakesTemplate() bool { return r.HasSuccessor() && r.Release.Awaited }

// needsNewestFormat reports whether a binary that knows format 1 alone would misread the record.
func (r *Record) needsNewestFormat() bool {
	return r.Frozen != "" || r.Versions != nil || r.Promotion != nil && len(r.Promotion.Configs) > 0 || r.OpenBake() != nil ||
		r.Release != nil && r.Release.needsNewestFormat()
}

// windsDown reports whether there is a release, and it may no longer go forward.
func (r *Record) windsDown() bool {
	return r.Release != nil && (r.Release.Ending != "" || r.Release.Stopped != "")
}
