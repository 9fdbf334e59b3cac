package release

import (
	"slices"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/record"
	"github.com/canary-step/canary-step/pkg/analysis"
)

// Verb is what a step is doing. It decides whether the step may go on, before and after each of its writes.
type Verb string

// These verbs are open to anyone. What they change is up to the transitions that they ask for.
const (
	Read Verb = "read"
	// Claim starts, holds, takes over or hands back.
	Claim Verb = "claim"
	// Rescue sets out to roll back, or moves traffic off a Service that has no endpoints.
	Rescue Verb = "rescue"
	// Freezing sets or lifts a freeze.
	Freezing Verb = "freeze"
	// Attend only renews the lease, while the release's other workloads are at work.
	Attend Verb = "attend"
)

// These verbs are for the owner of a hold or of a release.
const (
	// Hold keeps a claimed hold on the workload.
	Hold Verb = "hold"
	// Advance adds pods or traffic.
	Advance Verb = "advance"
	// Share removes the split of a release that is no longer isolated.
	Share Verb = "share"
	// Await waits for approval.
	Await Verb = "await"
	// Promote gets ready for the promotion.
	Promote Verb = "promote"
	Verify  Verb = "verify"
	// Answer approves.
	Answer Verb = "answer"
	// Reduce takes traffic off the canary.
	Reduce Verb = "reduce"
	// Stop stops the release, and takes its traffic off.
	Stop Verb = "stop"
	// Finish takes a release to the end that its record names, and Clean then removes what is left.
	Finish Verb = "finish"
	Clean  Verb = "clean"
)

// Action is a verb, with what it is done to.
type Action struct {
	Verb Verb
	// Release and Ending are for Finish and Clean: the release that is being ended, and how.
	Release string
	Ending  record.Phase
	// Leftover is true if that release had ended before, and only some of its edits remained.
	Leftover bool
}

// Allows returns an error if the actor may not go on with an action.
func Allows(rec *record.Record, by Actor, action Action) error {
	switch action.Verb {
	case Read, Claim, Rescue, Freezing, Attend:
		return nil
	case Finish, Clean:
		return allowsEnding(rec, by, action)
	}
	if err := ErrFenced(rec, by, action.Verb); err != nil {
		return err
	}
	switch {
	case action.Verb == Hold && !rec.Claimed():
		return fault.Lost.Errorf("the hold on %s was lifted meanwhile", rec.Workload)
	case action.Verb == Hold:
		return nil
	case rec.Release == nil && by.ID == "":
		return ErrNoRelease(rec)
	case rec.Release == nil:
		return ErrRecordGone(by.ID)
	case !by.Owns(rec):
		return ErrOwned(rec)
	}
	return allowsOwner(rec, action.Verb)
}

// ErrFenced gives a release that failed the exit code of that failure, also once it has ended.
func ErrFenced(rec *record.Record, by Actor, verb Verb) error {
	err := by.Fenced(rec)
	switch entry := rec.Past(by.ID); {
	case err == nil, entry.Phase != record.Aborted:
		return err
	case entry.Refused != "":
		return fault.Failed.Errorf("release %s was stopped (%s), and rolled back", by.ID, entry.Refused)
	case entry.Verdict == string(analysis.Fail) && verb == Verify:
		return fault.Failed.Errorf("release %s failed verification and was rolled back", by.ID)
	}
	return err
}

func allowsOwner(rec *record.Record, verb Verb) error {
	rel := rec.Release
	aborting := rel.Ending == record.Aborted
	takesOff := verb == Reduce && (rel.Ending == "" || aborting) || verb == Stop && (rel.Ending == "" || aborting && rel.Stopped != "")
	switch {
	case takesOff && rel.Cleaning: // The traffic is off, and a write would mark the routes again.
		return ErrCleaning
	case takesOff:
		return nil
	case aborting && rel.Refused:
		return fault.Failed.Errorf("release %s was stopped (%s), and is being rolled back\nRun abort to see that through.", rel.ID, rel.Stopped)
	case rel.Ending == record.Succeeded:
		return fault.Lost.Errorf("release %s is promoting, and takes no other step until it has %w\nLet it finish, or run abort.", rel.ID, ErrPromoted)
	case rel.Ending != "":
		return fault.Lost.Errorf("release %s is %s, so it takes no more forward steps", rel.ID, rec.Phase())
	case rel.Stopped != "":
		return fault.Failed.Errorf("release %s was %w (%s)\nRun abort to roll it back.", rel.ID, ErrStopped, rel.Stopped)
	case verb == Share && rel.Isolated:
		return fault.Lost.Errorf("another step isolated the traffic again while this one was sharing it")
	}
	return nil
}

func allowsEnding(rec *record.Record, by Actor, action Action) error {
	id := action.Release
	how, _ := rec.IsFenced(id)
	switch rel := rec.Release; {
	case rel == nil || rel.ID != id:
	case !by.Owns(rec):
		return fault.Lost.Errorf("release %s has taken over, and is ending release %s", rel.Owner(), id)
	case rel.Ending != action.Ending:
		return fault.Lost.Errorf("another step has changed the outcome of release %s: it is now %s", id, rec.Phase())
	case rel.Cleaning && action.Verb == Finish:
		return ErrCleaning
	default:
		return nil
	}
	switch {
	case how == "":
		return ErrRecordGone(id)
	case how != action.Ending && !action.Leftover:
		return fault.Lost.Errorf("another step has ended release %s: it is %s", id, how)
	}
	return ErrEnded
}

// Adds reports whether the verb may give the canary more pods or traffic, or lead up to that. Only those wait for a
// freeze, or stop at a Service that has no endpoints.
func (v Verb) Adds() bool { return v == Advance || v == Share || v == Await || v == Promote }

// NeedsAllPermissions reports whether an action is refused unless the whole release is permitted. An answer takes
// only the record, and of a rollback whatever can be done is done.
func (a Action) NeedsAllPermissions(by Actor) bool {
	return !by.Sweeper && a.Ending != record.Aborted && !slices.Contains([]Verb{Rescue, Freezing, Answer, Stop, Attend}, a.Verb)
}
