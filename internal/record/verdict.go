package record

import (
	"fmt"
	"slices"
	"time"
)

// Verdict is the outcome of the last verify.
type Verdict struct {
	Verdict string `json:"verdict"`
	Message string `json:"message"`
	// Of is a digest of the checks and of the progress that they judged.
	Of string `json:"of"`
}

// Window is when a verify began, which a rerun judges from too.
type Window struct {
	Stage string    `json:"stage"`
	Since time.Time `json:"since"`
	// Failure is why its checks failed, if they did.
	Failure string `json:"failure,omitempty"`
	// Watched is true once a watch has seen its wait to the end. A binary that drops it only has that watched again.
	Watched bool `json:"watched,omitempty"`
}

// NoteFailure records a failed verdict, also in its window, where another verify's verdict cannot replace it.
func (r *Release) NoteFailure(verdict Verdict, now time.Time) {
	r.OpenWindow(verdict.Of, now)
	r.Verdict, r.Windows[verdict.Of] = &verdict, Window{Stage: r.Progress(), Since: r.Windows[verdict.Of].Since, Failure: verdict.Message}
}

// OpenWindow notes the start of a window, unless it has one, and forgets those from before pods or traffic last moved.
func (r *Release) OpenWindow(of string, since time.Time) {
	if _, open := r.Windows[of]; open {
		return
	}
	windows := map[string]Window{of: {Stage: r.Progress(), Since: since}}
	for other, window := range r.Windows {
		if window.Stage == r.Progress() {
			windows[other] = window
		}
	}
	r.Windows = windows
}

// Failed reports whether the last verification failed.
func (r *Release) Failed() bool { return r.Verdict != nil && r.Verdict.Verdict == "fail" }

// HasFailure reports whether a verification has failed, even if another has come since.
func (r *Release) HasFailure() bool {
	for _, window := range r.Windows {
		if window.Failure != "" {
			return true
		}
	}
	return r.Failed()
}

// GateName names the gate at which a person decides what these checks, at this progress, could not.
func (v Verdict) GateName() string { return fmt.Sprintf("inconclusive-%.8s", v.Of) }

// GateOf returns that gate, or nil if nobody has been asked.
func (r *Release) GateOf(v Verdict) *Gate {
	if i := slices.IndexFunc(r.Gates, func(g Gate) bool { return g.Approval && g.Name == v.GateName() }); i >= 0 {
		return &r.Gates[i]
	}
	return nil
}

// Undecided reports whether the last verification was inconclusive, and nobody has approved it.
func (r *Release) Undecided() bool {
	if r.Verdict == nil || r.Verdict.Verdict != "inconclusive" {
		return false
	}
	gate := r.GateOf(*r.Verdict)
	return gate == nil || gate.Decision != Approved
}
