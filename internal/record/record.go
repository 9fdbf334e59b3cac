// Package record defines what canary-step stores in the cluster: one record for each workload, and a marker on each
// object that a release edits. Both are stored formats, which later versions must go on reading.
package record

import "time"

const (
	formatVersion = 1
	maxHistory    = 20
	maxFenced     = 1000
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
	// History has the newest first.
	History []Entry `json:"history,omitempty"`
	// Fenced holds "digest of an id:how it ended" for each run that may not write again, oldest first.
	Fenced []string `json:"fenced,omitempty"`
}

// Phase is where the workload stands.
func (r *Record) Phase() Phase {
	switch {
	case r.Release == nil && r.Hold != nil && r.Hold.Claimed:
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
