package steps

import (
	"cmp"
	"fmt"
	"time"

	"github.com/canary-step/canary-step/internal/record"
	"github.com/canary-step/canary-step/pkg/analysis"
	"github.com/canary-step/canary-step/pkg/workload"
)

// Result is where a workload stands after a step. The fields up to Message are the results that engines get.
type Result struct {
	Release        string `json:"release"`
	Phase          string `json:"phase"`
	Changed        bool   `json:"changed"`
	StableRevision string `json:"stable-revision"`
	CanaryRevision string `json:"canary-revision"`
	CanaryReady    int    `json:"canary-ready"`
	Weight         int    `json:"weight"`
	Verdict        string `json:"verdict"`
	Message        string `json:"message"`

	Namespace string `json:"namespace,omitempty"`
	Workload  string `json:"workload,omitempty"`
	// Step counts the plan's stages, or else the batches, from 1, and State says whether the last is "waiting" for pods or "ready".
	Step        int    `json:"step,omitempty"`
	State       string `json:"state,omitempty"`
	Replicas    int    `json:"replicas"`
	StableReady int    `json:"stable-ready"`
	CanaryPods  int    `json:"canary-pods"`

	// Held is true while a new template would wait instead of rolling out.
	Held bool `json:"held,omitempty"`
	// Plan is the plan in force, Gate the approval that is awaited, and Frozen who froze the release.
	Plan   string `json:"plan,omitempty"`
	Gate   string `json:"gate,omitempty"`
	Frozen string `json:"frozen,omitempty"`
	// Expires is when the release's lease runs out.
	Expires time.Time `json:"expires,omitzero"`

	Services []string           `json:"services,omitempty"`
	Routes   []RouteStatus      `json:"routes,omitempty"`
	Findings []analysis.Finding `json:"findings,omitempty"`
	// Looks are those of every verification that the step made, for a report.
	Looks    []analysis.Look `json:"-"`
	Warnings []string        `json:"warnings,omitempty"`
	Changes  []Change        `json:"changes,omitempty"`
	History  []PastRelease   `json:"history,omitempty"`
	// Workloads has one Result for each workload, when Status is asked for all.
	Workloads []Result `json:"workloads,omitempty"`
}

// RouteStatus is the traffic that a live route sends to the new pods behind one Service.
type RouteStatus struct {
	Route   string `json:"route"`
	Service string `json:"service"`
	Traffic string `json:"traffic"`
}

// Change is a write that a step made, or in a dry run would make.
type Change struct {
	Action string `json:"action"`
	Object string `json:"object"`
	Why    string `json:"why,omitempty"`
	// Diff is given in a dry run.
	Diff string `json:"diff,omitempty"`
}

// PastRelease is a release that has ended.
type PastRelease struct {
	Release  string    `json:"release"`
	Phase    string    `json:"phase"`
	Started  time.Time `json:"started"`
	Ended    time.Time `json:"ended"`
	Revision string    `json:"revision,omitempty"`
	Verdict  string    `json:"verdict,omitempty"`
}

// describe fills in what a look at the cluster shows.
func (r *Result) describe(w *world) {
	r.Phase, r.Replicas, r.StableRevision = string(w.record.Phase()), w.Replicas, w.StableRevision
	r.StableReady, r.CanaryPods, r.CanaryReady = len(w.Stable.Ready()), len(w.New), len(w.New.Ready())
	release := w.release
	if r.Held = w.Held; release == nil {
		if w.record.Phase() == record.Held {
			if r.Release = cmp.Or(r.Release, w.record.Hold.Owner); !w.Held {
				r.Phase = string(record.Idle) // As after a first install: the run has its claim, but nothing waits.
			}
			return
		}
		if history := w.record.History; len(history) > 0 {
			r.Release, r.CanaryRevision = cmp.Or(r.Release, history[0].ID), history[0].NewRevision
			r.Verdict = cmp.Or(r.Verdict, history[0].Verdict)
		}
		return
	}
	r.Release, r.CanaryRevision = cmp.Or(r.Release, release.ID), cmp.Or(w.NewRevision, release.NewRevision)
	r.Weight, r.Services, r.Step = release.Traffic.Weight, release.Network.Services, release.StepNumber()
	if r.Plan, r.Frozen = release.Plan, release.Frozen; r.Frozen == "" {
		r.Expires = release.Expires
	}
	if gate := release.AwaitedGate(); gate != nil {
		r.Gate = gate.Name
	}
	if !release.Unchanged && release.Rollout.Strays == 0 && w.takesAll(len(w.New)) && len(w.Stable) == 0 {
		r.Weight = 100
	}
	if release.Verdict != nil {
		r.Verdict = cmp.Or(r.Verdict, release.Verdict.Verdict)
	}
	if w.record.Phase() == record.Progressing {
		r.State = "ready"
		if !release.Unchanged && !w.next(workload.Batch).Done() {
			r.State = "waiting"
		}
	}
}

const unchangedMessage = "this template already runs, so no pod is replaced and no traffic moves"

// summary says where a release in progress stands.
func (w *world) summary() string {
	switch {
	case w.release == nil && w.waiting():
		return "the workload is held, and a new template waits for scale-batch"
	case w.release == nil && w.Held:
		return "the workload is held: a new template will wait for scale-batch"
	case w.release == nil:
		return "no release is in progress"
	case w.release.Rollout.Strays > 0:
		return fmt.Sprintf("%d of %d pods are ready on the stable revision", len(w.Stable.Ready()), w.Replicas)
	case w.release.Unchanged:
		return unchangedMessage
	}
	traffic := "they share the traffic"
	if w.release.Isolated {
		traffic = "their traffic: " + w.release.Traffic.String()
	} else if w.takesAll(w.wanted()) {
		traffic = "no stable pod is left, so they get all the traffic"
	}
	return fmt.Sprintf("%d of %d new pods are ready; %s", len(w.New.Ready()), max(w.wanted(), w.Planned), traffic)
}
