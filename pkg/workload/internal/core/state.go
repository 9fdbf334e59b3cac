package core

import (
	"cmp"

	"github.com/canary-step/canary-step/internal/kube"
)

// State is a workload as it was last read.
type State struct {
	// Object is nil if the workload does not exist.
	Object *kube.Object
	// Copies are the objects that we made to run the new pods.
	Copies   []*kube.Object
	Style    Style
	Replicas int
	Selector string
	// Template is the one on the workload, and Running that of the stable pods. They differ only behind a hold.
	Template, Running Template
	// Kept is set if the owner promotes. Template is then only the owner's part.
	Kept *Kept

	// RevisionLabel is the pod label that tells the revisions apart.
	RevisionLabel               string
	StableRevision, NewRevision string
	// Stable and New are the pods of each side that are not terminating.
	Stable, New Pods
	// Own are the workload's own pods of any revision that are not terminating.
	Own Pods
	// Planned is how many new pods there are or, where that is known, are meant to be.
	Planned int

	// Observed is false until the workload's controller has seen its latest spec.
	Observed bool
	// Held is true while our hold is on the workload and in force.
	Held bool
	// Obstacle says why a release cannot start and, on a second line, what to do.
	Obstacle string
	// Cautions are what its owner should know before one does.
	Cautions []string
	// Drift says in one clause how the workload differs from what Hold made of it.
	Drift string
	// Spreading is true when the workload's own controller is free to replace stable pods, or has.
	Spreading bool

	// Recreates is true if the workload's strategy is to stop all its pods before it starts new ones.
	Recreates bool
	// OwnSurge is how many pods above the replica count the workload's own rollout runs, in a style that adds pods.
	OwnSurge int
	// Adoptable is true while the added pods are not the workload's own, and can become so.
	Adoptable bool

	// Governing is the Service that gives the pods their names, which must go on selecting all of them.
	Governing string
	// AlwaysShares is true if a lost stable pod comes back on the new template, so that no Service can be pinned.
	AlwaysShares bool
	// RevertsInBatches is true if the kind can go back a few pods at a time.
	RevertsInBatches bool
	// SparesOne is true if a percentage below 100 leaves at least one stable pod.
	SparesOne bool
}

// OwnersTemplate is the workload's template without what others have added to it.
func (s *State) OwnersTemplate() Template {
	if s.Object == nil {
		return nil
	}
	template, _ := OwnersTemplate(s.Object)
	return template
}

// Replaces reports whether new pods take the place of stable ones.
func (s *State) Replaces() bool { return s.Style.Replaces() }

// KeepsPods reports whether the added pods become the workload's own.
func (s *State) KeepsPods() bool { return s.Style.Traits().KeepsPods }

// Surging resolves a Goal's MaxSurge.
func (s *State) Surging(limit Amount) int { return cmp.Or(limit, Percent(100)).Of(s.Replicas) }

// Count resolves the size of a batch. A workload at zero replicas still gets one new pod to test, if the style can add it.
func (s *State) Count(amount Amount) int {
	count := amount.Of(s.Replicas)
	if s.SparesOne && amount.percent() && amount != Percent(100) {
		count = min(count, s.Replicas-1)
	}
	if s.Replaces() && s.Replicas == 0 {
		return 0
	}
	return max(count, 1)
}

// MidRollout is the Obstacle of a workload whose pods are not all on one revision.
const MidRollout = "it is in the middle of a rollout\nLet that finish, or put the old template back."
