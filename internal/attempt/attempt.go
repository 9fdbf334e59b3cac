// Package attempt tells, from a target's records alone, what has become of a release over waves there.
package attempt

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/canary-step/canary-step/internal/record"
	"github.com/canary-step/canary-step/internal/release"
	"github.com/canary-step/canary-step/pkg/analysis"
)

// Standing is what has become of one release on one workload, as its record tells. The worse ones come later.
type Standing int

// The standings.
const (
	// Passed is promoted by this release, and by no other since.
	Passed Standing = iota
	Pending
	Running
	// Refused is promoted, but was rejected or found unhealthy before the next wave.
	Refused
	// Replaced is superseded, or followed by another release's promotion.
	Replaced
	Undone
	Failed
)

// Status is that of a release's last try at one target. An id that has ended is fenced, so each try has its own.
type Status struct {
	ID       string
	Number   int
	Standing Standing
	// Why explains a standing from Refused on.
	Why string
	// Unfinished is true while a step has yet to end the release, or its undo.
	Unfinished bool
	// Entry is the release's place in the history, if it has ended.
	Entry record.Entry
}

// ID is the id of a release's nth try, counted from 1.
func ID(id string, n int) string {
	if n == 1 {
		return id
	}
	return fmt.Sprintf("%s.try-%d", id, n)
}

// Of reports whether a release is some try of the one with this id.
func Of(attempt, id string) bool {
	return record.SameID(attempt, id) || strings.HasPrefix(attempt, id+".try-")
}

// Last returns how a release stands at a target, given the records of all its workloads. The worst one decides,
// and the entry is the first workload's, with the end of the last.
func Last(records []*record.Record, id string) Status {
	n := 1
	for slices.ContainsFunc(records, func(rec *record.Record) bool { return standingIn(rec, ID(id, n+1)).Standing != Pending }) {
		n++
	}
	all := Status{ID: ID(id, n), Number: n, Entry: records[0].Past(ID(id, n))}
	promoted := false
	for _, rec := range records {
		one := standingIn(rec, all.ID)
		if one.Standing > all.Standing {
			all.Standing, all.Why = one.Standing, one.Why
		}
		if ended := rec.Past(all.ID).Ended; ended.After(all.Entry.Ended) {
			all.Entry.Ended = ended
		}
		all.Unfinished, promoted = all.Unfinished || one.Unfinished, promoted || one.Standing == Passed
	}
	if all.Standing == Pending && promoted {
		all.Standing = Running
	}
	// Workloads that are released together go back together.
	all.Unfinished = all.Unfinished || all.Standing >= Undone && Undoable(records, all.ID)
	return all
}

// Undoable reports whether some workload still has the release's promotion as its last.
func Undoable(records []*record.Record, id string) bool {
	return slices.ContainsFunc(records, func(rec *record.Record) bool { return rec.Promotion != nil && release.OwnsUndo(rec, id) })
}

func standingIn(rec *record.Record, id string) Status {
	how, fenced := rec.IsFenced(id)
	rel, entry := rec.Release, rec.Past(id)
	switch own := rel != nil && record.SameID(rel.ID, id); {
	case fenced && (how == "" || how == record.Aborted && entry.Successor != ""):
		return Status{Standing: Replaced, Why: "a newer release superseded it"}
	case how == record.Succeeded:
		return standingOfPromoted(rec, id)
	case fenced && entry.Verdict == string(analysis.Fail):
		return Status{Standing: Failed, Why: "it failed verification, and was " + endedAs(how)}
	case fenced:
		return Status{Standing: Failed, Why: cmp.Or(entry.Refused, "it was "+endedAs(how))}
	case own && (rel.Stopped != "" || rel.Ending != "" && rel.Ending != record.Succeeded):
		return Status{Standing: Failed, Why: cmp.Or(rel.Stopped, "it is being "+endedAs(rel.Ending)), Unfinished: true}
	case own, rel != nil && record.SameID(rel.Owner(), id), rec.Claimed() && record.SameID(rec.Holder(), id):
		return Status{Standing: Running, Unfinished: true}
	}
	return Status{Standing: Pending}
}

func endedAs(how record.Phase) string {
	if how == record.HandedBack {
		return "handed back"
	}
	return "rolled back"
}

func standingOfPromoted(rec *record.Record, id string) Status {
	switch later, wave := release.PromotedSince(rec, id), rec.Past(id).Wave; {
	case record.SameID(rec.Undone, id):
		return Status{Standing: Undone, Why: "its promotion was undone", Unfinished: rec.Release != nil && rec.Release.Undo}
	case later != "":
		return Status{Standing: Replaced, Why: "release " + later + " has changed the workload since"}
	case wave == nil:
		return Status{Standing: Replaced, Why: "the record does not show that these waves made the promotion under that id"}
	case wave.Stopped != "":
		return Status{Standing: Refused, Why: wave.Stopped}
	}
	return Status{Standing: Passed}
}
