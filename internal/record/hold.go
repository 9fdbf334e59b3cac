package record

import (
	"slices"
	"time"

	"github.com/canary-step/canary-step/internal/names"
	"github.com/canary-step/canary-step/pkg/workload"
)

const (
	// HoldLabel is on a workload that is held between releases. Its value is an epoch, as in a marker.
	HoldLabel = names.Prefix + "hold"

	maxRejected = 10
)

// Hold makes a workload's new templates wait for a release.
type Hold struct {
	// Claimed is true from the hold step until its release ends. Owner, if any, is the only run that may start that.
	Claimed bool      `json:"claimed,omitempty"`
	Owner   string    `json:"owner,omitempty"`
	Expires time.Time `json:"expires,omitzero"`
	// Delivery identifies the command with which that run delivers its template, if it is a run of a plan.
	Delivery string `json:"delivery,omitempty"`
	// Keep holds the workload again after each release.
	Keep bool `json:"keep,omitempty"`
	// Template is that of the running pods. It is nil if the workload did not exist yet.
	Template workload.Template `json:"template,omitempty"`
	// Rejected has digests of the templates that were rolled back, and that Git or Helm may still want.
	Rejected []string `json:"rejected,omitempty"`
	// Superseded is true if such a template was rolled back only to make way for another run.
	Superseded bool `json:"superseded,omitempty"`
}

// Expired reports whether the hold's lease has run out.
func (h *Hold) Expired(now time.Time) bool {
	return h.Claimed && !h.Expires.IsZero() && now.After(h.Expires)
}

// Guards reports whether Git or Helm may still want a template that was rolled back.
func (h *Hold) Guards() bool { return len(h.Rejected) > 0 || h.Superseded }

// outdated reports whether promoting a release shows that no such template is wanted any more. That takes a delivery
// of something new: a workload on which nothing has arrived yet looks the same as one that was reverted.
func (h *Hold) outdated(release *Release) bool {
	rollout := release.Rollout
	return release.Delivered && !release.Unchanged && (!slices.Contains(h.Rejected, rollout.From) || rollout.New.Digest() == rollout.From)
}

// Reject notes a template as one that must not be started again by accident.
func (h *Hold) Reject(template workload.Template) {
	if digest := template.Digest(); !slices.Contains(h.Rejected, digest) {
		h.Rejected = append(h.Rejected[max(len(h.Rejected)-maxRejected+1, 0):], digest)
	}
}

// Claim gives the hold to a run, making one if there is none.
func (r *Record) Claim(id string, ttl time.Duration) {
	if r.Hold == nil {
		r.Hold = &Hold{}
	}
	r.Hold.Delivery = ""
	if r.Hold.Claimed, r.Hold.Owner, r.Hold.Expires = true, id, (time.Time{}); ttl > 0 {
		r.Hold.Expires = time.Now().UTC().Add(ttl)
	}
}

// HoldStays reports whether the hold must outlast the release that is ending.
func (r *Record) HoldStays() bool {
	hold, release := r.Hold, r.Release
	switch {
	case hold == nil:
		return false
	case r.succeeding(), r.Ended(release.ID): // Leftovers have no say in it.
		return true
	case release.Ending == HandedBack:
		return false
	case hold.Keep:
		return true
	case release.Ending == Succeeded:
		return hold.Guards() && !hold.outdated(release)
	}
	return hold.Guards() || release.Rollout.Keep != nil || release.Delivered && !release.Unchanged
}

// succeeding reports whether a newer run waits for the release to end.
func (r *Record) succeeding() bool {
	_, fenced := r.IsFenced(r.Release.Successor)
	return r.Release.Successor != "" && !fenced
}

// passHold readies a hold that outlasts its release for the next.
func (r *Record) passHold() {
	hold, release := r.Hold, r.Release
	superseded := r.succeeding()
	if !superseded {
		hold.Claimed, hold.Owner, hold.Expires = false, "", time.Time{}
	}
	switch hold.Template = release.Rollout.Stable; {
	case release.Ending == Succeeded && hold.outdated(release):
		hold.Template, hold.Rejected, hold.Superseded = release.Rollout.New, nil, false
	case release.Ending == Succeeded:
		hold.Template = release.Rollout.New
	case !release.Delivered || release.Unchanged:
	case release.Rollout.New == nil || superseded && release.Stopped == "":
		hold.Superseded = true
	default:
		hold.Reject(release.Rollout.New)
	}
}

// Succeeds reports whether the run that is ending the release will take its template from the workload.
func (r *Record) Succeeds() bool { return r.succeeding() && r.Release.Awaited }
